"""A system's tapes, run for their slopes at many points, or to advance many paths."""

import math

from eqdisc.numerics.interpreter import backward, forward
from eqdisc.numerics.jit import Array, kernel

BLOCK = 128  # points at a time, so that a tape's registers stay in the fastest cache
_RK4_WEIGHTS = (1 / 6, 1 / 3, 1 / 3, 1 / 6)
_RK4_REACH = (0.5, 0.5, 1.0, 0.0)  # from a step's start to its next stage
_RK4_HALF_STEPS = (0, 1, 1, 2)


@kernel
def add_slopes(
    tape: Array, slots: Array, places: Array, points: Array, work: Array, out: Array
) -> None:
    """Add the slope in slot `k` to row `places[k]` of `out`, and the value to `places[-1]`."""
    values, adjoints, slopes = work[0], work[1], work[2]
    for start in range(0, points.shape[1], BLOCK):
        rows = min(BLOCK, points.shape[1] - start)
        forward(tape, slots, points, start, rows, values, True)
        for k in range(len(slots)):
            for i in range(rows):
                slopes[k, i] = 0.0
        for i in range(rows):
            adjoints[len(tape) - 1, i] = 1.0
            slopes[len(slots), i] = values[len(tape) - 1, i]
        backward(tape, slots, rows, values, adjoints, slopes)
        for k in range(len(places)):
            target, source = out[places[k], start:], slopes[k]
            for i in range(rows):
                target[i] += source[i]


@kernel
def advance_paths(
    tapes: Array,
    ends: Array,
    steps: Array,
    forcing: Array,
    kicks: Array,
    sizes: Array,
    points: Array,
    work: Array,
    out: Array,
) -> None:
    """Classical Runge-Kutta steps of the drift, with a random kick amid each pair of them.

    `points` has the states and the forcing, by path. `forcing` is by step, half step and input.
    `tapes` has each drift and, if there are `kicks`, each diffusion; their constants are fixed.
    `out` takes the states after each pair of steps.

    A kick's spread is at most a state's own size plus its usual one, which is in `sizes`. Noise
    that grows faster than the state would otherwise feed on itself, as the true process does not.
    """
    states, paths = out.shape[1], out.shape[2]
    start, total, slope, values = work[0], work[1], work[2], work[3]
    for step in range(len(steps)):
        for j in range(states):
            for i in range(paths):
                start[j, i] = total[j, i] = points[j, i]
        for stage in range(5 if step % 2 == 0 and len(kicks) else 4):
            for j in range(forcing.shape[2]):
                for i in range(paths):
                    points[states + j, i] = forcing[step, _RK4_HALF_STEPS[min(stage, 3)], j]
            for j in range(states):
                own = j + states * (stage == 4)
                tape = tapes[ends[own] : ends[own + 1]]
                forward(tape, steps, points, 0, paths, values, True)
                for i in range(paths):
                    slope[j, i] = values[len(tape) - 1, i]
            for j in range(states):
                for i in range(paths):
                    if stage == 4:  # there is no noise beyond the edge of a root's domain
                        spread = abs(slope[j, i]) * math.sqrt(2 * steps[step])
                        tamed = min(spread, sizes[j] + abs(points[j, i]))
                        points[j, i] += tamed * kicks[step // 2, j, i] if spread == spread else 0.0
                    else:
                        move = steps[step] * slope[j, i]
                        total[j, i] += _RK4_WEIGHTS[stage] * move
                        onward = start[j, i] + _RK4_REACH[stage] * move
                        points[j, i] = total[j, i] if stage == 3 else onward
        for j in range(states):
            for i in range(paths):
                out[step // 2, j, i] = points[j, i]
