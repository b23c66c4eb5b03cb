"""Rows that sum up the others, such as a total, a subtotal or a mean at the foot of a table."""

import re
from numbers import Real
from typing import Any

import numpy as np

from eqdisc_files.numerals import readings

_TOTAL = r"(?:grand |sub-?)?totals?|sum|summe|gesamt|insgesamt|totale|totaal|somme|suma|合計|合计"
_STATISTIC = (
    r"mean|average|avg|median|min(?:imum)?|max(?:imum)?|count|sd|std"
    r"|st(?:an)?d(?:ard)?\.? ?dev(?:iation)?|variance|mittelwert|moyenne|promedio"
)
_FOOT_LABEL = re.compile(rf"\s*(?:{_TOTAL}|{_STATISTIC})\s*[:.]?\s*", re.IGNORECASE)
_TOTAL_WORD = re.compile(rf"\b(?:{_TOTAL})\b", re.IGNORECASE)
_ROUNDING = 2e-3  # by which a total of printed numbers may miss their sum
_MOST_ROWS = 20_000  # a longer table was not made by hand, so only its foot is looked at
_FOOT_ROWS = 20  # more than there are statistics


def summary_rows(block: Any, mark: str, is_last: bool) -> dict[Any, str]:
    """The label of each such row, by its index in a block of raw cells.

    At the foot of the table, the label tells. Elsewhere, or with no label, the sums must bear it
    out: `Total ozone` may well name a row of data.
    """
    worded = [key for key in block if block[key].dtype.kind == "O"]
    if not worded or block.empty:
        return {}
    found = _foot(block[worded]) if is_last else {}
    if len(block) <= _MOST_ROWS:
        found |= _totals(block.drop(index=list(found)), worded, mark or ".")
    return found


def _foot(labels: Any) -> dict[Any, str]:
    found = {}
    for index, row in labels.iloc[:-_FOOT_ROWS:-1].iterrows():
        words = {k: c for k, c in row.items() if isinstance(c, str) and _FOOT_LABEL.fullmatch(c)}
        # A word that labels other rows too is a category.
        if own := [word for key, word in words.items() if (labels[key] == word).sum() == 1]:
            found[index] = own[0].strip()
        elif words or found:
            break
    return found if len(found) < len(labels) else {}


def _totals(block: Any, worded: list[Any], mark: str) -> dict[Any, str]:
    cells = block[worded].to_numpy()
    labels = {
        at: cell.strip()
        for (at, _), cell in np.ndenumerate(cells)
        if isinstance(cell, str) and _TOTAL_WORD.search(cell)
    }
    is_gap = block[worded].isna().to_numpy()
    if (is_gap[-1] & ~is_gap[:-1].any(axis=0)).any():
        labels.setdefault(len(block) - 1, "")
    if not labels or len(block) - len(labels) < 2:
        return {}
    numbers = block.map(_number, mark=mark).to_numpy(float)
    plain = np.nan_to_num(numbers)
    plain[list(labels)] = 0
    whole, found, start = plain.sum(axis=0), {}, 0
    for at, label in labels.items():
        filled, sums = np.nan_to_num(numbers[at]) != 0, [whole]
        if at - start > 1 or _FOOT_LABEL.fullmatch(label):  # a row may repeat the last by chance
            sums.append(plain[start:at].sum(axis=0))
        agreeing = max(np.isclose(numbers[at], s, _ROUNDING, 0)[filled].sum() for s in sums)
        if 2 * agreeing >= filled.sum() > 0:  # the others may be means, or a year
            found[block.index[at]] = label
        start = at + 1
    return found


def _number(cell: Any, mark: str) -> float:
    if isinstance(cell, str) and (reading := readings(cell).get(mark)):
        return reading.value
    return float(cell) if isinstance(cell, Real) else np.nan
