"""Random draws inside kernels. The state is one uint64 in an array, advanced by SplitMix64."""

import math

import numpy as np

from eqdisc.numerics.jit import Array, helper

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))


@helper
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MULTIPLIERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MULTIPLIERS[1]
    return bits ^ (bits >> np.uint64(31))


@helper
def uniform(rng: Array) -> float:
    rng[0] += _STEP
    return float(scramble(rng[0]) >> np.uint64(11)) * 2.0**-53


@helper
def below(rng: Array, count: int) -> int:
    return int(uniform(rng) * count)


@helper
def either_sign(rng: Array) -> float:
    return 1.0 if uniform(rng) < 0.5 else -1.0


@helper
def log_uniform(rng: Array, low: float, high: float) -> float:
    return low * math.exp(uniform(rng) * math.log(high / low))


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
