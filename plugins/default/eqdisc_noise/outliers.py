"""When rows may be given less weight: if they are few and isolated, or the errors symmetric."""

import math

import numpy as np

from eqdisc.numerics import Array

MIN_ROWS = 8  # with fewer, any row might be the odd one
_MAD_TO_SIGMA = 1.4826
_SHOULDER, _OUTLYING = 3.5, 6.0  # in standard deviations: a Gaussian has 1 in 2,000, and none
_SHOULDER_SHARE = 1.5e-3  # of the rows: three times what a Gaussian has
_MAX_SHARE = 0.1  # more than this are a part of the signal
_SIGNIFICANT = 3.0  # standard errors
_TRIMS = (0.05, 0.25)  # of the chosen rows at each end, so that a few strays do not hide a cluster
_CLUSTERED_INPUTS = 30  # that are looked at; more would be slow


def standardised(residual: Array, least: float) -> Array:
    """About the median, in units of a standard deviation that stray rows do not move."""
    middle = len(residual) // 2
    centred = residual - np.partition(residual, middle)[middle]
    return centred / max(_MAD_TO_SIGMA * np.partition(np.abs(centred), middle)[middle], least)


def are_far(scores: Array) -> Array:
    return np.abs(scores) > _OUTLYING


def stand_apart(scores: Array) -> bool:
    """Whether the far rows are few, and do not just end a long tail."""
    count = np.count_nonzero(are_far(scores))
    shoulder = np.count_nonzero(np.abs(scores) > _SHOULDER) - count
    has_gap = shoulder <= 1 + count / 2 + _SHOULDER_SHARE * len(scores)
    return bool(has_gap and count <= max(_MAX_SHARE * len(scores), 1))


def is_symmetric(scores: Array, X: Array) -> bool:
    """Whether the tails are slight, balance, and are spread over the inputs' ranges."""
    tail = scores[np.abs(scores) > _SHOULDER / 2]
    balanced = abs(np.sign(tail).sum()) <= _SIGNIFICANT * math.sqrt(len(tail))
    return bool(
        balanced
        and are_far(scores).mean() < _MAX_SHARE
        and not lie_together(np.abs(scores) > _SHOULDER, X)
    )


def lie_together(chosen: Array, X: Array) -> bool:
    """Whether the chosen rows lie in one part of some input's range, or at both its ends."""
    count = np.count_nonzero(chosen)
    if count < _SIGNIFICANT:
        return False
    columns, chance = X[:, :_CLUSTERED_INPUTS], count / len(chosen)
    columns = np.hstack([columns, np.abs(columns - np.median(columns, axis=0))])
    for trim in _TRIMS:
        low, high = np.quantile(columns[chosen], [trim, 1 - trim], axis=0, method="nearest")
        # Rows that are chosen at random span each input, so as many of the others lie among them.
        spans = np.mean((columns >= low) & (columns <= high), axis=0)
        expected = (1 - 2 * trim) * (count - 1) / (count + 1)
        doubt = math.sqrt(expected * (1 - expected) / (count + 2))
        if spans.min() < max(expected - (1 + _SIGNIFICANT) * doubt, 2 * chance * (1 - 2 * trim)):
            return True
    return False
