"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import io
import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, TextIO

import attrs
lazy import pandas as pd

from eqdisc.errors import DataError
from eqdisc_files.blocks import HEAD_LINES, block_rows
from eqdisc_files.layout import find_layout, find_separator, split_lines
from eqdisc_files.numerals import find_decimal_mark
lazy from eqdisc_files.body import tidy_blocks

_USUAL_GAPS = ("", "NA", "NaN", "nan", "N/A", "#N/A", "NULL")


@attrs.frozen
class Text:
    """UTF-8 text, as people save it. It takes any file that no other reader claims."""

    suffixes: ClassVar = ()

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        try:
            with path.open(encoding="utf-8-sig") as file:
                yield from _read(file if file.seekable() else io.StringIO(file.read()), expected)
        except UnicodeDecodeError as error:
            raise DataError("it is not UTF-8 text; save it as CSV UTF-8") from error


def _read(stream: TextIO, expected: Collection[str]) -> Iterator[Any]:
    lines = list(islice(stream, HEAD_LINES))
    separator = find_separator(lines)
    grid = split_lines(lines, separator)
    layout = find_layout(grid, expected)
    mark = find_decimal_mark([c for row in grid[layout.first_row :] for c in row], separator)
    places = range(len(layout.names) + 1)
    stream.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # a row with too many cells
        blocks = pd.read_csv(
            stream,
            sep=separator,
            names=places,
            index_col=False,
            skiprows=layout.first_row,
            skipinitialspace=True,
            # pandas must not take out thousands separators: it would read 1100.5 as 11005.
            decimal=mark or ".",
            dtype=dict.fromkeys(layout.wordy_columns, str),
            # Among labels `NA` is one. Among numbers, these spare the slower reading of text.
            keep_default_na=False,
            na_values={i: [""] if i in layout.wordy_columns else _USUAL_GAPS for i in places},
            low_memory=False,
            chunksize=block_rows(len(layout.names)),
        )
    return tidy_blocks(blocks, layout, mark)
