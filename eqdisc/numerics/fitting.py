"""Evaluating a formula and fitting its constants: the Python side of the kernels."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import attrs
import numpy as np

from eqdisc.expr import Expr, with_constants
from eqdisc.numerics.groupwise import Groupwise
from eqdisc.numerics.interpreter import forward
from eqdisc.numerics.jit import Array, kernel
from eqdisc.numerics.least_squares import (
    ROUNDING_LOSS,
    Data,
    Minimum,
    Workspace,
    aligned_zeros,
    minimise,
    minimiser,
    workspace,
)
from eqdisc.numerics.tape import compile_tape

_BLOCK = 256  # rows: a tape's registers then stay in the fastest cache
_WIDE_BLOCK = 2048  # rows, where each block costs a call from Python
_SAFE_SQUARES = 1e-250, 1e250  # a sum of squares between these has lost nothing
_LEAST_EIGENVALUE = 1e-15  # of a correlation matrix; below it lies rounding error


@kernel
def _evaluate(tape: Array, constants: Array, columns: Array, values: Array, out: Array) -> None:
    for start in range(0, len(out), _BLOCK):
        rows = min(_BLOCK, len(out) - start)
        forward(tape, constants, columns, start, rows, values, True)
        result, block = values[len(tape) - 1], out[start:]
        for i in range(rows):
            block[i] = result[i]


@kernel
def _fit(
    routine: Any,
    tape: Array,
    constants: Array,
    data: Data,
    work: Workspace,
    max_passes: int,
    tolerance: float,
) -> float:
    return routine(tape, constants, data, work, max_passes, tolerance, math.inf)


@lru_cache(maxsize=256)
def _shared_tape(expr: Expr) -> tuple[Array, Array]:
    """Not to be written to. Judging a formula takes several passes, each quicker than this."""
    return compile_tape(expr)


def _plain(array: Array) -> Array:
    """The one array type that the kernels are compiled for."""
    return np.require(array, np.float64, ["C", "W", "A", "E"])


def evaluate(expr: Expr, X: Array) -> Array:
    """The formula's value on each row of `X`: NaN or infinite outside its domain."""
    return evaluator(expr)(X)


def evaluator(expr: Expr) -> Callable[[Array], Array]:
    """`evaluate` for one formula and one thread, prepared once for many calls."""
    short = Groupwise.of(expr)
    return partial(_evaluate_groups, expr, short) if short else _tape_evaluator(expr)


def _tape_evaluator(expr: Expr) -> Callable[[Array], Array]:
    tape, constants = _shared_tape(expr)
    values = aligned_zeros(len(tape), _BLOCK)

    def evaluate_rows(X: Array) -> Array:
        _evaluate(tape, constants, _plain(X.T), values, out := np.empty(len(X)))
        return out

    return evaluate_rows


def _evaluate_groups(expr: Expr, short: Groupwise, X: Array) -> Array:
    if (members := short.members(X)) is None:
        return _tape_evaluator(expr)(X)
    table, values = short.table(short.constants), aligned_zeros(len(short.tape), _BLOCK)
    columns, out = _plain(X.T), np.empty(len(X))
    for group, rows in members.items():
        own = np.empty(len(rows))
        _evaluate(short.tape, table[group], columns.take(rows, axis=1), values, own)
        out[rows] = own
    return out


def jacobian(expr: Expr, X: Array) -> Array:
    """The formula's slope in each free constant, with a row for each row of `X`."""
    tape, constants = compile_tape(expr)
    slopes, work = (
        np.empty((len(X), len(constants))),
        workspace(len(tape), len(constants), _WIDE_BLOCK),
    )
    for start in range(0, len(X), _WIDE_BLOCK):
        block = slopes[start : start + _WIDE_BLOCK]
        data = Data(_plain(X[start : start + _WIDE_BLOCK].T), ones := np.ones(len(block)), ones)
        _fit(minimiser(), tape, constants, data, work, 1, 0.0)
        block[:] = work.jacobian[:-1, : len(block)].T
    return slopes


