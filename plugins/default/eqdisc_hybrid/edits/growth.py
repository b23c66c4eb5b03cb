"""Edits that bring in pieces from the bank. Each writes children and returns how many."""

import math
from typing import Any

from eqdisc.numerics.jit import Array, helper
from eqdisc.numerics.least_squares import Data, dot
from eqdisc_hybrid.edits.bank import Bank, push_piece
from eqdisc_hybrid.edits.chance import (
    EVENLY,
    SELDOM,
    SOMETIMES,
    USUALLY,
    below,
    either_sign,
    happens,
    log_uniform,
)
from eqdisc_hybrid.edits.parts import (
    Draft,
    Part,
    alone,
    close_part,
    draw_child,
    draw_node,
    draw_part,
    is_in,
    measure_part,
    open_part,
    push_part,
)
from eqdisc_hybrid.edits.screen import Screen, best_pieces, extend_basis
from eqdisc_hybrid.edits.vocabulary import MAX_LOOSENED, Vocabulary, push_loose_inputs
from eqdisc_hybrid.forms.bench import SLOPE, VALUE, Bench, fit, linearise
from eqdisc_hybrid.forms.nodes import (
    ASIN,
    EXP,
    LOG,
    SIN,
    SUM,
    TANH,
    TERM,
    clear,
    end,
    push,
    push_nodes,
    size,
)
from eqdisc_hybrid.forms.normal_form import normalise

# Each entry of these two is drawn equally often, so the common ones repeat.
_BRACKET_EXPONENTS = (1.0, 1.0, 1.0, -1.0, -1.0, -1.0, 0.5, -0.5, 2.0, -2.0)
_INVERTIBLE = (SUM, SUM, SUM, SUM, SUM, SUM, EXP, EXP, EXP, LOG, TANH, TANH, SIN, ASIN)
_CLEARANCE = 1.2  # keeps a new factor 1 + c*piece off zero, where its root or reciprocal ends
_HEADROOM = (0.003, 0.5)  # of an outer function's height, over the largest value wanted of it
_LOG_REACH = (1.0, 8.0)  # the largest value of an unbounded outer function, over its height
_ASIN_REACH = (1.0, math.pi / 2)
_MIN_INVERTED = 0.8  # of the rows: noise may push the rest out of the function's range
_MAX_PIECES = 7  # in an inverted sum, which later edits can still widen
_LOOSE_PIECES = 3  # a longer sum with free exponents fits anything
_INNER_PASSES = 6  # the inverted problem is nearly linear


@helper
def _draw_pages(bank: Bank, rng: Array) -> int:
    """The monomials, or those and two other pages."""
    others = len(bank.values) - 1
    return 1 if happens(rng, SOMETIMES) else 1 | 2 << below(rng, others) | 2 << below(rng, others)


@helper
def _basis_outside(parent: Array, planes: Array, part: Part, basis: Array) -> int:
    """A basis from the constants that are neither in the part nor above it."""
    count = skip_to = 0
    for k in range(1, size(parent)):
        skip_to = end(parent, k) if is_in(parent, part, k) else skip_to
        above = part.node > 0 and k <= part.node < end(parent, k)
        if k >= skip_to and not above and (parent[k]["free"] or parent[k]["op"] == TERM):
            count = extend_basis(basis, count, planes[SLOPE, k])
    return count


@helper
def _basis_loosened(
    words: Vocabulary, effect: Array, spare: Array, basis: Array, count: int
) -> int:
    """Extend a basis with the exponents that `push_loose_inputs` would free."""
    for column in range(len(words.inputs) if len(words.inputs) <= MAX_LOOSENED else 0):
        if words.inputs[column]["positive"]:
            for i in range(len(effect)):
                spare[i] = effect[i] * words.logs[column, i]
            count = extend_basis(basis, count, spare)
    return count


