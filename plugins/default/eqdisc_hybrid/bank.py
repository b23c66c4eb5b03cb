"""The bank: pages of small random pieces, with their values, for edits to draw on.

Page 0 holds monomials. The others hold functions of monomials, of short sums, and of parts of the
best forms so far, which is how subexpressions cross from one form to another.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc.numerics.least_squares import Data, aligned_zeros, dot
from eqdisc_hybrid.chance import below, either_sign, log_uniform, uniform, weighted
from eqdisc_hybrid.form import (
    ABS,
    INPUT,
    NODE,
    SUM,
    TERM,
    children,
    clear,
    copy,
    cost,
    push,
    size,
)
from eqdisc_hybrid.lowering import Bench, output
from eqdisc_hybrid.normalising import normalise
from eqdisc_hybrid.parts import Part, draw_node, draw_part, push_part
from eqdisc_hybrid.wrapping import draw_wrap, push_wrapped

PAGE = 256
MAX_PIECE = 24
PIECE_FACTS = np.dtype([("scale", np.float64), ("cost", np.float64)])
INPUT_FACTS = np.dtype([("positive", np.bool_), ("nonzero", np.bool_)])
DIVISION, ROOT, REAL_POWER = 1, 2, 4
_MAX_LOOSENED = 10


class Bank(NamedTuple):
    pieces: Array
    """Forms, by page and place."""
    values: Array
    """By page, row and place: in float32, and divided by the piece's `scale`."""
    facts: Array


class Vocabulary(NamedTuple):
    """What pieces and edits are made of."""

    inputs: Array
    input_shares: Array
    function_shares: Array
    """By operator code; 0 forbids it."""
    edit_shares: Array
    loosening: float
    """How often edits free exponents, from 0 to 1."""
    powers: int
    """Which of DIVISION, ROOT and REAL_POWER are allowed."""
    log_scales: Array
    """For `plain_coefficients`; empty unless such coefficients are to be favoured."""
    logs: Array
    """The log of each input's magnitude, on each row."""


