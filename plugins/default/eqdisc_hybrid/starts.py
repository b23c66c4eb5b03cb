"""The forms that a search starts from: a constant, a power law, a plane, and cycles."""

from collections.abc import Iterable

import numpy as np

from eqdisc.numerics import Array
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.bank import Vocabulary
from eqdisc_hybrid.form import INPUT, MAX_NODES, NODE, SUM, TERM

_Node = tuple[int, int, bool, int, float]  # op, depth, free, index, value


def _form(nodes: Iterable[_Node]) -> Array:
    rows = [(SUM, 0, False, 0, 1.0), *nodes]
    form = np.zeros(MAX_NODES, NODE)
    for k, (op, depth, free, index, value) in enumerate(rows):
        form[k] = (op, depth, free, False, index, value, 0)
    form[0]["index"] = len(rows)
    return form


def _strongest(columns: Array, target: Array, count: int) -> tuple[Array, Array]:
    """The rows of `columns` that matter most to a linear fit, and its intercept and slopes."""
    design = np.vstack([np.ones(len(target)), columns]).T
    slopes = np.linalg.lstsq(design, target)[0]
    kept = np.sort(np.argsort(-np.abs(slopes[1:]) * columns.std(axis=1))[:count])
    return kept, np.linalg.lstsq(design[:, [0, *(kept + 1)]], target)[0]


def starting_forms(data: Data, words: Vocabulary) -> Array:
    forms = [_form([(TERM, 1, True, 0, 1.0)])]
    kept, (intercept, *slopes) = _strongest(data.columns, data.target, (MAX_NODES - 2) // 2)
    plane: list[_Node] = [(TERM, 1, True, 0, intercept)]
    for column, slope in zip(kept, slopes, strict=True):
        plane += [(TERM, 1, True, 0, slope), (INPUT, 2, False, column, 1.0)]
    forms.append(_form(plane))

    usable, rows = np.flatnonzero(words.inputs["nonzero"]), data.target != 0
    if len(usable) and rows.any():
        logs = words.logs[usable][:, rows]
        kept, (level, *exponents) = _strongest(logs, np.log(np.abs(data.target[rows])), 11)
        law: list[_Node] = [(TERM, 1, True, 0, np.exp(np.clip(level, -300, 300)))]
        for column, exponent in zip(usable[kept], exponents, strict=True):
            if words.inputs[column]["positive"]:
                law.append((INPUT, 2, True, column, exponent))
            else:
                law.append((INPUT, 2, False, column, round(exponent)))
        forms.append(_form(law))
    return np.array(forms)
