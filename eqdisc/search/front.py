"""From a contest to the front and the pick: on all rows, and under one noise model."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc.data.problem import Problem
from eqdisc.errors import MethodError
from eqdisc.expr import Const, Expr, complexity, oddity_nats, straighten, terms, tidy, walk
from eqdisc.numerics import evaluate
from eqdisc.plugin.protocols import Proposal
from eqdisc.records.findings import Estimate, Findings, Verdict
from eqdisc.records.schema import Schema
from eqdisc.search.all_rows import fit_on_all_rows, mean_squared_errors
from eqdisc.search.contest import Contest, Entry
from eqdisc.search.judge import POLE_NATS, QUICK, THOROUGH, Candidate, Judge
from eqdisc.search.polish import roundings

_MAX_COVARIANCE_SLOTS = 300  # a larger covariance would swell the model file
_TIDIED_COMPLEXITY = 30  # tidying longer forms that are not the pick is not worth its time
_SECONDS_PER_SYMBOL = 5e-10  # to evaluate it on one row
_LEAST_GAIN = 1e-5  # in nats a row, for a place on the front
_ROUNDING_CHI_SQUARED = 0.1  # for each constant, or each row of an exact fit; more spoils the fit
_MAX_ALTERNATIVES = 3  # more would bury the pick


class _Finalist(NamedTuple):
    expr: Expr
    """As it is printed."""
    candidate: Candidate
    judge: Judge
    details: Mapping[str, Any]

    @property
    def misfit(self) -> float:
        """In nats for each row."""
        return self.candidate.misfit.nats / len(self.judge.rows.y)


def conclude(contest: Contest, schema: Schema, deadline: float) -> Findings[Estimate]:
    """The front and the pick, over `schema`.

    Where the contest saw only a sample, the pick is refitted on all rows. The others are scored on
    all rows as far as time allows, and refitted too if there is no deadline.
    """
    problem, rows = contest.problem, contest.judge.rows
    if not problem.knowledge.templated:
        contest.offer(Proposal(Const(np.average(rows.y, weights=rows.weights), True)))
    with np.errstate(all="ignore"):
        finalists = list(_finalists(contest, deadline))
        losses = mean_squared_errors([finalist.expr for finalist in finalists], problem)
        scored = [pair for pair in zip(finalists, losses, strict=True) if math.isfinite(pair[1])]
        if not scored:
            raise MethodError("no equation is finite on every row")
        pick, front = scored[0][0], list[Estimate]()
        verdict = pick.judge.likelihood.verdict(pick.candidate.expr, pick.candidate.misfit)
        for finalist, loss, score in _pareto(scored, contest.shortens):
            own = Verdict.APPROXIMATE if verdict and finalist.misfit > pick.misfit else verdict
            front.append(_estimate(finalist, problem, schema, loss, score=score, verdict=own))
            if finalist is pick:
                best = front[-1]
        rivals = [
            _finished(entry, contest, contest.judge, True, False) for entry in _other_forms(contest)
        ]
        others = [finalist for finalist in rivals if finalist]
        losses = (
            mean_squared_errors([finalist.expr for finalist in others], problem) if others else []
        )
        alternatives = (
            _estimate(f, problem, schema, loss, verdict=verdict)
            for f, loss in zip(others, losses, strict=True)
        )
        return Findings(
            tuple(front), best, outliers=_outliers(pick, problem), alternatives=tuple(alternatives)
        )


def _finalists(contest: Contest, deadline: float) -> Iterator[_Finalist]:
    """The pick first, and then the rest under its noise model."""
    problem, judge, spent = contest.problem, contest.judge, 0.0
    sampled = len(judge.rows.y) < problem.n_rows
    for entry in contest.contenders():
        is_pick, size = judge is contest.judge, complexity(entry.candidate.expr)
        is_late = time.monotonic() + spent > deadline and not problem.in_parts
        if is_late and sampled and not (is_pick or isinstance(entry.candidate.expr, Const)):
            continue
        tidies = not (is_pick or is_late) and size < _TIDIED_COMPLEXITY
        refits = sampled and (is_pick or (deadline == math.inf and not problem.in_parts))
        if finalist := _finished(entry, contest, judge, tidies, refits):
            yield finalist
            spent += _SECONDS_PER_SYMBOL * size * problem.n_rows
            if is_pick:
                judge = attrs.evolve(
                    judge, likelihood=judge.likelihood.holding(finalist.candidate.misfit)
                )


def _finished(
    entry: Entry, contest: Contest, judge: Judge, tidies: bool, on_all_rows: bool
) -> _Finalist | None:
    expr, known = entry.candidate.expr, judge.knowledge
    if tidies and contest.shortens and not entry.proposal.keep_terms:
        expr = short if known.admits(short := tidy(expr, contest.positive, effort=1)) else expr
    if contest.shortens and known.admits(straight := straighten(expr)):
        expr = straight
    for repair in known.repairs:
        expr = repair(expr)
    effort = THOROUGH if entry.candidate is contest.best else QUICK
    candidate = judge.fit(expr, effort) if contest.polish else judge.measure(expr)
    if candidate and on_all_rows and contest.polish:
        candidate = fit_on_all_rows(candidate, judge, contest.problem)
    if not (candidate and (known.admits(expr) or isinstance(expr, Const))):
        return None
    printed = _rounded(candidate, judge) if contest.shortens else candidate.expr
    return _Finalist(printed, candidate, judge, entry.proposal.details)


def _rounded(candidate: Candidate, judge: Judge) -> Expr:
    """The first rounding that moves the predictions little, and breaks no constraint."""
    X, misfit = judge.rows.X, candidate.misfit
    before, allowed = evaluate(candidate.expr, X), _ROUNDING_CHI_SQUARED * len(X)
    allowed *= 1 if candidate.is_exact else len(candidate.digits) / candidate.rows
    for expr in roundings(candidate):
        moved = misfit.weights @ np.square((evaluate(expr, X) - before) / misfit.sigma)
        if moved <= allowed and not judge.knowledge.broken(expr):
            return expr
    return candidate.expr


def _pareto(
    scored: list[tuple[_Finalist, float]], is_strict: bool
) -> Iterator[tuple[_Finalist, float, float]]:
    """Those that fit better than any simpler one, with their scores. The first is the pick.

    If it `is_strict`, none is odder than the pick, and each gains more than noise would.
    """
    pick, last = scored[0][0], None
    for finalist, loss in sorted(
        scored, key=lambda s: (complexity(s[0].expr), s[0].candidate.nats)
    ):
        growth = complexity(finalist.expr) - (complexity(last.expr) if last else 0)
        beyond = complexity(finalist.expr) - complexity(pick.expr)
        # One that is simpler and closer than the pick, yet lost, has a pole or long constants.
        is_suspect = beyond == 0 or (beyond < 0 and finalist.misfit <= pick.misfit)
        is_forbidden = finalist.candidate.is_forbidden and not pick.candidate.is_forbidden
        gains = not last or (growth > 0 and finalist.misfit < last.misfit - _LEAST_GAIN)
        if is_strict and last:
            gains &= oddity_nats(finalist.expr) <= oddity_nats(pick.expr)
            gains &= _gains_over_noise(finalist.candidate, last.candidate)
        if finalist is pick or (gains and not is_suspect and not is_forbidden):
            yield finalist, loss, 2 * (last.misfit - finalist.misfit) / growth if last else 0.0
            last = finalist


def _gains_over_noise(longer: Candidate, shorter: Candidate) -> bool:
    """The best of many forms gains from noise alone about what it costs to choose it from them."""
    chance = max(longer.structure - shorter.structure, 0) + len(longer.digits) - len(shorter.digits)
    has_pole = longer.penalty - max(shorter.penalty, 0) >= POLE_NATS
    return shorter.misfit.nats - longer.misfit.nats > max(chance, 1) and not has_pole


def _other_forms(contest: Contest) -> list[Entry]:
    """Rivals that are neither the pick with a term more or less, nor the same in other numbers."""
    if contest.best is None or contest.best.is_exact or not contest.shortens:
        return []
    seen, others = [contest.best], list[Entry]()
    for entry in contest.rivals():
        if not any(_is_variant(entry.candidate, other) for other in seen):
            seen.append(entry.candidate)
            others.append(entry)
    return others[:_MAX_ALTERNATIVES]


def _is_variant(one: Candidate, other: Candidate) -> bool:
    first, second = ({_skeleton(term) for term in terms(c.expr)} - {()} for c in (one, other))
    return first <= second or second <= first or np.allclose(one.predicted, other.predicted, atol=0)


def _skeleton(term: Expr) -> tuple[Any, ...]:
    """A term's inputs and functions, whatever its coefficients."""
    parts = (getattr(node, "operator", node) for node in walk(term) if not isinstance(node, Const))
    return tuple(part for part in parts if part != "mul")


