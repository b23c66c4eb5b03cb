"""The linear systems of an implicit Runge-Kutta step, for all steps side by side.

The step is the last index of every array, so the loops use vectors. There is no pivoting: each
matrix is near the identity, or dominated by the damping of a fast state.
"""

from eqdisc.numerics.jit import Array, helper, kernel

_BLOCK = 128  # steps at a time, whose matrices stay in the cache


@helper
def _subtract_product(target: Array, left: Array, right: Array, count: int) -> None:
    for i in range(count):
        target[i] -= left[i] * right[i]


@helper
def _multiply(target: Array, factor: Array, count: int) -> None:
    for i in range(count):
        target[i] *= factor[i]


@kernel
def factorise(tableau: Array, steps: Array, jacobian: Array, lu: Array, last: Array) -> None:
    """The LU factors of `I - step*kron(tableau, jacobian)`, and the last rows of its inverse.

    `jacobian` is by rate, state and stage. The diagonal of `lu` holds the pivots' reciprocals.
    """
    states, size = len(jacobian), len(lu)
    for s in range(0, len(steps), _BLOCK):
        count, h = min(_BLOCK, len(steps) - s), steps[s:]
        for row in range(size):
            for column in range(size):
                weight, unit = tableau[row // states, column // states], 1.0 * (row == column)
                entry = lu[row, column, s:]
                slope = jacobian[row % states, column % states, column // states, s:]
                for i in range(count):
                    entry[i] = unit - weight * h[i] * slope[i]
        for k in range(size):
            pivot = lu[k, k, s:]
            for i in range(count):
                pivot[i] = 1 / pivot[i]
            for row in range(k + 1, size):
                _multiply(lu[row, k, s:], pivot, count)
                for column in range(k + 1, size):
                    _subtract_product(lu[row, column, s:], lu[row, k, s:], lu[k, column, s:], count)
        for state in range(states):
            z, own = last[state], size - states + state
            for k in range(size):
                entry = z[k, s:]
                for i in range(count):
                    entry[i] = 1.0 * (k == own)
                for other in range(own, k):
                    _subtract_product(entry, lu[other, k, s:], z[other, s:], count)
                _multiply(entry, lu[k, k, s:], count)
            for k in range(size - 2, -1, -1):
                for other in range(k + 1, size):
                    _subtract_product(z[k, s:], lu[other, k, s:], z[other, s:], count)


@kernel
def solve(lu: Array, x: Array) -> None:
    """Solve in place, with the factors that `factorise` gave."""
    size = len(lu)
    for s in range(0, x.shape[1], _BLOCK):
        count = min(_BLOCK, x.shape[1] - s)
        for k in range(size):
            for other in range(k):
                _subtract_product(x[k, s:], lu[k, other, s:], x[other, s:], count)
        for k in range(size - 1, -1, -1):
            for other in range(k + 1, size):
                _subtract_product(x[k, s:], lu[k, other, s:], x[other, s:], count)
            _multiply(x[k, s:], lu[k, k, s:], count)


@kernel
def add_pushes(responses: Array, rates: Array, owners: Array, places: Array, out: Array) -> None:
    """How far each of `rates`, added to the rate of its owner, moves the end of each step.

    `responses` is by state moved, stage and owner; `out` is by step, state and place.
    """
    for s in range(0, len(out), _BLOCK):
        count = min(_BLOCK, len(out) - s)
        for k in range(len(rates)):
            a, b, c = rates[k, 0, s:], rates[k, 1, s:], rates[k, 2, s:]
            for state in range(len(responses)):
                own, target = responses[state], out[s:, state, places[k]]
                u, v, w = own[0, owners[k], s:], own[1, owners[k], s:], own[2, owners[k], s:]
                for i in range(count):
                    target[i] += u[i] * a[i] + v[i] * b[i] + w[i] * c[i]
