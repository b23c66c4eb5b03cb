"""Forms that are computed, not drawn: planes, a power law, cycles, and bounds on the target."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from eqdisc import Rows
from eqdisc.expr import (
    ONE,
    Const,
    Expr,
    Var,
    add,
    call,
    mul,
    split_power,
    structure_nats,
    within_arguments,
)
from eqdisc.numerics import Array, ReducedSystem, evaluate, reduce_columns, select_terms
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.edits.vocabulary import MAX_LOOSENED, Vocabulary

_SHORT_PLANE, _LONG_PLANE = 6, 23  # inputs: one fits under a colony's cap, and one shows them all
_SHORT_EXPONENT = 3  # inputs
_STEEP, _FLAT = 5.0, 0.2  # powers that may stand for an exponential, and for a logarithm
_MAX_PLANE_INPUTS = 30  # a longer plane is no equation to print
_BENDS = (-2, -1, -0.5, 0.5, 2, 3)
_BENT_INPUTS, _BENT_TERMS, _BENT_BEAM = 8, 5, 4  # all this takes about 20 ms; edits do the rest
_GUESSED_PLANES = 2  # the shortest: a guess that lacks more is little help
_ROWS_PER_SLOPE = 4  # with fewer, the slopes are mostly noise
_MAX_LOG = 300.0  # its exponential is still a float
_BINS, _PADDING = 4096, 4  # of the periodogram: it places a frequency within a quarter of a cycle
_MIN_CYCLES = 2  # slower waves are among the random pieces
_MIN_PEAK = 12.0  # times the power that noise has at a frequency: passed once in 100,000
_BAND, _MIN_LINE = 5, 10.0  # a true cycle has this many times the power of the band about it
_CYCLING_INPUTS = 12  # a periodogram for each of hundreds would cost more than the search


def _strongest(columns: Array, target: Array, count: int) -> tuple[Array, list[float]]:
    """The rows of `columns` that matter most to a linear fit, and its intercept and slopes."""
    design = np.vstack([np.ones(len(target)), columns]).T
    slopes = np.linalg.lstsq(design, target)[0]
    kept = np.sort(np.argsort(-np.abs(slopes[1:]) * columns.std(axis=1))[:count])
    return kept, np.linalg.lstsq(design[:, [0, *(kept + 1)]], target)[0].tolist()


def simple_laws(data: Data, words: Vocabulary) -> Iterator[Expr]:
    """A constant, planes, a power law and an exponential, over the scaled columns."""
    yield Const(1, free=True)
    for count in {min(len(data.columns), most) for most in (_SHORT_PLANE, _LONG_PLANE)}:
        kept, (intercept, *slopes) = _strongest(data.columns, data.target, count)
        yield add(*(slope * Var(i) for i, slope in zip(kept, slopes, strict=True))) + intercept
    usable, rows = np.flatnonzero(words.inputs["nonzero"]), data.target != 0
    if len(usable) and rows.any():
        logs, log_target = words.logs[usable][:, rows], np.log(np.abs(data.target[rows]))
        kept, (level, *exponents) = _strongest(logs, log_target, MAX_LOOSENED + 1)
        free = words.inputs["positive"][usable[kept]].tolist()
        powers = zip(usable[kept], exponents, free, strict=True)
        law = mul(*(Var(i) ** Const(e if loose else round(e), loose) for i, e, loose in powers))
        yield math.exp(min(max(level, -_MAX_LOG), _MAX_LOG)) * law
        kept, (level, *rates) = _strongest(data.columns[:, rows], log_target, _SHORT_EXPONENT)
        exponent = add(*(rate * Var(i) for i, rate in zip(kept, rates, strict=True)))
        yield math.exp(min(max(level, -_MAX_LOG), _MAX_LOG)) * call("exp", exponent)


def _ever_fewer(X: Array, y: Array) -> Iterator[tuple[dict[int, float], float]]:
    """The slopes and intercepts of linear fits, each without the weakest input of the last."""
    centre, spreads = X.mean(axis=0), np.abs(X - X.mean(axis=0)).max(axis=0)
    X, most = (X - centre) / np.where(spreads > 0, spreads, np.inf), len(y) // _ROWS_PER_SLOPE
    kept = [i for i in _strongest(X.T, y, min(_MAX_PLANE_INPUTS, most))[0].tolist() if spreads[i]]
    while kept:
        covariance = np.linalg.pinv(X[:, kept].T @ X[:, kept], hermitian=True)
        scaled = covariance @ (X[:, kept].T @ (y - y.mean()))
        slopes = scaled / spreads[kept]
        yield dict(zip(kept, slopes.tolist(), strict=True)), float(y.mean() - slopes @ centre[kept])
        del kept[np.argmin(np.abs(scaled) / np.sqrt(np.diag(covariance)))]


def planes(X: Array, y: Array) -> Iterator[Expr]:
    """On ever fewer inputs."""
    for slopes, intercept in _ever_fewer(X, y):
        yield add(*(slope * Var(i) for i, slope in slopes.items())) + intercept


def bent_planes(X: Array, y: Array, weights: Array) -> Iterator[Expr]:
    """The best sum of each length, of simple powers and logarithms of single inputs.

    They are the fractional polynomials of Royston and Altman.
    """
    inputs = [Var(i) for i in _strongest(X.T, y, _BENT_INPUTS)[0]]
    bodies = [
        ONE,
        *inputs,
        *(x**p for x in inputs for p in _BENDS),
        *(call("log", x) for x in inputs),
    ]
    factor, finite, count = reduce_columns(bodies, [(X, y, weights)])
    factor[:, :-1] *= finite
    system = ReducedSystem(factor[:, :-1], factor[:, -1], 0.0, count)
    costs = np.array([structure_nats(body, X.shape[1]) for body in bodies])
    most = 1 + min(_BENT_TERMS, len(y) // (2 * _ROWS_PER_SLOPE))
    best: dict[int, frozenset[int]] = {}
    for support, _ in select_terms(system, most, _BENT_BEAM, start=[0], costs=costs, exchange=True):
        best.setdefault(len(support), support)
    for support in best.values():
        values = system.refit(np.isin(np.arange(len(bodies)), list(support))).tolist()
        yield add(*(values[i] * bodies[i] for i in support))


def power_laws(X: Array, y: Array) -> Iterator[Expr]:
    """On ever fewer inputs. Only the first, which might be exact, has its exponents left free."""
    rows, positive = (y != 0) & X.all(axis=1), (X >= 0).all(axis=0).tolist()
    if rows.sum() < _ROWS_PER_SLOPE:
        return
    X, y = X[rows], y[rows]
    for count, (slopes, _) in enumerate(_ever_fewer(np.log(np.abs(X)), np.log(np.abs(y)))):
        loose = {i: Const(round(2 * e) / 2) if count else Const(e, True) for i, e in slopes.items()}
        exponents = {i: loose[i] if positive[i] else Const(round(e)) for i, e in slopes.items()}
        law = mul(*(Var(i) ** exponent for i, exponent in exponents.items()))
        yield float(np.median(y / evaluate(law, X))) * law


def with_offsets(guesses: Iterable[Expr], rows: Rows) -> Iterator[Expr]:
    """Each guess, and the same plus a plane: or its own constants would bend to what it lacks."""
    for guess in guesses:
        yield guess
        if np.isfinite(residual := rows.y - evaluate(guess, rows.X)).all():
            yield from (guess + plane for plane in deque(planes(rows.X, residual), _GUESSED_PLANES))


def cycles(X: Array, residual: Array) -> Iterator[Expr]:
    """A wave for each input along which the residual's periodogram has a clear peak.

    Random pieces seldom hit a frequency of many cycles closely enough for a fit to find it.
    """
    residual = residual - residual.mean()
    for i, x in enumerate(X.T[:_CYCLING_INPUTS]):
        low, step = x.min(), np.ptp(x) / (_BINS - 1)
        if not step > 0:
            continue
        bins = np.rint((x - low) / step).astype(int)
        slowest = _MIN_CYCLES * _PADDING
        fastest = _PADDING * np.count_nonzero(np.bincount(bins)) // 2
        if fastest <= slowest:
            continue
        spectrum = np.fft.rfft(np.bincount(bins, residual), _BINS * _PADDING)
        peak = slowest + int(np.abs(spectrum[slowest:fastest]).argmax())
        nearby = np.abs(spectrum[max(peak - _BAND * _PADDING, 0) : peak + _BAND * _PADDING])
        floor = max(_MIN_PEAK * (residual @ residual), _MIN_LINE * np.median(nearby) ** 2)
        if abs(spectrum[peak]) ** 2 > floor:
            rate = float(2 * math.pi * peak / (_BINS * _PADDING * step))
            phase = float(np.angle(spectrum[peak]) - rate * low)
            yield float(2 * abs(spectrum[peak]) / len(x)) * call("cos", rate * Var(i) + phase)


def undisguised(expr: Expr, X: Array) -> Iterator[Expr]:
    """The formula with a steep power as an exponential, or a flat one as a logarithm.

    Each agrees with the power at a typical row. No edit would guess so large a rate.
    """
    base, exponent = split_power(expr)
    if not _FLAT < abs(p := exponent.value) < _STEEP and (values := evaluate(base, X)).min() > 0:
        level = float((middle := np.median(values)) ** p)
        if abs(p) < 1:
            yield level * p * call("log", base) + level * (1 - p * math.log(middle))
        for way in (1, -1) if abs(p) > 1 else ():
            rate = float(way * p / middle**way)
            yield float(level * np.exp(-way * p)) * call("exp", rate * base**way)
    yield from within_arguments(expr, lambda arg: undisguised(arg, X))


def clipped(expr: Expr, predicted: Array, rows: Rows, plateaus: list[float]) -> Iterator[Expr]:
    """The formula held within the target's extremes, if many rows lie on them."""
    low, high, bounded = float(rows.y.min()), float(rows.y.max()), expr
    if low in plateaus and predicted.min() < low:
        bounded = call("max", bounded, Const(low, low != 0))
    if high in plateaus and predicted.max() > high:
        bounded = call("min", bounded, Const(high, high != 0))
    if bounded is not expr:
        yield bounded
