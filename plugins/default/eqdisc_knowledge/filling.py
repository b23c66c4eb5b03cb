"""A template with a formula in each of its parts, all fitted together.

Each part starts as a polynomial, which stands in for it until a formula is found.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from eqdisc import Rows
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
    substitute,
    terms,
    with_constants,
)
from eqdisc.numerics import Array, evaluate, fit_from_anywhere, root_mean_square
from eqdisc.search import Candidate, Judge

_NEWTON_STEPS = 8  # to solve a row for a part: enough wherever the template is monotonic
_NUDGE = 1e-6  # of a part's size, for a slope; and of its level, for a stand-in's first terms
_KINK = 0.1  # by which the slopes on the two sides of a row may differ
_EFFORT = (40, 8, 0.02)  # twice the usual passes, since the parts start far from each other
_STARTS = 0.1  # of the usual count, for the template's own constants
_DEGREE, _DEGREE_OF_MANY, _MANY = (
    7,
    2,
    3,
)  # of a stand-in: it has a term for each power of each input
_ROWS_PER_TERM = 8  # of a stand-in, or it would fit the noise
_JOINED_PIECES = 16  # sets of pieces, one for each part, that are fitted together
_OWN = "__part"  # the prefix of the names that keep a part's constants apart while it is fitted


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
            degree = min(
                _DEGREE if len(inputs) < _MANY else _DEGREE_OF_MANY,
                len(X) // (_ROWS_PER_TERM * len(inputs)),
            )
            powers += [unit**p for p in range(1, degree + 1)]
    return add(level, *(_NUDGE * (level.value or 1.0) * power for power in powers))


@attrs.frozen(eq=False)
class Filling:
    """A template with a formula in each part, fitted together."""

    outline: Expr
    parts: list[Expr]
    judge: Judge
    candidate: Candidate

    @classmethod
    def start(cls, outline: Expr, arguments: list[tuple[Expr, ...]], judge: Judge) -> Filling:
        X, y, _ = judge.rows
        for guess in (float(y.mean()), 1.0):
            levels = [Const(guess, True, f"{_OWN}{k}") for k in range(len(arguments))]
            fit = fit_from_anywhere(_fill(outline, levels, X), *judge.rows, effort=_STARTS)
            values = named_constants(fit.expr)
            parts = [
                _tagged(_polynomial(Const(values[level.name].value, True), inputs, X), f"start{k}")
                for k, (level, inputs) in enumerate(zip(levels, arguments, strict=True))
            ]
            if state := cls.fitted(_updated(outline, values), parts, judge):
                return state
        raise MethodError("no start was found at which the template is finite on every row")

    @classmethod
    def fitted(cls, outline: Expr, parts: list[Expr], judge: Judge) -> Filling | None:
        if not (candidate := judge.fit(_fill(outline, parts, judge.rows.X), _EFFORT)):
            return None
        values = named_constants(candidate.expr)
        return cls(
            _updated(outline, values), [_updated(p, values) for p in parts], judge, candidate
        )

    @property
    def has_constants(self) -> bool:
        """Whether the template has any of its own to fit."""
        return bool(free_constants(self.outline))

    @property
    def is_filled(self) -> bool:
        return not any(map(_is_stand_in, self.parts))

    @property
    def is_exact(self) -> bool:
        return self.candidate.is_exact and self.is_filled

    def from_pieces(self, pieces: Sequence[Sequence[Expr]]) -> Filling | None:
        """The best filling with one of its `pieces` in each part, the first ones before others."""
        ranks = _earliest([len(own) for own in pieces])
        found = []
        for rank in ranks:
            parts = [_tagged(loosen(pieces[k][i]), str(k)) for k, i in enumerate(rank)]
            if filling := self.fitted(self.outline, parts, self.judge):
                found.append(filling)
        return min(found, key=lambda filling: filling.candidate.nats, default=None)

    def scaled(self, k: int, piece: Expr) -> Expr:
        """The multiple of a formula, plus a constant, that is nearest to part `k` as it stands."""
        X = self.judge.rows.X
        basis = np.nan_to_num(
            np.column_stack([evaluate(piece, X), np.ones(len(X))]), posinf=0, neginf=0
        )
        slope, offset = np.linalg.lstsq(basis, evaluate(self.parts[k], X))[0].tolist()
        return add(*(slope * term for term in terms(piece))) + offset

    def with_part(self, k: int, part: Expr) -> Filling | None:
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
        step = _NUDGE * (root_mean_square(value) or 1.0)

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
            solved = (np.abs(move) < step) & (up * down > 0) & (np.abs(up / down - 1) < _KINK)
            return Rows(X, np.where(solved, value, 0), np.where(solved, weights * up * down, 0))


def _earliest(counts: Sequence[int]) -> list[tuple[int, ...]]:
    """Ways to take one item from each of several lists, with the least sums of places."""
    ways: list[tuple[int, ...]] = [()]
    for count in counts:
        ways = sorted(((*way, i) for way in ways for i in range(count)), key=sum)[:_JOINED_PIECES]
    return ways


def _fill(outline: Expr, parts: Sequence[Expr], X: Array) -> Expr:
    return substitute(outline, [*map(Var, range(X.shape[1])), *parts])


def _updated(expr: Expr, values: dict[str, Const]) -> Expr:
    return with_constants(expr, [values.get(slot.name, slot) for slot in free_constants(expr)])
