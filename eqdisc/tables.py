"""Reading CSV, TSV, whitespace-separated text, Excel and Parquet into data frames."""

import io
import os
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from eqdisc.columns import find_column
from eqdisc.errors import DataError
from eqdisc.layout import Layout, find_decimal_mark, find_layout, find_separator, split_lines
from eqdisc.parts import Spool

MAX_CELLS_IN_MEMORY = 10_000_000
# Older pandas reads the last digit of a float exactly only when asked.
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
_HEAD_LINES = 1000
_CHUNK_CELLS = 1_000_000
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # to plain ASCII
_MISSING = ("", "-", "--", "?", ".", "na", "n/a", "nan", "null", "none", "missing", "#n/a")


def read_table(path: str | os.PathLike[str], expected: Collection[str] = ()) -> pd.DataFrame:
    """The table in a file, by its ending. `expected` column names help to find the header.

    Units from a row under the header are in `frame.attrs["units"]`, and remarks on cells that
    could not be read in `frame.attrs["notes"]`.
    """
    return _joined(list(read_chunks(path, expected)))


@contextmanager
def open_table(
    path: str | os.PathLike[str], expected: Collection[str] = (), only: Collection[str] = ()
) -> Iterator[pd.DataFrame | Spool]:
    """The table, or `only` some columns: as a frame if it is small, or else spooled to disk."""
    chunks, held, cells = read_chunks(path, expected), [], 0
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


def _joined(chunks: list[pd.DataFrame]) -> pd.DataFrame:
    frame = pd.concat(chunks, ignore_index=True) if len(chunks) > 1 else chunks[0]
    notes = [note for chunk in chunks for note in chunk.attrs["notes"]]
    frame.attrs = chunks[0].attrs | {"notes": notes[:10]}
    chunks.clear()
    return frame


