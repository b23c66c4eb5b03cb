"""The one nonlinear fitter: Levenberg-Marquardt.

`_advance` takes every step. Kernels drive it on a tape, in blocks of rows, so that memory does not
grow with the data; `minimise` drives it on any residual that Python can compute.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from eqdisc.numerics.interpreter import backward, forward
from eqdisc.numerics.jit import Array, Routine, helper, kernel, reduction
from eqdisc.numerics.tape import INSTRUCTION

ROUNDING_LOSS = 1e-31  # per row, for a target scaled to a mean square of 1
# Damping is a share of each constant's own curvature. Most starts are good, so it begins slight.
_FIRST_DAMPING, _MIN_DAMPING = 1e-6, 1e-14
_EASING, _STIFFENING = 20, 40  # after a good step and a bad one; large, since passes are few
_DAMPING_AFTER_FAILURE = 1e-9  # at the least: anything slighter would repeat the step
_LINEAR_DAMPING = 1e-13  # just enough to solve for twin columns
_CACHE_LINE = 64  # bytes
_LOSS, _DAMPING, _RESCUED = range(3)


class Data(NamedTuple):
    """The loss is the sum of `(scales * (target - formula))**2`."""

    columns: Array
    """One row for each input."""
    target: Array
    scales: Array


class Workspace(NamedTuple):
    """Scratch arrays for one thread."""

    values: Array
    adjoints: Array
    jacobian: Array
    """A row for each slot, then the residual."""
    grams: Array
    """Lower triangles: `jacobian @ jacobian.T` at the best point, at a trial
    point, and a factor.
    """
    vectors: Array
    """The trial point, the step, and 1 for each linear slot."""
    state: Array
    """The least loss so far, the damping, and 1 if the last step moved only the linear slots."""


def workspace(instructions: int, slots: int, block: int) -> Workspace:
    width = -(-block // 8) * 8
    return Workspace(
        aligned_zeros(instructions, width),
        aligned_zeros(instructions, width),
        aligned_zeros(slots + 1, width),
        np.zeros((3, slots + 1, slots + 1)),
        np.zeros((3, slots + 1)),
        np.zeros(3),
    )


def aligned_zeros(rows: int, width: int, dtype: type = np.float64) -> Array:
    """A matrix that starts on a cache line: vector loads across two lines run at half speed."""
    size = rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(rows, width)


@reduction
def dot(a: Array, b: Array, rows: int) -> float:
    total = 0.0
    for i in range(rows):
        total += a[i] * b[i]
    return total


@helper
def _solve(gram: Array, slots: int, damping: float, only_linear: bool, work: Workspace) -> float:
    """Put the damped Gauss-Newton step in `work.vectors[1]`; return the gain that it promises."""
    factor, step, linear = work.grams[2], work.vectors[1], work.vectors[2]
    gain = 0.0
    for j in range(slots):  # Cholesky, column by column, with the gradient as a last row
        pivot = gram[j, j] * (1 + damping)
        for k in range(j):
            pivot -= factor[j, k] * factor[j, k]
        usable = pivot > 0.5 * damping * gram[j, j] and (linear[j] > 0 or not only_linear)
        inverse = 1 / math.sqrt(pivot) if usable and pivot < math.inf else 0.0
        factor[j, j] = inverse
        for i in range(j + 1, slots + 1):
            entry = gram[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry * inverse if inverse > 0 else 0.0
        gain += factor[slots, j] * factor[slots, j]
    for j in range(slots - 1, -1, -1):
        entry = factor[slots, j]
        for i in range(j + 1, slots):
            entry -= factor[i, j] * step[i]
        step[j] = entry * factor[j, j]
    return gain


@helper
def _advance(
    constants: Array, work: Workspace, passes: int, least_gain: float, tolerance: float, bar: float
) -> bool:
    """Take in the Gram matrix of the trial point, and set the next one. False if there is none."""
    slots, state, best, gram = len(constants), work.state, work.grams[0], work.grams[1]
    trial, step = work.vectors[0], work.vectors[1]
    if passes == 0:
        state[_LOSS], state[_DAMPING], state[_RESCUED] = math.inf, _FIRST_DAMPING, 0.0
    new_loss = gram[slots, slots]
    improved = new_loss < state[_LOSS]
    if improved:
        state[_LOSS] = new_loss
        for j in range(slots + 1):
            for k in range(j + 1):
                best[j, k] = gram[j, k]
        for j in range(slots):
            constants[j] = trial[j]
    loss, damping = state[_LOSS], state[_DAMPING]
    if loss == math.inf or loss < least_gain:
        return False

    # A step along a curved valley, or a rough start, often lacks only its linear constants.
    if not state[_RESCUED] and (passes == 0 or not improved) and new_loss < math.inf:
        gain = _solve(gram, slots, _LINEAR_DAMPING, True, work)
        if new_loss - gain < (0.5 * loss if improved else loss):
            for j in range(slots):
                trial[j] += step[j]
            state[_RESCUED] = 1.0
            return True

    if improved:
        damping = max(damping / _EASING, _MIN_DAMPING)
    else:
        damping = max(damping * _STIFFENING, _DAMPING_AFTER_FAILURE)
    needed = max(tolerance * loss, least_gain, 0.5 * (loss - bar) if passes > 1 else 0.0)
    gain = _solve(best, slots, damping, False, work)
    if improved and not gain > needed:  # damping may be hiding a long, flat valley
        damping = _MIN_DAMPING
        gain = _solve(best, slots, damping, False, work)
    for j in range(slots):
        trial[j] = constants[j] + step[j]
    state[_DAMPING], state[_RESCUED] = damping, 0.0
    return gain > needed


@kernel
def _advance_once(
    constants: Array, work: Workspace, passes: int, least_gain: float, tolerance: float, bar: float
) -> bool:
    return _advance(constants, work, passes, least_gain, tolerance, bar)


class Minimum(NamedTuple):
    values: Array
    loss: float
    """Infinite if the start was undefined."""
    information: Array
    """`J.T @ J` at `values`."""
    gradient: Array
    """`J.T @ residual`."""

    @classmethod
    def found_in(cls, work: Workspace, values: Array) -> Minimum:
        lower = np.nan_to_num(work.grams[0, :-1, :-1], posinf=0.0, neginf=0.0)
        information = lower + np.tril(lower, -1).T
        return cls(values, float(work.state[_LOSS]), information, work.grams[0, -1, :-1])


def gram_matrix(slopes: Array, residual: Array) -> Array:
    """What `minimise` asks for, from the model's slopes (rows by unknowns) and data less model."""
    stacked = np.column_stack([slopes, residual])
    return stacked.T @ stacked


