"""Dask's collections as a table in parts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import dask
import numpy as np
lazy import dask.array as dask_array

from eqdisc.columns import Table
from eqdisc.search import Part, Parts


def dask_table(data: Any) -> Table | None:
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if hasattr(data, "columns"):
        return Table.of({key: _Column(data, key) for key in data.columns})
    if not hasattr(data, "chunks") or data.ndim > 2 or data.dtype.names:
        return None
    places = range(data.shape[1]) if data.ndim == 2 else [None]
    return Table({f"x{i or 0}": _Column(data, i) for i in places}, {}, named=False)


@attrs.frozen(eq=False)
class _Column:
    """Code that needs it whole gets it as an array."""

    owner: Any
    key: Any = None

    def of(self, piece: Any) -> Any:
        """This column of the owner, or of one of its pieces."""
        if self.key is None:
            return piece
        return piece[self.key] if hasattr(piece, "columns") else piece[:, self.key]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asanyarray(self.of(self.owner).compute(), dtype)

    def cut_alike(self, columns: Mapping[str, Any], client: Any) -> Parts | None:
        own = {name: c if isinstance(c, _Column) else _Column(c) for name, c in columns.items()}
        owners = {id(column.owner): column.owner for column in own.values()}
        if (pieces := _delayed_pieces(list(owners.values()))) is None:
            return None
        located = {
            name: (list(owners).index(id(c.owner)), _Column(None, c.key)) for name, c in own.items()
        }

        def cut(computed: Sequence[Any]) -> dict[str, Any]:
            return {name: column.of(computed[place]) for name, (place, column) in located.items()}

        return _DaskParts(
            len(pieces),
            lambda i: cut(dask.compute(*pieces[i], scheduler=client)),
            pieces,
            cut,
            client,
        )


@attrs.frozen(eq=False)
class _DaskParts(Parts):
    pieces: Sequence[tuple[Any, ...]]
    """For each part, a delayed piece of each collection."""
    cut: Callable[[Sequence[Any]], dict[str, Any]]
    client: Any

    def scan[Outcome](self, work: Callable[[Iterator[Part]], Outcome]) -> list[Outcome]:
        cut = self.cut  # so that a task does not drag every part along

        @dask.delayed
        def scan_part(index: int, *pieces: Any) -> Outcome:
            return work(iter([(index, cut(pieces))]))

        tasks = (scan_part(i, *pieces) for i, pieces in enumerate(self.pieces))
        return list(dask.compute(*tasks, scheduler=self.client))


def _delayed_pieces(owners: list[Any]) -> list[tuple[Any, ...]] | None:
    first = owners[0]
    if all(dask.is_dask_collection(owner) and not hasattr(owner, "chunks") for owner in owners):
        same = all(owner.npartitions == first.npartitions for owner in owners)
        return list(zip(*(owner.to_delayed() for owner in owners), strict=True)) if same else None
    if not hasattr(first, "chunks"):
        return None
    arrays = [dask_array.asanyarray(owner) for owner in owners]
    arrays = [a.copy().compute_chunk_sizes() if np.isnan(a.shape).any() else a for a in arrays]
    if any(array.ndim not in (1, 2) or len(array) != len(arrays[0]) for array in arrays):
        return None
    cut = (array.rechunk((arrays[0].chunks[0], -1)[: array.ndim]) for array in arrays)
    return list(zip(*(array.to_delayed().ravel() for array in cut), strict=True))