def read_chunks(
    path: str | os.PathLike[str], expected: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """The same table, a block of rows at a time."""
    path = Path(path)
    readers = {
        ".parquet": _parquet,
        ".pq": _parquet,
        ".xlsx": _excel,
        ".xlsm": _excel,
        ".xls": _excel,
    }
    try:
        yield from readers.get(path.suffix.lower(), _text)(path, expected)
    except UnicodeDecodeError as error:
        raise DataError(
            f"cannot read {path}: it is not UTF-8 text; save it as CSV UTF-8"
        ) from error
    except FileNotFoundError, PermissionError, IsADirectoryError, MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise DataError(f"cannot read {path}: {' '.join(str(error).split())}") from error


def _chunk_rows(columns: int) -> int:
    return max(_CHUNK_CELLS // max(columns, 4), 5000)


def _parquet(path: Path, expected: Collection[str]) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet

    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        batches = file.iter_batches(_chunk_rows(file.metadata.num_columns))
        for batch in batches if file.metadata.num_rows else [file.read()]:
            frame = batch.to_pandas()
            frame = frame.reset_index(drop=frame.index.names == [None])
            frame.attrs = {"units": {}, "notes": []}
            yield frame


def _excel(path: Path, expected: Collection[str]) -> Iterator[pd.DataFrame]:
    """The first sheet that has an expected column, or else the first that is not empty."""
    sheets = [
        s
        for s in pd.read_excel(path, sheet_name=None, header=None, dtype=object).values()
        if s.size
    ]
    grids = [
        [
            ["" if pd.isna(cell) else str(cell).strip() for cell in row]
            for row in sheet.to_numpy()[:_HEAD_LINES]
        ]
        for sheet in sheets
    ]
    if not sheets:
        raise DataError("it is empty")
    wanted = {name.casefold() for name in expected}
    index = max(
        range(len(grids)), key=lambda i: any(c.casefold() in wanted for r in grids[i] for c in r)
    )
    layout = find_layout(grids[index], expected)
    body = sheets[index].iloc[layout.first_row :].infer_objects()
    typed = [cell for cell in body.to_numpy()[:_HEAD_LINES].flat if isinstance(cell, str)]
    yield _tidy(body, layout, find_decimal_mark(typed, ""))


def _text(path: Path, expected: Collection[str]) -> Iterator[pd.DataFrame]:
    with path.open(encoding="utf-8-sig") as file:
        stream: TextIO = file if file.seekable() else io.StringIO(file.read())
        lines = list(islice(stream, _HEAD_LINES))
        separator = find_separator(lines)
        grid = split_lines(lines, separator)
        layout = find_layout(grid, expected)
        mark = find_decimal_mark([c for row in grid[layout.first_row :] for c in row], separator)
        stream.seek(0)
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # a row with too many cells
            chunks = pd.read_csv(
                stream,
                sep=separator,
                names=range(len(layout.names) + 1),
                index_col=False,
                skiprows=layout.first_row,
                skipinitialspace=True,
                decimal=mark,
                thousands="." if mark == "," else None,
                **_EXACT_FLOATS,
                low_memory=False,
                chunksize=_chunk_rows(len(layout.names)),
            )
        for chunk in chunks:
            yield _tidy(chunk, layout, mark)


def _tidy(body: pd.DataFrame, layout: Layout, mark: str) -> pd.DataFrame:
    """Name the columns, drop empty and comment rows, and read numbers that came as text."""
    first = body.iloc[:, 0]
    if not pd.api.types.is_numeric_dtype(first):
        body = body[~first.astype(str).str.match(r"#(?![A-Z/0]+[!?A]$)")]
    body = body.dropna(how="all").reset_index(drop=True)
    if body.iloc[:, len(layout.names) :].notna().any(axis=None):
        row = int(body.iloc[:, len(layout.names) :].notna().any(axis=1).argmax()) + 1
        raise DataError(f"data row {row} has more cells than the header's {len(layout.names)}")
    columns: dict[str, Any] = {}
    notes: list[str] = []
    for position, name in enumerate(layout.names):
        column = body.iloc[:, position]
        if name in columns:
            raise DataError(f"two columns are called {name!r}")
        if name:
            columns[name] = _numbers_if_mostly(column, name, mark, notes)
        elif column.notna().any():
            notes.append(f"Left out column {position + 1}, which has no name.")
    frame = pd.DataFrame(columns).dropna(how="all").reset_index(drop=True)
    units = {name: unit for name, unit in zip(layout.names, layout.units, strict=True) if unit}
    frame.attrs = {"units": units, "notes": notes}
    return frame


def _numbers_if_mostly(column: Any, name: str, mark: str, notes: list[str]) -> Any:
    if column.dtype.kind != "O":
        return column
    is_text = column.map(type) == str  # noqa: E721
    text = column[is_text].astype(str).str.translate(_FULL_WIDTH).str.strip().str.lower()
    blank = text.isin(_MISSING)
    bare = text.str.replace(r"(?<=\d)[ '\u00a0\u202f](?=\d{3}(\D|$))", "", regex=True)
    grouping = "," if mark == "." else r"\."
    bare = bare.str.replace(rf"(?<=\d){grouping}(?=\d{{3}}(\D|$))", "", regex=True)
    bare = (
        bare.str.replace("\u2212", "-").str.replace(mark, ".").replace({"true": "1", "false": "0"})
    )
    bare = bare.str.replace(r"(?<=[\d.])d(?=[-+]?\d+$)", "e", regex=True)  # Fortran's 1.5D+03
    cells = column.astype(object).mask(is_text, bare)
    readable = pd.to_numeric(
        cells.where(cells.map(type).isin([str, int, float, bool])), errors="coerce"
    ).notna()
    unread = column[column.notna() & ~readable & ~blank.reindex(column.index, fill_value=False)]
    if len(unread) > readable.sum():
        return column
    if len(unread):
        notes.append(
            f"Took {len(unread)} cells of {name!r} as missing, such as {unread.iloc[0]!r}."
        )
    return cells.where(readable).astype(float)
