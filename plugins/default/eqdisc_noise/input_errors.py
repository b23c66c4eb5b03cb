"""Known errors in the inputs, by orthogonal distance regression.

Least squares flattens a curve whose inputs are noisy. Here each row's inputs move to where they
most likely were, and the row is weighted by the noise of the target and of the inputs together.
"""

import math
from collections.abc import Mapping

import numpy as np

from eqdisc import Misfit, Rows
from eqdisc.expr import Expr, inputs_of
from eqdisc.numerics import RESOLUTION, Array, evaluate, root_mean_square

_MOVES = 3  # of the inputs towards the curve; each gains about a digit
_NUDGE = 0.01  # of an input's error, for a slope
_ENTROPY_ERROR = 0.03  # nats a row, for an error as large as its input's spread
_TERM_NATS = 10.0  # about what a term and its constant cost
_LEAST_GAP = 0.1  # of the error: equal values of a noisy input are no sharper than that
_HALVINGS = 40  # in the search for the target's own noise


def shifted(X: Array, column: int, by: Array | float) -> Array:
    moved = X.copy(order="F")
    moved[:, column] += by
    return moved


def orthogonal_misfit(
    expr: Expr, rows: Rows, errors: Mapping[int, float], sigma: float | None
) -> tuple[Misfit, dict[int, Array]]:
    """The misfit, and the doubt that is left in each input. `sigma` is the target's, if known."""
    X, y, weights = rows
    noisy, scale = [i for i in inputs_of(expr) if i in errors], root_mean_square(y) or 1.0
    likely, moves = X, dict.fromkeys(noisy, np.zeros(len(y)))
    for step in range(_MOVES + 1):
        value = evaluate(expr, likely)
        # Slopes are in units of the target, for each standard deviation of an input.
        slopes = {i: _change(expr, likely, i, _NUDGE * errors[i], value) / _NUDGE for i in noisy}
        target = y + sum(slopes[i] * moves[i] for i in noisy)
        carried = sum((np.square(slope / scale) for slope in slopes.values()), np.zeros(len(y)))
        squares = np.square((target - value) / scale)
        own = (sigma / scale) ** 2 if sigma else _own_variance(squares, carried, weights)
        variances = own / weights + carried
        if step == _MOVES or not noisy:
            break
        moves = {i: slopes[i] * (target - value) / scale / scale / variances for i in noisy}
        trial = X.copy(order="F")
        trial[:, noisy] += np.column_stack([errors[i] * moves[i] for i in noisy])
        is_defined = np.isfinite(evaluate(expr, trial))
        likely = np.asfortranarray(np.where(is_defined[:, None], trial, X))
        moves = {i: move * is_defined for i, move in moves.items()}
    doubts = {i: errors[i] * np.sqrt(1 - np.square(slopes[i] / scale) / variances) for i in noisy}
    for i, doubt in doubts.items():  # on average, a curve bends away within that doubt
        bend = _change(expr, likely, i, doubt, value) + _change(expr, likely, i, -doubt, value)
        target = target + 0.5 * bend
    nats = 0.5 * float(np.sum(squares / variances + np.log(2 * math.pi * variances)))
    # The rest of a row is where it lies along the curve. Without that part of the description, a
    # curve would gain by being flat, where errors in its inputs cost nothing.
    nats += len(y) * (math.log(scale) + sum(_entropy(likely[:, i], errors[i]) for i in errors))
    # That part is only estimated, so the rows count as fewer: as many as make its error one term.
    blur = max(error / X[:, i].std() for i, error in errors.items())
    nats /= 1 + len(y) * blur * _ENTROPY_ERROR / _TERM_NATS
    typical = float(variances.mean())
    return Misfit(
        nats, typical / variances, scale * math.sqrt(typical), working=(likely, target)
    ), doubts


def _entropy(values: Array, error: float) -> float:
    """Up to a constant, from the gaps between sorted values (Vasicek's estimate)."""
    reach = max(round(math.sqrt(len(values))), 1)
    ordered = np.pad(np.sort(values), reach, "edge")
    return float(
        np.log(np.hypot(ordered[2 * reach :] - ordered[: -2 * reach], _LEAST_GAP * error)).mean()
    )


def _change(expr: Expr, X: Array, column: int, by: Array | float, value: Array) -> Array:
    return np.nan_to_num(evaluate(expr, shifted(X, column, by)) - value, posinf=0.0, neginf=0.0)


def _own_variance(squares: Array, carried: Array, weights: Array) -> float:
    """The target's noise at which the residuals are as large as they should be."""
    low, high = 0.0, float(np.mean(squares * weights))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        too_small = np.mean(squares / (middle / weights + carried)) > 1
        low, high = (middle, high) if too_small else (low, middle)
    return high + RESOLUTION**2
