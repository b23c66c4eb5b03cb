"""The canonical form: a sum of terms, each a coefficient times powers of inputs or functions.

A form is a row of nodes in prefix order, and each node holds one number: a term its coefficient,
a factor its exponent. A factor is an input; a function of the sum of the terms below it; or a call,
which has an ARGUMENT node for each of its sums. Node 0 is the outermost sum, and its `index` is the
count of nodes. A set of one node's children is a bit mask over their ranks.
"""

import math

import numpy as np

from eqdisc.numerics import tape
from eqdisc.numerics.interpreter import apply
from eqdisc.numerics.jit import Array, helper

NODE = np.dtype(
    [
        ("op", np.int16),
        ("depth", np.int8),
        ("rank", np.int8),  # its place among its siblings; set by `label`
        ("free", np.bool_),
        ("rigid", np.bool_),  # nothing below it is fitted; set by `label`
        ("pinned", np.bool_),  # an argument of a user's operator, held at 1 in the user's units
        ("index", np.int32),  # an input's column
        ("value", np.float64),
        ("key", np.uint64),  # a hash of what is below it; set by `label`
    ],
    align=True,
)
MAX_NODES = 96
"""Room for 47 inputs in a plane, 13 peaks or 19 waves. docs/engine.md states this limit."""
CAPACITY = 2 * MAX_NODES + 8  # room for an edit before it is normalised
_MAX_RANK = 62  # the last bit of a mask; later siblings share it

TERM, INPUT, SUM = tape.SCALE, tape.INPUT, tape.ADD_SCALED
EXP, LOG, SIN, COS, TANH = tape.EXP, tape.LOG, tape.SIN, tape.COS, tape.TANH
ABS, RAMP, ASIN, ACOS = tape.ABS, tape.RAMP, tape.ASIN, tape.ACOS
ARGUMENT = 31  # above every code of the tape
FIRST_CALL = 32
MIN, MAX, WHERE, POW, FIRST_DEFINED = range(FIRST_CALL, FIRST_CALL + 5)

_EXPONENT_GRID = 12  # a held exponent is a whole number of twelfths: halves, thirds or quarters
_OFF_GRID = 1e-9  # more than arithmetic on held exponents can stray
_FREE_MARK = 7919  # stands for any fitted number in a key; no held exponent comes near it
_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))


@helper
def scramble(bits: np.uint64) -> np.uint64:
    """The mixing step of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * _MULTIPLIERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MULTIPLIERS[1]
    return bits ^ (bits >> np.uint64(31))


@helper
def size(form: Array) -> int:
    return int(form[0]["index"])


@helper
def end(form: Array, node: int) -> int:
    """The position after the node's last descendant."""
    stop, depth, count = node + 1, form[node]["depth"], form[0]["index"]
    while stop < count and form[stop]["depth"] > depth:
        stop += 1
    return stop


@helper
def parent_of(form: Array, node: int) -> int:
    above = node - 1
    while form[above]["depth"] >= form[node]["depth"]:
        above -= 1
    return above


@helper
def bit(form: Array, node: int) -> int:
    """The mask that holds just this node, among its siblings."""
    return 1 << int(form[node]["rank"])


@helper
def children(form: Array, node: int) -> int:
    mask = 0
    for k in range(node + 1, end(form, node)):
        mask |= bit(form, k) if form[k]["depth"] == form[node]["depth"] + 1 else 0
    return mask


@helper
def push(form: Array, op: int, depth: int, value: float) -> int:
    """Append a node and return its position. A form that is full stays too long to be kept."""
    at = min(size(form), CAPACITY - 1)
    node = form[at]
    node["op"], node["depth"], node["value"], node["index"] = op, depth, value, 0
    node["free"] = node["pinned"] = False
    form[0]["index"] = at + 1
    return at


@helper
def push_input(form: Array, column: int, depth: int, exponent: float) -> int:
    at = push(form, INPUT, depth, exponent)
    form[at]["index"] = column
    return at


@helper
def clear(form: Array) -> None:
    form[0]["index"] = 0
    push(form, SUM, 0, 1.0)


@helper
def push_nodes(form: Array, source: Array, start: int, stop: int, depth: int) -> None:
    """Append `source[start:stop]`, moved so that its first node is at `depth`."""
    at = size(form)
    count = min(stop - start, CAPACITY - at)
    for k in range(count):
        form[at + k] = source[start + k]
        form[at + k]["depth"] += depth - source[start]["depth"]
    form[0]["index"] = at + count


@helper
def copy(form: Array, source: Array) -> None:
    for k in range(size(source)):
        form[k] = source[k]


@helper
def _sets_scale(form: Array, term: int, above: int) -> bool:
    """Whether a term is the first in a bracket or a switch, whose scale is its owner's business."""
    if form[above]["op"] != ARGUMENT:
        return above > 0 and term == above + 1 and form[above]["op"] in (SUM, ABS, RAMP)
    call = parent_of(form, above)
    first = end(form, call + 1) if form[call]["op"] == WHERE else call + 1
    while first < term and form[first]["op"] == ARGUMENT:
        first += 1
    return first == term and form[call]["op"] <= WHERE


@helper
def label(form: Array) -> None:
    """Set each node's `rank`, `key` and `rigid`, and free every coefficient that a fit can tell.

    Nothing is free in the test of a WHERE, since the output has no slope in it.
    """
    form[0]["key"], form[0]["rigid"], test_end = SUM, True, 0
    for k in range(1, size(form)):
        node, above, before = form[k], parent_of(form, k), k - 1
        while form[before]["depth"] > node["depth"]:
            before -= 1
        node["rank"] = 0 if before == above else min(form[before]["rank"] + 1, _MAX_RANK)
        node["key"], node["rigid"] = node["op"] + (node["index"] << 8), node["op"] != WHERE
        if form[above]["op"] == WHERE and before == above:
            test_end = end(form, k)
        if k < test_end:
            node["free"] = False
        elif node["op"] == TERM:
            in_call = form[above]["op"] == ARGUMENT
            node["pinned"] &= in_call and form[parent_of(form, above)]["op"] >= POW
            node["free"] = not (node["pinned"] or _sets_scale(form, k, above))
        else:  # edits can leave a fitted exponent's value on a node that was held
            steps = _EXPONENT_GRID * node["value"]
            node["free"] |= abs(steps - math.floor(steps + 0.5)) > _OFF_GRID
    for k in range(size(form) - 1, 0, -1):
        node, above = form[k], form[parent_of(form, k)]
        if node["op"] == ARGUMENT:
            number = node["rank"] * int(above["op"] > MAX)  # the order matters but in MIN and MAX
        elif node["free"] or node["op"] == TERM:
            number = _FREE_MARK + int(node["pinned"])
        else:
            number = math.floor(_EXPONENT_GRID * node["value"] + 0.5)
        above["key"] += scramble(scramble(node["key"]) + np.uint64(number))
        above["rigid"] &= node["rigid"] and not node["free"]


@helper
def function_value(op: int, x: float) -> float:
    if op in (SIN, COS):
        return math.sin(x) if op == SIN else math.cos(x)
    if op in (EXP, LOG):
        return math.exp(x) if op == EXP else math.log(x)
    if op in (ABS, RAMP):
        return abs(x) if op == ABS else max(x, 0.0)
    return x if op == SUM else math.tanh(x) if op == TANH else apply(op, x, 0.0)[0]