def minimise(
    linearise: Callable[[Array], Array | None],
    start: Array,
    *,
    max_passes: int = 30,
    tolerance: float = 1e-9,
    least_gain: float = 0.0,
    bar: float = math.inf,
) -> Minimum:
    """Minimise any sum of squares. `linearise(values)` gives its `gram_matrix`, or None.

    The matrix's last corner is the loss; it may be any positive loss that the rest of the matrix
    describes to second order. The fit ends when a step promises under `least_gain`, or under
    `tolerance` of the loss, or when the loss falls too slowly to get under `bar`.
    """
    values = np.array(start, np.float64)
    work, limits = workspace(0, len(values), 0), map(float, (least_gain, tolerance, bar))
    least_gain, tolerance, bar = limits
    work.vectors[0, :-1] = values
    for passes in range(max_passes):
        gram = linearise(work.vectors[0, :-1].copy())
        work.grams[1] = math.inf if gram is None else gram
        if not _advance_once(values, work, passes, least_gain, tolerance, bar):
            break
    return Minimum.found_in(work, values)


def _minimise(
    tape: Array,
    constants: Array,
    data: Data,
    work: Workspace,
    max_passes: int,
    tolerance: float,
    bar: float,
) -> float:
    """Fit `constants` in place and return the loss, which is infinite where undefined.

    Stops when a step gains under `tolerance` of the loss, or when the loss falls too slowly to
    get under `bar`. `work.grams[0]` is left at the answer. After a single pass over a single
    block, so are the registers and the Jacobian.
    """
    slots, total, block = len(constants), len(data.target), work.values.shape[1]
    gram, trial, linear = work.grams[1], work.vectors[0], work.vectors[2]
    for j in range(slots):
        trial[j], linear[j] = constants[j], 1.0
    for k in range(len(tape)):
        if tape[k]["slot"] >= 0 and not tape[k]["linear"]:
            linear[tape[k]["slot"]] = 0.0

    for passes in range(max_passes):
        for start in range(0, total, block):
            rows = min(block, total - start)
            forward(
                tape, trial, data.columns, start, rows, work.values, passes == 0 or total > block
            )
            target, scales = data.target[start:], data.scales[start:]
            output, seed = work.values[len(tape) - 1], work.adjoints[len(tape) - 1]
            residual = work.jacobian[slots]
            for i in range(rows):
                residual[i] = scales[i] * (target[i] - output[i])
                seed[i] = scales[i]
            for j in range(slots):
                slope = work.jacobian[j]
                for i in range(rows):
                    slope[i] = 0.0
            backward(tape, trial, rows, work.values, work.adjoints, work.jacobian)
            for j in range(slots + 1):
                for k in range(j + 1):
                    product = dot(work.jacobian[j], work.jacobian[k], rows)
                    gram[j, k] = product + (gram[j, k] if start else 0.0)

        if not _advance(constants, work, passes, ROUNDING_LOSS * total, tolerance, bar):
            break
    return work.state[_LOSS]


@cache
def minimiser() -> Routine:
    """The fitter, for a kernel to call with the arguments of `_minimise`."""
    vector, scratch = np.zeros(1), workspace(1, 1, 1)
    data = Data(np.zeros((1, 1)), vector, vector)
    return Routine(_minimise, np.zeros(1, INSTRUCTION), vector, data, scratch, 1, 0.0, 0.0)
