"""Whether a residual still has structure."""

import math

import numpy as np

from eqdisc.numerics import Array

_ROWS = 1000


def _ranks(values: Array) -> Array:
    return values.argsort(axis=0, kind="stable").argsort(axis=0) / len(values)


def looks_like_noise(X: Array, residual: Array, used: list[int]) -> bool:
    """True unless neighbouring rows have alike residuals, along one input or in those `used`."""
    X, residual = _ranks(X[:_ROWS]), _ranks(residual[:_ROWS])
    residual = (residual - residual.mean()) / residual.std()
    along = residual[X.argsort(axis=0)]
    likeness = [float((along[1:] * along[:-1]).mean(axis=0).max())]
    for columns in (used, range(X.shape[1])):
        if 1 < len(columns) <= 12:
            points = X[:, columns].astype(np.float32)
            distances = np.square(points).sum(axis=1) - 2 * points @ points.T
            np.fill_diagonal(distances, np.inf)
            likeness.append(0.8 * float(np.mean(residual * residual[distances.argmin(axis=1)])))
    return max(likeness) * math.sqrt(len(residual)) < 3.5
