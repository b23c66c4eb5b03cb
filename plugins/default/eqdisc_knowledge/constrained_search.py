"""A search under constraints, which a true one can only help.

It starts as the very search that there would be without them, and ends there if that pick obeys.
If not, it goes on from what it has found, with the constraints as a guide.
"""

import math
from collections.abc import Generator, Iterator, Sequence

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
from eqdisc.expr import Expr, Var, call
from eqdisc.numerics import Array, evaluate, root_mean_square
from eqdisc.search import Candidate, Judge, collect_proposals
from eqdisc_knowledge.constraints import Constraint

_ROWS = 4000  # enough to choose a form; the host then fits it on all rows
_CLIPPED_SHARE = 0.02  # of the rows: if so many lie right on a bound, the law is clipped there
_INSIDE_SHARE = 0.5  # of the budget, for the law between the bounds of a clipped one
_PATIENCE = 0.5  # of the budget, after which a free search whose pick disobeys is ended
_HANDING_OVER = 0.03  # of the budget, kept back for the host to fit the front under the constraints
_GUESSES = 8  # of a front, that start the next search
_SAME_NATS = 5.0  # by which obeying may lengthen a description: no more than chance would
_CONTRADICTION_NATS = 10.0  # of misfit: with one more constant, chance gains it once in 100,000
_BLAME = (
    0.2  # of the distance between the free and the obedient equation: a breach that explains it
)
_VISIBLE = 2.5  # standard errors; a smaller breach may be the free equation's own fault
_STAND_INS, _STAND_IN_SHARE = 6, 0.1  # rows for each known value, and the data's weight on them all
_FAR = (
    4,
    16,
)  # times an input's size: near enough to infinity, and not so far as to swamp the data


@attrs.frozen
class UnderConstraints:
    regressor: Regressor
    takes_weights: bool

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        judge = Judge.of(problem, _ROWS)
        bounds = [c for c in problem.knowledge.constraints if c.kind == "bound"]
        guesses = problem.knowledge.guesses
        if (is_inside := _is_inside(bounds, judge.rows)).mean() < 1 - _CLIPPED_SHARE:
            for expr in self._within(problem, judge.rows.take(is_inside), run, _INSIDE_SHARE):
                yield from map(Proposal, _clipped(expr, bounds))
            if run.best is not None:
                if (pick := judge.measure(run.best)) and pick.is_exact:
                    return
                guesses = (*guesses, run.best)
        front = yield from self._free_search(problem.knowing(guesses=guesses), judge, run)
        try:
            if front and not run.expired and not _is_as_good(run.best, front[0], judge):
                yield from self._guided_search(problem, judge, run, front)
        finally:
            if front and run.best is not None:
                for note in _contradictions(front[0], run.best, judge):
                    run.note(note)

    def _within(self, problem: Problem, rows: Rows, run: Run, share: float) -> list[Expr]:
        """The front on other rows, with no constraints."""
        known, likelihood = problem.knowledge, problem.likelihood.within(same_target=True)
        if known.group is not None:  # its search needs the problem's own groups
            return []
        inputs = [Var(i) for i in range(len(problem.schema.inputs))]
        outer = problem.knowing(constraints=(), constrain=None)
        return search_within(
            self.regressor, outer, inputs, rows, run, share, known.guesses, likelihood=likelihood
        ).front

    def _free_search(
        self, problem: Problem, judge: Judge, run: Run
    ) -> Generator[Proposal, None, list[Expr]]:
        """Proposes the front of a search with no constraints, and returns it, the pick first."""
        bounds = [c for c in problem.knowledge.constraints if c.kind == "bound"]
        with run.share(1 - _HANDING_OVER) as inner:
            # The budget in full, and what is held back of it while the pick disobeys.
            seconds = (1 - _PATIENCE) * inner.seconds_left if inner.deadline < math.inf else 0.0
            evaluations, is_held = inner.max_evaluations, False

            def follow(pick: Expr) -> None:
                nonlocal is_held
                obedient = judge.fit(pick) if problem.knowledge.broken(pick) else None
                disobeys = obedient is not None and not _is_as_good(obedient.expr, pick, judge)
                inner.deadline -= seconds * (disobeys - is_held)
                inner.max_evaluations = evaluations and math.ceil(evaluations * _PATIENCE**disobeys)
                if not (is_held := disobeys):
                    run.on_pick(obedient.expr if obedient else pick)

            inner.on_pick = follow
            free = problem.knowing(constraints=(), constrain=None)
            contest = collect_proposals(self.regressor, free, inner)
        entries, broken = contest.contenders(), problem.knowledge.broken
        is_settled = bool(entries) and not broken(entries[0].candidate.expr)
        for entry in {e.candidate: e for e in (*entries, *contest.rivals())}.values():
            expr = entry.candidate.expr
            if is_settled and broken(expr):
                continue
            yield attrs.evolve(entry.proposal, expr=expr)
            if not all(bound.holds(expr) for bound in bounds):
                yield from map(Proposal, _clipped(expr, bounds))
        return [entry.candidate.expr for entry in entries]

    def _guided_search(
        self, problem: Problem, judge: Judge, run: Run, front: Sequence[Expr]
    ) -> Iterator[Proposal]:
        known = problem.knowledge
        if stand_ins := [_stand_ins(c, judge.rows) for c in known.constraints if c.kind == "at"]:
            rows = Rows.joined([judge.rows, *stand_ins])
            rows = rows if self.takes_weights else rows._replace(weights=np.ones(len(rows.y)))
            yield from map(Proposal, self._within(problem, rows, run, _PATIENCE))
            if run.expired or _is_as_good(run.best, front[0], judge):
                return
        starts = (*known.guesses, *filter(None, [run.best]), *front[:_GUESSES])
        yield from self.regressor.propose(problem.knowing(guesses=starts), run)


