"""Levenberg-Marquardt on a tape, in blocks of rows, so that memory does not grow with the data."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from eqdisc.numerics.interpreter import backward, forward
from eqdisc.numerics.jit import Array, Routine, helper, reduction
from eqdisc.numerics.tape import INSTRUCTION

_ROUNDING_LOSS = 1e-31  # per row, for a target scaled to a mean square of 1
_MIN_DAMPING = 1e-14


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


def workspace(instructions: int, slots: int, block: int) -> Workspace:
    width = -(-block // 8) * 8
    return Workspace(
        aligned_zeros(instructions, width),
        aligned_zeros(instructions, width),
        aligned_zeros(slots + 1, width),
        np.zeros((3, slots + 1, slots + 1)),
        np.zeros((3, slots + 1)),
    )


def aligned_zeros(rows: int, width: int, dtype: type = np.float64) -> Array:
    """A matrix that starts on a cache line: vector loads across two lines run at half speed."""
    size = rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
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
    best, gram = work.grams[0], work.grams[1]
    trial, step, linear = work.vectors[0], work.vectors[1], work.vectors[2]
    for j in range(slots):
        trial[j], linear[j] = constants[j], 1.0
    for k in range(len(tape)):
        if tape[k]["slot"] >= 0 and not tape[k]["linear"]:
            linear[tape[k]["slot"]] = 0.0

    loss, damping, rescued = math.inf, 1e-6, False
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

        new_loss = gram[slots, slots]
        improved = new_loss < loss
        if improved:
            loss = new_loss
            for j in range(slots + 1):
                for k in range(j + 1):
                    best[j, k] = gram[j, k]
            for j in range(slots):
                constants[j] = trial[j]
        if loss == math.inf or loss < _ROUNDING_LOSS * total:
            break

        # A step along a curved valley, or a rough start, often lacks only its linear constants.
        if not rescued and (passes == 0 or not improved) and new_loss < math.inf:
            gain = _solve(gram, slots, 1e-13, True, work)
            rescued = new_loss - gain < (0.5 * loss if improved else loss)
            if rescued:
                for j in range(slots):
                    trial[j] += step[j]
                continue
        rescued = False

        damping = max(damping / 20, _MIN_DAMPING) if improved else max(damping * 40, 1e-9)
        needed = max(tolerance * loss, 0.5 * (loss - bar) if passes > 1 else 0.0)
        gain = _solve(best, slots, damping, False, work)
        if improved and not gain > needed:  # damping may be hiding a long, flat valley
            damping = _MIN_DAMPING
            gain = _solve(best, slots, damping, False, work)
        if not gain > needed:
            break
        for j in range(slots):
            trial[j] = constants[j] + step[j]
    return loss


@cache
def minimiser() -> Routine:
    """The fitter, for a kernel to call with the arguments of `_minimise`."""
    vector, scratch = np.zeros(1), workspace(1, 1, 1)
    data = Data(np.zeros((1, 1)), vector, vector)
    return Routine(_minimise, np.zeros(1, INSTRUCTION), vector, data, scratch, 1, 0.0, 0.0)
