"""Collecting proposals into a Pareto front and a pick, the same way for every method."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.contract import Proposal
from eqdisc.equation import Equation
from eqdisc.errors import MethodError
from eqdisc.expr import Const, Expr, Var, complexity, inputs_of, simplify, substitute, tidy
from eqdisc.judging import Candidate, Judge
from eqdisc.numerics import NoiseModel, evaluate, root_mean_square
from eqdisc.polishing import round_constants, shorten
from eqdisc.problem import Problem
from eqdisc.schema import Schema

SAMPLE_ROWS = 4000
"""Proposals compete on this many rows. The front is then fitted and scored on all of them."""
_SPRAWLING = 11  # constants: a longer formula that is not exact has no short form to find
_NEARLY_EXACT = 1e-12


class _Entry(NamedTuple):
    candidate: Candidate
    proposal: Proposal


class _Finalist(NamedTuple):
    complexity: int
    misfit: float
    nats: float
    equation: Equation


def _is_exact(candidate: Candidate) -> bool:
    return candidate.misfit.sigma < _NEARLY_EXACT * candidate.fit.scale


class Contest:
    """Holds the shortest description seen at each complexity."""

    def __init__(self, problem: Problem, polish: bool) -> None:
        self._problem, self._polish = problem, polish
        self._judge = Judge(problem.sample(SAMPLE_ROWS))
        self._positive = [i for i, v in enumerate(problem.schema.inputs) if v.low >= 0]
        self._entries: dict[int, _Entry] = {}
        self._shortened: dict[str, float] = {}
        self.best: Candidate | None = None

    def offer(self, proposal: Proposal) -> None:
        if not isinstance(proposal, Proposal) or not isinstance(proposal.expr, Expr):
            raise MethodError(f"a regressor must yield Proposals of expressions, not {proposal!r}")
        if any(not 0 <= i < len(self._problem.schema.inputs) for i in inputs_of(proposal.expr)):
            raise MethodError("the regressor proposed an equation in an input that does not exist")
        expr = simplify(proposal.expr)
        with np.errstate(all="ignore"):
            candidate = self._judge.fit(expr) if self._polish else self._judge.measure(expr)
            if candidate is None:
                return
            self._keep(_Entry(candidate, proposal))
            if self._polish and self._may_win(candidate, proposal.keep_terms):
                self._shortened[expr.shape] = candidate.nats
                effort = 0 if proposal.keep_terms else 8 if _is_exact(candidate) else 2
                short = shorten(candidate, self._judge, self._positive, effort)
                if short is not candidate:
                    self._keep(_Entry(short, proposal), instead_of=candidate)

    def _may_win(self, candidate: Candidate, keep_terms: bool) -> bool:
        """Whether shortening, which is slow, could make this the pick."""
        assert self.best is not None
        if candidate.nats > self._shortened.get(candidate.expr.shape, math.inf) - 1:
            return False
        if len(candidate.digits) > _SPRAWLING and not (_is_exact(candidate) or keep_terms):
            return False
        saving = 0.5 * candidate.digits.sum() + 0.25 * candidate.structure
        return bool(candidate.nats - saving < self.best.nats)

    def _keep(self, entry: _Entry, instead_of: Candidate | None = None) -> None:
        entries = {k: e for k, e in self._entries.items() if e.candidate is not instead_of}
        size = complexity(entry.candidate.expr)
        if size not in entries or entry.candidate.nats < entries[size].candidate.nats:
            entries[size] = entry
        self._entries = entries  # in one step, since Ctrl-C may come at any point
        self.best = min((entry.candidate for entry in entries.values()), key=lambda c: c.nats)

    def finish(
        self, schema: Schema, deadline: float
    ) -> tuple[list[Equation], Equation, NoiseModel]:
        """The front and the pick over `schema`, on all rows and under the pick's noise model.

        Past the deadline, the other equations keep the constants that the sample gave them.
        """
        assert self.best is not None
        rows, noise = self._problem.sample(self._problem.n_rows), self.best.noise
        judge = Judge(rows, noise, evaluate(self.best.expr, rows.X))
        mean = Const(np.average(rows.y, weights=rows.weights), free=True)
        proposals = [attrs.evolve(e.proposal, expr=e.candidate.expr) for e in self._contenders()]
        finalists: list[_Finalist] = []
        with np.errstate(all="ignore"):
            for proposal in [*proposals, Proposal(mean)]:
                in_time = not finalists or time.monotonic() < deadline
                if in_time or self._problem.n_rows <= SAMPLE_ROWS or proposal.expr is mean:
                    finalists += self._finalise(proposal, judge, schema, in_time, not finalists)
        return *_front(finalists, len(rows.y)), noise

    def _contenders(self) -> list[_Entry]:
        """The entries that no simpler one beats, the pick first."""
        kept: list[_Entry] = []
        for _, entry in sorted(self._entries.items()):
            gains = not kept or entry.candidate.misfit.nats < kept[-1].candidate.misfit.nats
            if gains or entry.candidate is self.best:
                kept.append(entry)
        return sorted(kept, key=lambda entry: entry.candidate.nats)

    def _finalise(
        self, proposal: Proposal, judge: Judge, schema: Schema, in_time: bool, is_pick: bool
    ) -> list[_Finalist]:
        expr, refit = proposal.expr, self._polish and in_time
        if refit and not (is_pick or proposal.keep_terms) and complexity(expr) < 30:
            expr = tidy(expr, self._positive, effort=1)
        large = self._problem.n_rows > SAMPLE_ROWS
        candidate = judge.fit(expr, 4 if large else 60) if refit else judge.measure(expr)
        if candidate is None:
            return []
        expr = round_constants(candidate) if self._polish else candidate.expr
        X, y, weights = judge.rows
        error = root_mean_square(np.sqrt(weights) * (y - evaluate(expr, X)))
        places = [Var(schema.names.index(name)) for name in self._problem.schema.names]
        equation = Equation(
            substitute(expr, places), schema, error * error, details=proposal.details
        )
        usable = math.isfinite(equation.loss)
        return [
            _Finalist(equation.complexity, candidate.misfit.nats, candidate.nats, equation)
        ] * usable


def _front(finalists: list[_Finalist], rows: int) -> tuple[list[Equation], Equation]:
    if not finalists:
        raise MethodError("no equation is finite on every row")
    pick = min(finalists, key=lambda finalist: finalist.nats)
    front: list[Equation] = []
    last: _Finalist | None = None
    for finalist in sorted(finalists, key=lambda f: (f.complexity, f.nats)):
        # One that is simpler and closer than the pick, yet lost to it, has a pole or long constants.
        suspect = finalist.complexity <= pick.complexity and finalist.misfit <= pick.misfit
        gains = not last or (
            finalist.complexity > last.complexity and finalist.misfit < last.misfit - 0.01
        )
        if finalist is not pick and (
            suspect or not gains or finalist.complexity == pick.complexity
        ):
            continue
        score = 0.0
        if last:
            score = (
                2 * (last.misfit - finalist.misfit) / rows / (finalist.complexity - last.complexity)
            )
        front.append(attrs.evolve(finalist.equation, score=score))
        last = finalist
    return front, next(equation for equation in front if equation.complexity == pick.complexity)
