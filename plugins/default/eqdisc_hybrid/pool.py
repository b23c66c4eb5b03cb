"""The rows that colonies draw on, and what the host's pick shows about their noise."""

import math

import numpy as np

from eqdisc import Problem
from eqdisc.expr import Expr, inputs_of
from eqdisc.numerics import Array, choose_noise, evaluate, root_mean_square
from eqdisc.numerics.least_squares import Data, aligned_zeros
from eqdisc_hybrid.bank import INPUT_FACTS
from eqdisc_hybrid.units import Scales

_POOL_ROWS = 4000
_CLEAN_ROWS = 64, 64, 128, 64, 64, 64, 96  # by epoch
_NOISY_ROWS = 128, 256, 128, 512
_VERY_NOISY_ROWS = 256, 512, 384, 1000
_ROWS_PER_INPUT = 4
_NEIGHBOUR_ROWS = 1000


class Pool:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._raw, self._rng = problem.sample(_POOL_ROWS, int(rng.integers(2**32))), rng
        self.scales = Scales.of(self._raw)
        self.rows = self.scales.apply(self._raw)
        self.inputs = np.zeros(len(problem.schema.inputs), INPUT_FACTS)
        self.inputs["positive"] = [v.low > 0 or v.high < 0 for v in problem.schema.inputs]
        self.inputs["nonzero"] = (self.rows.X != 0).all(axis=0)
        self.exact = self.noisy = False
        """Whether the pick leaves only rounding error; or only noise."""
        self._noise_share = 1.0
        self._relative = self.rows.weights / (1 + self.rows.y**2)
        self._weights, self._inliers = self.rows.weights, np.arange(len(self.rows.y))

    def study(self, pick: Expr) -> None:
        X, y, weights = self._raw
        with np.errstate(all="ignore"):
            predicted = np.nan_to_num(evaluate(pick, X))
            noise, misfit = choose_noise(y, predicted, weights)
            residual = (y - predicted) * np.sqrt(weights) / np.hypot(1, predicted / noise.floor)
            inlying = np.abs(residual) <= (8 * misfit.sigma if noise.heavy_tailed else math.inf)
            self._weights, self._inliers = misfit.weights, np.flatnonzero(inlying)
            self._noise_share = misfit.sigma / (
                root_mean_square(np.sqrt(misfit.weights) * y) or 1.0
            )
            self.exact = self._noise_share < 1e-12 and inlying.all()
            if self._noise_share < 1e-12:  # only the outliers matter, not the rounding error
                residual = np.where(inlying, 0.0, residual)
            self.noisy = not self.exact and _looks_like_noise(X, residual, inputs_of(pick))

    def draw(self, epoch: int) -> Data:
        """A colony's rows. Until the noise is known, absolute and relative error take turns."""
        noisy_counts = _VERY_NOISY_ROWS if self._noise_share > 0.04 else _NOISY_ROWS
        counts = noisy_counts if self.noisy else _CLEAN_ROWS
        count = max(counts[epoch % len(counts)], 32 * -(-_ROWS_PER_INPUT * len(self.inputs) // 32))
        among = self._inliers if epoch % 4 else np.arange(len(self.rows.y))
        weights = (
            self._weights if self.noisy else self.rows.weights if epoch % 2 else self._relative
        )
        return self._data(among, min(count, 1024), weights)

    def draw_for_review(self, count: int) -> Data:
        return self._data(self._inliers, count, self._weights if self.noisy else self._relative)

    def _data(self, among: Array, count: int, weights: Array) -> Data:
        chosen = self._rng.permutation(among)[:count]
        scales, target = np.sqrt(weights[chosen]), self.rows.y[chosen]
        columns = aligned_zeros(len(self.inputs), len(chosen))
        columns[:] = self.rows.X[chosen].T
        return Data(columns, target, scales / (root_mean_square(scales * target) or 1.0))


def _ranks(values: Array) -> Array:
    return values.argsort(axis=0, kind="stable").argsort(axis=0) / len(values)


def _looks_like_noise(X: Array, residual: Array, used: list[int]) -> bool:
    """True unless neighbouring rows have alike residuals, along one input or in those `used`."""
    X, residual = X[:_NEIGHBOUR_ROWS], _ranks(residual[:_NEIGHBOUR_ROWS])
    residual = (residual - residual.mean()) / residual.std()
    # Rows with equal values have no order of their own, so several are averaged.
    orders = (np.random.default_rng(seed).permutation(len(X)) for seed in range(4))
    along = np.array([residual[order][X[order].argsort(axis=0, kind="stable")] for order in orders])
    X, likeness = _ranks(X), [float((along[:, 1:] * along[:, :-1]).mean(axis=(0, 1)).max())]
    for columns in (used, range(X.shape[1])):
        if 1 < len(columns) <= 12:
            points = X[:, columns].astype(np.float32)
            distances = np.square(points).sum(axis=1) - 2 * points @ points.T
            np.fill_diagonal(distances, np.inf)
            likeness.append(0.8 * float(np.mean(residual * residual[distances.argmin(axis=1)])))
    return max(likeness) * math.sqrt(len(residual)) < 3.5
