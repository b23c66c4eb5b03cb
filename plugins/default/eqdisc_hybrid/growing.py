"""Edits that bring in pieces from the bank. Each writes children and returns how many."""

import math
from typing import Any, NamedTuple

from eqdisc.numerics.jit import Array, helper
from eqdisc.numerics.least_squares import Data, dot
from eqdisc_hybrid.bank import Bank, Vocabulary, push_loose_inputs
from eqdisc_hybrid.chance import below, log_uniform, uniform
from eqdisc_hybrid.form import (
    ASIN,
    COS,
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
from eqdisc_hybrid.lowering import SLOPE, VALUE, Bench, fit, linearise
from eqdisc_hybrid.normalising import normalise
from eqdisc_hybrid.parts import (
    Part,
    close_part,
    draw_node,
    draw_part,
    measure_part,
    open_part,
    push_part,
)
from eqdisc_hybrid.screening import Screen, best_pieces, extend_basis

_BRACKET_EXPONENTS = (1.0, 1.0, 1.0, -1.0, -1.0, -1.0, 0.5, -0.5, 2.0, -2.0)
_INVERTIBLE = (SUM, SUM, SUM, SUM, SUM, SUM, EXP, EXP, EXP, LOG, TANH, TANH, SIN, ASIN)


class Draft(NamedTuple):
    """One thread's scratch for the edits of one parent."""

    planes: Array
    """The parent's linearisation, and one more for an edit's own use."""
    rows: Array
    """Four vectors over the data's rows."""
    children: Array
    rng: Array


@helper
def _draw_pages(bank: Bank, rng: Array) -> int:
    """The monomials, or those and two other pages."""
    others = len(bank.values) - 1
    return 1 if uniform(rng) < 0.35 else 1 | 2 << below(rng, others) | 2 << below(rng, others)


@helper
def _push_piece(child: Array, bank: Bank, pick: Any, depth: int) -> None:
    """Push a piece as one factor, which `normalise` opens."""
    piece = bank.pieces[pick["page"], pick["place"]]
    push(child, SUM, depth, 1.0)
    push_nodes(child, piece, 1, size(piece), depth + 1)


@helper
def _basis_outside(parent: Array, planes: Array, part: Part, basis: Array) -> int:
    """A basis from the constants that are neither in the part nor above it."""
    count = skip_to = 0
    for k in range(1, size(parent)):
        skip_to = end(parent, k) if part.mask >> k & 1 else skip_to
        above = part.node > 0 and k <= part.node < end(parent, k)
        if k >= skip_to and not above and (parent[k]["free"] or parent[k]["op"] == TERM):
            count = extend_basis(basis, count, planes[SLOPE, k])
    return count


@helper
def _basis_loosened(
    words: Vocabulary, effect: Array, spare: Array, basis: Array, count: int
) -> int:
    """Extend a basis with the exponents that `push_loose_inputs` would free."""
    for column in range(len(words.inputs) if len(words.inputs) <= 10 else 0):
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
    in_term = uniform(rng) < 0.65
    part = draw_part(parent, draw_node(parent, in_term, rng), 0.5 if in_term else 0.85, rng)
    measure_part(parent, planes, part, value, slope)
    exponent = 1.0
    if part.mask:
        exponent = _BRACKET_EXPONENTS[below(rng, len(_BRACKET_EXPONENTS))]
        for k in range(size(parent)):
            if in_term and part.mask == 1 << k and uniform(rng) < 0.8:
                exponent = parent[k]["value"]
    reach = 0.0
    for i in range(len(value)):
        effect[i] = slope[i] * value[i]
        direction[i] = slope[i] if exponent == 1 else effect[i] / math.pow(value[i], 1 / exponent)

    count = _basis_outside(parent, planes, Part(0, 0), screen.basis)
    loosen = in_term and uniform(rng) < 0.3 * words.loosening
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
            if uniform(rng) < 0.15 and words.function_shares[EXP] > 0:
                op, power = EXP, 1.0
            coefficient = pick["coefficient"] / power
            scale, reach = coefficient * bank.facts[pick["page"], pick["place"]]["scale"], 0.0
            for i in range(len(value)):
                reach = max(reach, -scale * bank.values[pick["page"], i, pick["place"]])
            coefficient /= max(1.0, 1.2 * reach) if power < 1 else 1.0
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
        _push_piece(child, bank, pick, depth + 2)
        if pick["page"] == 0 and uniform(rng) < 0.25 * words.loosening:
            push_loose_inputs(child, words, depth + 2, rng)
        close_part(child, parent, part)
    return len(screen.picks)


@helper
def replace(parent: Array, bank: Bank, words: Vocabulary, draft: Draft, screen: Screen) -> int:
    """A part becomes `c*piece`, or `c*piece + d`."""
    planes, rng = draft.planes[0], draft.rng
    value, slope, target, piece = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    in_term, rows = uniform(rng) < 0.7, len(value)
    part = draw_part(parent, draw_node(parent, in_term, rng), 0.25 if in_term else 0.0, rng)
    measure_part(parent, planes, part, value, slope)
    for i in range(rows):
        target[i] = planes[SLOPE, 0, i] + slope[i] * value[i]
    count = _basis_outside(parent, planes, part, screen.basis)
    offset = uniform(rng) < 0.25
    if offset:
        count = extend_basis(screen.basis, count, slope)
    best_pieces(bank, _draw_pages(bank, rng), slope, target, count, screen, rng)

    for made in range(len(screen.picks)):
        pick, child = screen.picks[made], draft.children[made]
        if pick["score"] == 0:
            return made
        depth = open_part(child, parent, part, 1.0)
        if uniform(rng) < 0.25 * words.loosening:
            push_loose_inputs(child, words, depth, rng)
        push(child, SUM, depth, 1.0)
        push(child, TERM, depth + 1, pick["coefficient"])
        _push_piece(child, bank, pick, depth + 2)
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
    if op in (SIN, COS):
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
    node = 0 if uniform(rng) < 0.3 else draw_node(parent, True, rng)
    part, rows = draw_part(parent, node, 0.1 if node else 0.0, rng), len(wanted)
    measure_part(parent, planes, part, wanted, slope)
    peak = total = 0.0
    for i in range(rows):
        wanted[i] += planes[SLOPE, 0, i] / slope[i]
        peak, total = max(peak, abs(wanted[i])), total + math.copysign(1.0, wanted[i])

    op, exponent, shift = _INVERTIBLE[below(rng, len(_INVERTIBLE))], 1.0, 0.0
    if words.function_shares[op] == 0:
        return 0
    height = math.copysign(peak * (1 + log_uniform(rng, 0.003, 0.5)), total)
    if op == SUM:
        exponent = _BRACKET_EXPONENTS[2 + below(rng, len(_BRACKET_EXPONENTS) - 2)]
    elif op == EXP and uniform(rng) < 0.4:
        shift = 1.0 if uniform(rng) < 0.5 else -1.0
    if op in (LOG, ASIN) or shift < 0:
        height /= log_uniform(rng, 1.0, 1.57 if op == ASIN else 8.0)
    usable = 0
    for i in range(rows):
        argument, steepness = _inverse(op, exponent, shift, wanted[i] / height)
        weight = abs(slope[i] * height * steepness)
        defined = abs(argument * weight) < math.inf
        target[i], weights[i] = (argument, weight) if defined else (0.0, 0.0)
        usable += defined
    if usable < 0.8 * rows:
        return 0

    inverted, inner = Data(data.columns, target, weights), draft.children[len(screen.picks)]
    clear(inner)
    if op == EXP or uniform(rng) < 0.3:
        push(inner, TERM, 1, 1.0)
    pages, made, steps = _draw_pages(bank, rng), 0, 1 + below(rng, 3) + below(rng, 5)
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
        _push_piece(inner, bank, screen.picks[0], 2)
        if steps < 4 and uniform(rng) < 0.4 * words.loosening:
            push_loose_inputs(inner, words, 2, rng)
        if not (normalise(inner) and fit(minimise, inner, inverted, bench, 6, math.inf) < math.inf):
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