@helper
def widen(parent: Array, bank: Bank, words: Vocabulary, draft: Draft, screen: Screen) -> int:
    """A part P becomes `(P**(1/p) + c*piece)**p`, or is multiplied by `exp(c*piece)`."""
    planes, rng = draft.planes[0], draft.rng
    value, slope, direction, effect = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    in_term = happens(rng, USUALLY) and not words.additive
    part = draw_part(
        parent, draw_node(parent, in_term, rng), EVENLY if in_term else 1 - SELDOM, rng
    )
    part = Part(0, 0) if words.additive else part
    measure_part(parent, planes, part, value, slope)
    exponent = 1.0
    if part.mask:
        exponent = _BRACKET_EXPONENTS[below(rng, len(_BRACKET_EXPONENTS))]
        is_one_factor = in_term and part.mask & (part.mask - 1) == 0
        for k in range(size(parent) if is_one_factor and happens(rng, USUALLY) else 0):
            if is_in(parent, part, k):
                exponent = parent[k]["value"]
    for i in range(len(value)):
        effect[i] = slope[i] * value[i]
        direction[i] = slope[i] if exponent == 1 else effect[i] / math.pow(value[i], 1 / exponent)

    count = _basis_outside(parent, planes, Part(0, 0), screen.basis)
    loosen = in_term and happens(rng, SOMETIMES * words.loosening)
    if loosen:
        count = _basis_loosened(words, effect, value, screen.basis, count)
    best_pieces(bank, _draw_pages(bank, rng), direction, planes[SLOPE, 0], count, screen, rng)

    for made in range(len(screen.picks)):
        pick, child, op = screen.picks[made], draft.children[made], SUM
        if pick["score"] == 0:
            return made
        coefficient = pick["coefficient"] / exponent
        power = exponent
        if in_term and not part.mask:  # a factor 1 + c*piece: to first order, any power will do
            power = _BRACKET_EXPONENTS[below(rng, len(_BRACKET_EXPONENTS))]
            if happens(rng, SELDOM) and words.function_shares[EXP] > 0:
                op, power = EXP, 1.0
            coefficient = pick["coefficient"] / power
            scale, reach = coefficient * bank.facts[pick["page"], pick["place"]]["scale"], 0.0
            for i in range(len(value)):
                reach = max(reach, -scale * bank.values[pick["page"], i, pick["place"]])
            coefficient /= max(1.0, _CLEARANCE * reach) if power < 1 else 1.0
        depth = open_part(child, parent, part, 1.0)
        if loosen:
            push_loose_inputs(child, words, depth, rng)
        push(child, op, depth, power)
        if op == SUM and (in_term or part.mask):
            push(child, TERM, depth + 1, 1.0)
            push(child, SUM, depth + 2, 1 / power)
            push(child, TERM, depth + 3, 1.0)
            push_part(child, parent, part, depth + 4)
        push(child, TERM, depth + 1, coefficient)
        push_piece(child, bank, pick["page"], pick["place"], depth + 2)
        if pick["page"] == 0 and happens(rng, SOMETIMES * words.loosening):
            push_loose_inputs(child, words, depth + 2, rng)
        close_part(child, parent, part)
    return len(screen.picks)


@helper
def replace(parent: Array, bank: Bank, words: Vocabulary, draft: Draft, screen: Screen) -> int:
    """A part becomes `c*piece`, or `c*piece + d`."""
    planes, rng = draft.planes[0], draft.rng
    value, slope, target, piece = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    in_term, rows = happens(rng, USUALLY), len(value)
    part = draw_part(parent, draw_node(parent, in_term, rng), SOMETIMES if in_term else 0.0, rng)
    part = alone(parent, draw_child(parent, 0, rng)) if words.additive else part
    measure_part(parent, planes, part, value, slope)
    for i in range(rows):
        target[i] = planes[SLOPE, 0, i] + slope[i] * value[i]
    count = _basis_outside(parent, planes, part, screen.basis)
    offset = happens(rng, SOMETIMES)
    if offset:
        count = extend_basis(screen.basis, count, slope)
    best_pieces(bank, _draw_pages(bank, rng), slope, target, count, screen, rng)

    for made in range(len(screen.picks)):
        pick, child = screen.picks[made], draft.children[made]
        if pick["score"] == 0:
            return made
        depth = open_part(child, parent, part, 1.0)
        if happens(rng, SOMETIMES * words.loosening):
            push_loose_inputs(child, words, depth, rng)
        push(child, SUM, depth, 1.0)
        push(child, TERM, depth + 1, pick["coefficient"])
        push_piece(child, bank, pick["page"], pick["place"], depth + 2)
        if offset:
            scale = pick["coefficient"] * bank.facts[pick["page"], pick["place"]]["scale"]
            for i in range(rows):
                piece[i] = (
                    target[i] - scale * slope[i] * bank.values[pick["page"], i, pick["place"]]
                )
            push(child, TERM, depth + 1, dot(piece, slope, rows) / dot(slope, slope, rows))
        close_part(child, parent, part)
    return len(screen.picks)


