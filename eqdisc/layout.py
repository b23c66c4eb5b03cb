"""Finding the table inside a file as people save it: its separator, header, units and numbers."""

from __future__ import annotations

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


def find_layout(grid: Grid, expected: Collection[str]) -> Layout:
    """Tell the header from titles, comments and units. `expected` names help, if they are there."""
    numeric = [
        i for i, row in enumerate(grid) if any(map(_is_number, row)) and not row[0].startswith("#")
    ]
    wanted = {name.strip().casefold() for name in expected}
    named = [
        i for i, row in enumerate(grid) if wanted & {cell.lstrip("# ").casefold() for cell in row}
    ]
    if not numeric and not named:
        raise DataError("it has no rows of numbers")
    counts = Counter(sum(map(_is_number, grid[i])) for i in numeric)
    usual = max(counts, key=lambda count: (counts[count], count), default=0)
    width = Counter(len(grid[i]) for i in numeric).most_common(1)[0][0] if numeric else 0
    wide = max((_filled(grid[i]) for i in numeric if len(grid[i]) == width), default=1)

    def is_data(i: int) -> bool:
        return (
            sum(map(_is_number, grid[i])) >= usual
            and _filled(grid[i]) >= min(wide, 2)
            and i not in named
        )

    start = next((i for i in numeric if is_data(i) and len(grid[i]) >= width - 1 and not any(
        j > i and _filled(grid[j]) >= wide - 1 and j <= i + 20 for j in named
    )), len(grid))  # fmt: skip
    above = [i for i in range(start) if _filled(grid[i]) >= max(wide - 1, min(wide, 2))]
    wordy = [
        i
        for i in above
        if 2 * sum(map(_is_number, grid[i])) < _filled(grid[i]) and len(grid[i]) <= width + 1
    ]
    plain = [i for i in wordy if not grid[i][0].startswith("#")]
    choices = [i for i in above if i in named][-1:] or plain[-2:] or wordy[-1:]
    if not choices:
        return Layout(tuple(f"x{i}" for i in range(width)), ("",) * width, start)
    header = choices[0] if _filled(grid[choices[0]]) >= _filled(grid[choices[-1]]) else choices[-1]

    names = [grid[header][0].lstrip("# "), *grid[header][1:]]
    if len(names) == width - 1 and wide == width:  # R writes no name over its row labels
        names.insert(0, "")
    names += [""] * (width - len(names))
    first_row, units = header + 1, [""] * len(names)
    following = next((i for i in range(first_row, start) if _filled(grid[i])), None)
    if following is not None and not any(
        _is_number(cell) and cell != "1" for cell in grid[following]
    ):
        if not grid[following][0].startswith("#"):
            units[: len(grid[following])] = [cell.strip("[]()") for cell in grid[following]]
        first_row = following + 1
    return Layout(tuple(names), tuple(units[: len(names)]), first_row)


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
