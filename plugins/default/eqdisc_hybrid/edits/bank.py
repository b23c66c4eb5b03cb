"""The bank: pages of small random pieces, with their values, for edits to draw on.

Page 0 holds 1, the inputs, monomials and squared differences. The others hold functions of
monomials, of short sums, and of parts of the best forms so far, which is how subexpressions cross
from one form to another.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc.numerics.least_squares import Data, aligned_zeros, dot
from eqdisc_hybrid.edits.chance import (
    EVENLY,
    RARELY,
    SELDOM,
    SOMETIMES,
    USUALLY,
    below,
    either_sign,
    happens,
    log_uniform,
    one_to_three,
    weighted,
)
from eqdisc_hybrid.edits.parts import Draft, draw_node, draw_part, push_part, whole
from eqdisc_hybrid.edits.vocabulary import Vocabulary, is_allowed
from eqdisc_hybrid.edits.wraps import draw_wrap, push_wrapped
from eqdisc_hybrid.forms.bench import Bench, output
from eqdisc_hybrid.forms.cost import cost
from eqdisc_hybrid.forms.nodes import (
    ARGUMENT,
    NODE,
    SUM,
    TERM,
    clear,
    copy,
    push,
    push_input,
    push_nodes,
    size,
)
from eqdisc_hybrid.forms.normal_form import normalise

PAGE = 256
"""Pieces on a page: its sums then stay in the first-level cache while it is screened."""
LISTED_INPUTS = PAGE // 2
"""Up to this many inputs stand on page 0 in order, from place 1. The rest are drawn."""
ROW_GROUP = 4
"""Screening takes this many rows at a time, so a page has a multiple of it."""
PIECE_FACTS = np.dtype([("scale", np.float64), ("cost", np.float64)])
_MAX_PIECE = 24  # nodes; a longer piece could seldom pay for itself
_ATTEMPTS = 20 * PAGE  # ends the filling where nearly nothing is defined or allowed
_MISSES_PER_DEGREE, _MAX_DEGREE = 16, 5  # monomials lengthen as the short ones are used up
_WEIGHTS = (0.3, 3.0)  # of a term beside another: both then matter
_CONSTANTS = (0.1, 10.0)  # of an argument that is a number, in its own units or a column's
_ALIKE_SCALES = 30.0  # columns within this ratio of each other may share a unit
_SLOW_TURN, _FAST_TURN, _SERIES_TURN = 3.0, 8.0, 25.0  # radians; few inputs can show more cycles
_SHAKE = (0.15, 7.0)  # of a borrowed constant: from one peak or decay time to the next
_NEGLIGIBLE = 1e-12  # of a piece's scale: its square would be subnormal in float32, which is slow
_MAX_SCALE = 1e100  # its square is still a float


class Bank(NamedTuple):
    pieces: Array
    """Forms, by page and place."""
    values: Array
    """By page, row and place: in float32, and divided by the piece's `scale`."""
    facts: Array


