"""The table in a file, through the reader that claims the file's ending."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pandas as pd

from eqdisc.columns import find_column
from eqdisc.data.parts import MAX_NOTES, Spool
from eqdisc.errors import DataError
from eqdisc.plugin.registry import Registry, default_registry

type FileName = str | os.PathLike[str]

MAX_CELLS_IN_MEMORY = 10_000_000  # 80 MB of numbers


def read_table(
    path: FileName, expected: Collection[str] = (), *, registry: Registry | None = None
) -> pd.DataFrame:
    """The table in a file, by its ending. `expected` column names help to find the header.

    Units are in `frame.attrs["units"]`, and remarks on what was not read in `frame.attrs["notes"]`.
    """
    return _joined(list(read_chunks(path, expected, registry=registry)))


@contextmanager
def open_table(
    path: FileName,
    expected: Collection[str] = (),
    only: Collection[str] = (),
    *,
    registry: Registry | None = None,
) -> Iterator[pd.DataFrame | Spool]:
    """The table, or `only` some columns: as a frame if it is small, or else spooled to disk."""
    chunks, held, cells = read_chunks(path, expected, registry=registry), [], 0
    if only:
        chunks = (c[list(dict.fromkeys(find_column(n, c.columns) for n in only))] for c in chunks)
    for chunk in chunks:
        held.append(chunk)
        if (cells := cells + chunk.size) > MAX_CELLS_IN_MEMORY:
            with tempfile.TemporaryDirectory(prefix="eqdisc-") as folder:
                released = (held.pop(0) for _ in range(len(held)))
                yield Spool.write(chain(released, chunks), Path(folder))
            return
    yield _joined(held)


def read_chunks(
    path: FileName, expected: Collection[str] = (), *, registry: Registry | None = None
) -> Iterator[pd.DataFrame]:
    """The same table, a block of rows at a time."""
    readers, ending = (
        (registry.completed() if registry else default_registry()).readers,
        Path(path).name.lower(),
    )
    claims = [(len(s), n) for n in readers for s in readers[n].suffixes if ending.endswith(s)]
    reader = readers.build(max(claims, default=(0, "text"))[1])
    try:
        for frame in reader.read(Path(path), expected):
            frame.attrs = {"units": {}, "notes": []} | frame.attrs
            yield frame
    except FileNotFoundError, PermissionError, IsADirectoryError, MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"cannot read {path}: {' '.join(str(error).split())}") from error


def _joined(chunks: list[pd.DataFrame]) -> pd.DataFrame:
    if not chunks:
        raise DataError("there are no rows")
    frame = pd.concat(chunks, ignore_index=True) if len(chunks) > 1 else chunks[0]
    notes = [note for chunk in chunks for note in chunk.attrs["notes"]]
    frame.attrs = chunks[0].attrs | {"notes": notes[:MAX_NOTES]}
    chunks.clear()
    return frame