def root_mean_square(values: Array) -> float:
    """Safe from overflow and underflow at any physical scale."""
    if _SAFE_SQUARES[0] < (total := float(np.vdot(values, values))) < _SAFE_SQUARES[1]:
        return math.sqrt(total / values.size)
    peak = float(np.abs(values).max())
    return peak * math.sqrt(np.mean(np.square(values / peak))) if 0 < peak < math.inf else peak


@attrs.frozen(eq=False)
class Fit:
    """A formula at the least weighted squared error that was found."""

    expr: Expr
    constants: Array
    information: Array
    """`J.T @ J` for the weighted residuals, in units of `scale`."""
    scale: float
    rms: float
    """The weighted root mean squared residual. Infinite if the formula is undefined on a row."""
    gradient: Array = attrs.field(factory=lambda: np.zeros(0))
    """`J.T @ residual`, in the units of `information`."""

    def precisions(self, sigma: float) -> Array:
        """One over each constant's standard error with the others held, at noise `sigma`."""
        return np.sqrt(np.diag(self.information)) * (self.scale / sigma)

    def covariance(self, sigma: float) -> Array:
        """The constants' covariance at noise `sigma`. Huge where the data
        cannot tell them apart.
        """
        norms = np.sqrt(np.diag(self.information))
        norms = np.where(norms > 0, norms, 1.0)
        # Slopes that overflowed or underflowed leave entries that no correlation can have.
        correlation = np.nan_to_num(self.information / norms / norms[:, None]).clip(-1, 1)
        spectrum, axes = np.linalg.eigh(correlation)
        inverse = (axes / np.maximum(spectrum, _LEAST_EIGENVALUE)) @ axes.T
        errors = sigma / self.scale / norms
        return inverse * errors * errors[:, None]


def fit_constants(
    expr: Expr,
    X: Array,
    y: Array,
    weights: Array | None = None,
    *,
    max_passes: int = 60,
    tolerance: float = 1e-9,
) -> Fit:
    """Fit the free constants from their present values. One pass only measures them."""
    scales = np.ones(len(y)) if weights is None else np.sqrt(weights)
    scale = root_mean_square(scales * y) or 1.0
    data = Data(_plain(X.T), _plain(y), scales / scale)
    if (short := Groupwise.of(expr)) and (members := short.members(X)):
        found = minimise(
            _linearisation(short, members, data),
            short.constants,
            max_passes=max_passes,
            tolerance=tolerance,
            least_gain=ROUNDING_LOSS * len(y),
        )
    else:
        tape, start = _shared_tape(expr)
        work, constants = workspace(len(tape), len(start), _BLOCK), start.copy()
        _fit(minimiser(), tape, constants, data, work, max_passes, tolerance)
        found = Minimum.found_in(work, constants)
    constants, loss, information, gradient = found
    fitted = with_constants(expr, constants.tolist()) if max_passes > 1 else expr
    rms = scale * math.sqrt(loss / len(y))
    return Fit(fitted, constants, information, scale, rms, gradient)


def _linearisation(
    short: Groupwise, members: dict[int, Array], data: Data
) -> Callable[[Array], Array | None]:
    slots = short.places.shape[1]
    work, routine = workspace(len(short.tape), slots, _BLOCK), minimiser()
    groups = {
        g: Data(*(array.take(rows, axis=-1) for array in data)) for g, rows in members.items()
    }

    def linearise(values: Array) -> Array | None:
        table, lowers = short.table(values), np.zeros((len(short.places), slots + 1, slots + 1))
        for group, own in groups.items():
            if _fit(routine, short.tape, table[group], own, work, 1, 0.0) == math.inf:
                return None
            lowers[group] = work.grams[0]
        return short.whole_gram(lowers)

    return linearise
