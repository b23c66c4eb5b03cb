"""The metamodel: an outer function of a sum of G-functions, each of an input or of a product.

The sum grows a term at a time. Each new G-function is fitted to what the others leave, and is
projected onto its best closed form; then all constants are fitted together.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from eqdisc import Problem, Proposal, Rows, Run, Scaling
from eqdisc import expr as ex
from eqdisc.expr import Expr
from eqdisc.numerics import Array, evaluate, fit_constants, fit_nats
from eqdisc_metamodel.meijer import CLASSES, GFunction, centred

_ROWS = 2000  # enough to tell forms apart; the host refits on all
_RANKING_ROWS = 500  # for ranking the closed forms of one argument, of which there are many
_KNOTS = 48  # points that stand for the rows in a G-function's fit: enough for a few waves
_MAX_ARGUMENTS = 600  # inputs and their products, which is every pair of 34 inputs
_TRIED_ARGUMENTS = 2  # at each step: the screening is rough, so the runner-up has a turn
_SCREENING_DEGREE = 6  # of the polynomial that ranks arguments: it can follow about two waves
_PROJECTED = 6  # G-functions whose closed forms are tried; the next ones repeat them
_JOINED = 3  # closed forms that are refitted with the whole sum, which is the dear step
_STEPS_PER_TERM = 3  # a term may be added, and then replaced as others arrive
_LEAST_GAIN = 1.0  # nats; less is a refit of the same sum
_ROWS_PER_CONSTANT = 3  # with fewer, any closed form fits
_EARLY_BONUS = 0.5  # turns of the budget: the plain sum, which comes first, is the likeliest
_START_EXPONENT = 0.7  # of a bare power; no round number, so that it stays a free constant
_START_OFFSET = 1e-12  # in place of 0, which would drop out of the sum
_PASSES = 40  # of a fit that starts close
_EXACT = 1e-11  # rounding error, on a target of size 1


class _Sum(NamedTuple):
    nats: float
    rms: float
    expr: Expr


def compose(problem: Problem, run: Run, max_terms: int, starts: int) -> Iterator[Proposal]:
    raw = problem.sample(_ROWS, run.seed)
    scaling = Scaling.of(raw)
    rows, rng = scaling.apply(raw), np.random.default_rng(run.seed)
    outers = list(_outer_functions(rows))
    for turn, (outer, inner_rows) in enumerate(outers):
        with run.share((1 + _EARLY_BONUS) / (len(outers) - turn + _EARLY_BONUS)) as part:
            for found in _grown(inner_rows, part, max_terms, starts, rng):
                yield Proposal(scaling.restore(outer(found.expr)))
                if found.rms < _EXACT:
                    return
        if run.expired:
            return


def _outer_functions(rows: Rows) -> Iterator[tuple[Callable[[Expr], Expr], Rows]]:
    """Each with the rows that the sum inside must fit. All three are G-functions themselves."""
    X, y, weights = rows
    yield (lambda inner: inner), rows
    if (y > 0).all() or (y < 0).all():
        sign = int(np.sign(y[0]))
        yield (
            (lambda inner: sign * ex.call("exp", inner)),
            Rows(X, np.log(sign * y), weights * y**2),
        )
        yield (lambda inner: 1 / inner), Rows(X, 1 / y, weights * y**4)


def _grown(
    rows: Rows, run: Run, max_terms: int, starts: int, rng: np.random.Generator
) -> Iterator[_Sum]:
    inputs = [ex.Var(i) for i in range(rows.X.shape[1])]
    products = (a * b for a, b in itertools.combinations(inputs, 2))
    arguments = list(itertools.islice(itertools.chain(inputs, products), _MAX_ARGUMENTS))
    used: list[Expr] = []
    best = _fitted(ex.Const(1.0, True), rows)
    while len(used) < _STEPS_PER_TERM * max_terms:
        allowed = arguments if len(set(used)) < max_terms else used
        with np.errstate(all="ignore"):
            step = _best_step(best, allowed, rows, run, starts, rng)
        if step is None or step[0].nats > best.nats - _LEAST_GAIN:
            return
        best, used = step[0], [*used, step[1]]
        yield best
        if run.expired or best.rms < _EXACT:
            return


def _best_step(
    now: _Sum, allowed: list[Expr], rows: Rows, run: Run, starts: int, rng: np.random.Generator
) -> tuple[_Sum, Expr] | None:
    """The sum with a G-function of one argument added, or put in place of what it had of it."""
    roots, residual = np.sqrt(rows.weights), rows.y - evaluate(now.expr, rows.X)
    promise = {u: _smooth_gain(evaluate(u, rows.X), residual, roots) for u in allowed}
    trials = []
    for u in sorted(promise, key=promise.__getitem__, reverse=True)[:_TRIED_ARGUMENTS]:
        others = ex.add(*(t for t in ex.terms(now.expr) if ex.inputs_of(t) != ex.inputs_of(u)))
        for base in (others, now.expr):
            wanted = rows._replace(y=rows.y - evaluate(base, rows.X))
            for form in _projections(u, wanted, run, starts, rng)[:_JOINED]:
                trials.append((_fitted(base + form.expr, rows), u))
            if run.expired or (trials and min(t[0].rms for t in trials) < _EXACT):
                return min(trials, key=lambda trial: trial[0].nats, default=None)
            if not ex.inputs_of(now.expr - others):
                break
    return min(trials, key=lambda trial: trial[0].nats, default=None)


def _smooth_gain(u: Array, residual: Array, roots: Array) -> float:
    """How much of the residual a polynomial in `u` explains."""
    basis = np.polynomial.chebyshev.chebvander(
        2 * (u - u.min()) / (np.ptp(u) or 1) - 1, _SCREENING_DEGREE
    )
    basis, target = basis * roots[:, None], centred(residual, roots)
    return float(np.square(basis @ np.linalg.lstsq(basis, target)[0]).sum())


def _projections(
    u: Expr, rows: Rows, run: Run, starts: int, rng: np.random.Generator
) -> list[_Sum]:
    """Closed forms in `u` for the rows, from the G-functions that fit them best."""
    values = evaluate(u, rows.X)
    peak = float(np.abs(values).max()) or 1.0
    knots = _binned(values / peak, rows)
    leads = (0, 1, 2, *[-1] * bool(values.min() * values.max() > 0))
    fits = []
    for kind, lead, order in itertools.product(CLASSES, leads, (1, 2)):
        own = (GFunction.drawn(kind, lead, order, rng).fitted(*knots) for _ in range(starts))
        fits.append(min(own, key=lambda fit: fit[0]))
        run.spend(starts)
        if run.seconds_left == 0:
            break
    fits.sort(key=lambda fit: fit[0])
    simplest = [
        min((f for f in fits if len(f[1].upper) + len(f[1].lower) <= 1), key=lambda f: f[0])
    ]
    forms: dict[str, Expr] = {}
    for _, function in (*fits[:_PROJECTED], *simplest):
        for form in function.closed_forms(u * (1 / peak)):
            forms.setdefault(form.shape, form)
    sample = rows.take(slice(None, None, len(rows.y) // _RANKING_ROWS + 1))
    # A bare power and a logarithm are limits of these classes, which no fit quite reaches.
    limits = [u ** ex.Const(_START_EXPONENT, True), ex.call("log", u)] * bool(values.min() > 0)
    scaled = (_scaled(form, sample) for form in (*forms.values(), *limits))
    found = (
        _fitted(e, sample)
        for e in scaled
        if len(ex.free_constants(e)) <= 1 + len(sample.y) / _ROWS_PER_CONSTANT
    )
    return sorted(found, key=lambda fit: fit.nats)


def _binned(u: Array, rows: Rows) -> tuple[Array, Array, Array]:
    """Means over runs of neighbours in `u`, and the roots of their weights: few points to fit."""
    order = np.argsort(u, kind="stable")
    edges = np.unique(
        np.r_[
            np.linspace(0, len(u), _KNOTS, False).astype(int),
            np.searchsorted(u[order], np.linspace(u.min(), u.max(), _KNOTS, False)),
        ]
    )
    weights, sums, totals = (
        np.add.reduceat((a * rows.weights)[order], edges) for a in (1, u, rows.y)
    )
    return sums / weights, totals / weights, np.sqrt(weights / weights.mean())


def _scaled(form: Expr, rows: Rows) -> Expr:
    """The multiple of a form, plus a constant, that fits the rows."""
    values, roots = evaluate(form, rows.X), np.sqrt(rows.weights)
    curve = centred(values, roots)
    slope = float(np.nan_to_num(curve @ centred(rows.y, roots) / (curve @ curve)))
    offset = float(np.nan_to_num(np.average(rows.y - slope * values, weights=rows.weights)))
    return ex.add(*(term * slope for term in ex.terms(form))) + (offset or _START_OFFSET)


def _fitted(expr: Expr, rows: Rows) -> _Sum:
    fit = fit_constants(expr, *rows, max_passes=_PASSES)
    nats = fit_nats(fit, len(rows.y), rows.X.shape[1], resolution=_EXACT / 10)
    return _Sum(nats, fit.rms / math.sqrt(rows.weights.mean()), fit.expr)
