"""What a regressor is asked to solve."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.contract import Proposal
from eqdisc.expr import Const, Expr, Var, add, is_number, substitute, terms
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, root_mean_square
from eqdisc.run import Run
from eqdisc.schema import Schema

_MAX_SORTED_ROWS = 20_000


class Rows(NamedTuple):
    """Finite float64 arrays. The weights are positive, with a mean of 1 over the whole problem."""

    X: Array
    y: Array
    weights: Array

    def take(self, which: Array | slice) -> Rows:
        return Rows(np.asfortranarray(self.X[which]), self.y[which], self.weights[which])


@attrs.frozen(eq=False)
class Problem:
    """Rows and their schema. No input is constant or a copy of another."""

    schema: Schema
    _rows: Rows
    knowledge: Knowledge = attrs.field(factory=Knowledge)
    sigma: float | None = None
    """The error of the target on a row of weight 1, if the user knows it."""

    @property
    def n_rows(self) -> int:
        return len(self._rows.y)

    def sample(self, n: int, seed: int = 0) -> Rows:
        """`n` random rows in their own order, or all of them if there are no more."""
        if n >= self.n_rows:
            return self._rows
        chosen = np.random.default_rng(seed).choice(self.n_rows, n, replace=False, shuffle=False)
        return self._rows.take(np.sort(chosen))

    def take(self, which: Array) -> Problem:
        """The same problem on some of the rows."""
        X, y, weights = self._rows.take(which)
        sigma = self.sigma and self.sigma / float(np.sqrt(weights.mean()))
        return attrs.evolve(self, rows=Rows(X, y, weights / weights.mean()), sigma=sigma)

    def canonical(self, merge: bool) -> Problem:
        """The same problem, whatever the order of its rows, unless they are very many.

        With `merge`, copies of a row become its weight: they are no new evidence. That is so only
        if equal inputs always give equal targets; otherwise they are repeated measurements.
        """
        if self.n_rows > _MAX_SORTED_ROWS:
            return self
        X, y, weights = self._rows.take(np.lexsort((*self._rows[:0:-1], *self._rows.X.T)))
        new = np.append(True, (X[1:] != X[:-1]).any(axis=1))
        if merge and self.sigma is None and new.sum() > 1 and (new[1:] | (y[1:] == y[:-1])).all():
            X, y, weights = X[new], y[new], np.add.reduceat(weights, np.flatnonzero(new))
        shuffled = np.random.default_rng(0).permutation(len(y))
        return attrs.evolve(self, rows=Rows(X, y, weights / weights.mean()).take(shuffled))

    def chunks(self, size: int = 16_384) -> Iterator[Rows]:
        """Every row, a block at a time. The blocks are shuffled, so that any
        few are a fair sample.
        """
        for start in np.random.default_rng(0).permutation(range(0, self.n_rows, size)):
            yield self._rows.take(slice(start, start + size))


@attrs.frozen(eq=False)
class Scaling:
    """Takes the units out of rows, for a backend that cares, and puts them back in its answer."""

    inputs: Array
    target: float

    @classmethod
    def of(cls, rows: Rows) -> Scaling:
        """Scales each column to a root mean square of 1."""
        scales = [root_mean_square(column) or 1.0 for column in rows.X.T]
        return cls(np.array(scales), root_mean_square(rows.y) or 1.0)

    def apply(self, rows: Rows) -> Rows:
        return Rows(rows.X / self.inputs, rows.y / self.target, rows.weights)

    def restore(self, expr: Expr) -> Expr:
        """An expression found on scaled rows, in the user's units."""
        scaled = [Var(i) * (1 / float(scale)) for i, scale in enumerate(self.inputs)]
        return add(*(term * Const(self.target, True) for term in terms(substitute(expr, scaled))))

    def proposals(self, expr: Expr, run: Run) -> Iterator[Proposal]:
        """The restored expression; and the same with an offset, if the host will fit that."""
        restored = self.restore(expr)
        yield Proposal(restored)
        if run.polish and not is_number(terms(restored)[-1]):
            yield Proposal(restored + 1e-9 * self.target)