def padded(rows: int) -> int:
    return -(-rows // ROW_GROUP) * ROW_GROUP


def new_bank(pages: int, rows: int) -> Bank:
    values = aligned_zeros(pages * padded(rows), PAGE, np.float32)
    return Bank(
        np.zeros((pages, PAGE, _MAX_PIECE), NODE),
        values.reshape(pages, padded(rows), PAGE),
        np.zeros((pages, PAGE), PIECE_FACTS),
    )


@helper
def push_piece(child: Array, bank: Bank, page: int, place: int, depth: int) -> None:
    """Push a piece as one factor, which `normalise` opens."""
    piece = bank.pieces[page, place]
    push(child, SUM, depth, 1.0)
    push_nodes(child, piece, 1, size(piece), depth + 1)


@helper
def _push_monomial(form: Array, words: Vocabulary, depth: int, degree: int, rng: Array) -> float:
    """Returns the coefficient that it would have if that were 1 in the user's units."""
    natural = 1.0
    for _ in range(degree):
        column, exponent = weighted(rng, words.input_shares), 1.0
        if words.inputs[column]["nonzero"] and happens(rng, SOMETIMES if degree > 1 else SELDOM):
            exponent = -1.0
        if words.inputs[column]["positive"] and happens(rng, RARELY):
            exponent *= 0.5
        elif degree > 1 and happens(rng, SELDOM):
            exponent *= 2
        push_input(form, column, depth, exponent)
        natural *= math.pow(words.inputs[column]["scale"], exponent)
    return natural


@helper
def _push_difference(form: Array, words: Vocabulary, depth: int, rng: Array) -> None:
    """The terms of `a - b`, or seldom `a + b`, in the user's units if those could be the same."""
    first, second = weighted(rng, words.input_shares), weighted(rng, words.input_shares)
    scale, other = words.inputs[first]["scale"], words.inputs[second]["scale"]
    other = other if 1 / _ALIKE_SCALES < abs(other / scale) < _ALIKE_SCALES else scale
    form[push(form, TERM, depth, scale)]["pinned"] = True
    push_input(form, first, depth + 1, 1.0)
    form[push(form, TERM, depth, other if happens(rng, SELDOM) else -other)]["pinned"] = True
    push_input(form, second, depth + 1, 1.0)


@helper
def _push_sum(form: Array, words: Vocabulary, donors: Array, depth: int, rng: Array) -> bool:
    """A few monomials and parts of donors. Returns whether it has such a part."""
    borrowed = False
    for _ in range(one_to_three(rng, SOMETIMES)):
        weight = 1.0 if happens(rng, EVENLY) else log_uniform(rng, _WEIGHTS)
        push(form, TERM, depth, weight * either_sign(rng))
        if len(donors) and happens(rng, SOMETIMES):
            donor, borrowed = donors[below(rng, len(donors))], True
            node = draw_node(donor, happens(rng, EVENLY), rng)
            start, shaken = size(form), happens(rng, SOMETIMES)
            push_part(form, donor, draw_part(donor, node, 0.0, rng), depth + 1)
            for k in range(start, size(form) if shaken else 0):
                if form[k]["op"] == TERM and form[k]["free"] and happens(rng, EVENLY):
                    form[k]["value"] *= log_uniform(rng, _SHAKE)
            _push_monomial(form, words, depth + 1, int(happens(rng, SOMETIMES)), rng)
        else:
            _push_monomial(form, words, depth + 1, one_to_three(rng, EVENLY), rng)
    return borrowed


@helper
def _push_call(form: Array, words: Vocabulary, donors: Array, rng: Array) -> None:
    """A call as the form's one term. Its arguments are mostly inputs, just as the user has them."""
    op = weighted(rng, words.call_shares)
    push(form, TERM, 1, 1.0)
    push(form, op, 2, 1.0)
    for _ in range(words.arities[op]):
        push(form, ARGUMENT, 3, 1.0)
        if words.arities[op] > 1 and happens(rng, SOMETIMES):
            column = words.inputs[weighted(rng, words.input_shares)]
            unit = column["scale"] if happens(rng, EVENLY) else 1.0
            push(form, TERM, 4, unit * log_uniform(rng, _CONSTANTS))
        elif happens(rng, USUALLY):
            term = form[push(form, TERM, 4, 1.0)]
            term["value"] = _push_monomial(form, words, 5, one_to_three(rng, SOMETIMES), rng)
            term["pinned"] = happens(rng, USUALLY)
            term["value"] *= 1.0 if term["pinned"] else log_uniform(rng, _WEIGHTS)
        elif happens(rng, SOMETIMES):
            _push_difference(form, words, 4, rng)
        else:
            _push_sum(form, words, donors, 4, rng)
    _push_monomial(form, words, 2, int(happens(rng, SOMETIMES)), rng)


@helper
def _draw_plain(piece: Array, words: Vocabulary, attempt: int, misses: int, rng: Array) -> None:
    """A piece for page 0."""
    push(piece, TERM, 1, 1.0)
    if attempt <= min(len(words.inputs), LISTED_INPUTS):
        push_input(piece, max(attempt - 1, 0), 2, 1.0 if attempt else 0.0)
    elif happens(rng, SELDOM):
        push(piece, SUM, 2, 2.0)
        _push_difference(piece, words, 3, rng)
    else:
        most = min(2 + misses // _MISSES_PER_DEGREE, _MAX_DEGREE)
        _push_monomial(piece, words, 2, 1 + below(rng, most), rng)


@helper
def _wrap_piece(words: Vocabulary, draft: Draft) -> bool:
    """Put a function round the piece in hand. Returns whether it asks for one more."""
    piece, wrapped, rng = draft.children[0], draft.children[1], draft.rng
    is_series = size(piece) == 3 and piece[2]["value"] == 1 and len(words.inputs) < 3
    max_turn = _SLOW_TURN if happens(rng, EVENLY) else _SERIES_TURN if is_series else _FAST_TURN
    wrap = draw_wrap(draft.rows[0], words.function_shares, max_turn, rng)
    clear(wrapped)
    push(wrapped, TERM, 1, 1.0)
    push_wrapped(wrapped, piece, whole(piece, 0), wrap, 2)
    _push_monomial(wrapped, words, 2, int(happens(rng, SELDOM) and not words.additive), rng)
    copy(piece, wrapped)
    return wrap.op == SUM and wrap.exponent == 2 and happens(rng, EVENLY)


@kernel
def fill_page(
    minimise: Any,
    bank: Bank,
    page: int,
    words: Vocabulary,
    donors: Array,
    data: Data,
    bench: Bench,
    draft: Draft,
) -> None:
    piece, value, rng = draft.children[0], draft.rows[0], draft.rng
    call_odds = 0.0
    for op in range(len(words.call_shares)):
        call_odds = max(call_odds, words.call_shares[op])
    place = misses = 0
    for attempt in range(_ATTEMPTS):
        clear(piece)
        wraps, plain = 0, page == 0 and misses < PAGE
        if plain:
            _draw_plain(piece, words, attempt, misses, rng)
        elif happens(rng, call_odds):
            _push_call(piece, words, donors, rng)
        elif words.additive:
            push(piece, TERM, 1, 1.0)
            push_input(piece, weighted(rng, words.input_shares), 2, 1.0)
            wraps = 1
        elif not (_push_sum(piece, words, donors, 1, rng) and happens(rng, SOMETIMES)):
            wraps = 1 + happens(rng, SELDOM)
        usable = normalise(piece)
        for earlier in range(place if usable and plain else 0):
            usable &= bank.pieces[0, earlier, 0]["key"] != piece[0]["key"]
        usable = usable and output(minimise, piece, data, bench, value)
        while usable and wraps:
            wraps += _wrap_piece(words, draft) - 1
            usable = normalise(piece) and output(minimise, piece, data, bench, value)
        scale = math.sqrt(dot(value, value, len(value)) / len(value))
        usable = usable and size(piece) <= _MAX_PIECE and 1 / _MAX_SCALE < scale < _MAX_SCALE
        if not (usable and is_allowed(piece, words)):
            misses += 1
            continue
        copy(bank.pieces[page, place], piece)
        bank.facts[page, place]["scale"], bank.facts[page, place]["cost"] = scale, cost(piece)
        for i in range(len(value)):
            share = value[i] * (1 / scale)
            bank.values[page, i, place] = share if abs(share) > _NEGLIGIBLE else 0.0
        place += 1
        if place == PAGE:
            break
