"""Running a system forward: with scipy's stiff solver, or in fixed steps for random paths."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
lazy from scipy.integrate import solve_ivp

from eqdisc import MethodError
from eqdisc.expr import Const, Expr, free_constants, with_constants
from eqdisc.numerics import Array, evaluator
from eqdisc.numerics.tape import compile_tape
from eqdisc_dynamics.kernels.tapes import advance_paths

type Inputs = Callable[[Array, Array], Array]
"""The forcing (the last index) at some times, in the intervals that end at these places in `t`."""

_RELATIVE_ERROR, _ERROR_NEAR_ZERO = 1e-9, 1e-11  # the second is a share of a state's usual size
_CELLS = 200_000  # states times paths times steps that are held at once


def solved_path(
    exprs: Sequence[Expr],
    start: Array,
    t: Array,
    forcing: Inputs | None,
    jumps: Sequence[int],
    sizes: Array,
    max_calls: int,
) -> Array:
    """The states at each time. The solver starts afresh at the `jumps`, which are places in `t`.

    `sizes` has a usual size for each state and each forcing.
    """
    row, count, calls = np.zeros((1, len(sizes))), len(exprs), 0
    functions = [evaluator(expr) for expr in exprs]

    def rates(time: float, state: Array, first: int, last: int) -> Array:
        nonlocal calls
        row[0, :count] = state
        if forcing is not None:
            interval = min(max(int(t.searchsorted(time)), first + 1), last)
            row[0, count:] = forcing(np.array(interval), np.array(time))
        values, calls = np.concatenate([function(row) for function in functions]), calls + 1
        if calls > max_calls or not np.isfinite(values).all():
            raise MethodError(f"the simulation blew up or stalled at t = {time:g}")
        return values

    errors = {"rtol": _RELATIVE_ERROR, "atol": _ERROR_NEAR_ZERO * np.maximum(sizes[:count], 1e-100)}
    states = np.empty((len(t), count))
    states[0] = start
    for span in itertools.pairwise(sorted({0, *jumps, len(t) - 1})):
        times = t[span[0] : span[1] + 1]
        solved = solve_ivp(
            rates, times[[0, -1]], states[span[0]], "LSODA", times, args=span, **errors
        )
        if not solved.success:
            raise MethodError(f"the simulation failed: {solved.message}")
        states[span[0] + 1 : span[1] + 1] = solved.y.T[1:]
    return states


def fixed_step_paths(
    drift: Sequence[Expr],
    diffusion: Sequence[Expr],
    starts: Array,
    t: Array,
    steps: Array,
    forcing: Inputs,
    rng: np.random.Generator | None = None,
    sizes: Sequence[float] = (),
) -> Array:
    """The states by time, state and path, with this many `steps` in each interval.

    The noise is Ito's, and enters halfway through each step (Strang's splitting).
    It needs `rng`, and the states' usual `sizes`.
    """
    (count, paths), exprs = starts.shape, (*drift, *diffusion)
    fixed = (with_constants(e, [Const(c.value) for c in free_constants(e)]) for e in exprs)
    tapes = [compile_tape(expr)[0] for expr in fixed]
    program = np.concatenate(tapes, dtype=tapes[0].dtype), np.cumsum([0, *map(len, tapes)])
    work, ends = np.empty((4, max(count, *map(len, tapes)), paths)), np.cumsum(steps)
    states = np.empty((len(t), count, paths))
    states[0] = now = starts
    block = max(_CELLS // starts.size, 1)
    for first in range(0, ends[-1], block):
        taken = np.arange(first, min(first + block, ends[-1]))
        interval = ends.searchsorted(taken, "right")
        lengths, left = np.diff(t)[interval] / steps[interval], ends[interval] - taken
        shares = np.array([[0, 0.25, 0.5], [0.5, 0.75, 1]]) - left[:, None, None]
        times = (t[interval + 1, None, None] + shares * lengths[:, None, None]).reshape(-1, 3)
        inputs = np.ascontiguousarray(forcing(interval.repeat(2)[:, None] + 1, times), float)
        out, kicks = np.empty((len(taken), count, paths)), np.empty((0, count, paths))
        if rng is not None:
            kicks = rng.standard_normal(out.shape)
        points = np.ascontiguousarray(np.vstack([now, np.zeros((inputs.shape[2], paths))]))
        halves = (lengths / 2).repeat(2)
        advance_paths(*program, halves, inputs, kicks, np.array(sizes, float), points, work, out)
        states[interval[left == 1] + 1], now = out[left == 1], out[-1]
    return states
