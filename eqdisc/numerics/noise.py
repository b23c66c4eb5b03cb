"""Noise models: how a residual becomes a likelihood, and the weights that fit it."""

import math

import attrs
import numpy as np

from eqdisc.expr import structure_nats
from eqdisc.numerics.description_length import RESOLUTION, digit_nats
from eqdisc.numerics.fitting import Fit, root_mean_square
from eqdisc.numerics.jit import Array

_MIN_ROWS_RELATIVE, _MIN_ROWS_HEAVY = 5, 30
_LIGHT_TAILS = 0.7  # a Gaussian has 0.8
_T2_QUARTILE = 1.604  # three quarters of |Student's t| with 2 degrees of freedom lie below this


@attrs.frozen(eq=False)
class Misfit:
    """A residual under a noise model."""

    nats: float
    """The negative log likelihood."""
    sigma: float
    """The noise on a row of weight 1."""
    weights: Array
    """The least-squares weights that raise the likelihood."""


@attrs.frozen
class NoiseModel:
    """Noise of size `sqrt(1 + (prediction/floor)**2)`, Gaussian or else Student's t."""

    floor: float = math.inf
    heavy_tailed: bool = False
    sigma: float | None = None
    """The noise on a row of weight 1, if it is known."""

    @property
    def name(self) -> str:
        size = "known" if self.sigma else "absolute" if self.floor == math.inf else "relative"
        return f"{size}, heavy-tailed" if self.heavy_tailed else size

    def misfit(self, y: Array, predicted: Array, weights: Array, level: Array) -> Misfit:
        """`level` is the prediction that sets the size of relative noise."""
        rows, nats = len(y), 0.0
        if self.floor < math.inf:
            spread = np.hypot(1, level / self.floor)
            weights, nats = weights / spread / spread, float(np.log(spread).sum())
        roots = np.sqrt(weights)
        residual = roots * (y - predicted)
        if self.sigma:
            nats += rows * (
                math.log(self.sigma) + 0.5 * root_mean_square(residual / self.sigma) ** 2
            )
            return Misfit(nats, self.sigma, weights)
        resolution = RESOLUTION * root_mean_square(roots * y) or RESOLUTION
        if not self.heavy_tailed:
            sigma = math.hypot(root_mean_square(residual), resolution)
            nats += rows * (math.log(sigma) + 0.5 * math.log(2 * math.pi * math.e))
            return Misfit(nats, sigma, weights)
        quartile = np.partition(np.abs(residual), 3 * rows // 4)[3 * rows // 4]
        sigma = math.hypot(quartile / _T2_QUARTILE, resolution)
        excess = 2 + np.square(np.hypot(residual, resolution) / sigma)
        nats += rows * math.log(sigma) + 1.5 * float(np.log(excess).sum())
        return Misfit(nats, sigma, weights * 3 / excess)

    def reweigh(self, y: Array, predicted: Array, weights: Array, sigma: float) -> Array:
        """The weights of `misfit` for further rows, once `sigma` is known."""
        weights = weights / (1 + np.square(predicted / self.floor))
        if not self.heavy_tailed:
            return weights
        return weights * 3 / (2 + weights * np.square((y - predicted) / sigma))

    def nats(self, rows: int) -> float:
        """What the model must gain over plain least squares to be believed."""
        return (self.floor < math.inf) * (2.5 + 0.05 * rows) + self.heavy_tailed * (5 + 0.25 * rows)


def choose_noise(y: Array, predicted: Array, weights: Array) -> tuple[NoiseModel, Misfit]:
    """The noise model that best explains an equation's residual."""
    rows, typical = len(y), float(np.median(np.abs(predicted)))
    floors = [math.inf]
    if rows >= _MIN_ROWS_RELATIVE and typical > 0:
        floors += [typical, 0.03 * typical]
    fits, errors = [], np.abs(y - predicted)
    for floor in floors:
        fits.append(
            (NoiseModel(floor), plain := NoiseModel(floor).misfit(y, predicted, weights, predicted))
        )
        # With a mean error this near its root mean square, heavy tails could not pay their price.
        if (
            rows >= _MIN_ROWS_HEAVY
            and not errors @ np.sqrt(plain.weights) > _LIGHT_TAILS * rows * plain.sigma
        ):
            heavy = NoiseModel(floor, True)
            fits.append((heavy, heavy.misfit(y, predicted, weights, predicted)))
    return min(fits, key=lambda pair: pair[1].nats + pair[0].nats(rows))


def formula_nats(fit: Fit, sigma: float, inputs: int) -> float:
    """What it takes to write a fitted formula down, form and digits, at noise `sigma`."""
    digits = digit_nats(fit.constants, fit.precisions(sigma))
    return structure_nats(fit.expr, inputs) + float(digits.sum())
