"""The noise models that eqdisc ships. Each but `Student` estimates the mean under any skew."""

import math
from collections.abc import Callable
from typing import ClassVar

import attrs
lazy import numpy as np
lazy from scipy.special import gammaln, xlogy

import eqdisc
from eqdisc.numerics import Array
lazy from eqdisc.numerics import RESOLUTION, gaussian_nats, root_mean_square
lazy from eqdisc_noise.deviance import Deviance, Variance

type Gauge = Callable[[Array, Array], eqdisc.Misfit]
"""The misfit of a prediction with some weights, for a target that it was made for."""

_T2_QUARTILE = 1.604  # three quarters of |Student's t| with 2 degrees of freedom lie below this
_ZERO_FLOOR = 0.01  # of the mean: smaller predictions get no more weight, so that fits stay steady
_LEAST_CHANCE = 1e-9  # keeps the likelihood of a sure prediction that fails finite
_LEAST_VARIANCE = 1e-4  # of a yes or no: no row may outweigh an even one over 2,500 times


@attrs.frozen
class Family:
    """What depends on the target alone is worked out once, in `gauge`."""

    support: ClassVar[str] = "real"
    is_linear: ClassVar[bool] = True
    """Whether its weights depend on the prediction alone, and not on the residual."""

    def misfit(self, y: Array, predicted: Array, weights: Array) -> eqdisc.Misfit:
        return self.gauge(y)(predicted, weights)

    def gauge(self, y: Array) -> Gauge:
        raise NotImplementedError

    def variance(self, y: Array) -> Variance:
        return Variance()

    def _misfit(self, nats: float, weights: Array, sigma: float) -> eqdisc.Misfit:
        return eqdisc.Misfit(nats, weights, sigma, support=self.support)  # type: ignore[arg-type]


@attrs.frozen
class _Scaled(Family):
    """A deviance whose scale is estimated from the residual."""

    def gauge(self, y: Array) -> Gauge:
        variance, scale = self.variance(y), root_mean_square(y) or 1.0
        deviance = Deviance(y / scale, attrs.evolve(variance, floor=variance.floor / scale))
        # A zero has a chance, not a density. It is spread over the gap to the next value.
        dense = y > 0 if self.support == "zero or more" else np.ones(len(y), bool)
        rows, fixed = int(dense.sum()), float(deviance.log_spreads[dense].sum())
        fixed += (len(y) - rows) * math.log(y[dense].min()) if 0 < rows < len(y) else 0.0
        least = RESOLUTION**2 * float(np.mean(deviance.y**2 / variance(y))) or RESOLUTION**2

        def gauge(predicted: Array, weights: Array) -> eqdisc.Misfit:
            total = np.maximum(weights @ deviance(predicted / scale), 0)  # rounding can go under
            sigma = scale * math.sqrt(total / max(rows, 1) + least)
            own = weights if variance.floor == math.inf else weights / variance(predicted)
            return self._misfit(gaussian_nats(sigma, rows) + fixed, own, sigma)

        return gauge


@attrs.frozen
class Gaussian(_Scaled):
    """Symmetric errors with light tails: least squares."""

    floor: float = eqdisc.option(
        math.inf, "errors grow with predictions beyond this size", low=1e-300
    )

    def variance(self, y: Array) -> Variance:
        return Variance(self.floor)


@attrs.frozen
class Student(Gaussian):
    """Symmetric errors with heavy tails: Student's t with 2 degrees of freedom."""

    is_linear: ClassVar = False

    def gauge(self, y: Array) -> Gauge:
        variance, quartile = self.variance(y), 3 * len(y) // 4
        least = RESOLUTION * (root_mean_square(y / np.sqrt(variance(y))) or 1.0)

        def gauge(predicted: Array, weights: Array) -> eqdisc.Misfit:
            growth = variance(predicted)
            sizes = np.hypot(np.sqrt(weights / growth) * (y - predicted), least)
            sigma = float(np.partition(sizes, quartile)[quartile]) / _T2_QUARTILE
            excess = 2 + np.square(sizes / sigma)
            nats = len(y) * math.log(sigma) + float(
                np.sum(1.5 * np.log(excess) + 0.5 * np.log(growth))
            )
            return self._misfit(nats, weights / growth * 3 / excess, sigma)

        return gauge


@attrs.frozen
class Gamma(_Scaled):
    """Positive values whose errors are in proportion to the mean, and may be skewed."""

    support: ClassVar = "positive"

    def variance(self, y: Array) -> Variance:
        return Variance(float(y.min()), 2.0, signed=False)


@attrs.frozen
class Tweedie(_Scaled):
    """Amounts that are often zero, such as rain."""

    support: ClassVar = "zero or more"

    power: float = eqdisc.option(
        1.5, "the variance grows as this power of the mean", low=1.01, high=1.99
    )

    def variance(self, y: Array) -> Variance:
        return Variance(_ZERO_FLOOR * float(y.mean()) or 1.0, self.power, signed=False)


@attrs.frozen
class Poisson(Family):
    """Counts, which may scatter more than chance alone would make them."""

    support: ClassVar = "count"

    def variance(self, y: Array) -> Variance:
        return Variance(_ZERO_FLOOR * float(y.mean()) or 1.0, 1.0, signed=False)

    def gauge(self, y: Array) -> Gauge:
        deviance = Deviance(y, variance := self.variance(y))
        saturated = float(np.sum(y - xlogy(y, y) + gammaln(y + 1)))

        def gauge(predicted: Array, weights: Array) -> eqdisc.Misfit:
            mean = float(weights @ deviance(predicted)) / variance.floor / len(y)
            excess = max(mean, 1.0)
            nats = saturated + 0.5 * len(y) * (mean / excess + math.log(excess))
            return self._misfit(
                nats, weights / variance(predicted), math.sqrt(excess * variance.floor)
            )

        return gauge


@attrs.frozen
class Bernoulli(Family):
    """Yes or no, as 1 or 0. The equation is the probability of a yes."""

    support: ClassVar = "binary"

    def gauge(self, y: Array) -> Gauge:
        def gauge(predicted: Array, weights: Array) -> eqdisc.Misfit:
            chance = predicted.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
            nats = -float(weights @ (y * np.log(chance) + (1 - y) * np.log1p(-chance)))
            return self._misfit(
                nats, weights / np.maximum(chance * (1 - chance), _LEAST_VARIANCE), 1.0
            )

        return gauge
