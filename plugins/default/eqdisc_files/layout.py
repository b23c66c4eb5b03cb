"""Finding the table inside a file as people save it: its separator, header, units and numbers."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence

import attrs

from eqdisc.errors import DataError

WHITESPACE = r"\s+"
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,' \u00a0\u202f]*([eEdD][-+]?\d+)?%?")
_GROUPED = r"[-+\u2212]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"

Grid = Sequence[Sequence[str]]


@attrs.frozen
class Layout:
    names: tuple[str, ...]
    """Empty where a column has no name."""
    units: tuple[str, ...]
    first_row: int
    """Where the data starts, counting from 0."""


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def split_lines(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The stripped cells of each record. A comment's `#` stays on its first cell."""
    if separator == WHITESPACE:
        lines = [re.sub(r"^#\s+", "#", line.strip()).replace("\t", " ") for line in lines]
    delimiter = " " if separator == WHITESPACE else separator
    try:
        records = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"it is not a table: {error}") from error
    return [[cell.strip() for cell in record] for record in records]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that splits the most lines into one count of cells, with numbers among them."""

    def support(separator: str) -> int:
        rows = [row for row in split_lines(lines, separator) if len(row) > 1]
        numeric = Counter(len(row) for row in rows if any(map(_is_number, row)))
        return max(numeric.values(), default=0)

    supports = {separator: support(separator) for separator in _SEPARATORS}
    # Commas may be decimal and spaces may pad, so the rarer separators come first.
    most = max(supports.values())
    return next(s for s, count in supports.items() if count >= 0.8 * most) if most else ","


def _numbers(row: Sequence[str]) -> int:
    return 0 if row and row[0].startswith("#") else sum(map(_is_number, row))


@attrs.frozen
class _Shape:
    """What a usual row of data is like."""

    cells: int
    filled: int
    numbers: int

    @classmethod
    def of(cls, grid: Grid) -> _Shape:
        rows = [row for row in grid if _numbers(row)]
        shapes = Counter((len(row), _numbers(row)) for row in rows)
        cells, numbers = max(shapes, key=lambda shape: (shapes[shape], shape), default=(0, 1))
        filled = max((_filled(row) for row in rows if len(row) == cells), default=1)
        return cls(cells, filled, numbers)

    def spans(self, row: Sequence[str]) -> bool:
        """Whether a row is as wide as a header must be. One name may be missing."""
        return _filled(row) >= max(self.filled - 1, min(self.filled, 2))

    def is_data(self, row: Sequence[str]) -> bool:
        return _numbers(row) >= self.numbers and len(row) >= self.cells - 1

    def is_wordy(self, row: Sequence[str]) -> bool:
        return 2 * _numbers(row) < _filled(row) and len(row) <= self.cells + 1


def _find_header(grid: Grid, shape: _Shape, expected: Collection[str]) -> int | None:
    wanted = {name.strip().casefold() for name in expected}
    wide = [i for i, row in enumerate(grid) if shape.spans(row) and not shape.is_data(row)]
    named = [i for i in wide if wanted & {cell.lstrip("# ").casefold() for cell in grid[i]}]
    start = next((i for i, row in enumerate(grid) if shape.is_data(row)), len(grid))
    wordy = [i for i in wide if i < start and shape.is_wordy(grid[i])]
    # Lines such as `Year,2020` above the header can pass for data, so a name outranks them.
    named = [i for i in named if i < start and (i in wordy or not _numbers(grid[i]))] or named[:1]
    if named:
        return max(named, key=lambda i: (_filled(grid[i]) * (i in wordy), i))
    choices = [i for i in wordy if not grid[i][0].startswith("#")][-2:] or wordy[-1:]
    # Of the last two, the second is a row of units unless it is fuller, and the first a title.
    return max(choices, key=lambda i: _filled(grid[i]), default=None)


def find_layout(grid: Grid, expected: Collection[str]) -> Layout:
    """Tell the header from titles, comments and units. `expected` names help, if they are there."""
    shape = _Shape.of(grid)
    header = _find_header(grid, shape, expected)
    if not shape.cells:
        raise DataError("it has no rows of numbers")
    if header is None:
        start = next(i for i, row in enumerate(grid) if _numbers(row) and len(row) == shape.cells)
        return Layout(tuple(f"x{i}" for i in range(shape.cells)), ("",) * shape.cells, start)

    names = [grid[header][0].lstrip("# "), *grid[header][1:]]
    if len(names) + 1 == shape.cells == shape.filled:  # R writes no name over its row labels
        names.insert(0, "")
    names += [""] * (shape.cells - len(names))
    below = next((i for i in range(header + 1, len(grid)) if _filled(grid[i])), header)
    words = [cell for cell in grid[below] if cell not in ("", "1")]
    is_units = below > header and words and not any(map(_is_number, words))
    is_units = is_units and not any(
        set(words) & set(row) for row in grid[below + 1 : below + 50] if shape.is_data(row)
    )
    if not is_units or shape.is_data(grid[below]) or grid[below][0].startswith("#"):
        return Layout(tuple(names), ("",) * len(names), header + 1)
    units = [cell.strip("[]()") for cell in grid[below]] + [""] * len(names)
    return Layout(tuple(names), tuple(units[: len(names)]), below + 1)


def find_decimal_mark(cells: Collection[str], separator: str) -> str:
    """Whether `,` or `.` is the decimal mark; the other then groups thousands."""
    numbers = [
        cell for cell in cells if _is_number(cell) and not re.fullmatch(r"\d+\.\d+\.\d{4}", cell)
    ]
    with_comma = [cell for cell in numbers if "," in cell]
    for mark, other in (".,", ",."):
        for cell in numbers:
            last = cell.rfind(mark) > cell.rfind(other) and cell.count(mark) == 1
            if last and not re.fullmatch(_GROUPED.format(mark), cell):
                return mark
    if not with_comma or any(cell.count(",") > 1 for cell in with_comma):
        return "."
    if separator == ";":
        return ","
    raise DataError(
        f"{with_comma[0]!r} may have a decimal comma or a thousands separator: "
        "save the numbers with a decimal point and no grouping"
    )
