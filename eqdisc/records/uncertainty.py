"""Error bars on an equation's constants and predictions, by linearising it about the fit."""

import math
from typing import Literal

import attrs
lazy import numpy as np
lazy from scipy import special

from eqdisc.expr import Expr, free_constants, with_constants
from eqdisc.numerics import Array
lazy from eqdisc.numerics import evaluate, jacobian

type Support = Literal["real", "positive", "zero or more", "count", "binary"]

_TAIL_FREEDOM = 2  # of the Student's t that stands for heavy tails
_MAX_LOG_FACTOR = 3.0  # a doubt of more than twentyfold means that the curve is near zero
_NORMAL_FREEDOM = 1e9  # at which Student's t is a Gaussian
_LEAST_EIGENVALUE = 1e-16  # of a correlation matrix; below it lies rounding error


@attrs.frozen
class Uncertainty:
    """Holds for the form that was picked: it leaves out the doubt about the form itself."""

    covariance: tuple[tuple[float, ...], ...]
    """Of the free constants, in order of first use."""
    sigma: float
    """The noise on a row of average weight."""
    degrees_of_freedom: int
    floor: float = math.inf
    """The noise grows as `sqrt(1 + abs(prediction/floor)**power)`."""
    heavy_tailed: bool = False
    known: bool = False
    """Whether `sigma` was given, not estimated."""
    power: float = 2.0
    support: Support = "real"
    """The values that the target can take."""

    @property
    def errors(self) -> list[float]:
        return [math.sqrt(max(row[i], 0)) for i, row in enumerate(self.covariance)]

    @property
    def matrix(self) -> Array:
        return np.reshape(self.covariance, (len(self.covariance),) * 2)

    def limits(self, expr: Expr, X: Array, level: float, noise: bool) -> tuple[Array, Array]:
        """The interval for the curve on each row or, with `noise`, for a new measurement."""
        mean, slopes, tail = evaluate(expr, X), jacobian(expr, X), (1 - level) / 2
        quantile = -special.stdtrit(
            _NORMAL_FREEDOM if self.known else self.degrees_of_freedom, tail
        )
        doubt = np.sqrt(np.maximum(((slopes @ self.matrix) * slopes).sum(axis=1), 0))
        scatter = self.sigma * np.hypot(1, np.abs(mean / self.floor) ** (self.power / 2)) * noise
        if noise and self.support == "binary":
            return np.heaviside(mean - (1 - tail), 1), np.heaviside(mean - tail, 0)
        if noise and self.support != "real":
            widening = quantile / -special.ndtri(tail)
            return self._skewed_limits(mean, widening * np.hypot(doubt, scatter), tail)
        wide = -special.stdtrit(_TAIL_FREEDOM, tail) if self.heavy_tailed else quantile
        half = np.hypot(quantile * doubt, wide * scatter)
        if self.support == "real":
            return mean - half, mean + half
        # A probability is uncertain by a factor in its odds, and a positive mean by one in itself.
        if self.support == "binary":
            chance = mean.clip(np.finfo(float).eps, 1 - np.finfo(float).eps)
            odds, spread = special.logit(chance), half / (chance * (1 - chance))
            return special.expit(odds - spread), special.expit(odds + spread)
        spread = np.where(mean > 0, half / mean, np.inf).clip(max=_MAX_LOG_FACTOR)
        low = mean * np.exp(-spread) * (spread < _MAX_LOG_FACTOR)
        return low, np.maximum(mean * np.exp(spread), mean + half)

    def _skewed_limits(self, mean: Array, spread: Array, tail: float) -> tuple[Array, Array]:
        """Those of a gamma distribution with this mean and spread."""
        mean = np.maximum(mean, np.finfo(float).eps * spread)
        shape = np.square(mean / spread)
        low, high = (special.gammaincinv(shape, p) * mean / shape for p in (tail, 1 - tail))
        if self.support != "positive":  # a Poisson number of events, which may be none
            low *= np.exp(-shape / (2 - self.power)) < tail
        return (low.round(), high.round()) if self.support == "count" else (low, high)

    def rounded(self, expr: Expr) -> Expr:
        """The formula with each constant cut at the second digit of its error.

        The error is that with the other constants held, so that rounding does not spoil the fit.
        """
        errors = np.array(self.errors)
        if not len(errors) or not errors.all():
            return expr
        inverse = np.linalg.pinv(self.matrix / errors / errors[:, None], _LEAST_EIGENVALUE)
        places = 1 - np.floor(np.log10(errors / np.sqrt(np.maximum(np.diag(inverse), 1))))
        pairs = zip(free_constants(expr), places.astype(int).tolist(), strict=True)
        return with_constants(expr, [round(slot.value, place) for slot, place in pairs])