def _estimate(
    finalist: _Finalist, problem: Problem, schema: Schema, loss: float, **more: Any
) -> Estimate:
    expr, candidate, judge, details = finalist
    slots, uncertainty = len(candidate.fit.constants), None
    if slots < len(judge.rows.y) and slots <= _MAX_COVARIANCE_SLOTS:
        uncertainty = judge.likelihood.uncertainty(candidate.fit, candidate.misfit, candidate.rows)
    chi_squared = problem.sigma and loss / problem.sigma**2 * problem.n_rows
    return Estimate(
        problem.schema.reindex(expr, schema),
        schema,
        loss,
        details=details,
        uncertainty=uncertainty if uncertainty and np.isfinite(uncertainty.matrix).all() else None,
        reduced_chi_squared=chi_squared and chi_squared / max(problem.n_rows - slots, 1),
        noise=candidate.misfit.name,
        **more,
    )


def _outliers(pick: _Finalist, problem: Problem) -> tuple[int, ...]:
    """Among all the rows that are in memory."""
    misfit, rows = pick.candidate.misfit, problem.sample(problem.n_rows)
    if misfit.outliers is not None and len(rows.y) > len(misfit.outliers):
        misfit = problem.likelihood.holding(misfit).on(rows).misfit(pick.expr)
    if misfit.outliers is None:
        return ()
    return tuple(np.sort(problem.positions(problem.n_rows)[misfit.outliers]).tolist())