@helper
def _inverse(op: int, exponent: float, shift: float, z: float) -> tuple[float, float]:
    """The argument at which the outer function gives `z`, and the function's slope there."""
    if op == SUM:
        argument = math.pow(z, 1 / exponent)
        return argument, exponent * z / argument
    if op == EXP:
        if shift:  # 1/(exp(u) + shift)
            return math.log(1 / z - shift), z * (1 - shift * z)
        return math.log(z), z
    if op == LOG:
        return math.exp(z), math.exp(-z)
    if op == TANH:
        return math.atanh(z), 1 - z * z
    if op == SIN:
        return math.asin(z), math.sqrt(1 - z * z)
    return math.sin(z), 1 / math.cos(z)


@helper
def invert(
    minimise: Any,
    parent: Array,
    bank: Bank,
    words: Vocabulary,
    data: Data,
    bench: Bench,
    draft: Draft,
    screen: Screen,
) -> int:
    """A part becomes a function of a new sum, grown piece by piece on the inverted target."""
    planes, inner_planes, rng = draft.planes[0], draft.planes[1], draft.rng
    wanted, slope, target, weights = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    node = 0 if happens(rng, SOMETIMES) else draw_node(parent, True, rng)
    part, rows = draw_part(parent, node, SELDOM if node else 0.0, rng), len(wanted)
    measure_part(parent, planes, part, wanted, slope)
    peak = total = 0.0
    for i in range(rows):
        wanted[i] += planes[SLOPE, 0, i] / slope[i]
        peak, total = max(peak, abs(wanted[i])), total + math.copysign(1.0, wanted[i])

    op, exponent, shift = _INVERTIBLE[below(rng, len(_INVERTIBLE))], 1.0, 0.0
    if words.function_shares[op] == 0:
        return 0
    height = math.copysign(peak * (1 + log_uniform(rng, _HEADROOM)), total)
    if op == SUM:
        exponent = _BRACKET_EXPONENTS[2 + below(rng, len(_BRACKET_EXPONENTS) - 2)]
    elif op == EXP and happens(rng, EVENLY):
        shift = either_sign(rng)
    if op in (LOG, ASIN) or shift < 0:
        height /= log_uniform(rng, _ASIN_REACH if op == ASIN else _LOG_REACH)
    usable = 0
    for i in range(rows):
        argument, steepness = _inverse(op, exponent, shift, wanted[i] / height)
        weight = abs(slope[i] * height * steepness)
        defined = abs(argument * weight) < math.inf
        target[i], weights[i] = (argument, weight) if defined else (0.0, 0.0)
        usable += defined
    if usable < _MIN_INVERTED * rows:
        return 0

    inverted, inner = Data(data.columns, target, weights), draft.children[len(screen.picks)]
    clear(inner)
    if op == EXP or happens(rng, SOMETIMES):
        push(inner, TERM, 1, 1.0)
    pages, made, steps = (
        _draw_pages(bank, rng),
        0,
        1 + (below(rng, _MAX_PIECES) + below(rng, _MAX_PIECES)) // 2,
    )
    for step in range(steps):
        count = 0
        for i in range(rows):
            wanted[i] = target[i] * weights[i]
        if size(inner) > 1:
            if not (normalise(inner) and linearise(minimise, inner, inverted, bench, inner_planes)):
                break
            count = _basis_outside(inner, inner_planes, Part(0, 0), screen.basis)
            for i in range(rows):
                wanted[i] -= inner_planes[VALUE, 0, i] * weights[i]
        best_pieces(bank, pages, weights, wanted, count, screen, rng)
        if screen.picks[0]["score"] == 0:
            break
        push(inner, TERM, 1, screen.picks[0]["coefficient"])
        push_piece(inner, bank, screen.picks[0]["page"], screen.picks[0]["place"], 2)
        if steps <= _LOOSE_PIECES and happens(rng, EVENLY * words.loosening):
            push_loose_inputs(inner, words, 2, rng)
        if not (
            normalise(inner)
            and fit(minimise, inner, inverted, bench, _INNER_PASSES, math.inf) < math.inf
        ):
            break
        child = draft.children[made]
        depth = open_part(child, parent, part, height)
        if shift:
            push(child, SUM, depth, -1.0)
            push(child, TERM, depth + 1, shift)
            push(child, TERM, depth + 1, 1.0)
            depth += 2
        push(child, op, depth, exponent)
        push_nodes(child, inner, 1, size(inner), depth + 1)
        close_part(child, parent, part)
        made += step >= steps - 2
    return made
