"""What a regressor is asked to solve."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol, TypeVar

import attrs
import numpy as np

from eqdisc.contract import Proposal
from eqdisc.expr import Const, Expr, Var, add, is_number, substitute, terms
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, root_mean_square
from eqdisc.run import Run
from eqdisc.schema import Schema

_MAX_SORTED_ROWS = 20_000
_CHUNK_ROWS = 32_768

Outcome = TypeVar("Outcome")


class Rows(NamedTuple):
    """Finite float64 arrays. The weights are positive, with a mean of 1 over the whole problem."""

    X: Array
    y: Array
    weights: Array

    def take(self, which: Array | slice) -> Rows:
        return Rows(np.asfortranarray(self.X[which]), self.y[which], self.weights[which])

    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest value of each input, and then of the target."""
        return (
            np.append(self.X.min(axis=0, initial=np.inf), self.y.min(initial=np.inf)),
            np.append(self.X.max(axis=0, initial=-np.inf), self.y.max(initial=-np.inf)),
        )

    @classmethod
    def joined(cls, parts: Iterable[Rows]) -> Rows:
        X, y, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(np.asfortranarray(X), y, weights)


class Store(Protocol):
    """Rows that lie in parts, on disk or on other machines."""

    @property
    def n_rows(self) -> int: ...

    def __iter__(self) -> Iterator[Rows]: ...

    def scan(self, work: Callable[[Iterator[Rows]], Outcome]) -> list[Outcome]: ...


@attrs.frozen(eq=False)
class Problem:
    """Rows and their schema. No input is constant or a copy of another."""

    schema: Schema
    _rows: Rows
    knowledge: Knowledge = attrs.field(factory=Knowledge)
    sigma: float | None = None
    """The error of the target on a row of weight 1, if the user knows it."""
    _store: Store | None = None
    """All the rows, if those in memory are only a sample."""

    @property
    def n_rows(self) -> int:
        return self._store.n_rows if self._store else len(self._rows.y)

    @property
    def in_parts(self) -> bool:
        return self._store is not None

    def sample(self, n: int, seed: int = 0) -> Rows:
        """`n` random rows in their own order, or all that are in memory if there are no more."""
        if n >= len(self._rows.y):
            return self._rows
        chosen = np.random.default_rng(seed).choice(
            len(self._rows.y), n, replace=False, shuffle=False
        )
        return self._rows.take(np.sort(chosen))

    def take(self, which: Array | slice) -> Problem:
        """The same problem on some of the rows that are in memory."""
        X, y, weights = self._rows.take(which)
        sigma = self.sigma and self.sigma / float(np.sqrt(weights.mean()))
        return attrs.evolve(
            self, rows=Rows(X, y, weights / weights.mean()), sigma=sigma, store=None
        )

    def canonical(self, merge: bool) -> Problem:
        """The same problem, whatever the order of its rows, unless they are very many.

        With `merge`, copies of a row become its weight: they are no new evidence. That is so only
        if equal inputs always give equal targets; otherwise they are repeated measurements.
        """
        if self.n_rows > _MAX_SORTED_ROWS or self.in_parts:
            return self
        X, y, weights = self._rows.take(np.lexsort((*self._rows[:0:-1], *self._rows.X.T)))
        new = np.append(True, (X[1:] != X[:-1]).any(axis=1))
        if merge and self.sigma is None and new.sum() > 1 and (new[1:] | (y[1:] == y[:-1])).all():
            X, y, weights = X[new], y[new], np.add.reduceat(weights, np.flatnonzero(new))
        shuffled = np.random.default_rng(0).permutation(len(y))
        return attrs.evolve(self, rows=Rows(X, y, weights / weights.mean()).take(shuffled))

    def chunks(self, size: int = _CHUNK_ROWS) -> Iterator[Rows]:
        """Every row, a block at a time. The blocks are shuffled, so any few are a fair sample."""
        return _cut(self._store or [self._rows], size)

    def scan(
        self, work: Callable[[Iterator[Rows]], Outcome], size: int = _CHUNK_ROWS
    ) -> list[Outcome]:
        """Give `work` the chunks in each place where some rows lie, and collect its outcomes.

        Unlike `chunks`, this moves no rows between machines. `work` must be fit to pickle.
        """
        if self._store is None:
            return [work(self.chunks(size))]
        return self._store.scan(lambda parts: work(_cut(parts, size)))


def _cut(parts: Iterable[Rows], size: int) -> Iterator[Rows]:
    for rows in parts:
        for start in np.random.default_rng(0).permutation(np.arange(0, len(rows.y), size)):
            yield rows.take(slice(start, start + size))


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
