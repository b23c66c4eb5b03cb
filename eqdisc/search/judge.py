"""Fitting an equation on some rows, and scoring it by the length of its description."""

import math
from functools import cached_property, partial

import attrs
import numpy as np

from eqdisc.data.likelihood import Likelihood, Misfit
from eqdisc.data.problem import Problem
from eqdisc.data.rows import Rows
from eqdisc.expr import (
    Call,
    Expr,
    inputs_of,
    is_call,
    is_plane,
    split_power,
    split_term,
    structure_nats,
    walk,
)
from eqdisc.knowledge import FORBIDDEN_NATS, Knowledge
from eqdisc.numerics import (
    Array,
    Fit,
    description_nats,
    digit_nats,
    evaluate,
    fit_constants,
    fit_within,
)

_PROBES = 400  # rows, and as many points between them, on which a formula must be tame
# The passes of a fit; its reweightings; and the shift in chi-squared per row that ends them.
QUICK, THOROUGH = (20, 8, 0.02), (60, 60, 1e-6)
POLE_NATS, _POLE_NATS_PER_ROW = 15.0, 0.1  # more than a pole gains by meeting one stray row
# On small measured tables a plane predicts best unless the rows clearly show a curve. Its slopes
# share the scale of the first, so their leading digits come free. Set by held-out error.
_PLANE_NATS, _SHARED_DIGITS, _MAX_SHARED_NATS = 3.0, 0.75, 2.5
_LOG_PLANE_NATS = 4.0  # its exponential is as usual for counts and amounts as a power law is
_WILD_NATS = 8.0  # for leaving the target's range by over half of it: the price of one more term
# For being undefined, or so many of the target's ranges from its middle, a little outside the data.
_RUNAWAY_NATS, _FAR_REACH, _STRETCH = 4.0, 4.0, 0.1


@attrs.frozen(eq=False)
class Candidate:
    """An equation, measured on some rows."""

    fit: Fit
    predicted: Array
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
        return self.misfit.is_exact and not self.is_forbidden

    @property
    def is_forbidden(self) -> bool:
        """Whether it goes against what is known."""
        return self.penalty >= FORBIDDEN_NATS / 2

    @cached_property
    def nats(self) -> float:
        rows = len(self.predicted)
        return description_nats(self.misfit.nats, self.structure, self.digits, rows) + self.penalty


