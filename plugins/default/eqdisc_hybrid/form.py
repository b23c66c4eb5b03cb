"""The canonical form: a sum of terms, each a coefficient times powers of inputs or functions.

A form is a row of nodes in prefix order. Terms and factors alternate by depth, and each node
holds one number: a term its coefficient, a factor its exponent. A factor is an input, or a
function of the sum of the terms below it. Node 0 is the outermost sum, and its `index` is the
count of nodes. A set of one node's children is a bit mask over node positions.
"""

import math

import numpy as np

from eqdisc.numerics import tape
from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.chance import scramble

NODE = np.dtype(
    [
        ("op", np.int8),
        ("depth", np.int8),
        ("free", np.bool_),
        ("rigid", np.bool_),  # nothing below it is fitted; set by `label`
        ("index", np.int32),  # an input's column
        ("value", np.float64),
        ("key", np.uint64),  # a hash of what is below it, in any order; set by `label`
    ],
    align=True,
)
MAX_NODES = 48
CAPACITY = 2 * MAX_NODES + 8  # room for an edit before it is normalised

TERM, INPUT, SUM = tape.SCALE, tape.INPUT, tape.ADD_SCALED
EXP, LOG, SIN, COS, TANH = tape.EXP, tape.LOG, tape.SIN, tape.COS, tape.TANH
ABS, RAMP, ASIN = tape.ABS, tape.RAMP, tape.ASIN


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
def children(form: Array, node: int) -> int:
    mask = 0
    for k in range(node + 1, end(form, node)):
        mask |= int(form[k]["depth"] == form[node]["depth"] + 1) << k
    return mask


@helper
def push(form: Array, op: int, depth: int, value: float) -> int:
    """Append a node and return its position. A form that is full stays too long to be kept."""
    at = min(size(form), CAPACITY - 1)
    node = form[at]
    node["op"], node["depth"], node["value"], node["free"], node["index"] = (
        op,
        depth,
        value,
        False,
        0,
    )
    form[0]["index"] = at + 1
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
def push_chosen(form: Array, source: Array, mask: int, depth: int) -> None:
    """Append the subtrees that `mask` picks out."""
    for k in range(size(source)):
        if mask >> k & 1:
            push_nodes(form, source, k, end(source, k), depth)


@helper
def copy(form: Array, source: Array) -> None:
    for k in range(size(source)):
        form[k] = source[k]


@helper
def label(form: Array) -> None:
    """Set each node's `key` and `rigid`, and free every coefficient that the data can tell.

    A bracket's scale is its owner's business, so its first coefficient is held.
    """
    for k in range(size(form)):
        node = form[k]
        node["key"], node["rigid"] = node["op"] + (node["index"] << 8 if k else 0), True
        if node["op"] == TERM:
            before = form[k - 1]["op"]
            node["free"] = k == 1 or before not in (SUM, ABS, RAMP)
        else:  # edits can leave a fitted exponent's value on a node that was held
            node["free"] |= abs(12 * node["value"] - math.floor(12 * node["value"] + 0.5)) > 1e-9
    for k in range(size(form) - 1, 0, -1):
        node, above = form[k], form[parent_of(form, k)]
        number = 7919 if node["free"] or node["op"] == TERM else int(node["value"] * 60)
        above["key"] += scramble(scramble(node["key"]) + np.uint64(number))
        above["rigid"] &= node["rigid"] and not node["free"]


@helper
def cost(form: Array) -> float:
    """The search's own measure of complexity."""
    total = 0.0
    for k in range(1, size(form)):
        node = form[k]
        if node["op"] == TERM:
            total += 2.5 if node["free"] else 0.7
            continue
        if node["value"] == 0:  # a loosened input: most will be pruned
            total -= 1.7 * (node["op"] == ABS)
            continue
        total += 1.0 if node["op"] == INPUT else 0.3 if node["op"] == SUM else 2.0
        power = abs(node["value"])
        if node["free"]:
            total += 3.0
        elif power != 1:
            total += 0.5 if power == math.floor(power) and power < 5 else 1.0
    return total


@helper
def function_value(op: int, x: float) -> float:
    if op in (SIN, COS):
        return math.sin(x) if op == SIN else math.cos(x)
    if op in (EXP, LOG):
        return math.exp(x) if op == EXP else math.log(x)
    if op in (TANH, ASIN):
        return math.tanh(x) if op == TANH else math.asin(x)
    return abs(x) if op == ABS else max(x, 0.0) if op == RAMP else x


@helper
def plain_coefficients(form: Array, log_scales: Array, logs: Array) -> float:
    """How many free coefficients are near 1 or -1 in the user's units. `logs` is scratch.

    `log_scales` has the log of what each input was divided by, and then the target's.
    """
    for k in range(size(form)):
        logs[k] = math.log(abs(form[k]["value"])) if form[k]["op"] == TERM else 0.0
    for k in range(size(form) - 1, 0, -1):
        op = form[k]["op"]
        if op in (INPUT, SUM):
            logs[k] = -log_scales[form[k]["index"]] if op == INPUT else logs[k + 1]
            logs[parent_of(form, k)] += form[k]["value"] * logs[k]
    logs[0], count = -log_scales[-1], 0.0
    for k in range(1, size(form)):
        if form[k]["op"] == TERM and form[k]["free"]:
            nearness = 1 - abs(logs[k] - logs[parent_of(form, k)]) / 0.2
            count += nearness if nearness > 0 else 0.0  # never NaN, which has no cell
    return count
