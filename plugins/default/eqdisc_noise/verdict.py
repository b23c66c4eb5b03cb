"""The verdict: whether rows with alike inputs are left with alike errors."""

import math
from typing import Any

import numpy as np

from eqdisc import Misfit, Rows
from eqdisc.expr import Expr, free_constants, inputs_of
from eqdisc.numerics import Array, root_mean_square
from eqdisc.search import Verdict
from eqdisc_noise.details import Details

_ROWS = 1000  # whose neighbours are found: enough to see structure in a ninth of the variance
_SIGNIFICANT = 3.5  # standard errors: noise alone passes a few tests once in about 500 fits
_MAX_DIMENSIONS = 12  # in more, no row is near another
_SUREST = 0.97  # of a rank correlation: five rows are in order by chance once in 60
_SERIES_CONSTANTS, _UNSEEN = 4, 1e-11  # with fewer, no imitation leaves so little of the spread
_ARITHMETIC = 5e-15  # of the target: what a fit of a law's own constants may leave
_MUTUAL = 0.8  # rows are often each other's nearest, and such pairs count twice
_FAR_LAGS = range(2, 12)  # over which structure lasts, and what is new in red noise does not
_TIE_ORDERS = 4  # rows with equal values have no order of their own, so several are averaged


def verdict_on(expr: Expr, misfit: Misfit, rows: Rows, known: bool) -> Verdict:
    """With `known` errors, a residual that is larger than they allow is structure too."""
    if misfit.is_exact and not _imitates(expr, misfit, rows):
        return Verdict.EXACT if misfit.outliers is None else Verdict.WITHIN_NOISE
    if misfit.is_exact:
        return Verdict.APPROXIMATE
    details: Details = misfit.details
    scores, evidence = details.scores(rows.y, misfit), [0.0]
    if known:
        evidence.append((root_mean_square(scores) - 1) * math.sqrt(2 * len(scores)))
    if details.memory:
        scores = details.memory.innovations(scores)
        series = scores[details.memory.order]
        later = np.sum([np.roll(series, -lag) for lag in _FAR_LAGS], axis=0)
        evidence += [abs(_likeness(series[1:], series[:-1])), float(_likeness(series, later))]
    chosen = np.arange(len(scores)) if misfit.outliers is None else np.flatnonzero(~misfit.outliers)
    chosen = chosen[:: math.ceil(len(chosen) / _ROWS)]
    # Ranks keep a few large errors from hiding the rest, but zeros and counts have no fair ranks.
    scores = _ranks(scores[chosen]) if misfit.support in ("real", "positive") else scores[chosen]
    X = misfit.working[0] if misfit.working else rows.X  # a noisy input shares the residual's error
    evidence.append(_among_neighbours(X[chosen], scores - scores.mean(), inputs_of(expr)))
    if not inputs_of(expr) and misfit.support in ("real", "positive"):
        evidence.append(_trend(X[chosen], scores))
    if max(evidence) > _SIGNIFICANT:
        return Verdict.APPROXIMATE
    return Verdict.WITHIN_NOISE if inputs_of(expr) else Verdict.NO_RELATION


def _imitates(expr: Expr, misfit: Misfit, rows: Rows) -> bool:
    """A series can come as near as rounding does, but what it leaves is smooth."""
    roots, every = np.sqrt(misfit.weights), math.ceil(len(rows.y) / _ROWS)
    residual = roots * (rows.y - misfit.details.predicted)
    left, size, spread = map(root_mean_square, (residual, roots * rows.y, roots * rows.y.std()))
    is_plain = len(free_constants(expr)) < _SERIES_CONSTANTS and left < _UNSEEN * spread
    if is_plain or left < _ARITHMETIC * size:
        return False
    scores = _ranks(residual[::every])
    return (
        _among_neighbours(rows.X[::every], scores - scores.mean(), inputs_of(expr)) > _SIGNIFICANT
    )


def _ranks(values: Array) -> Array:
    return values.argsort(axis=0, kind="stable").argsort(axis=0) / len(values)


def _likeness(first: Array, second: Array) -> Any:
    """The sum of the pairs' products, in standard errors."""
    products = first * second
    return np.nan_to_num(products.sum(axis=0) / np.linalg.norm(products, axis=0))


def _trend(X: Array, scores: Array) -> float:
    """The strongest rank correlation with an input, as Fisher's z. It needs the fewest rows."""
    spreads = np.column_stack([_midranks(x) for x in (*X.T, scores)]) - (len(X) - 1) / 2
    spreads /= np.linalg.norm(spreads, axis=0)
    strongest = np.nan_to_num(np.abs(spreads[:, -1] @ spreads[:, :-1])).max(initial=0.0)
    return float(np.arctanh(min(strongest, _SUREST)) * math.sqrt(max(len(X) - 3, 0)))


def _midranks(values: Array) -> Array:
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right") - 1) / 2


def _among_neighbours(X: Array, scores: Array, used: list[int]) -> float:
    """The most likeness along any one input, in the `used` ones together, or in them all."""
    if not X.shape[1]:
        return 0.0
    shuffles = [np.random.default_rng(seed).permutation(len(X)) for seed in range(_TIE_ORDERS)]
    series = [scores[own][X[own].argsort(axis=0, kind="stable")] for own in shuffles]
    found = [np.mean([_likeness(own[1:], own[:-1]) for own in series], axis=0).max()]
    places, scores = _ranks(X[shuffles[0]]).astype(np.float32), scores[shuffles[0]]
    for columns in dict.fromkeys([tuple(used), tuple(range(X.shape[1]))]):
        if 1 < len(columns) <= _MAX_DIMENSIONS:
            points = places[:, columns]
            distances = np.square(points).sum(axis=1) - 2 * points @ points.T
            np.fill_diagonal(distances, np.inf)
            found.append(_MUTUAL * _likeness(scores, scores[distances.argmin(axis=1)]))
    return float(max(found))
