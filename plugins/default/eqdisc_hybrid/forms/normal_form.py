"""The normal form, to which an edited form is brought back in place."""

import math

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.forms.nodes import (
    ABS,
    ARGUMENT,
    CAPACITY,
    EXP,
    FIRST_CALL,
    INPUT,
    MAX_NODES,
    SUM,
    TERM,
    end,
    function_value,
    label,
    parent_of,
    size,
)


@helper
def _remove(form: Array, start: int, stop: int) -> None:
    for k in range(stop, size(form)):
        form[k - stop + start] = form[k]
    form[0]["index"] -= stop - start


@helper
def _scale_children(form: Array, node: int, by: float, free: bool) -> None:
    for k in range(node + 1, end(form, node)):
        if form[k]["depth"] == form[node]["depth"] + 1:
            form[k]["value"] *= by
            form[k]["free"] |= free


@helper
def _dissolve(form: Array, node: int, stop: int) -> None:
    """Put the children of a node's only child in the node's place."""
    _scale_children(form, node + 1, form[node]["value"], form[node]["free"])
    for k in range(node + 2, stop):
        form[k]["depth"] -= 2
    _remove(form, node, node + 2)


@helper
def _reduce(form: Array, k: int) -> bool:
    """Apply one rule that shrinks the form at node `k`, if any holds."""
    node, stop, owner = form[k], end(form, k), form[parent_of(form, k)]
    op, value = node["op"], node["value"]
    one_child = stop > k + 1 and end(form, k + 1) == stop
    if value == 0 and (op == TERM or not node["free"]):
        _remove(form, k, stop)
    elif op >= ARGUMENT:
        return False
    elif op == TERM and stop == k + 1 and owner["op"] == EXP:
        form[parent_of(form, parent_of(form, k))]["value"] *= math.exp(value * owner["value"])
        _remove(form, k, stop)
    elif op == TERM:
        inner = form[k + 1]
        if not (one_child and inner["op"] == SUM and inner["value"] == 1 and not inner["free"]):
            return False
        _dissolve(form, k, stop)
    elif op != INPUT and stop <= k + 2:
        argument = form[k + 1]["value"] if one_child else 0.0
        owner["value"] *= math.pow(function_value(op, argument), value)
        _remove(form, k, stop)
    elif op == SUM and one_child:
        owner["value"] *= math.pow(form[k + 1]["value"], value)
        _dissolve(form, k, stop)
    elif op == EXP and (value != 1 or node["free"]):
        _scale_children(form, k, value, node["free"])
        node["value"], node["free"] = 1.0, False
    elif op == ABS and not node["free"] and value % 2 == 0:
        node["op"] = SUM
    else:
        return False
    return True


@helper
def _merge_twins(form: Array) -> bool:
    """Merge two siblings with the same rigid body: their coefficients, or their exponents, add."""
    for k in range(1, size(form)):
        node = form[k]
        twin = end(form, k) if node["rigid"] and node["op"] != ARGUMENT else CAPACITY
        while twin < size(form) and form[twin]["depth"] == node["depth"]:
            if form[twin]["key"] == node["key"]:
                node["value"] += form[twin]["value"]
                node["free"] |= form[twin]["free"]
                node["pinned"] = False
                _remove(form, twin, end(form, twin))
                return True
            twin = end(form, twin)
    return False


@helper
def _has_idle_call(form: Array) -> bool:
    """Whether some call has only numbers for its arguments."""
    for call in range(1, size(form)):
        if form[call]["op"] >= FIRST_CALL:
            varies = False
            for k in range(call, end(form, call)):
                varies |= form[k]["op"] == INPUT
            if not varies:
                return True
    return False


@helper
def normalise(form: Array) -> bool:
    """Normalise and label the form. False if nothing is left of it, or too much."""
    if size(form) >= CAPACITY:
        return False
    changed = True
    while changed:
        changed = False
        for k in range(size(form) - 1, 0, -1):
            changed |= k < size(form) and _reduce(form, k)
        if not changed:
            label(form)
            changed = _merge_twins(form)
    return 1 < size(form) <= MAX_NODES and not _has_idle_call(form)
