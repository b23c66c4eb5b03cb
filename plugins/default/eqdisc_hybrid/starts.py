"""Forms to start from: a constant, a plane, a power law, cycles, and the user's guesses."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from eqdisc.expr import (
    Call,
    Const,
    Expr,
    Var,
    add,
    call,
    is_call,
    mul,
    split_power,
    split_term,
    terms,
)
from eqdisc.numerics import Array
from eqdisc.numerics.least_squares import Data
from eqdisc.numerics.tape import FUNCTION_CODES
from eqdisc_hybrid.bank import Vocabulary
from eqdisc_hybrid.form import INPUT, MAX_NODES, NODE, RAMP, SUM, TERM
from eqdisc_hybrid.wrapping import FUNCTION_SHARES

_MAX_PLANE_INPUTS = 30
_BINS, _PADDING = 4096, 4
_MIN_PEAK = 12.0  # times the power that noise has at a frequency


def _nodes(total: Expr, depth: int) -> Iterator[tuple[int, int, bool, bool, int, float, int]]:
    """Raises KeyError for an operator that the search does not have."""
    for term in terms(total):
        coefficient, factors = split_term(term)
        yield TERM, depth, True, False, 0, coefficient.value, 0
        for base, exponent in map(split_power, factors):
            if isinstance(base, Var):
                yield INPUT, depth + 1, exponent.free, False, base.index, exponent.value, 0
                continue
            name = base.operator if isinstance(base, Call) else ""
            is_ramp = is_call(base, "max") and base.args[1] == Const(0)
            op = RAMP if is_ramp else SUM if name in ("add", "mul") else FUNCTION_CODES[name]
            if op not in FUNCTION_SHARES:
                raise KeyError(name)
            yield op, depth + 1, exponent.free, False, 0, exponent.value, 0
            yield from _nodes(
                base.args[0] if op != SUM and isinstance(base, Call) else base, depth + 2
            )


def to_forms(exprs: Iterable[Expr]) -> Array:
    """The forms of those expressions that have one."""
    forms = []
    for expr in exprs:
        try:
            nodes = list(_nodes(expr, 1))
        except KeyError:
            continue
        if len(nodes) < MAX_NODES:
            root = (SUM, 0, False, False, len(nodes) + 1, 1.0, 0)
            forms.append([root, *nodes, *[root] * (MAX_NODES - len(nodes) - 1)])
    return np.array(forms, NODE).reshape(-1, MAX_NODES)


def _strongest(columns: Array, target: Array, count: int) -> tuple[Array, list[float]]:
    """The rows of `columns` that matter most to a linear fit, and its intercept and slopes."""
    design = np.vstack([np.ones(len(target)), columns]).T
    slopes = np.linalg.lstsq(design, target)[0]
    kept = np.sort(np.argsort(-np.abs(slopes[1:]) * columns.std(axis=1))[:count])
    return kept, np.linalg.lstsq(design[:, [0, *(kept + 1)]], target)[0].tolist()


def simple_laws(data: Data, words: Vocabulary) -> Iterator[Expr]:
    yield Const(1, free=True)
    for count in {min(len(data.columns), most) for most in (6, (MAX_NODES - 2) // 2)}:
        kept, (intercept, *slopes) = _strongest(data.columns, data.target, count)
        yield add(*(slope * Var(i) for i, slope in zip(kept, slopes, strict=True))) + intercept
    usable, rows = np.flatnonzero(words.inputs["nonzero"]), data.target != 0
    if len(usable) and rows.any():
        logs = words.logs[usable][:, rows]
        kept, (level, *exponents) = _strongest(logs, np.log(np.abs(data.target[rows])), 11)
        free = words.inputs["positive"][usable[kept]].tolist()
        powers = zip(usable[kept], exponents, free, strict=True)
        law = mul(*(Var(i) ** Const(e if loose else round(e), loose) for i, e, loose in powers))
        yield math.exp(min(max(level, -300), 300)) * law


def planes(X: Array, y: Array) -> Iterator[Expr]:
    """Linear fits on ever fewer inputs, dropping the least significant each time."""
    kept = _strongest(X.T, y, min(_MAX_PLANE_INPUTS, len(y) // 4))[0].tolist()
    while kept:
        inverse = np.linalg.pinv(np.column_stack([X[:, kept], np.ones(len(y))]))
        *slopes, intercept = (inverse @ y).tolist()
        yield add(*(slope * Var(i) for i, slope in zip(kept, slopes, strict=True))) + intercept
        del kept[np.argmin(np.abs(slopes) / np.linalg.norm(inverse[:-1], axis=1))]


def cycles(X: Array, residual: Array) -> Iterator[Expr]:
    """A wave for each input along which the residual's periodogram has a clear peak.

    Random pieces seldom hit a frequency of many cycles closely enough for a fit to find it.
    """
    residual = residual - residual.mean()
    for i, x in enumerate(X.T[:12]):
        low, step = x.min(), np.ptp(x) / (_BINS - 1)
        bins = np.rint((x - low) / step).astype(int)
        spectrum = np.fft.rfft(np.bincount(bins, residual), _BINS * _PADDING)
        slowest, fastest = 2 * _PADDING, _PADDING * np.count_nonzero(np.bincount(bins)) // 2
        if fastest <= slowest:
            continue
        peak = slowest + int(np.abs(spectrum[slowest:fastest]).argmax())
        if abs(spectrum[peak]) ** 2 > _MIN_PEAK * (residual @ residual):
            rate = float(2 * math.pi * peak / (_BINS * _PADDING * step))
            phase = float(np.angle(spectrum[peak]) - rate * low)
            yield float(2 * abs(spectrum[peak]) / len(x)) * call("cos", rate * Var(i) + phase)
