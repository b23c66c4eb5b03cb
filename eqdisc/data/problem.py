"""What a regressor is asked to solve."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import attrs
import numpy as np

from eqdisc.data.likelihood import Likelihood
from eqdisc.data.rows import Rows
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array
from eqdisc.records.schema import Schema

_MAX_SORTED_ROWS = 20_000  # sorting more would take a noticeable share of a search
CHUNK_ROWS = 32_768  # enough to hide Python's overhead, and few enough to stay in the cache


class Store(Protocol):
    """Rows that lie in parts, on disk or on other machines."""

    @property
    def n_rows(self) -> int: ...

    def __iter__(self) -> Iterator[Rows]: ...

    def scan[Outcome](self, work: Callable[[Iterator[Rows]], Outcome]) -> list[Outcome]: ...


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
    likelihood: Likelihood = attrs.field(factory=Likelihood)
    _positions: Array | None = None
    """Of the rows in memory, in the user's table. None if they are all there, in order."""

    @property
    def n_rows(self) -> int:
        return self._store.n_rows if self._store else len(self._rows.y)

    @property
    def in_parts(self) -> bool:
        return self._store is not None

    def sample(self, n: int, seed: int = 0) -> Rows:
        """`n` random rows in their own order, or all that are in memory if there are no more."""
        return self._rows if n >= len(self._rows.y) else self._rows.take(self._drawn(n, seed))

    def positions(self, n: int, seed: int = 0) -> Array:
        """Where the rows of `sample` stood in the user's table, counting from 0."""
        drawn = self._drawn(n, seed)
        return drawn if self._positions is None else self._positions[drawn]

    def _drawn(self, n: int, seed: int) -> Array:
        if n >= (held := len(self._rows.y)):
            return np.arange(held)
        return np.sort(np.random.default_rng(seed).choice(held, n, replace=False, shuffle=False))

    def take(self, which: Array | slice) -> Problem:
        """The same problem on some of the rows that are in memory."""
        X, y, weights = self._rows.take(which)
        return attrs.evolve(
            self,
            rows=Rows(X, y, weights / weights.mean()),
            sigma=self.sigma and self.sigma / float(np.sqrt(weights.mean())),
            store=None,
            positions=self.positions(self.n_rows)[which],
        )

    def knowing(self, **knowledge: object) -> Problem:
        """The same problem, with these fields of its `knowledge` changed."""
        return attrs.evolve(self, knowledge=attrs.evolve(self.knowledge, **knowledge))  # type: ignore[arg-type]

    def canonical(self, merge: bool) -> Problem:
        """The same problem, whatever the order of its rows, unless they are very many.

        With `merge`, copies of a row become its weight: they are no new evidence. That is so only
        if equal inputs always give equal targets; otherwise they are repeated measurements.
        """
        if self.n_rows > _MAX_SORTED_ROWS or self.in_parts:
            return self
        ordered = self.take(np.lexsort((*self._rows[:0:-1], *self._rows.X.T)))
        X, y, weights = ordered._rows
        new = np.append(True, (X[1:] != X[:-1]).any(axis=1))
        if merge and self.sigma is None and new.sum() > 1 and (new[1:] | (y[1:] == y[:-1])).all():
            weights[new] = np.add.reduceat(weights, np.flatnonzero(new))
            ordered = ordered.take(new)
        return ordered.take(np.random.default_rng(0).permutation(ordered.n_rows))

    def chunks(self, size: int = CHUNK_ROWS) -> Iterator[Rows]:
        """Every row, a block at a time. The blocks are shuffled, so any few are a fair sample."""
        return _cut(self._store or [self._rows], size)

    def scan[Outcome](
        self, work: Callable[[Iterator[Rows]], Outcome], size: int = CHUNK_ROWS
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
