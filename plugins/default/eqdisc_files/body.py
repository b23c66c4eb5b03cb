"""The rows under a header, as named columns of numbers or labels."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from numbers import Real
from typing import Any

import attrs
import numpy as np
import pandas as pd

from eqdisc.errors import DataError
from eqdisc_files.layout import Layout
from eqdisc_files.numerals import GAPS, Convention, readings
from eqdisc_files.summaries import summary_rows

_COMMENT = r"\s*#(?![A-Z/0]+[!?A]$)"  # but not a spreadsheet's error, such as #DIV/0!


def tidy_blocks(blocks: Iterable[Any], layout: Layout, mark: str) -> Iterator[pd.DataFrame]:
    """Name the columns, read numbers that came as text, and drop the rows that are not data."""
    named = [name for name in layout.names if name]
    if twice := [name for name in named if named.count(name) > 1]:
        raise DataError(f"two columns are called {twice[0]!r}")
    columns = {i: _Column(name, Convention(mark)) for i, name in enumerate(layout.names) if name}
    units = {name: unit for name, unit in zip(layout.names, layout.units, strict=True) if unit}
    for block, following in pairwise(chain(blocks, [None])):
        block, notes = _without_comments(block, layout), list[str]()
        summaries = summary_rows(block, mark, is_last=following is None)
        notes += [f"Left out the row {s!r}, which sums up the others." for s in summaries.values()]
        block = block.drop(index=list(summaries))
        frame = pd.DataFrame({c.name: c.read(block[i], notes) for i, c in columns.items()})
        notes += [
            f"Left out column {i + 1}, which has no name."
            for i in range(len(layout.names))
            if i not in columns and block[i].notna().any()
        ]
        frame = frame.dropna(how="all").reset_index(drop=True)
        frame.attrs = {"units": units, "notes": notes}
        yield frame


def _without_comments(block: Any, layout: Layout) -> Any:
    if not pd.api.types.is_numeric_dtype(block[0]):
        first = block[0].astype(str)
        is_label = first.str.match(r"#\S") & block.iloc[:, 1:].notna().any(axis=1)
        block = block[~first.str.match(_COMMENT) | (is_label & layout.has_hashed_labels)]
    block = block.dropna(how="all")
    if (is_long := block.iloc[:, len(layout.names) :].notna().any(axis=1)).any():
        raise DataError(
            f"data row {is_long.idxmax() + 1} has more cells than the header's {len(layout.names)}"
        )
    return block


@attrs.define
class _Column:
    """Reads one column from block to block, and holds it to one meaning."""

    name: str
    convention: Convention
    is_text: bool | None = None
    """By most cells of the first block that has any."""

    def read(self, cells: Any, notes: list[str]) -> Any:
        if cells.dtype.kind != "O":
            if cells.dtype.kind == "f" and self.convention.usual and (cells % 1 > 0).any():
                self.convention.decimal.add(self.convention.usual)
            return cells
        codes, values = pd.factorize(cells)
        texts = {i: value.strip() for i, value in enumerate(values) if isinstance(value, str)}
        found = {} if self.is_text else {i: r for i, t in texts.items() if (r := readings(t))}
        numbers = np.array([*(v if isinstance(v, Real) else np.nan for v in values), np.nan], float)
        is_read = np.isin(codes, list(found)) | ~np.isnan(numbers[codes])
        gaps = [-1, *(i for i, text in texts.items() if text.lower() in GAPS)]
        unread = cells[~is_read & ~np.isin(codes, gaps)]
        if self.is_text is None and (len(unread) or is_read.any()):
            self.is_text = len(unread) > is_read.sum()
        if self.is_text:
            return cells
        self.convention.learn(found.values())
        numbers[list(found)] = [self.convention.value(texts[i], own) for i, own in found.items()]
        if len(unread):
            notes.append(
                f"Took {len(unread)} cells of {self.name!r} as missing, such as {unread.iloc[0]!r}."
            )
        return pd.Series(numbers[codes], cells.index)
