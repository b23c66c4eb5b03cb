"""A search within a template, with any regressor.

Two kinds of turn alternate. In one, the template is solved row by row for the value that one part
should have, and the regressor seeks a formula for that. In the other it seeks the whole law, as if
there were no template, and pieces of its answer are tried as parts. So a correct template finds
whatever would be found without it.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Run, Verdict, search_within
from eqdisc.expr import (
    Const,
    Expr,
    Var,
    call,
    complexity,
    expand,
    inputs_of,
    is_call,
    loosen,
    parse_template,
    unname_constants,
    walk,
)
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, evaluate
from eqdisc.search import Judge
from eqdisc_knowledge.filling import Filling

_ROWS = 2000  # enough to choose a form; the host then fits it on all rows
_FORMS_PER_TURN = 10  # that are tried as a part; each takes a fit of the whole template
_PROPOSED = 3  # of those, while other parts may still be wrong
_MAX_ROUNDS = 8  # by then the shares below have used nearly all the budget
# Shares of the budget that is left. A search that finds its law ends sooner, by itself.
_WHOLE_SHARE, _PARTS_SHARE = 0.35, 0.6
_PROBES, _NUDGE, _PARALLEL = 12, 1e-6, 1e-6  # rows, step and tolerance, to compare gradients
_SAME_NATS = 10.0  # by which the template's own constants may lengthen a description


@attrs.frozen
class InTemplate:
    regressor: Regressor
    text: str

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        return _Search(self.regressor, self.text, problem, run).proposals()


class _Search:
    def __init__(self, regressor: Regressor, text: str, problem: Problem, run: Run) -> None:
        self._regressor, self._problem, self._run = regressor, problem, run
        names, operators = problem.schema.names, problem.knowledge.operators
        outline, self._arguments = parse_template(text, names, operators=operators)
        self._judge = attrs.evolve(Judge.of(problem, _ROWS), knowledge=Knowledge())
        self._state = Filling.start(outline, self._arguments, self._judge)
        self._picks = [self._state.mean(k) for k in range(len(self._arguments))]
        """A formula for each part, which unlike the state's is never a stand-in."""
        self._is_solved = False

    def proposals(self) -> Iterator[Proposal]:
        yield Proposal(self._state.written(self._picks), keep_terms=True)
        count = len(self._arguments)
        is_direct = count == 1 and not self._state.has_constants
        for round_ in range(_MAX_ROUNDS):
            before = [pick.shape for pick in self._picks]
            turns = [self._seek_part(k) for k in range(count)]
            if round_ % 2 == 0:
                turns.insert(is_direct, self._seek_whole())
            for turn in turns:
                yield from turn
                if self._is_solved or self._run.expired:
                    return
            is_stuck = before == [pick.shape for pick in self._picks] and (round_ > 1 or count == 1)
            if is_stuck or self._leaves_only_noise():
                return

    def _leaves_only_noise(self) -> bool:
        found = self._state.candidate
        verdict = self._judge.likelihood.verdict(found.expr, found.misfit)
        return self._state.is_filled and verdict is Verdict.WITHIN_NOISE

    def _seek_part(self, k: int) -> Iterator[Proposal]:
        count, rows = len(self._arguments), self._state.wanted(k)
        share, inputs = _PARTS_SHARE / (count - _PARTS_SHARE * k), self._arguments[k]
        found = search_within(self._regressor, self._problem, inputs, rows, self._run, share)
        yield from self._try(k, [loosen(form) for form in found.front[:_FORMS_PER_TURN]])
        self._is_solved |= found.finished and count == 1 and not self._state.has_constants

    def _seek_whole(self) -> Iterator[Proposal]:
        problem, inputs = self._problem, len(self._problem.schema.inputs)
        used = inputs_of(
            call("add", self._state.outline, *(a for own in self._arguments for a in own))
        )
        found = search_within(
            self._regressor,
            problem,
            [Var(i) for i in used if i < inputs],
            self._judge.rows,
            self._run,
            _WHOLE_SHARE,
            likelihood=problem.likelihood.within(same_target=True),
        )
        if not found.front:
            return
        whole, X = found.front[0], self._judge.rows.X[:_PROBES]
        pieces = [_pieces(whole, own, X) for own in self._arguments]
        if len(pieces) == 1:  # what a baseline leaves is no piece of the whole
            rest = expand(whole - unname_constants(self._state.written([Const(0)])))
            pieces[0] += [rest] * _suits(rest, self._arguments[0], X)
        if joined := self._state.from_pieces(pieces):
            yield Proposal(joined.written(joined.parts), keep_terms=True)
            if joined.candidate.nats < self._state.candidate.nats:
                self._state, self._picks = joined, list(joined.parts)
        for k, own in enumerate(pieces):
            if not self._state.is_exact:
                yield from self._try(k, [self._state.scaled(k, piece) for piece in own])
        free = self._judge.measure(whole)
        is_as_good = free is not None and self._state.candidate.nats < free.nats + _SAME_NATS
        self._is_solved = self._state.is_exact or (
            found.finished and is_as_good and self._state.is_filled
        )

    def _try(self, k: int, forms: Sequence[Expr]) -> Iterator[Proposal]:
        """Fit the template with each form as part `k`, and keep the best if it is a gain."""
        trials = [trial for form in forms if (trial := self._state.with_part(k, form))]
        trials.sort(key=lambda trial: trial.candidate.nats)
        for trial in trials[: _PROPOSED if len(self._picks) > 1 else None]:
            parts = [*self._picks[:k], trial.parts[k], *self._picks[k + 1 :]]
            yield Proposal(trial.written(parts), keep_terms=True)
        if trials and trials[0].candidate.nats < self._state.candidate.nats:
            self._state = trials[0]
        if trials:
            self._picks[k] = trials[0].parts[k]
        self._is_solved = self._state.is_exact


def _suits(expr: Expr, arguments: Sequence[Expr], X: Array) -> bool:
    """Whether a formula varies, and only through these arguments, as `exp(a/b)` does with `a/b`."""
    used = set(inputs_of(expr))
    if not used or not used <= {i for argument in arguments for i in inputs_of(argument)}:
        return False
    if set(map(Var, used)) <= set(arguments):
        return True
    steps = _NUDGE * np.diag(np.ptp(X, axis=0))
    with np.errstate(all="ignore"):
        changes = [
            [evaluate(own, X + step) - evaluate(own, X - step) for step in steps]
            for own in (*arguments, expr)
        ]
    # On each row, its gradient must be a sum of multiples of the arguments' gradients.
    gradients = np.nan_to_num(np.transpose(changes), posinf=0, neginf=0)
    given, own = gradients[..., :-1], gradients[..., -1:]
    return bool(
        np.abs(own - given @ np.linalg.pinv(given) @ own).max() < _PARALLEL * np.abs(own).max()
    )


def _pieces(whole: Expr, arguments: Sequence[Expr], X: Array) -> list[Expr]:
    """The largest pieces of a formula that are in these arguments alone."""
    pieces: list[Expr] = []
    for node in walk(whole):
        pieces.append(node)
        if is_call(node, "add", "mul"):
            own = [arg for arg in node.args if _suits(arg, arguments, X)]
            pieces.append(call(node.operator, *own))
    fitting = {piece.shape: piece for piece in reversed(pieces) if _suits(piece, arguments, X)}
    return sorted(fitting.values(), key=complexity, reverse=True)[:_FORMS_PER_TURN]
