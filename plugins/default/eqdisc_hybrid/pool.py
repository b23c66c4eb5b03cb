"""The rows that colonies draw on, and what the host's pick shows about their noise."""

import numpy as np

from eqdisc import Problem
from eqdisc.expr import Expr
from eqdisc.numerics import Array, evaluate, root_mean_square
from eqdisc.numerics.least_squares import Data, aligned_zeros
from eqdisc.search import Verdict
from eqdisc_hybrid.bank import INPUT_FACTS
from eqdisc_hybrid.units import Scales

_POOL_ROWS = 4000
_CLEAN_ROWS = 64, 64, 128, 64, 64, 64, 96  # by epoch
_NOISY_ROWS = 128, 256, 128, 512
_VERY_NOISY_ROWS = 256, 512, 384, 1000
_ROWS_PER_INPUT = 4
_ONLY_NOISE = (Verdict.WITHIN_NOISE, Verdict.NO_RELATION)


class Pool:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        seed = int(rng.integers(2**32))
        self._raw, self._rng = problem.sample(_POOL_ROWS, seed), rng
        self._likelihood = problem.likelihood.on(self._raw, problem.positions(_POOL_ROWS, seed))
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
        with np.errstate(all="ignore"):
            predicted = np.nan_to_num(evaluate(pick, self._raw.X))
            misfit = self._likelihood.misfit(pick, predicted)
            size = root_mean_square(np.sqrt(misfit.weights) * self._raw.y) or 1.0
        is_outlier = np.zeros(len(predicted), bool) if misfit.outliers is None else misfit.outliers
        self._weights, self._inliers = misfit.weights, np.flatnonzero(~is_outlier)
        self._noise_share, self.exact = misfit.sigma / size, misfit.is_exact
        self.noisy = self._likelihood.verdict(pick, misfit) in _ONLY_NOISE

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
