"""Rows as a search sees them."""

from collections.abc import Iterable
from typing import NamedTuple

lazy import numpy as np

from eqdisc.numerics import Array


class Rows(NamedTuple):
    """Finite float64 arrays. The weights are positive, with a mean of 1 over the whole problem."""

    X: Array
    y: Array
    weights: Array

    def take(self, which: Array | slice) -> Rows:
        return Rows(np.asfortranarray(self.X[which]), self.y[which], self.weights[which])

    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest value of each input, and then of the target."""
        return (
            np.append(self.X.min(axis=0, initial=np.inf), self.y.min(initial=np.inf)),
            np.append(self.X.max(axis=0, initial=-np.inf), self.y.max(initial=-np.inf)),
        )

    @classmethod
    def joined(cls, parts: Iterable[Rows]) -> Rows:
        X, y, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(np.asfortranarray(X), y, weights)
