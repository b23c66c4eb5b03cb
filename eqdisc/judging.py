"""Scoring an equation by description length: the nats that it takes to send it and its errors."""

import math
from functools import cached_property

import attrs
import numpy as np

from eqdisc.expr import Call, Expr, is_call, split_power, structure_nats, walk
from eqdisc.knowledge import FORBIDDEN_NATS, Knowledge
from eqdisc.numerics import (
    Array,
    Fit,
    Misfit,
    NoiseModel,
    choose_noise,
    digit_nats,
    evaluate,
    fit_constants,
)
from eqdisc.problem import Problem, Rows

_PROBES = 400
_REWEIGHTINGS = 12
_NATS_PER_FREEDOM = 7.0  # choosing a form fits the noise too, as a constant does
_MIN_SERIES, _MAX_MEMORY = 30, 0.95


@attrs.frozen(eq=False)
class Candidate:
    """An equation, measured on some rows."""

    fit: Fit
    predicted: Array
    noise: NoiseModel
    misfit: Misfit
    digits: Array
    """The nats that each free constant's digits take."""
    structure: float
    penalty: float
    rows: int
    """How many `fit` is of. `predicted` may be of a sample of them."""

    @property
    def expr(self) -> Expr:
        return self.fit.expr

    @property
    def is_exact(self) -> bool:
        return self.misfit.sigma < 1e-12 * self.fit.scale and not self.is_forbidden

    @property
    def is_forbidden(self) -> bool:
        """Whether it goes against what the user knows."""
        return self.penalty >= FORBIDDEN_NATS

    @cached_property
    def nats(self) -> float:
        own = self.structure + float(self.digits.sum()) + self.penalty
        return own + self.misfit.nats + self.noise.nats(len(self.predicted))


@attrs.frozen(eq=False, slots=False)
class Judge:
    """Measures and fits equations on one set of rows.

    Each equation gets the noise model that suits it, unless `noise` is set. Then `level`, one
    prediction for each row, sets the size of relative noise for all of them.
    """

    rows: Rows
    noise: NoiseModel | None = None
    level: Array | None = None
    knowledge: Knowledge = attrs.field(factory=Knowledge)

    @classmethod
    def of(cls, problem: Problem, rows: int) -> Judge:
        known = NoiseModel(sigma=problem.sigma) if problem.sigma else None
        return cls(problem.sample(rows), known, None, problem.knowledge)

    def measure(self, expr: Expr) -> Candidate | None:
        """The equation as it stands, or None if it is undefined on a row."""
        if (state := self._assess(expr)) is None:
            return None
        return self._candidate(self._fit(expr, state[2], max_passes=1), *state)

    def fit(self, expr: Expr, max_passes: int = 20) -> Candidate | None:
        """The equation with its constants refitted, or None if it is undefined on a row."""
        if (state := self._assess(expr)) is None:
            return None
        for _ in range(_REWEIGHTINGS):
            _, noise, misfit = state
            fit = self._fit(expr, misfit, max_passes)
            if (state := self._assess(fit.expr)) is None:
                return None
            expr, plain = fit.expr, state[1] == noise == NoiseModel()
            if plain or state[2].nats > misfit.nats - 0.5 - 0.01 * len(misfit.weights):
                break
        return self._candidate(fit, *state)

    def _fit(self, expr: Expr, misfit: Misfit, max_passes: int) -> Fit:
        X, y, weights = self.rows.X, self.rows.y, misfit.weights
        for points, values, heavy in self.knowledge.anchor_rows(float(weights.sum())):
            X, y, weights = np.vstack([X, points]), np.append(y, values), np.append(weights, heavy)
        return fit_constants(expr, X, y, weights, max_passes=max_passes)

    def _assess(self, expr: Expr) -> tuple[Array, NoiseModel, Misfit] | None:
        X, y, weights = self.rows
        predicted = evaluate(expr, X)
        if not np.isfinite(predicted).all():
            return None
        if self.noise is None:
            noise, misfit = choose_noise(y, predicted, weights)
        else:
            level = predicted if self.level is None else self.level
            noise, misfit = self.noise, self.noise.misfit(y, predicted, weights, level)
        return (predicted, noise, misfit) if math.isfinite(misfit.nats) else None

    def _candidate(
        self, fit: Fit, predicted: Array, noise: NoiseModel, misfit: Misfit
    ) -> Candidate:
        digits = digit_nats(fit.constants, fit.precisions(misfit.sigma))
        structure = structure_nats(fit.expr, self.rows.X.shape[1])
        penalty = self._penalty(fit.expr) + self.knowledge.nats(fit.expr)
        penalty += _few_rows_nats(len(digits) + structure / _NATS_PER_FREEDOM, len(predicted))
        if noise.sigma is None and misfit.sigma > 1e-11 * fit.scale:  # not on rounding error
            penalty -= self._memory_nats((self.rows.y - predicted) * np.sqrt(misfit.weights))
        return Candidate(fit, predicted, noise, misfit, digits, structure, penalty, len(predicted))

    @cached_property
    def _series_order(self) -> Array | None:
        X = self.rows.X
        return X[:, 0].argsort(kind="stable") if X.shape[1] == 1 and len(X) >= _MIN_SERIES else None

    def _memory_nats(self, residual: Array) -> float:
        """What is saved by sending each residual of a series given the one before.

        Measured series drift. Without this, each slow wiggle would earn a term.
        """
        if self._series_order is None or not 0 < (size := np.abs(residual).max()) < math.inf:
            return 0.0
        series = residual[self._series_order] / size
        memory = min(max(series[1:] @ series[:-1] / (series @ series), 0.0), _MAX_MEMORY)
        return max(-0.5 * len(series) * math.log1p(-memory * memory) - 3, 0.0)

    @cached_property
    def _probes(self) -> Array:
        """Some of the rows, and points between them."""
        rng, X = np.random.default_rng(0), self.rows.X
        first, second = X[rng.integers(len(X), size=(2, _PROBES))]
        between = first + rng.random((_PROBES, 1)) * (second - first)
        if self.knowledge.group is not None:
            between[:, self.knowledge.group] = first[:, self.knowledge.group]
        return np.asfortranarray(np.vstack([X[:_PROBES], between]))

    @cached_property
    def _plausible(self) -> tuple[float, float]:
        low, high = self.rows.y.min(), self.rows.y.max()
        return low - 0.5 * (high - low), high + 0.5 * (high - low)

    def _penalty(self, expr: Expr) -> float:
        """The price of a pole among the rows, or of wild values between them."""
        if not isinstance(expr, Call):
            return 0.0
        for node in walk(expr):
            base, exponent = split_power(node)
            if is_call(node, "tan"):
                base = Call("cos", node.args)
            elif exponent.value > 0:
                continue
            divisor = evaluate(base.args[0] if is_call(base, "abs") else base, self._probes)
            if (divisor < 0).any() and (divisor > 0).any():
                return 15 + 0.1 * len(self.rows.y)
        values, (low, high) = evaluate(expr, self._probes), self._plausible
        return 0.0 if ((values >= low) & (values <= high)).all() else 8.0


def _few_rows_nats(freedom: float, rows: int) -> float:
    """The small-sample correction of AICc: a residual means little once few rows are left over."""
    return freedom * (freedom + 1) / max(rows - freedom - 1, 0.5)