def _is_inside(bounds: Sequence[Constraint], rows: Rows) -> Array:
    is_inside = np.ones(len(rows.y), bool)
    for bound in bounds:
        assert bound.level is not None
        is_inside &= np.abs(rows.y - evaluate(bound.level, rows.X)) > bound.tolerance
    return is_inside


def _clipped(expr: Expr, bounds: Sequence[Constraint]) -> Iterator[Expr]:
    """The formula, cut off at each bound that it crosses."""
    for bound in bounds:
        assert bound.level is not None
        if not bound.holds(expr):
            expr = call("max" if bound.stencil[0] > 0 else "min", expr, bound.level)
    yield expr


def _stand_ins(known: Constraint, rows: Rows) -> Rows:
    """Made-up rows with the known value, which lead a regressor to forms that can meet it."""
    assert known.level is not None
    X, sizes = known.points[0, :_STAND_INS], np.abs(rows.X).max(axis=0)
    X = np.where(np.isinf(X), np.sign(X) * sizes * np.geomspace(*_FAR, len(X))[:, None], X)
    weight = max(_STAND_IN_SHARE * rows.weights.sum() / len(X), 1)
    return Rows(X, evaluate(known.level, X), np.full(len(X), weight))


def _freely_measured(expr: Expr, judge: Judge) -> Candidate | None:
    knowledge = attrs.evolve(judge.knowledge, constraints=(), constrain=None)
    return attrs.evolve(judge, knowledge=knowledge).measure(expr)


def _is_as_good(obedient: Expr | None, free: Expr, judge: Judge) -> bool:
    """Whether an equation obeys, and describes the data about as well as one that need not."""
    own, other = obedient and judge.measure(obedient), _freely_measured(free, judge)
    return bool(own and other and own.nats < other.nats + _SAME_NATS)


def _contradictions(free: Expr, pick: Expr, judge: Judge) -> Iterator[str]:
    """A note for each constraint that keeps the pick from fitting as the data would have it."""
    own, other = judge.measure(pick), _freely_measured(free, judge)
    if not (own and other) or own.misfit.nats < other.misfit.nats + _CONTRADICTION_NATS:
        return
    if own.nats < other.nats + _SAME_NATS:
        return
    y, bar = judge.rows.y, _BLAME * root_mean_square(own.predicted - other.predicted)
    errors = [root_mean_square(y - candidate.predicted) for candidate in (own, other)]
    cost = f"the pick's typical error is {errors[0]:.3g}, and {errors[1]:.3g} without constraints"
    breaches = {constraint: constraint.breaches(free) for constraint in judge.knowledge.constraints}
    low, high = judge.rows.X.min(axis=0), judge.rows.X.max(axis=0)
    resolution = errors[1] / math.sqrt(len(y))
    contradicted = [
        constraint
        for constraint, own in breaches.items()
        if constraint.observed or (constraint.points.clip(low, high) == constraint.points).all()
        if root_mean_square(seen := own[-constraint.observed :]) > bar
        if root_mean_square(seen) > _VISIBLE * np.linalg.norm(constraint.stencil) * resolution
    ]
    for constraint in contradicted:
        yield f"The data contradict the constraint {constraint.text}: {cost}."
    # Otherwise the data do not show a breach, so the search may be at fault.
    for constraint, own in breaches.items() if not contradicted else ():
        if own.max() > bar:
            yield f"No close fit was found that obeys the constraint {constraint.text}: {cost}."
