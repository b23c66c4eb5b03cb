"""The commonest laws, a power law and a plane, come from linear fits and need no search.

That needs none of the search's kernels, so it is also what a new installation answers first.
"""

import math
from collections.abc import Generator, Iterator
from itertools import combinations_with_replacement

import numpy as np

from eqdisc import Problem, Proposal, Rows, Run, Verdict
from eqdisc.expr import Call, free_constants, is_plane, split_term, walk
from eqdisc.numerics import Array, fit_constants, jacobian, root_mean_square
from eqdisc.search import Candidate, Judge
from eqdisc_hybrid.search.starts import planes, power_laws

_ROWS = 4000  # as many as a search would draw on
_LEAST_ROWS = 50  # fewer cannot show that only noise is left
_MAX_INPUTS = 10  # a quadratic in them has 66 terms
_SLIGHT = 0.03  # of the target's spread: more noise can hide a factor that a search would find
_SIGNIFICANT = 3.0  # standard errors; a false alarm costs only the search


def look(problem: Problem, run: Run) -> Generator[Proposal, None, bool]:
    """Propose each family that comes near. Returns whether the pick is then beyond doubt."""
    judge = Judge.of(problem, _ROWS)
    X, y, _ = judge.rows
    if X.shape[1] > _MAX_INPUTS:
        return False
    for family in (power_laws, planes):
        with np.errstate(all="ignore"):
            forms = family(X, y)
            whole = (longest := next(forms, None)) and fit_constants(longest, *judge.rows)
        if not (whole and whole.rms < _SLIGHT * _spread(y)):
            continue
        yield Proposal(whole.expr, keep_terms=family is planes)
        run.spend(1)
        with np.errstate(all="ignore"):
            pick = run.best and judge.measure(run.best)
            is_final = pick and _is_beyond_doubt(pick, judge)
            shorter = list(forms) if is_final else []
        if is_final:
            yield from (Proposal(form, keep_terms=family is planes) for form in shorter)
            return True
    return False


def _spread(y: Array) -> float:
    return root_mean_square(y - y.mean())


def _is_beyond_doubt(pick: Candidate, judge: Judge) -> bool:
    is_power_law = all(n.operator in ("mul", "pow") for n in walk(pick.expr) if isinstance(n, Call))
    has_strays = pick.misfit.outliers is not None  # they may follow a law of their own
    if pick.is_forbidden or has_strays or not (is_power_law or is_plane(pick.expr)):
        return False
    if pick.is_exact:
        return True
    y, constants = judge.rows.y, len(free_constants(pick.expr))
    # A fitted exponent can stand in for a gentle curve of any kind.
    is_neat = not is_power_law or constants <= split_term(pick.expr)[0].free
    return (
        is_neat
        and len(y) >= _LEAST_ROWS
        and root_mean_square(y - pick.predicted) < _SLIGHT * _spread(y)
        and judge.likelihood.verdict(pick.expr, pick.misfit) is Verdict.WITHIN_NOISE
        and not _shows_a_bend(pick, judge.rows)
    )


def _shows_a_bend(pick: Candidate, rows: Rows) -> bool:
    """Whether any smooth correction, added or as a factor, stands out from the noise."""
    roots = np.sqrt(pick.misfit.weights)
    sizes = roots * pick.predicted / root_mean_square(pick.predicted)
    shapes = np.column_stack(list(_shapes(rows.X)))
    trials = np.hstack([shapes * roots[:, None], shapes * sizes[:, None]])
    lengths = np.linalg.norm(trials, axis=0)
    fitted = np.linalg.qr(roots[:, None] * jacobian(pick.expr, rows.X)).Q
    trials -= fitted @ (fitted.T @ trials)
    scores = roots * (rows.y - pick.predicted) / pick.misfit.sigma
    floor = math.sqrt(np.finfo(float).eps) * lengths  # what is left of a shape that the pick holds
    return bool(
        (np.abs(scores @ trials) > _SIGNIFICANT * np.linalg.norm(trials, axis=0) + floor).any()
    )


def _shapes(X: Array) -> Iterator[Array]:
    """Polynomials of the first three degrees in each input's rank, and products of two ranks."""
    ranks = np.sort(X, axis=0)
    places = [
        (own.searchsorted(x) + own.searchsorted(x, "right")) / len(x) - 1
        for own, x in zip(ranks.T, X.T, strict=True)
    ]
    yield np.ones(len(X))
    for place in places:
        yield from (place, place**3 - 0.6 * place)
    yield from (a * b - np.mean(a * b) for a, b in combinations_with_replacement(places, 2))
