"""The rows that colonies draw on, and what the host's pick shows about their noise."""

import math
from decimal import Decimal
from functools import cached_property

import numpy as np

from eqdisc import Problem
from eqdisc.expr import Expr, inputs_of
from eqdisc.numerics import Array, evaluate, root_mean_square
from eqdisc.numerics.least_squares import Data, aligned_zeros
from eqdisc.search import Verdict
from eqdisc_hybrid.edits.vocabulary import INPUT_FACTS
from eqdisc_hybrid.forms.codec import Codec
from eqdisc_hybrid.search.audit import Audit

POOL_ROWS = 4000
"""Enough to tell apart any forms of a printable length. The host fits the pick to all rows."""
_ONLY_NOISE = (Verdict.WITHIN_NOISE, Verdict.NO_RELATION)
_COUNTED_VALUES = 30  # whose digits are counted: they never all end in a zero
_FINE_DIGITS = 5  # a target with fewer is a measurement, whose noise hides its rounding
_SINGLE_DIGITS, _DOUBLE_DIGITS = 7, 14  # that survive a formula's arithmetic
_SHARP = 1e-11  # no approximation of a law's length comes this close
_LIKENESS_ROWS = 500  # they give a correlation to within 0.05
_ROUGH = 0.01  # of the target's variance: measured tables leave more, and laws seldom do
_PROBES = 256  # they cost about as much as one pass of a fit
_STRETCH = 0.15  # how far a probe lies beyond its row, as a share of the way from another row
_TAME_REACH = 0.8  # of the target's range, from its middle: 30% beyond either end


class Pool:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        seed = int(rng.integers(2**32))
        self.raw, self._rng = problem.sample(POOL_ROWS, seed), rng
        self._likelihood = problem.likelihood.on(self.raw, problem.positions(POOL_ROWS, seed))
        self.codec = Codec.of(self.raw, problem.knowledge)
        self.rows = self.codec.scaling.apply(self.raw)
        self.inputs = np.zeros(len(problem.schema.inputs), INPUT_FACTS)
        self.inputs["positive"] = [v.low > 0 or v.high < 0 for v in problem.schema.inputs]
        self.inputs["nonzero"] = (self.rows.X != 0).all(axis=0)
        self.inputs["scale"] = self.codec.scaling.inputs
        self.resolution = _resolution(self.raw.y)
        """The relative error within which a form is exact, for all that the target can show."""
        self.everything = self.inliers = np.arange(len(self.rows.y))
        self.relative_weights = self.rows.weights / (1 + self.rows.y**2)
        self.noise_weights = self.rows.weights
        """Those that the host's noise model gives, for the pick."""
        self.exact = self.noisy = self.rough = False
        """Whether the pick leaves only rounding error; only noise; and much of the variance."""
        self.noise_share = 1.0
        """The pick's error, as a share of the target."""
        self.likeness = 1.0
        """The correlation between the residuals of neighbouring rows, if they are rough."""

    def __len__(self) -> int:
        return len(self.rows.y)

    @property
    def sharpness(self) -> float:
        """The relative error of a law that holds, though its fit may be ill conditioned."""
        return max(self.resolution, _SHARP)

    def study(self, pick: Expr) -> None:
        y = self.raw.y
        with np.errstate(all="ignore"):
            predicted = np.nan_to_num(evaluate(pick, self.raw.X))
            misfit = self._likelihood.misfit(pick, predicted)
            roots, mean = np.sqrt(misfit.weights), np.average(y, weights=misfit.weights)
            self.noise_share = misfit.sigma / (root_mean_square(roots * y) or 1.0)
            left, spread = (root_mean_square(roots * (y - x)) for x in (predicted, mean))
        is_outlier = np.zeros(len(y), bool) if misfit.outliers is None else misfit.outliers
        self.noise_weights, self.inliers = misfit.weights, np.flatnonzero(~is_outlier)
        verdict, self.rough = (
            self._likelihood.verdict(pick, misfit),
            left > math.sqrt(_ROUGH) * spread,
        )
        self.exact, self.noisy = verdict is Verdict.EXACT, verdict in _ONLY_NOISE
        if self.rough and not self.noisy:
            self.likeness = _likeness(
                self.rows.X[:, inputs_of(pick) or [0]], roots * (y - predicted)
            )

    def draw(self, among: Array, count: int, weights: Array) -> Data:
        """Up to `count` of the rows `among`, with a target whose weighted mean square is 1."""
        chosen = self._rng.permutation(among)[:count]
        scales, target = np.sqrt(weights[chosen]), self.rows.y[chosen]
        columns = aligned_zeros(len(self.inputs), len(chosen))
        columns[:] = self.rows.X[chosen].T
        return Data(columns, target, scales / (root_mean_square(scales * target) or 1.0))

    def audit(self, data: Data, wanted: bool) -> Audit:
        weights, low, high = data.scales**2, self.rows.y.min(), self.rows.y.max()
        spread = data.scales * (data.target - np.average(data.target, weights=weights))
        rough_loss = _ROUGH * float(np.mean(spread**2)) if wanted else math.inf
        return Audit(rough_loss, self._probes, (low + high) / 2, _TAME_REACH * (high - low))

    @cached_property
    def _probes(self) -> Data:
        """Rows moved away from others, the most extreme first. No input changes its sign."""
        X, rng = self.rows.X, np.random.default_rng(0)
        extremes = rng.permutation(np.append(X.argmin(axis=0), X.argmax(axis=0)))[: _PROBES // 4]
        own = np.append(np.tile(extremes, 2), rng.integers(len(X), size=_PROBES))[:_PROBES]
        own, other = X[own], X[rng.integers(len(X), size=_PROBES)]
        moved = own + _STRETCH * (own - other)
        one_sided = (X >= 0).all(axis=0)
        moved = np.where(one_sided, np.maximum(moved, (1 - 2 * _STRETCH) * own), moved)
        return Data(np.ascontiguousarray(moved.T), np.zeros(_PROBES), np.ones(_PROBES))


def _resolution(y: Array) -> float:
    values = y[:: math.ceil(len(y) / _COUNTED_VALUES)]
    digits = max(
        len(Decimal(repr(value)).normalize().as_tuple().digits) for value in values.tolist()
    )
    with np.errstate(over="ignore"):
        most = _SINGLE_DIGITS if (y.astype(np.float32) == y).all() else _DOUBLE_DIGITS
    return 10.0 ** (1 - (min(digits, most) if digits >= _FINE_DIGITS else _DOUBLE_DIGITS))


def _likeness(X: Array, residual: Array) -> float:
    """About the share of a residual that is smooth in the inputs, and so is not noise."""
    every = math.ceil(len(X) / _LIKENESS_ROWS)
    ranks = np.column_stack([residual, X])[::every].argsort(axis=0).argsort(axis=0).astype(float)
    errors, points = ranks[:, 0], ranks[:, 1:]
    gaps = np.square(points).sum(axis=1) - 2 * points @ points.T + np.diag(errors + np.inf)
    return float(np.corrcoef(errors, errors[gaps.argmin(axis=1)])[0, 1])
