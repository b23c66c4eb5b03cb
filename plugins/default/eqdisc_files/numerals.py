"""Numbers as people write them: with decimal commas, grouped thousands and Fortran's exponents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import attrs

from eqdisc.errors import DataError

GAPS = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "nan", "null", "none", "missing"}
    | {"#n/a", "<na>"}
)
"""What is written, in any letter case, where a number is missing."""

_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_OTHER = {".": ",", ",": "."}
# By the decimal mark. Thousands are grouped by the other mark, a space or an apostrophe; in India
# the higher groups have two digits.
_FORMS = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?=[.,]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<by>[{other} '\u2019])(?:\d{{2,3}}(?P=by))*\d{{3}})"
        rf"(?:[{mark}](?P<part>\d*))?(?:[ed](?P<power>[-+]?\d+))?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}


class Reading(NamedTuple):
    """What a cell is worth if a certain mark is the decimal one."""

    value: float
    has_fraction: bool = False
    is_grouped: bool = False
    """By the other mark."""


def readings(cell: str) -> dict[str, Reading]:
    """By the decimal mark. A cell that is no number has none, and `1,125` has two that differ."""
    plain = unicodedata.normalize("NFKC", cell).strip().lower().replace("\u2212", "-")
    if plain in _WORDS:
        return dict.fromkeys(_FORMS, Reading(_WORDS[plain]))
    if re.search("[\u00b2\u00b3\u00b9\u2070-\u2079]", cell):  # NFKC would make 10² into 102
        return {}
    found = {}
    for mark, form in _FORMS.items():
        if match := form.fullmatch(plain):
            whole = match["whole"].replace(match["by"] or " ", "")
            value = float(f"{match['sign']}{whole}.{match['part'] or 0}e{match['power'] or 0}")
            found[mark] = Reading(value, match["part"] is not None, match["by"] == _OTHER[mark])
    return found


def is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and bool(readings(cell.removesuffix("%")))


def find_decimal_mark(cells: Collection[str], separator: str) -> str:
    """`.` or `,`, by the cells that can be read in one way only; empty if nothing tells."""
    votes = Counter(mark for found in map(readings, cells) if len(found) == 1 for mark in found)
    if votes:
        return max(".,", key=votes.__getitem__)
    return "," if separator == ";" and any("," in c and readings(c) for c in cells) else ""


@attrs.define
class Convention:
    """What a column has shown so far of how it writes numbers, which settles cells like `1,125`."""

    usual: str
    """The file's decimal mark, if that is known."""
    decimal: set[str] = attrs.Factory(set)
    grouping: set[str] = attrs.Factory(set)

    def learn(self, cells: Iterable[dict[str, Reading]]) -> None:
        for found in cells:
            for mark, reading in found.items() if len(found) == 1 else ():
                if reading.has_fraction:
                    self.decimal.add(mark)
                if reading.is_grouped:
                    self.grouping.add(_OTHER[mark])

    def value(self, cell: str, found: dict[str, Reading]) -> float:
        if len({reading.value for reading in found.values()}) == 1:
            return next(iter(found.values())).value
        mark = next(mark for mark, reading in found.items() if reading.has_fraction)
        is_usual = mark == (self.usual or ".")
        if mark in self.decimal and (is_usual or len(self.decimal) == 1):
            return found[mark].value
        if mark in self.grouping and mark not in self.decimal:
            return found[_OTHER[mark]].value
        if not self.decimal and (is_usual or self.usual):
            return found[self.usual or "."].value
        raise DataError(
            f"{cell!r} may have a decimal {'point' if mark == '.' else 'comma'} or a thousands "
            "separator: save the numbers with a decimal point and no grouping"
        )
