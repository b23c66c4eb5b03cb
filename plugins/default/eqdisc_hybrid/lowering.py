"""From a form to the shared fitter's tape, and back."""

import math
from typing import Any, NamedTuple

import numpy as np

from eqdisc.numerics import tape as t
from eqdisc.numerics.jit import Array, helper
from eqdisc.numerics.least_squares import Data, Workspace, workspace
from eqdisc_hybrid.form import INPUT, MAX_NODES, SUM, TERM, size

VALUE, ADJOINT, SLOPE = range(3)
"""The planes of a linearisation. Each has a row for each node, over the data's rows.

VALUE: a term with its coefficient, or a factor with its exponent.
ADJOINT: for a term, how the weighted output moves with its value.
SLOPE: how the weighted output moves with the node's number. Node 0 has the residual.
"""

_REGISTER, _OPERAND, _SLOT, _PENDING = range(4)
_TOLERANCE = 3e-3


class Bench(NamedTuple):
    """Where one thread fits one form at a time."""

    tape: Array
    constants: Array
    links: Array
    """For each node its register, its operand's and its slot; for each depth a running register."""
    work: Workspace


def new_bench(rows: int) -> Bench:
    instructions = 3 * MAX_NODES
    return Bench(
        np.zeros(instructions, t.INSTRUCTION),
        np.zeros(MAX_NODES),
        np.zeros((4, MAX_NODES + 2), np.int64),
        workspace(instructions, MAX_NODES, rows),
    )


@helper
def _emit(tape: Array, at: int, op: int, left: int, right: int) -> None:
    step = tape[at]
    step["op"], step["left"], step["right"] = op, max(left, 0), max(right, 0)
    step["slot"], step["linear"] = -1, False
    step["varies"] = (left >= 0 and tape[left]["varies"]) or (right >= 0 and tape[right]["varies"])


@helper
def _lower(form: Array, tape: Array, constants: Array, links: Array) -> tuple[int, int]:
    """Write the tape, children first. Returns the counts of instructions and of slots."""
    pending = links[_PENDING]
    for depth in range(size(form) + 2):
        pending[depth] = -1
    count = slots = 0
    for k in range(size(form) - 1, 0, -1):
        node = form[k]
        op, depth = int(node["op"]), node["depth"]
        operand, before = pending[depth + 1], pending[depth]
        pending[depth + 1] = -1
        if op != TERM and op != SUM:
            _emit(tape, count, op, operand, -1)
            tape[count]["value"] = node["index"] if op == INPUT else 0
            operand, count = count, count + 1
        register, slot = operand, -1
        if op == TERM or node["free"] or node["value"] != 1:
            if op != TERM:
                _emit(tape, count, t.POWER, operand, -1)
            elif operand < 0:
                _emit(tape, count, t.CONSTANT if before < 0 else t.SHIFT, before, -1)
            else:
                _emit(tape, count, t.SCALE if before < 0 else t.ADD_SCALED, operand, before)
            if node["free"]:
                constants[slots], slot, slots = node["value"], slots, slots + 1
            step = tape[count]
            step["value"], step["slot"], step["linear"] = node["value"], slot, depth == 1
            step["varies"] |= op == TERM or slot >= 0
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
    """Fit a normalised form in place, and return its loss."""
    count, slots = _lower(form, bench.tape, bench.constants, bench.links)
    tape, constants = bench.tape[:count], bench.constants[:slots]
    loss = minimise(tape, constants, data, bench.work, passes, _TOLERANCE, bar)
    for k in range(1, size(form)):
        if form[k]["free"]:
            form[k]["value"] = constants[bench.links[_SLOT, k]]
    return loss


@helper
def output(minimise: Any, form: Array, data: Data, bench: Bench, out: Array) -> bool:
    """Evaluate a normalised form. False if it is undefined on some row."""
    loss = fit(minimise, form, data, bench, 1, math.inf)
    values = bench.work.values[bench.links[_PENDING, 1]]
    for i in range(len(out)):
        out[i] = values[i]
    return loss < math.inf


@helper
def linearise(minimise: Any, form: Array, data: Data, bench: Bench, planes: Array) -> bool:
    """Fill the VALUE, ADJOINT and SLOPE planes. False if the form is undefined on some row."""
    defined = output(minimise, form, data, bench, planes[VALUE, 0])
    work, rows = bench.work, len(data.target)
    for i in range(rows):
        planes[SLOPE, 0, i] = data.scales[i] * (data.target[i] - planes[VALUE, 0, i])
    for k in range(1, size(form)):
        register, operand, slot = (
            bench.links[_REGISTER, k],
            bench.links[_OPERAND, k],
            bench.links[_SLOT, k],
        )
        value, adjoint, slope = planes[VALUE, k], planes[ADJOINT, k], planes[SLOPE, k]
        if form[k]["op"] == TERM:
            coefficient, product = form[k]["value"], work.values[max(operand, 0)]
            for i in range(rows):
                value[i] = coefficient * (product[i] if operand >= 0 else 1.0)
                adjoint[i] = work.adjoints[register, i]
                slope[i] = adjoint[i] * value[i]
        else:
            for i in range(rows):
                value[i], slope[i] = work.values[register, i], work.jacobian[max(slot, 0), i]
    return defined
