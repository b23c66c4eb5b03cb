"""The bench, on which a form is written as the shared fitter's tape, fitted and read back."""

import math
from typing import Any, NamedTuple

import numpy as np

from eqdisc.numerics import tape as t
from eqdisc.numerics.jit import Array, helper, inlined
from eqdisc.numerics.least_squares import Data, Workspace, workspace
from eqdisc_hybrid.forms.nodes import ARGUMENT, FIRST_CALL, INPUT, MAX_NODES, SUM, TERM, end, size

VALUE, ADJOINT, SLOPE = range(3)
"""The planes of a linearisation. Each has a row for each node, over the data's rows.

VALUE: a term with its coefficient, or a factor with its exponent.
ADJOINT: for a term or an argument, how the weighted output moves with its value.
SLOPE: how the weighted output moves with the node's number. Node 0 has the residual.
"""

_REGISTER, _OPERAND, _SLOT, _PENDING = range(4)
_STEPS_PER_NODE = 3  # at most: a function, its power, and the product with its sibling
_MAX_TOLERANCE = 3e-3  # of the loss; closer fits did not change which forms were kept
_LONG_CALLS = 12  # room on the tape for this many calls of the longest routine


class Routines(NamedTuple):
    """The tape of each call, from FIRST_CALL on, as `compile_routine` writes it."""

    steps: Array
    starts: Array
    """Where each begins among `steps`, and where the last ends."""


class Bench(NamedTuple):
    """Where one thread fits one form at a time."""

    tape: Array
    constants: Array
    links: Array
    """For each node its register, its operand's and its slot; for each depth a running register."""
    work: Workspace
    routines: Routines


def new_bench(rows: int, routines: Routines) -> Bench:
    steps = _STEPS_PER_NODE * MAX_NODES + _LONG_CALLS * int(np.diff(routines.starts).max())
    return Bench(
        np.zeros(steps, t.INSTRUCTION),
        np.zeros(MAX_NODES),
        np.zeros((4, MAX_NODES + 2), np.int64),
        workspace(steps, MAX_NODES, rows),
        routines,
    )


@helper
def _emit(tape: Array, at: int, op: int, left: int, right: int) -> None:
    step = tape[at]
    step["op"], step["left"], step["right"] = op, max(left, 0), max(right, 0)
    step["slot"], step["linear"] = -1, False
    step["varies"] = (left >= 0 and tape[left]["varies"]) or (right >= 0 and tape[right]["varies"])


@helper
def _splice(form: Array, call: int, routine: Array, tape: Array, start: int, links: Array) -> None:
    """Write a call's routine at `start`, reading the registers of its arguments."""
    for k in range(len(routine)):
        step = routine[k]
        left = -1 if step["op"] == t.CONSTANT else start + step["left"]
        if step["left"] < 0:
            argument = call + 1
            for _ in range(-1 - step["left"]):
                argument = end(form, argument)
            left = links[_REGISTER, argument]
        binary = step["op"] == t.ADD_SCALED or step["op"] == t.MULTIPLY or step["op"] >= t.POW
        _emit(tape, start + k, int(step["op"]), left, start + step["right"] if binary else -1)
        tape[start + k]["value"] = step["value"]


@helper
def _lower(form: Array, bench: Bench, with_slopes: bool) -> tuple[int, int]:
    """Write the tape, children first. Returns the counts of instructions (0 if full) and slots."""
    tape, links, starts = bench.tape, bench.links, bench.routines.starts
    pending = links[_PENDING]
    for depth in range(size(form) + 2):
        pending[depth] = -1
    count = slots = 0
    for k in range(size(form) - 1, 0, -1):
        node = form[k]
        op, depth, free = int(node["op"]), node["depth"], node["free"] and with_slopes
        operand, before = pending[depth + 1], pending[depth]
        pending[depth + 1] = -1
        if op == ARGUMENT:
            if operand < 0:
                _emit(tape, count, t.CONSTANT, -1, -1)
                tape[count]["value"], tape[count]["varies"] = 0.0, with_slopes
                operand, count = count, count + 1
            links[_REGISTER, k], links[_SLOT, k] = operand, -1
            continue
        if op >= FIRST_CALL:
            routine = bench.routines.steps[starts[op - FIRST_CALL] : starts[op - FIRST_CALL + 1]]
            if count + len(routine) + _STEPS_PER_NODE * k > len(tape):
                return 0, 0
            _splice(form, k, routine, tape, count, links)
            operand, count = count + len(routine) - 1, count + len(routine)
        elif op != TERM and op != SUM:
            _emit(tape, count, op, operand, -1)
            tape[count]["value"] = node["index"] if op == INPUT else 0
            operand, count = count, count + 1
        register, slot = operand, -1
        if op == TERM or free or node["value"] != 1:
            if op != TERM:
                _emit(tape, count, t.POWER, operand, -1)
            elif operand < 0:
                _emit(tape, count, t.CONSTANT if before < 0 else t.SHIFT, before, -1)
            else:
                _emit(tape, count, t.SCALE if before < 0 else t.ADD_SCALED, operand, before)
            if free:
                bench.constants[slots], slot, slots = node["value"], slots, slots + 1
            step = tape[count]
            step["value"], step["slot"], step["linear"] = node["value"], slot, depth == 1
            step["varies"] |= (op == TERM and with_slopes) or free
            register, count = count, count + 1
        links[_REGISTER, k], links[_OPERAND, k], links[_SLOT, k] = register, operand, slot
        if op != TERM and before >= 0:
            _emit(tape, count, t.MULTIPLY, register, before)
            register, count = count, count + 1
        pending[depth] = register
    return count, slots