def new_bank(pages: int, rows: int) -> Bank:
    padded = -(-rows // 4) * 4
    values = aligned_zeros(pages * padded, PAGE, np.float32).reshape(pages, padded, PAGE)
    return Bank(
        np.zeros((pages, PAGE, MAX_PIECE), NODE), values, np.zeros((pages, PAGE), PIECE_FACTS)
    )


@helper
def is_allowed(form: Array, words: Vocabulary) -> bool:
    needed = 0
    for k in range(1, size(form)):
        op, exponent = form[k]["op"], form[k]["value"]
        if op == TERM:
            continue
        if op != INPUT and words.function_shares[op] == 0:
            return False
        needed |= DIVISION * (exponent < 0) | ROOT * (exponent % 1 != 0)
        needed |= REAL_POWER * (form[k]["free"] or exponent % 0.5 != 0)
    return needed & ~words.powers == 0


@helper
def push_input(form: Array, column: int, depth: int, exponent: float) -> int:
    at = push(form, INPUT, depth, exponent)
    form[at]["index"] = column
    return at


@helper
def push_loose_inputs(form: Array, words: Vocabulary, depth: int, rng: Array) -> None:
    """Push each input to a free power of 0, so that one fit finds a whole power law."""
    count = len(words.inputs)
    signed_too = uniform(rng) < 0.5
    for turn in range(min(count, _MAX_LOOSENED)):
        column = turn if count <= _MAX_LOOSENED else weighted(rng, words.input_shares)
        if words.inputs[column]["positive"]:
            form[push_input(form, column, depth, 0.0)]["free"] = True
        elif signed_too and words.inputs[column]["nonzero"]:
            form[push(form, ABS, depth, 0.0)]["free"] = True
            push(form, TERM, depth + 1, 1.0)
            push_input(form, column, depth + 2, 1.0)


@helper
def _push_monomial(form: Array, words: Vocabulary, depth: int, degree: int, rng: Array) -> None:
    for _ in range(degree):
        column, exponent = weighted(rng, words.input_shares), 1.0
        if words.inputs[column]["nonzero"] and uniform(rng) < (0.35 if degree > 1 else 0.15):
            exponent = -1.0
        if words.inputs[column]["positive"] and uniform(rng) < 0.04:
            exponent *= 0.5
        elif degree > 1 and uniform(rng) < 0.15:
            exponent *= 2
        push_input(form, column, depth, exponent)


@helper
def _draw_argument(form: Array, words: Vocabulary, donors: Array, rng: Array) -> bool:
    """A short sum of monomials and parts of donors. Returns whether it has such a part."""
    kind, borrowed = uniform(rng), False
    for _ in range(1 if kind < 0.65 else 2 if kind < 0.92 else 3):
        weight = 1.0 if uniform(rng) < 0.5 else log_uniform(rng, 0.3, 3.0)
        push(form, TERM, 1, weight * either_sign(rng))
        degree = uniform(rng)
        if len(donors) and uniform(rng) < 0.3:
            donor, borrowed = donors[below(rng, len(donors))], True
            node = draw_node(donor, uniform(rng) < 0.6, rng)
            push_part(form, donor, draw_part(donor, node, 0.0, rng), 2)
            _push_monomial(form, words, 2, int(degree < 0.25), rng)
        else:
            _push_monomial(form, words, 2, 1 if degree < 0.55 else 2 if degree < 0.85 else 3, rng)
    return borrowed


@kernel
def fill_page(
    minimise: Any,
    page: Bank,
    monomials: bool,
    words: Vocabulary,
    donors: Array,
    data: Data,
    bench: Bench,
    forms: Array,
    value: Array,
    rng: Array,
) -> None:
    """Fill a one-page bank. `forms` and `value` are scratch."""
    piece, wrapped = forms[0], forms[1]
    rows, inputs = len(value), len(words.inputs)
    place = misses = 0
    for attempt in range(20 * PAGE):
        clear(piece)
        wraps = 0
        if monomials and misses < PAGE:
            push(piece, TERM, 1, 1.0)
            if 0 < attempt <= min(inputs, PAGE // 2):
                push_input(piece, attempt - 1, 2, 1.0)
            elif attempt:
                _push_monomial(piece, words, 2, 1 + below(rng, 2 + min(misses // 16, 3)), rng)
        else:
            borrowed = _draw_argument(piece, words, donors, rng)
            wraps = 0 if borrowed and uniform(rng) < 0.4 else 1 if uniform(rng) < 0.85 else 2
        usable = normalise(piece) and output(minimise, piece, data, bench, value)
        while usable and wraps:
            lone_input = size(piece) == 3 and piece[2]["value"] == 1
            max_turn = 3.0 if uniform(rng) < 0.6 else 25.0 if lone_input and inputs < 3 else 8.0
            wrap = draw_wrap(value, words.function_shares, max_turn, rng)
            wraps += (wrap.op == SUM and wrap.exponent == 2 and uniform(rng) < 0.5) - 1
            clear(wrapped)
            push(wrapped, TERM, 1, 1.0)
            push_wrapped(wrapped, piece, Part(0, children(piece, 0)), wrap, 2)
            _push_monomial(wrapped, words, 2, int(uniform(rng) < 0.1), rng)
            copy(piece, wrapped)
            usable = normalise(piece) and output(minimise, piece, data, bench, value)
        for earlier in range(place if usable and piece[1]["rigid"] and monomials else 0):
            usable &= page.pieces[0, earlier, 0]["key"] != piece[0]["key"]
        scale = math.sqrt(dot(value, value, rows) / rows)
        if not (
            usable
            and is_allowed(piece, words)
            and size(piece) <= MAX_PIECE
            and 1e-100 < scale < 1e100
        ):
            misses += 1
            continue
        copy(page.pieces[0, place], piece)
        page.facts[0, place]["scale"], page.facts[0, place]["cost"] = scale, cost(piece)
        for i in range(rows):
            page.values[0, i, place] = value[i] * (1 / scale)
        place += 1
        if place == PAGE:
            break
