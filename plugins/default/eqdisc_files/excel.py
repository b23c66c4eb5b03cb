"""Excel workbooks."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar

import attrs
lazy import pandas as pd

from eqdisc.errors import DataError
from eqdisc_files.blocks import HEAD_LINES
from eqdisc_files.layout import find_layout
from eqdisc_files.numerals import find_decimal_mark, is_number
lazy from eqdisc.columns import column_key
lazy from eqdisc_files.body import tidy_blocks


@attrs.frozen
class Excel:
    """The first visible sheet that has an expected column, or else the first with numbers."""

    suffixes: ClassVar = (".xlsx", ".xlsm", ".xls")

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        if not (sheets := list(_visible_sheets(path))):
            raise DataError("it is empty")
        sheet = max(sheets, key=lambda sheet: _promise(_head(sheet), expected))
        layout = find_layout(_head(sheet), expected)
        body = sheet.iloc[layout.first_row :].infer_objects()
        typed = [cell for cell in body.iloc[:HEAD_LINES].to_numpy().flat if isinstance(cell, str)]
        return tidy_blocks([body], layout, find_decimal_mark(typed, separator=""))


def _promise(head: list[list[str]], expected: Collection[str]) -> tuple[bool, bool]:
    cells = [cell for row in head for cell in row]
    is_named = not set(map(column_key, expected)).isdisjoint(map(column_key, cells))
    return any(map(is_number, cells)), is_named


def _visible_sheets(path: Path) -> Iterator[Any]:
    with pd.ExcelFile(path) as file:
        states = {sheet.title: sheet.sheet_state for sheet in getattr(file.book, "worksheets", ())}
        for name in file.sheet_names:
            if states.get(name, "visible") == "visible":
                cells = pd.read_excel(file, name, header=None, dtype=object, na_filter=False)
                if cells.size:
                    yield cells.mask(cells == "")


def _head(sheet: Any) -> list[list[str]]:
    rows = sheet.iloc[:HEAD_LINES].to_numpy()
    return [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in rows]
