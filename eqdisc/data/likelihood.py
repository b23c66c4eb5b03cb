"""How errors are modelled: what a noise model says of a residual, and least squares."""

import math
from typing import Any, Protocol, Self

import attrs
lazy import numpy as np

from eqdisc.data.rows import Rows
from eqdisc.expr import Expr
from eqdisc.numerics import Array
from eqdisc.records.findings import Verdict
from eqdisc.records.uncertainty import Support, Uncertainty
lazy from eqdisc.numerics import RESOLUTION, Fit, evaluate, gaussian_nats, root_mean_square


@attrs.frozen(eq=False)
class Misfit:
    """A residual under a noise model. Only `nats` and `weights` must be given."""

    nats: float
    """The negative log likelihood."""
    weights: Array
    """The weights with which a step of least squares raises the likelihood."""
    sigma: float = 0.0
    """The noise on a row of weight 1. By default, the weighted root mean squared residual."""
    name: str = "gaussian"
    support: Support = "real"
    is_exact: bool = False
    """Whether nothing is left but the data's own rounding, and any outliers."""
    outliers: Array | None = None
    """Which rows have little or no weight, if any do."""
    working: tuple[Array, Array] | None = None
    """The inputs and the target that the step is to fit, if they are not the rows' own."""
    details: Any = None
    """Whatever else its noise model wants to keep."""


class NoiseModel(Protocol):
    """A distribution of errors, or any loss that is least where the prediction is right."""

    def misfit(self, y: Array, predicted: Array, weights: Array) -> Misfit:
        """Estimate any parameters of its own, such as a scale, from this residual."""


@attrs.frozen(eq=False, slots=False)
class Likelihood:
    """How a problem's equations are scored: here by least squares. A stage may set a subclass."""

    rows: Rows | None = attrs.field(default=None, kw_only=True)
    positions: Array | None = attrs.field(default=None, kw_only=True)

    def on(self, rows: Rows, positions: Array | None = None) -> Self:
        """Ready to score on these rows, which had these positions in the user's table."""
        return attrs.evolve(self, rows=rows, positions=positions)

    def holding(self, misfit: Misfit) -> Self:
        """With the noise model of this misfit, where there was a choice."""
        return self

    def within(self, same_target: bool) -> Self:
        """For a search within this one, which has other inputs."""
        return self

    def misfit(self, expr: Expr, predicted: Array | None = None) -> Misfit:
        assert self.rows is not None
        X, y, weights = self.rows
        predicted, roots = evaluate(expr, X) if predicted is None else predicted, np.sqrt(weights)
        floor = RESOLUTION * (root_mean_square(roots * y) or 1.0)
        sigma = math.hypot(root_mean_square(roots * (y - predicted)), floor)
        return Misfit(gaussian_nats(sigma, len(y)), weights, sigma, is_exact=sigma < 10 * floor)

    def uncertainty(self, fit: Fit, misfit: Misfit, rows: int) -> Uncertainty:
        """`fit` is to so many `rows`, of which these are a sample."""
        freedom = rows - len(fit.constants)
        sigma = misfit.sigma * math.sqrt(rows / freedom)
        return Uncertainty(tuple(map(tuple, fit.covariance(sigma).tolist())), sigma, freedom)

    def verdict(self, expr: Expr, misfit: Misfit) -> Verdict | None:
        return Verdict.EXACT if misfit.is_exact else None
