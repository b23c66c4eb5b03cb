"""Filling the unknown parts of a template, one at a time, with any regressor.

Each part starts as a polynomial. In turn, the template is solved row by row for the value that one
part should have, the regressor seeks a formula for those values, and all constants are refitted.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
from eqdisc.errors import MethodError
from eqdisc.expr import (
    Const,
    Expr,
    Var,
    add,
    free_constants,
    loosen,
    map_leaves,
    named_constants,
    parse_template,
    substitute,
    with_constants,
)
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, evaluate, fit_from_anywhere, root_mean_square
from eqdisc.search import Candidate, Judge

_ROWS = 2000
_NEWTON_STEPS = 8
_FORMS_PER_TURN = 10
_MAX_ROUNDS = 8
_EFFORT = (40, 8, 0.02)  # twice the usual passes, since the parts start far from each other
_OWN = "__part"  # the prefix of the names that keep a part's constants apart while it is fitted


@attrs.frozen
class InTemplate:
    regressor: Regressor
    text: str

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        outline, arguments = parse_template(
            self.text, problem.schema.names, operators=problem.knowledge.operators
        )
        judge = Judge.of(problem, _ROWS)
        state = _Filling.start(outline, arguments, attrs.evolve(judge, knowledge=Knowledge()))
        picks = [state.mean(k) for k in range(len(arguments))]
        yield Proposal(state.written(picks))
        for round_ in range(_MAX_ROUNDS):
            before = [pick.shape for pick in picks]
            for k, inputs in enumerate(arguments):
                share = min(
                    0.7, 0.5 if len(arguments) == 1 else 0.16 * 1.5**round_ / len(arguments)
                )
                found = search_within(self.regressor, problem, inputs, state.wanted(k), run, share)
                forms = found.front[:_FORMS_PER_TURN]
                trials = [trial for form in forms if (trial := state.with_part(k, loosen(form)))]
                trials.sort(key=lambda trial: trial.candidate.nats)
                for trial in reversed(trials[: 3 if len(arguments) > 1 else None]):
                    picks[k] = trial.parts[k]
                    yield Proposal(trial.written(picks))
                if trials and trials[0].candidate.nats < state.candidate.nats:
                    state = trials[0]
                    if state.candidate.is_exact and not any(map(_is_stand_in, state.parts)):
                        return
                if run.expired:
                    return
            if before == [pick.shape for pick in picks] and (round_ > 1 or len(arguments) == 1):
                return


def _is_stand_in(part: Expr) -> bool:
    return any(name.startswith(f"{_OWN}_start") for name in named_constants(part))


def _tagged(part: Expr, tag: str) -> Expr:
    slots = enumerate(free_constants(part))
    return with_constants(part, [Const(slot.value, True, f"{_OWN}_{tag}_{i}") for i, slot in slots])


def _polynomial(level: Const, inputs: Sequence[Expr], X: Array) -> Expr:
    """A flexible stand-in for a part, which starts flat."""
    powers: list[Expr] = []
    for argument in inputs:
        values = evaluate(argument, X)
        if np.ptp(values) > 0:
            unit = (argument - Const(values.mean())) * Const(1 / np.ptp(values))
            degree = min(7 if len(inputs) < 3 else 2, len(X) // (8 * len(inputs)))
            powers += [unit**p for p in range(1, degree + 1)]
    return add(level, *(1e-6 * (level.value or 1.0) * power for power in powers))


@attrs.frozen(eq=False)
class _Filling:
    """A template with a formula in each part, fitted together."""

    outline: Expr
    parts: list[Expr]
    judge: Judge
    candidate: Candidate

    @classmethod
    def start(cls, outline: Expr, arguments: list[tuple[Expr, ...]], judge: Judge) -> _Filling:
        X, y, _ = judge.rows
        for guess in (float(y.mean()), 1.0):
            levels = [Const(guess, True, f"{_OWN}{k}") for k in range(len(arguments))]
            fit = fit_from_anywhere(_fill(outline, levels, X), *judge.rows, effort=0.1)
            values = named_constants(fit.expr)
            parts = [
                _tagged(_polynomial(Const(values[level.name].value, True), inputs, X), f"start{k}")
                for k, (level, inputs) in enumerate(zip(levels, arguments, strict=True))
            ]
            if state := cls.fitted(_updated(outline, values), parts, judge):
                return state
        raise MethodError("no start was found at which the template is finite on every row")

    @classmethod
    def fitted(cls, outline: Expr, parts: list[Expr], judge: Judge) -> _Filling | None:
        if not (candidate := judge.fit(_fill(outline, parts, judge.rows.X), _EFFORT)):
            return None
        values = named_constants(candidate.expr)
        return cls(
            _updated(outline, values), [_updated(p, values) for p in parts], judge, candidate
        )

    def with_part(self, k: int, part: Expr) -> _Filling | None:
        parts = [*self.parts[:k], _tagged(part, str(k)), *self.parts[k + 1 :]]
        return self.fitted(self.outline, parts, self.judge)

    def mean(self, k: int) -> Expr:
        return Const(evaluate(self.parts[k], self.judge.rows.X).mean(), free=True)

    def written(self, parts: Sequence[Expr]) -> Expr:
        """The template with these parts in it, and only the user's names left."""
        return map_leaves(
            _fill(self.outline, parts, self.judge.rows.X),
            lambda x: (
                Const(x.value, True) if isinstance(x, Const) and x.name.startswith(_OWN) else x
            ),
        )

    def wanted(self, k: int) -> Rows:
        """The value that part `k` needs on each row, weighted by how much it matters there."""
        X, y, weights = self.judge.rows
        table = np.asfortranarray(np.column_stack([X, *(evaluate(part, X) for part in self.parts)]))
        value = table[:, X.shape[1] + k]
        step = 1e-6 * (root_mean_square(value) or 1.0)

        def output(shift: Array | float) -> Array:
            saved = value.copy()
            value[:] += shift
            result = evaluate(self.outline, table)
            value[:] = saved
            return result

        with np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                now = output(0.0)
                up, down = (output(step) - now) / step, (now - output(-step)) / step
                move = (y - now) / (0.5 * (up + down))
                value += np.where(np.abs(y - output(move)) < np.abs(y - now), move, 0.0)
            # Where the template is flat, as beyond a clip, the row says nothing of the part.
            solved = (np.abs(move) < step) & (up * down > 0) & (np.abs(up / down - 1) < 0.1)
        return Rows(X, value, np.where(solved, weights * up * down, 0.0))


def _fill(outline: Expr, parts: Sequence[Expr], X: Array) -> Expr:
    return substitute(outline, [*map(Var, range(X.shape[1])), *parts])


def _updated(expr: Expr, values: dict[str, Const]) -> Expr:
    return with_constants(expr, [values.get(slot.name, slot) for slot in free_constants(expr)])
