"""From a contest to the front and the pick: on all rows, and under one noise model."""

import math
import time
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.contest import Contest
from eqdisc.contract import Proposal
from eqdisc.equation import Equation
from eqdisc.errors import MethodError
from eqdisc.expr import Const, Expr, complexity, tidy
from eqdisc.judging import Candidate, Judge
from eqdisc.polishing import round_constants
from eqdisc.problem import Problem
from eqdisc.schema import Schema
from eqdisc.sweeping import fit_on_all_rows, mean_squared_errors
from eqdisc.uncertainty import Uncertainty

_MAX_COVARIANCE_SLOTS = 300
_TIDIED_COMPLEXITY = 30
_SECONDS_PER_SYMBOL = 4e-10  # to evaluate it on one row


class Finalist(NamedTuple):
    equation: Equation
    candidate: Candidate
    misfit: float
    """In nats for each row."""


def finish(contest: Contest, schema: Schema, deadline: float) -> tuple[list[Finalist], Finalist]:
    """The front and the pick, over `schema`.

    Where the contest saw only a sample, the pick is refitted on all rows. The others are scored on
    all rows as far as time allows, and refitted too if there is no deadline.
    """
    assert contest.best is not None
    problem, leader = contest.problem, contest.best
    judge = attrs.evolve(contest.judge, noise=leader.noise, level=leader.predicted)
    sampled = len(judge.rows.y) < problem.n_rows
    proposals = [attrs.evolve(e.proposal, expr=e.candidate.expr) for e in contest.contenders()]
    if not problem.knowledge.templated:
        mean = Const(np.average(judge.rows.y, weights=judge.rows.weights), True)
        proposals.append(Proposal(mean))

    entries: list[tuple[Proposal, Candidate, Candidate]] = []
    scoring_seconds = 0.0
    with np.errstate(all="ignore"):
        for proposal in proposals:
            in_time = (
                not entries or problem.in_parts or time.monotonic() + scoring_seconds < deadline
            )
            if not in_time and sampled and proposal is not proposals[-1]:
                continue
            fitted = candidate = _remeasured(proposal, contest, judge, bool(entries) and in_time)
            unhurried = deadline == math.inf and not problem.in_parts
            if candidate and sampled and contest.polish and (not entries or unhurried):
                fitted = fit_on_all_rows(candidate, problem)
            if candidate and fitted:
                rounded = round_constants(fitted) if contest.polish else fitted.expr
                expr = fitted.expr if problem.knowledge.broken(rounded) else rounded
                entries.append((attrs.evolve(proposal, expr=expr), candidate, fitted))
                scoring_seconds += _SECONDS_PER_SYMBOL * (complexity(expr) + 5) * problem.n_rows
        losses = mean_squared_errors([proposal.expr for proposal, *_ in entries], problem)

        finalists = []
        for (proposal, candidate, fitted), loss in zip(entries, losses, strict=True):
            if not math.isfinite(loss):
                continue
            equation = describe(proposal.expr, fitted, problem, schema, loss)
            misfit = candidate.misfit.nats / len(judge.rows.y)
            if sampled and leader.noise.name == "absolute":
                misfit = 0.5 * math.log(loss + (1e-13 * candidate.fit.scale) ** 2 + 1e-300)
            finalists.append(
                Finalist(attrs.evolve(equation, details=proposal.details), candidate, misfit)
            )
    if not finalists:
        raise MethodError("no equation is finite on every row")
    return _front(finalists)


def _remeasured(
    proposal: Proposal, contest: Contest, judge: Judge, tidied: bool
) -> Candidate | None:
    expr, known = proposal.expr, judge.knowledge
    if (
        contest.polish
        and tidied
        and not proposal.keep_terms
        and complexity(expr) < _TIDIED_COMPLEXITY
    ):
        short = tidy(expr, contest.positive, effort=1)
        expr = short if known.admits(short) else expr
    expr = known.units.make_sound(expr) if known.units else expr
    if not known.admits(expr) and not isinstance(expr, Const):
        return None
    return judge.fit(expr, 60) if contest.polish else judge.measure(expr)


def describe(
    expr: Expr, candidate: Candidate, problem: Problem, schema: Schema, loss: float
) -> Equation:
    """`expr`, which is the candidate but for rounding, as an equation over the user's schema."""
    slots, rows, noise = len(candidate.digits), candidate.rows, candidate.noise
    freedom, uncertainty = rows - slots, None
    if freedom > 0 and slots <= _MAX_COVARIANCE_SLOTS:
        sigma = noise.sigma or candidate.misfit.sigma * math.sqrt(rows / freedom)
        covariance = candidate.fit.covariance(
            sigma * (math.sqrt(5 / 3) if noise.heavy_tailed else 1)
        )
        if np.isfinite(covariance).all():
            matrix = tuple(map(tuple, covariance.tolist()))
            uncertainty = Uncertainty(
                matrix, sigma, freedom, noise.floor, noise.heavy_tailed, bool(noise.sigma)
            )
    chi_squared = problem.sigma and loss / problem.sigma**2 * problem.n_rows
    return Equation(
        problem.schema.reindex(expr, schema),
        schema,
        loss,
        uncertainty=uncertainty,
        reduced_chi_squared=chi_squared and chi_squared / max(problem.n_rows - slots, 1),
    )


def _front(finalists: list[Finalist]) -> tuple[list[Finalist], Finalist]:
    pick = min(finalists, key=lambda finalist: finalist.candidate.nats)
    front: list[Finalist] = []
    for finalist in sorted(finalists, key=lambda f: (f.equation.complexity, f.candidate.nats)):
        size, last = finalist.equation.complexity, front[-1] if front else None
        if finalist is not pick:
            # One that is simpler and closer than the pick, yet lost, has a pole or long constants.
            suspect = size <= pick.equation.complexity and finalist.misfit <= pick.misfit
            forbidden = finalist.candidate.is_forbidden and not pick.candidate.is_forbidden
            gains = not last or (
                size > last.equation.complexity and finalist.misfit < last.misfit - 1e-5
            )
            if suspect or forbidden or not gains or size == pick.equation.complexity:
                continue
        score = (
            2 * (last.misfit - finalist.misfit) / (size - last.equation.complexity) if last else 0.0
        )
        front.append(finalist._replace(equation=attrs.evolve(finalist.equation, score=score)))
    return front, next(finalist for finalist in front if finalist.candidate is pick.candidate)
