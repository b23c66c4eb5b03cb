"""From a contest to the front and the pick: on all rows, and under one noise model."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.contest import Contest
from eqdisc.contract import Proposal
from eqdisc.equation import Equation
from eqdisc.errors import MethodError
from eqdisc.expr import Const, Expr, Var, complexity, map_leaves, tidy
from eqdisc.judging import Candidate, Judge
from eqdisc.numerics import evaluate
from eqdisc.polishing import round_constants
from eqdisc.problem import Problem
from eqdisc.schema import Schema
from eqdisc.uncertainty import Uncertainty

_MAX_COVARIANCE_SLOTS = 300
_TIDIED_COMPLEXITY = 30


class Finalist(NamedTuple):
    equation: Equation
    candidate: Candidate
    misfit: float
    """In nats for each row."""


def finish(contest: Contest, schema: Schema, deadline: float) -> tuple[list[Finalist], Finalist]:
    """The front and the pick, over `schema`.

    Where the contest saw only a sample, equations are refitted on all rows while time remains,
    the pick first and always.
    """
    assert contest.best is not None
    problem, leader = contest.problem, contest.best
    judge = attrs.evolve(contest.judge, noise=leader.noise, level=leader.predicted)
    sampled = len(judge.rows.y) < problem.n_rows
    proposals = [attrs.evolve(e.proposal, expr=e.candidate.expr) for e in contest.contenders()]
    if not problem.knowledge.templated:
        proposals.append(
            Proposal(Const(np.average(judge.rows.y, weights=judge.rows.weights), True))
        )

    finalists: list[Finalist] = []
    with np.errstate(all="ignore"):
        for proposal in proposals:
            in_time = not finalists or time.monotonic() < deadline
            if not in_time and sampled and proposal is not proposals[-1]:
                continue
            if not (
                candidate := _remeasured(
                    proposal, contest, judge, tidied=bool(finalists) and in_time
                )
            ):
                continue
            fitted: Candidate | None = candidate
            if sampled and contest.polish and (not finalists or deadline == math.inf):
                whole = Judge(problem.sample(problem.n_rows), leader.noise, None, problem.knowledge)
                fitted = whole.fit(candidate.expr, max_passes=3)
            if fitted is None:
                continue
            rounded = round_constants(fitted) if contest.polish else fitted.expr
            expr = rounded if not problem.knowledge.broken(rounded) else fitted.expr
            equation = attrs.evolve(
                describe(expr, fitted, problem, schema), details=proposal.details
            )
            if math.isfinite(equation.loss):
                misfit = candidate.misfit.nats / len(judge.rows.y)
                if sampled and leader.noise.name == "absolute":
                    misfit = 0.5 * math.log(
                        equation.loss + (1e-13 * candidate.fit.scale) ** 2 + 1e-300
                    )
                finalists.append(Finalist(equation, candidate, misfit))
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


def describe(expr: Expr, candidate: Candidate, problem: Problem, schema: Schema) -> Equation:
    """`expr`, which is the candidate but for rounding, as an equation over the user's schema."""
    total = 0.0
    for X, y, weights in problem.chunks():
        total += float(np.square(y - evaluate(expr, X)) @ weights)
    slots, rows, noise = len(candidate.digits), len(candidate.predicted), candidate.noise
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
    places = [Var(schema.names.index(name)) for name in problem.schema.names]
    return Equation(
        map_leaves(expr, lambda x: places[x.index] if isinstance(x, Var) else x, normalise=False),
        schema,
        total / problem.n_rows,
        uncertainty=uncertainty,
        reduced_chi_squared=total / problem.sigma**2 / max(problem.n_rows - slots, 1)
        if problem.sigma
        else None,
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
