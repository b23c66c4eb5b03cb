"""The search's own measure of a form's length. A unit is about one nat of the host's prior."""

import math

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.forms.nodes import (
    ABS,
    ARGUMENT,
    COS,
    INPUT,
    RAMP,
    SIN,
    SUM,
    TERM,
    WHERE,
    end,
    parent_of,
    size,
)

CONSTANT_COST = 2.5
"""A fitted coefficient, against 1 for an input."""
FREE_POWER_COST, WHOLE_POWER_COST, OTHER_POWER_COST = 3.0, 0.5, 1.0
_HELD_TERM_COST = 0.7  # only its plus sign
_BRACKET_COST, _FUNCTION_COST = 0.3, 2.0
_WHERE_COST = 5.0  # a function, and a threshold that is chosen among the rows
_COMMON_POWER = 4  # whole powers up to this are the usual ones in laws
_DOUBT_COST = 2.0  # as a second function would
_PLAIN_BONUS = 2.0  # about the digits that the host saves on a coefficient of exactly 1
_PLAIN_REACH = 0.2  # in log size: how far from 1 a coefficient may yet prove to be 1


@helper
def cost(form: Array) -> float:
    total = 0.0
    for k in range(1, size(form)):
        node = form[k]
        op, power = node["op"], abs(node["value"])
        if op == TERM:
            total += CONSTANT_COST if node["free"] else _HELD_TERM_COST
        elif power == 0:  # a loosened input is free of charge, since most will be pruned
            total -= (1 + _HELD_TERM_COST) * (op == ABS)
        elif op != ARGUMENT:
            function = _WHERE_COST if op == WHERE else _FUNCTION_COST
            total += 1.0 if op == INPUT else _BRACKET_COST if op == SUM else function
            if node["free"]:
                total += FREE_POWER_COST
            elif power != 1:
                common = power == math.floor(power) and power <= _COMMON_POWER
                total += WHOLE_POWER_COST if common else OTHER_POWER_COST
    return total


@helper
def nested_functions(form: Array) -> int:
    """How many smooth functions stand inside another."""
    count = function_end = 0
    for k in range(1, size(form)):
        if SUM < form[k]["op"] < ARGUMENT and form[k]["op"] not in (ABS, RAMP):
            count += k < function_end
            function_end = max(function_end, end(form, k))
    return count


@helper
def doubt(form: Array) -> float:
    """A surcharge on what bends easily to noise: waves, steep powers, and nested functions."""
    count = nested_functions(form)
    for k in range(1, size(form)):
        count += form[k]["op"] in (SIN, COS)
        count += form[k]["op"] != TERM and abs(form[k]["value"]) > _COMMON_POWER
    return _DOUBT_COST * count


@helper
def plainness(form: Array, log_scales: Array, logs: Array) -> float:
    """A discount for free coefficients near 1 or -1 in the user's units. `logs` is scratch.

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
            nearness = 1 - abs(logs[k] - logs[parent_of(form, k)]) / _PLAIN_REACH
            count += nearness if nearness > 0 else 0.0  # never NaN, which has no cell
    return _PLAIN_BONUS * count
