"""What this plugin keeps with a misfit, for its error bars and its verdict."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from eqdisc import Misfit
from eqdisc.numerics import Array
from eqdisc_noise.choice import Choice
from eqdisc_noise.series import Memory


class Details(NamedTuple):
    choice: Choice
    predicted: Array
    memory: Memory | None = None
    doubts: Mapping[int, Array] = frozendict()
    """What is left of each noisy input's error, once the target has been seen."""

    @property
    def is_linear(self) -> bool:
        """Whether the weights depend on the prediction alone. A user's model may be anything."""
        return getattr(self.choice.model, "is_linear", False)

    def scores(self, y: Array, misfit: Misfit) -> Array:
        """The residual, weighted so that each row's has a mean of 0, and about the same size."""
        weights = np.sqrt(misfit.weights) if self.is_linear else misfit.weights * misfit.sigma
        return weights * ((y - self.predicted) / misfit.sigma)
