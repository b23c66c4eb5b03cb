"""What one colony may build with."""

from typing import NamedTuple

import numpy as np

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.edits.chance import EVENLY, happens, weighted
from eqdisc_hybrid.forms.cost import nested_functions
from eqdisc_hybrid.forms.nodes import ABS, ARGUMENT, INPUT, TERM, push, push_input, size

INPUT_FACTS = np.dtype([("positive", np.bool_), ("nonzero", np.bool_), ("scale", np.float64)])
DIVISION, ROOT, REAL_POWER = 1, 2, 4
MAX_LOOSENED = 10
"""The most exponents that one edit frees: a fit's time grows as their square."""


class Vocabulary(NamedTuple):
    inputs: Array
    input_shares: Array
    function_shares: Array
    """How often each function is drawn, by code."""
    call_shares: Array
    """The same for the calls that pieces are made of: powers, and the user's operators."""
    arities: Array
    allowed: Array
    """By code. A form may keep what is allowed, though it is never drawn."""
    nests: bool
    """Whether a function may stand inside another."""
    additive: bool
    """Whether pieces are functions of one input each, and join the outermost sum only."""
    edit_shares: Array
    loosening: float
    """How often edits free exponents, from 0 to 1."""
    powers: int
    """Which of DIVISION, ROOT and REAL_POWER are allowed."""
    max_power: float
    log_scales: Array
    """For `plainness`; empty unless plain coefficients are to be favoured."""
    logs: Array
    """The log of each input's magnitude, on each row."""


@helper
def is_allowed(form: Array, words: Vocabulary) -> bool:
    if not words.nests and nested_functions(form):
        return False
    needed = 0
    for k in range(1, size(form)):
        op, exponent = form[k]["op"], form[k]["value"]
        if op in (TERM, ARGUMENT):
            continue
        if (op != INPUT and not words.allowed[op]) or abs(exponent) > words.max_power:
            return False
        needed |= DIVISION * (exponent < 0) | ROOT * (exponent % 1 != 0)
        needed |= REAL_POWER * (form[k]["free"] or exponent % 0.5 != 0)
    return needed & ~words.powers == 0


@helper
def push_loose_inputs(form: Array, words: Vocabulary, depth: int, rng: Array) -> None:
    """Push each input to a free power of 0, so that one fit finds a whole power law."""
    count = len(words.inputs)
    signed_too = happens(rng, EVENLY)
    for turn in range(min(count, MAX_LOOSENED)):
        column = turn if count <= MAX_LOOSENED else weighted(rng, words.input_shares)
        if words.inputs[column]["positive"]:
            form[push_input(form, column, depth, 0.0)]["free"] = True
        elif signed_too and words.inputs[column]["nonzero"]:
            form[push(form, ABS, depth, 0.0)]["free"] = True
            push(form, TERM, depth + 1, 1.0)
            push_input(form, column, depth + 2, 1.0)
