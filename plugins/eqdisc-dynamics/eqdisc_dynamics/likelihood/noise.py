"""The two kinds of noise in a record: in its measurements, and driving its states."""

import attrs
import numpy as np

from eqdisc.expr import ONE, Expr
from eqdisc.numerics import Array, evaluate
from eqdisc_dynamics.likelihood.path import TABLEAU, Path
from eqdisc_dynamics.record import Record

RESOLUTION = 3e-6
"""The share of a state's variation below which a misfit may be some solver's, and counts as 0."""


@attrs.frozen(eq=False)
class Noise:
    """Each array has a value for each state.

    While a system is still wrong, its errors count as noise that drives it. That keeps its path
    near the data, and lets wrong systems be ranked.
    """

    measuring: Array
    """The variance of a measurement of 0."""
    floors: Array
    """That variance grows as `1 + (state/floor)**2`."""
    driving: Array
    """The variance that a state gains in unit time, where its shape is 1."""
    shapes: tuple[Expr, ...]
    """How the size of the driving noise depends on the inputs."""
    stochastic: bool = False
    """Whether the driving noise is taken as real, so that rates are averaged over it."""

    @classmethod
    def level(cls, measuring: Array, driving: Array) -> Noise:
        return cls(measuring, np.full(len(driving), np.inf), driving, (ONE,) * len(driving))

    @property
    def driven(self) -> bool:
        return bool(self.driving.any())

    def scaled(self, factors: Array, record: Record) -> Noise:
        """Both variances times each measured state's factor. A rate takes its parent's."""
        factors = factors[record.shown_by]
        return attrs.evolve(
            self, measuring=self.measuring * factors, driving=self.driving * factors
        )

    def of_measurements(self, path: Path) -> Array:
        """The variance by node and state; NaN where there is no measurement."""
        variances = self.measuring * (1 + np.square(path.forecasts.T / self.floors))
        return np.ascontiguousarray(np.where(np.isnan(path.mesh.data), np.nan, variances))

    def jolts(self, path: Path) -> Array:
        """The variance of the random rates, by stage, state and step; empty if there are none."""
        lengths = path.mesh.steps
        if not self.driven:
            return np.empty((0, len(self.driving), len(lengths)))
        spans = TABLEAU[-1][:, None] * np.where(lengths > 0, lengths, np.inf)
        jolts = self.driving[:, None] / spans[:, None]
        for state, shape in enumerate(self.shapes):
            if shape != ONE:
                jolts[:, state] *= path.mean(np.square(evaluate(shape, path.inputs.T)))
        return jolts
