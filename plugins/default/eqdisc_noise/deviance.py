"""Deviances: losses that are least at the mean, however skewed the noise.

If the noise's variance at a mean `t` is `V(t)`, the deviance of `y` from a prediction is twice the
integral of `(y - t)/V(t)` between the two. Least squares with the weights `1/V` lowers it. It is
turned into a likelihood as in Nelder and Pregibon's extended quasi-likelihood.
"""

import math
from functools import cached_property

import attrs
import numpy as np

from eqdisc.numerics import Array

_CLOSE = 1e-3  # below this relative residual the closed form loses digits, and a series takes over


@attrs.frozen
class Variance:
    """How the noise's variance grows with the mean: it is 1 near 0, and a power past `floor`."""

    floor: float = math.inf
    power: float = 2.0
    signed: bool = True
    """Whether it grows on both sides of 0, and smoothly."""

    def __call__(self, mean: Array) -> Array:
        size = mean / self.floor
        return 1 + size * size if self.signed else np.maximum(size, 1) ** self.power

    def integrals(self, mean: Array) -> tuple[Array, Array]:
        """Of `1/V` and of `t/V`, from 0 to the mean, in units of the floor."""
        size = mean / self.floor
        if self.signed:
            return np.arctan(size), 0.5 * np.log1p(size * size)
        below, logs = np.minimum(size, 1), np.log(np.maximum(size, 1))
        first, second = (
            np.expm1(p * logs) / p if p else logs for p in (1 - self.power, 2 - self.power)
        )
        return below + first, 0.5 * below * below + second


@attrs.frozen(eq=False, slots=False)
class Deviance:
    """For one target, from any prediction."""

    y: Array
    variance: Variance

    @cached_property
    def _integrals(self) -> tuple[Array, Array]:
        return self.variance.integrals(self.y)

    @cached_property
    def log_spreads(self) -> Array:
        """The log of the noise's relative size, at each value of the target."""
        return 0.5 * np.log(self.variance(self.y))

    def __call__(self, predicted: Array) -> Array:
        residual, floor = self.y - predicted, self.variance.floor
        if floor == math.inf:
            return residual * residual
        is_close = np.abs(residual) < _CLOSE * (np.abs(predicted) + floor)
        series = residual * residual / self.variance(predicted + residual / 3)
        if is_close.all():
            return series
        (a, b), (c, d) = self._integrals, self.variance.integrals(predicted)
        return np.where(is_close, series, 2 * floor * (self.y * (a - c) - floor * (b - d)))
