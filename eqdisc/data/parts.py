"""A table as parts: one in memory, many on disk, or a plugin's own on a cluster."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import attrs
import numpy as np
lazy import pandas

MAX_NOTES = 10  # each block of a long file may repeat them

type Part = tuple[int, Mapping[str, Any]]
"""Some rows of each column, by name, and their place among the parts."""


@attrs.frozen(eq=False)
class Parts:
    """Columns that are cut at the same rows. A subclass may scan them elsewhere."""

    count: int
    load: Callable[[int], Mapping[str, Any]]

    @classmethod
    def of(cls, columns: Mapping[str, Any], client: Any = None) -> Parts:
        """A column in parts has `cut_alike`, which gives None if the others cannot be cut so."""
        cut_alike = getattr(next(iter(columns.values())), "cut_alike", lambda *_: None)
        if parts := cut_alike(columns, client):
            return parts
        whole = {k: np.asanyarray(c) if hasattr(c, "cut_alike") else c for k, c in columns.items()}
        return cls(1, lambda _: whole)

    def __iter__(self) -> Iterator[Part]:
        """The parts, brought here one at a time in a shuffled order."""
        return (
            (i, self.load(i)) for i in np.random.default_rng(0).permutation(self.count).tolist()
        )

    def scan[Outcome](self, work: Callable[[Iterator[Part]], Outcome]) -> list[Outcome]:
        """Give `work` the parts in each place where some lie, and collect what it makes of them."""
        return [work(iter(self))]

    def each[Outcome](self, work: Callable[[Part], Outcome]) -> list[Outcome]:
        """What `work` makes of each part, in the parts' order."""
        found = self.scan(lambda here: [(part[0], work(part)) for part in here])
        return [outcome for _, outcome in sorted(chain(*found), key=lambda pair: pair[0])]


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
        return cls(tuple(paths), tuple(frame.columns), frame.attrs | {"notes": notes[:MAX_NOTES]})

    def __getitem__(self, name: str) -> _SpooledColumn:
        return _SpooledColumn(self, name)

    def block(self, index: int) -> Any:
        return pickle.loads(self.paths[index].read_bytes())

    def thinned(self, rows: int) -> Any:
        """About that many rows from all over the table, as a data frame."""
        blocks, each = map(self.block, range(len(self.paths))), rows // len(self.paths) + 1
        frame = pandas.concat(b.sample(min(each, len(b)), random_state=0) for b in blocks)
        frame.attrs = dict(self.attrs)
        return frame.sort_index(kind="stable").reset_index(drop=True)


@attrs.frozen(eq=False)
class _SpooledColumn:
    """Code that needs it whole gets it as an array."""

    spool: Spool
    key: str

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        blocks = map(self.spool.block, range(len(self.spool.paths)))
        return np.concatenate([np.array(block[self.key]) for block in blocks], dtype=dtype)

    def cut_alike(self, columns: Mapping[str, Any], client: Any) -> Parts | None:
        def load(index: int) -> dict[str, Any]:
            block = self.spool.block(index)
            return {name: block[column.key] for name, column in columns.items()}

        alike = all(getattr(column, "spool", None) is self.spool for column in columns.values())
        return Parts(len(self.spool.paths), load) if alike else None
