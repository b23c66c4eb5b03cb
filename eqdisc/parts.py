"""Tables that are never whole in memory: Dask collections, and files that are spooled to disk."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import numpy as np

Outcome = TypeVar("Outcome")
Part = tuple[int, dict[str, Any]]
"""Some rows of each column, by name, and their place among the parts."""


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask")


@attrs.frozen(eq=False)
class Spool:
    """A table that has been read once, and lies in a temporary folder as a file for each block."""

    paths: tuple[Path, ...]
    columns: tuple[str, ...]
    attrs: Mapping[str, Any]

    @classmethod
    def write(cls, frames: Iterable[Any], folder: Path) -> Spool:
        paths, notes = list[Path](), list[str]()
        for frame in frames:
            paths.append(folder / str(len(paths)))
            paths[-1].write_bytes(pickle.dumps(frame, pickle.HIGHEST_PROTOCOL))
            notes += frame.attrs["notes"]
        return cls(tuple(paths), tuple(frame.columns), frame.attrs | {"notes": notes[:10]})

    def block(self, index: int) -> Any:
        return pickle.loads(self.paths[index].read_bytes())

    def thinned(self, rows: int) -> Any:
        """About that many rows from all over the table, as a data frame."""
        import pandas

        blocks, each = map(self.block, range(len(self.paths))), rows // len(self.paths) + 1
        frame = pandas.concat(b.sample(min(each, len(b)), random_state=0) for b in blocks)
        frame.attrs = dict(self.attrs)
        return frame.sort_index(kind="stable").reset_index(drop=True)


@attrs.frozen(eq=False)
class PartedColumn:
    """A column of a spool or a Dask collection. Code that needs it whole gets it as an array."""

    owner: Any
    key: Any = None

    def of(self, piece: Any) -> Any:
        """This column of the owner, or of one of its pieces."""
        if self.key is None:
            return piece
        return piece[self.key] if hasattr(piece, "columns") else piece[:, self.key]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if not isinstance(self.owner, Spool):
            return np.asanyarray(self.of(self.owner).compute(), dtype)
        blocks = map(self.owner.block, range(len(self.owner.paths)))
        return np.concatenate([np.array(self.of(block)) for block in blocks], dtype=dtype)

    def __len__(self) -> int:
        return len(np.asanyarray(self))


@attrs.frozen(eq=False)
class Parts:
    """Columns that are cut into parts at the same rows."""

    columns: Mapping[str, tuple[int, PartedColumn]]
    """Each with its owner's place among the owners."""
    pieces: Sequence[tuple[Any, ...]] | Spool
    """For each part, a delayed piece of each owner."""
    client: Any = None

    @classmethod
    def of(cls, columns: Mapping[str, Any], client: Any = None) -> Parts | None:
        """None unless the first column is in parts, and the others can be cut as it is."""
        first = next(iter(columns.values()), None)
        if not isinstance(first, PartedColumn):
            return None
        parted = {
            name: column if isinstance(column, PartedColumn) else PartedColumn(column)
            for name, column in columns.items()
        }
        owners = list({id(column.owner): column.owner for column in parted.values()}.values())
        places = {id(owner): place for place, owner in enumerate(owners)}
        located = {
            name: (places[id(c.owner)], attrs.evolve(c, owner=None)) for name, c in parted.items()
        }
        if isinstance(first.owner, Spool):
            return cls(located, first.owner) if len(owners) == 1 else None
        pieces = _delayed_pieces(owners)
        return None if pieces is None else cls(located, pieces, client)

    def __len__(self) -> int:
        return len(self.pieces.paths if isinstance(self.pieces, Spool) else self.pieces)

    def __iter__(self) -> Iterator[Part]:
        """The parts, brought here one at a time in a shuffled order."""
        for index in np.random.default_rng(0).permutation(len(self)).tolist():
            if isinstance(self.pieces, Spool):
                yield _part(self.columns, index, [self.pieces.block(index)])
            else:
                yield _part(self.columns, index, self._compute(self.pieces[index]))

    def scan(self, work: Callable[[Iterator[Part]], Outcome]) -> list[Outcome]:
        """Give `work` the parts in each place where some lie, and collect what it makes of them."""
        if isinstance(self.pieces, Spool):
            return [work(iter(self))]
        import dask

        columns = self.columns

        @dask.delayed
        def scan_part(index: int, *pieces: Any) -> Outcome:
            return work(iter([_part(columns, index, pieces)]))

        return self._compute([scan_part(i, *pieces) for i, pieces in enumerate(self.pieces)])

    def _compute(self, tasks: Iterable[Any]) -> list[Any]:
        import dask

        return list(dask.compute(*tasks, scheduler=self.client))


def _part(
    columns: Mapping[str, tuple[int, PartedColumn]], index: int, pieces: Sequence[Any]
) -> Part:
    return index, {name: column.of(pieces[place]) for name, (place, column) in columns.items()}


def _delayed_pieces(owners: list[Any]) -> list[tuple[Any, ...]] | None:
    first = owners[0]
    if all(is_dask(owner) and not hasattr(owner, "chunks") for owner in owners):
        same = all(owner.npartitions == first.npartitions for owner in owners)
        return list(zip(*(owner.to_delayed() for owner in owners), strict=True)) if same else None
    if not hasattr(first, "chunks"):
        return None
    import dask.array

    arrays = [dask.array.asanyarray(owner) for owner in owners]
    arrays = [a.copy().compute_chunk_sizes() if np.isnan(a.shape).any() else a for a in arrays]
    if any(array.ndim not in (1, 2) or len(array) != len(arrays[0]) for array in arrays):
        return None
    cut = (array.rechunk((arrays[0].chunks[0], -1)[: array.ndim]) for array in arrays)
    return list(zip(*(array.to_delayed().ravel() for array in cut), strict=True))
