"""Finding the table inside a file as people save it: its separator, header and units."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence

import attrs

from eqdisc.errors import DataError
from eqdisc_files.numerals import GAPS, is_number
lazy from eqdisc.columns import column_key
lazy from eqdisc_units.unit import is_unit, parse_unit

WHITESPACE = r"\s+"
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_NEARLY_AS_MANY = 0.8  # of the lines that the best separator splits: some may be ragged
_ROWS_COMPARED = 50  # with a row that may hold units, to see whether its words recur as labels
_NO_READING = re.compile(r"(?i)[<>≤≥].*|n\.?d\.?|b?dl|lo[dq]|trace")  # below a detection limit

type Grid = Sequence[Sequence[str]]


@attrs.frozen
class Layout:
    names: tuple[str, ...]
    """Empty where a column has no name."""
    units: tuple[str, ...]
    first_row: int
    """Where the data starts, counting from 0."""
    wordy_columns: frozenset[int]
    """Those whose first rows hold more words than numbers, or no number."""
    has_hashed_labels: bool
    """Whether rows of data start with `#`, which otherwise marks a comment."""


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
        numeric = Counter(len(row) for row in rows if any(map(is_number, row)))
        return max(numeric.values(), default=0)

    supports = {separator: support(separator) for separator in _SEPARATORS}
    # Commas may be decimal and spaces may pad, so the rarer separators come first.
    most = max(supports.values())
    good = (s for s, count in supports.items() if count >= _NEARLY_AS_MANY * most)
    return next(good) if most else ","


def _numbers(row: Sequence[str]) -> int:
    return 0 if row and row[0].startswith("#") else sum(map(is_number, row))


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
    wanted = set(map(column_key, expected))
    wide = [i for i, row in enumerate(grid) if shape.spans(row) and not shape.is_data(row)]
    named = [i for i in wide if wanted & {column_key(cell.lstrip("# ")) for cell in grid[i]}]
    start = next((i for i, row in enumerate(grid) if shape.is_data(row)), len(grid))
    wordy = [i for i in wide if i < start and shape.is_wordy(grid[i])]
    # Lines such as `Year,2020` above the header can pass for data, so a name outranks them.
    named = [i for i in named if i < start and (i in wordy or not _numbers(grid[i]))] or named[:1]
    if named:
        return max(named, key=lambda i: (_filled(grid[i]) * (i in wordy), i))
    choices = [i for i in wordy if not grid[i][0].startswith("#")][-2:] or wordy[-1:]
    # Of the last two, the second is a row of units unless it is fuller, and the first a title.
    return max(choices, key=lambda i: _filled(grid[i]), default=None)


def _has_hashed_labels(grid: Grid) -> bool:
    """Whether the rows that start with `#` are labelled so, and not commented out."""
    rows = [row for row in grid if any(map(is_number, row[1:]))]
    width = max(Counter(map(len, rows)).most_common(1), default=(0, 0))[0]
    labels = [row[0] for row in rows if len(row) == width]
    hashed = [label for label in labels if re.match(r"#\S", label)]
    if not hashed or any(map(is_number, labels)):
        return False
    return 2 * len(hashed) > len(labels) or all(label[1].isdigit() for label in hashed)


def _wordy_columns(rows: Grid, width: int) -> frozenset[int]:
    def is_wordy(place: int) -> bool:
        cells = [row[place] for row in rows if place < len(row) and row[place].lower() not in GAPS]
        return 2 * sum(map(is_number, cells)) <= len(cells)

    return frozenset(filter(is_wordy, range(width)))


def _holds_units(row: Sequence[str], data: Grid) -> bool:
    """Whether the row under the header has units, and is not data with gaps in it."""
    words = {cell for cell in row if cell not in ("", "1")}
    if not words or row[0].startswith("#") or any(map(is_number, words)):
        return False
    if any(words & set(other) for other in data) or any(map(_NO_READING.fullmatch, words)):
        return False
    if "1" not in row:
        return True
    labels = _wordy_columns(data, len(row))
    units = (cell.strip("[]()") for i, cell in enumerate(row) if i not in labels and cell in words)
    return any(
        unit.lower() not in GAPS and is_unit(unit) and not parse_unit(unit).unknown_names
        for unit in units
    )


def find_layout(grid: Grid, expected: Collection[str]) -> Layout:
    """Tell the header from titles, comments and units. `expected` names help, if they are there."""
    if hashed := _has_hashed_labels(grid):
        grid = [
            [re.sub(r"^#(?=\S)", "_", row[0]), *row[1:]] if any(map(is_number, row[1:])) else row
            for row in grid
        ]
    shape = _Shape.of(grid)
    if not shape.cells:
        raise DataError("it has no rows of numbers")
    units: list[str] = []
    if (header := _find_header(grid, shape, expected)) is None:
        start = next(i for i, row in enumerate(grid) if _numbers(row) and len(row) == shape.cells)
        names = [f"x{i}" for i in range(shape.cells)]
    else:
        start, names = header + 1, [grid[header][0].lstrip("# "), *grid[header][1:]]
        if len(names) + 1 == shape.cells == shape.filled:  # R writes no name over its row labels
            names.insert(0, "")
        names += [""] * (shape.cells - len(names))
        below = next((i for i in range(start, len(grid)) if _filled(grid[i])), None)
        if below and not shape.is_data(grid[below]):
            data = list(filter(shape.is_data, grid[below + 1 : below + _ROWS_COMPARED]))
            if _holds_units(grid[below], data):
                start, units = below + 1, [cell.strip("[]()") for cell in grid[below]]
    units = [*units, *[""] * len(names)][: len(names)]
    wordy = _wordy_columns(list(filter(_numbers, grid[start:])), len(names))
    return Layout(tuple(names), tuple(units), start, wordy, hashed)