@attrs.frozen(eq=False, slots=False)
class Judge:
    """Measures and fits equations on one set of rows."""

    rows: Rows
    likelihood: Likelihood
    knowledge: Knowledge = attrs.field(factory=Knowledge)

    @classmethod
    def of(cls, problem: Problem, count: int) -> Judge:
        rows = problem.sample(count)
        return cls(rows, problem.likelihood.on(rows, problem.positions(count)), problem.knowledge)

    def measure(self, expr: Expr) -> Candidate | None:
        """The equation as it stands, or None if it is undefined on a row."""
        state = self._assess(expr)
        return state and self._candidate(self._step(expr, state[1], passes=1), *state)

    def fit(self, expr: Expr, effort: tuple[int, int, float] = QUICK) -> Candidate | None:
        """The equation with its constants refitted, or None if it is undefined on a row."""
        if (state := self._assess(expr)) is None:
            return None
        (predicted, misfit), (passes, reweightings, tolerance) = state, effort
        for _ in range(reweightings):
            fit, used = self._step(expr, misfit, passes), misfit.weights
            state = self._assess(fit.expr)
            if state is None or (state[1].nats > misfit.nats + 1 and state[1].working is None):
                fit = self._step(expr, misfit, passes=1)
                break
            shift = np.mean(misfit.weights * np.square((state[0] - predicted) / misfit.sigma))
            settled = self.is_plain(misfit) and self.is_plain(state[1])
            expr, (predicted, misfit) = fit.expr, state
            if settled or shift < tolerance:
                break
        if misfit.weights is not used:  # its precisions must be in the units of the last sigma
            fit = self._step(expr, misfit, passes=1)
        if constrain := self.knowledge.constrain:
            moved = constrain(fit, partial(self._step, misfit=misfit, passes=1))
            if moved is not fit and (state := self._assess(moved.expr)):
                fit, (predicted, misfit) = moved, state
        return self._candidate(fit, predicted, misfit)

    def is_plain(self, misfit: Misfit) -> bool:
        """Whether its noise model comes to least squares."""
        return misfit.weights is self.rows.weights and misfit.working is None

    def _step(self, expr: Expr, misfit: Misfit, passes: int) -> Fit:
        (X, y), weights = misfit.working or self.rows[:2], misfit.weights
        fit = partial(fit_constants, X=X, y=y, weights=weights, max_passes=passes)
        return fit_within(fit, expr, self.knowledge.bounds)

    def _assess(self, expr: Expr) -> tuple[Array, Misfit] | None:
        if not np.isfinite(predicted := evaluate(expr, self.rows.X)).all():
            return None
        misfit = self.likelihood.misfit(expr, predicted)
        return (predicted, misfit) if math.isfinite(misfit.nats) else None

    def _candidate(self, fit: Fit, predicted: Array, misfit: Misfit) -> Candidate:
        digits = digit_nats(fit.constants, fit.precisions(misfit.sigma))
        structure = structure_nats(fit.expr, self.rows.X.shape[1])
        penalty = self._penalty(fit.expr, misfit) + self.knowledge.nats(fit.expr)
        if is_plane(fit.expr):
            slopes = np.sort(digits[: len(inputs_of(fit.expr))])[:-1]
            penalty -= _PLANE_NATS + np.minimum(_SHARED_DIGITS * slopes, _MAX_SHARED_NATS).sum()
        match split_term(fit.expr)[1]:
            case [Call("exp", [inner])] if misfit.support != "real" and is_plane(inner):
                penalty -= _LOG_PLANE_NATS
        return Candidate(fit, predicted, misfit, digits, structure, penalty, len(predicted))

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
    def _outer_probes(self) -> Array:
        """The rows at each input's ends, moved a little further out, though never up to zero."""
        X = self.rows.X[:, :_PROBES]
        inputs, ends = np.tile(np.arange(X.shape[1]), 2), np.append(X.min(axis=0), X.max(axis=0))
        outward = ends - np.roll(ends, X.shape[1])
        steps = np.where(outward * ends > 0, outward, outward.clip(-abs(ends), abs(ends)))
        probes = self.rows.X[np.append(X.argmin(axis=0), X.argmax(axis=0))]
        probes[np.arange(len(ends)), inputs] += _STRETCH * steps * (inputs != self.knowledge.group)
        return probes

    def _penalty(self, expr: Expr, misfit: Misfit) -> float:
        """The price of a pole among the rows, or of wild values between or just beyond them."""
        values, y = evaluate(expr, self._probes), self.rows.y
        if misfit.support == "binary" and not (np.abs(values - 0.5) <= 0.5).all():
            return FORBIDDEN_NATS
        for node in walk(expr):
            base, exponent = split_power(node)
            if is_call(node, "tan"):
                base = Call("cos", node.args)
            elif exponent.value > 0:
                continue
            divisor = evaluate(base.args[0] if is_call(base, "abs") else base, self._probes)
            if (divisor < 0).any() and (divisor > 0).any():
                return POLE_NATS + _POLE_NATS_PER_ROW * len(y)
        low, high = y.min(), y.max()
        is_tame = (np.abs(values - (low + high) / 2) <= high - low).all() or low == high
        beyond = np.abs(evaluate(expr, self._outer_probes) - (low + high) / 2)
        runs_away = not (beyond <= _FAR_REACH * (high - low)).all() and low < high
        return _WILD_NATS * (not is_tame) + _RUNAWAY_NATS * runs_away
