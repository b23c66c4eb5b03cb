"""Random draws inside kernels. The state is one uint64 in an array, advanced by SplitMix64."""

import math

import numpy as np

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.forms.nodes import scramble

RARELY, SELDOM, SOMETIMES, EVENLY, USUALLY = 0.04, 0.12, 0.3, 0.5, 0.7
"""The odds of an edit's variants. Each variant needs only its turn, so five steps are enough."""

_STEP = np.uint64(0x9E3779B97F4A7C15)


@helper
def uniform(rng: Array) -> float:
    rng[0] += _STEP
    return float(scramble(rng[0]) >> np.uint64(11)) * 2.0**-53


@helper
def happens(rng: Array, odds: float) -> bool:
    return uniform(rng) < odds


@helper
def below(rng: Array, count: int) -> int:
    return int(uniform(rng) * count)


@helper
def one_to_three(rng: Array, odds_of_more: float) -> int:
    return 2 + happens(rng, SOMETIMES) if happens(rng, odds_of_more) else 1


@helper
def either_sign(rng: Array) -> float:
    return 1.0 if happens(rng, EVENLY) else -1.0


@helper
def log_uniform(rng: Array, limits: tuple[float, float]) -> float:
    return limits[0] * math.exp(uniform(rng) * math.log(limits[1] / limits[0]))


@helper
def weighted(rng: Array, weights: Array) -> int:
    """An index, drawn in proportion to its weight."""
    left = 0.0
    for i in range(len(weights)):
        left += weights[i]
    left *= uniform(rng)
    for i in range(len(weights)):
        left -= weights[i]
        if left < 0:
            return i
    return 0