@helper
def slot_of(bench: Bench, node: int) -> int:
    """A node's place among the constants of the form last fitted, or -1."""
    return bench.links[_SLOT, node]


@helper
def fit(minimise: Any, form: Array, data: Data, bench: Bench, passes: int, bar: float) -> float:
    """Fit a normalised form in place, and return its loss for each row.

    The fit gives up if it will not get under `bar`. One pass only measures the form and its slopes,
    and with none, not even the slopes are taken.
    """
    count, slots = _lower(form, bench, passes > 0)
    if count == 0:
        return math.inf
    tape, constants, rows = bench.tape[:count], bench.constants[:slots], len(data.target)
    tolerance = min(_MAX_TOLERANCE, 1 / rows)  # half a nat
    loss = minimise(tape, constants, data, bench.work, max(passes, 1), tolerance, bar * rows)
    for k in range(1, size(form)):
        if slot_of(bench, k) >= 0:
            form[k]["value"] = constants[slot_of(bench, k)]
    return loss / rows


@helper
def output_register(bench: Bench) -> int:
    """The row of `work.values` that holds the values of the form last measured."""
    return max(bench.links[_PENDING, 1], 0)


@helper
def output(minimise: Any, form: Array, data: Data, bench: Bench, out: Array) -> bool:
    """Evaluate a normalised form. False if it is undefined on some row."""
    loss = fit(minimise, form, data, bench, 0, math.inf)
    values = bench.work.values[output_register(bench)]
    for i in range(len(out)):
        out[i] = values[i]
    return loss < math.inf


@helper
def linearise(minimise: Any, form: Array, data: Data, bench: Bench, planes: Array) -> bool:
    """Fill the VALUE, ADJOINT and SLOPE planes. False if the form is undefined on some row."""
    if not fit(minimise, form, data, bench, 1, math.inf) < math.inf:
        return False
    work, rows, values = bench.work, len(data.target), bench.work.values[output_register(bench)]
    for i in range(rows):
        planes[VALUE, 0, i] = values[i]
        planes[SLOPE, 0, i] = data.scales[i] * (data.target[i] - values[i])
    for k in range(1, size(form)):
        register, operand = bench.links[_REGISTER, k], bench.links[_OPERAND, k]
        value, adjoint, slope = planes[VALUE, k], planes[ADJOINT, k], planes[SLOPE, k]
        if form[k]["op"] == TERM:
            coefficient, product = form[k]["value"], work.values[max(operand, 0)]
            for i in range(rows):
                value[i] = coefficient * (_defined(product[i]) if operand >= 0 else 1.0)
                adjoint[i] = work.adjoints[register, i]
                slope[i] = adjoint[i] * value[i]
        elif form[k]["op"] == ARGUMENT:
            for i in range(rows):
                adjoint[i] = work.adjoints[register, i]
        else:
            own, by_exponent = work.values[register], work.jacobian[max(slot_of(bench, k), 0)]
            for i in range(rows):
                value[i], slope[i] = _defined(own[i]), by_exponent[i]
    return True


@inlined
def _defined(value: float) -> float:
    """In a branch that is not taken any number will do, but a NaN would spoil sums over rows."""
    return value if value == value else 1.0
