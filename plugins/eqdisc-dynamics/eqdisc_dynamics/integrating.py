"""Simulating a system with scipy's adaptive solver, as its users will."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from scipy.integrate import solve_ivp

from eqdisc import MethodError
from eqdisc.expr import Expr
from eqdisc.numerics import Array, evaluator


def integrate(
    exprs: Sequence[Expr],
    start: Array,
    t: Array,
    forcing: Callable[[float], Any] | None,
    sizes: Array,
    max_calls: int,
) -> Array:
    """The states at each time. `sizes` has a usual size for each state and each forcing."""

    row, count, calls = np.zeros((1, len(sizes))), len(exprs), 0
    functions = [evaluator(expr) for expr in exprs]

    def rates(time: float, state: Array) -> Array:
        nonlocal calls
        row[0, :count], row[0, count:] = state, 0 if forcing is None else forcing(time)
        values, calls = np.concatenate([function(row) for function in functions]), calls + 1
        if calls > max_calls or not np.isfinite(values).all():
            raise MethodError(f"the simulation blew up or stalled at t = {time:g}")
        return values

    tolerances = 1e-11 * np.maximum(sizes[:count], 1e-100)
    solved = solve_ivp(rates, (t[0], t[-1]), start, "LSODA", t, rtol=1e-9, atol=tolerances)
    if not solved.success:
        raise MethodError(f"the simulation failed: {solved.message}")
    return solved.y.T
