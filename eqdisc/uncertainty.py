"""Error bars on an equation's constants and predictions, by linearising it about the fit."""

import math
from typing import TYPE_CHECKING

import attrs

from eqdisc.expr import Const, Expr, free_constants, with_constants

if TYPE_CHECKING:
    from eqdisc.numerics import Array


@attrs.frozen
class Uncertainty:
    """Holds for the form that was picked: it leaves out the doubt about the form itself."""

    covariance: tuple[tuple[float, ...], ...]
    """Of the free constants, in order of first use."""
    sigma: float
    """The noise on a row of average weight."""
    degrees_of_freedom: int
    floor: float = math.inf
    """The noise grows as `sqrt(1 + (prediction/floor)**2)`."""
    heavy_tailed: bool = False
    known: bool = False
    """Whether `sigma` was given, not estimated."""

    @property
    def errors(self) -> list[float]:
        return [math.sqrt(max(row[i], 0)) for i, row in enumerate(self.covariance)]

    def half_widths(self, expr: Expr, X: Array, level: float, noise: bool) -> Array:
        """Half the width of the interval for the curve on each row or, with
        `noise`, for a new row.
        """
        import numpy as np
        from scipy import special

        from eqdisc.numerics import evaluate

        values, tail = np.array([slot.value for slot in free_constants(expr)]), (1 + level) / 2
        slopes = np.zeros((len(X), len(values)))
        for i, error in enumerate(self.errors):
            step = np.eye(len(values))[i] * (1e-6 * abs(values[i]) or 1e-6 * error or 1e-6)
            up, down = (
                evaluate(with_constants(expr, (values + s).tolist()), X) for s in (step, -step)
            )
            slopes[:, i] = (up - down) / (2 * step[i])
        covariance = np.array(self.covariance).reshape(len(values), len(values))
        spread = np.sqrt(np.maximum(((slopes @ covariance) * slopes).sum(axis=1), 0))
        quantile = special.stdtrit(1e9 if self.known else self.degrees_of_freedom, tail)
        scatter = self.sigma * np.hypot(1, evaluate(expr, X) / self.floor) * noise
        return np.hypot(
            quantile * spread,
            (special.stdtrit(2, tail) if self.heavy_tailed else quantile) * scatter,
        )

    def rounded(self, expr: Expr) -> Expr:
        """The formula with each constant cut at the second digit of its error.

        The error is that with the other constants held, so that rounding does not spoil the fit.
        """
        import numpy as np

        errors = np.array(self.errors)
        if not len(errors) or not errors.all():
            return expr
        correlation = np.array(self.covariance) / errors / errors[:, None]
        held = errors / np.sqrt(np.maximum(np.diag(np.linalg.pinv(correlation, 1e-16)), 1))
        return with_constants(
            expr,
            [
                Const(round(slot.value, 1 - math.floor(math.log10(error))), True, slot.name)
                for slot, error in zip(free_constants(expr), held.tolist(), strict=True)
            ],
        )
