"""Edits that give a form a threshold. Each writes one child, or returns False."""

import math

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.edits.bank import LISTED_INPUTS, PAGE, Bank, push_piece
from eqdisc_hybrid.edits.chance import EVENLY, SOMETIMES, USUALLY, below, happens, weighted
from eqdisc_hybrid.edits.parts import (
    Draft,
    Part,
    close_part,
    draw_node,
    draw_part,
    measure_part,
    open_part,
    push_part,
    whole,
)
from eqdisc_hybrid.edits.vocabulary import Vocabulary
from eqdisc_hybrid.forms.bench import SLOPE
from eqdisc_hybrid.forms.nodes import ARGUMENT, INPUT, MAX, MIN, TERM, WHERE, push, size

BINS = 32
"""Thresholds that one pass tries. A second pass, about the best, gives the square of this."""
_TESTS = 6  # pieces that a split tries as its test, in about the time of one fit
_MIN_SIDE = 0.03  # of the weight: a branch on less would only fit a stray row
_MIN_GAIN = 12.0  # in mean squares: noise gains about this at the best of many thresholds


@helper
def _draw_switched(parent: Array, odds_of_none: float, rng: Array) -> Part:
    """Often the whole form, since that is what schemes mostly bound or switch."""
    if happens(rng, SOMETIMES):
        return whole(parent, 0)
    return draw_part(parent, draw_node(parent, happens(rng, EVENLY), rng), odds_of_none, rng)


@helper
def bound(child: Array, parent: Array, bank: Bank, words: Vocabulary, draft: Draft) -> bool:
    """A part P becomes the least or the greatest of P and a rival, which fits some one row.

    The rival is a constant, a monomial, or P with another input.
    """
    planes, value, slope, rng = draft.planes[0], draft.rows[0], draft.rows[1], draft.rng
    part, row = _draw_switched(parent, 0.0, rng), below(rng, len(value))
    measure_part(parent, planes, part, value, slope)
    wanted = value[row] + planes[SLOPE, 0, row] / slope[row]
    op = MIN if wanted < value[row] else MAX
    if not (part.mask and words.allowed[op] and abs(wanted) < math.inf):
        return False
    depth = open_part(child, parent, part, 1.0)
    push(child, op, depth, 1.0)
    push(child, ARGUMENT, depth + 1, 1.0)
    push(child, TERM, depth + 2, 1.0)
    push_part(child, parent, part, depth + 3)
    push(child, ARGUMENT, depth + 1, 1.0)
    rival = push(child, TERM, depth + 2, wanted)
    if happens(rng, SOMETIMES):
        place = 1 + weighted(rng, words.input_shares) if happens(rng, EVENLY) else below(rng, PAGE)
        place = min(place, PAGE - 1)
        child[rival]["value"] /= bank.values[0, row, place] * bank.facts[0, place]["scale"]
        push_piece(child, bank, 0, place, depth + 3)
    elif happens(rng, SOMETIMES):
        child[rival]["value"] = 1.0
        push_part(child, parent, part, depth + 3)
        old, new = weighted(rng, words.input_shares), weighted(rng, words.input_shares)
        for k in range(rival, size(child)):
            if child[k]["op"] == INPUT and child[k]["index"] == old:
                child[k]["index"] = new
    close_part(child, parent, part)
    return True


@helper
def _best_cut(
    test: Array, direction: Array, residual: Array, bins: Array
) -> tuple[float, float, float, float]:
    """The gain at the best threshold, the threshold, and the step wanted above it and below."""
    low, high = math.inf, -math.inf
    for i in range(len(residual)):
        low, high = min(low, test[i]), max(high, test[i])
    weights, pulls = bins[0], bins[1]
    best = threshold = above = under = 0.0
    for _ in range(2):
        width, weight, pull = (high - low) / BINS, 0.0, 0.0
        if not 0 < width < math.inf:
            break
        for k in range(BINS):
            weights[k] = pulls[k] = 0.0
        for i in range(len(residual)):
            k = int(min(max((test[i] - low) / width, 0), BINS - 1))
            weights[k] += direction[i] * direction[i]
            pulls[k] += direction[i] * residual[i]
        for k in range(BINS):
            weight, pull = weight + weights[k], pull + pulls[k]
        left_weight = left_pull = 0.0
        for k in range(BINS - 1):
            left_weight, left_pull = left_weight + weights[k], left_pull + pulls[k]
            right_weight, right_pull = weight - left_weight, pull - left_pull
            gain = left_pull**2 / left_weight + right_pull**2 / right_weight - pull**2 / weight
            if gain > best and min(left_weight, right_weight) > _MIN_SIDE * weight:
                best, threshold = gain, low + (k + 1) * width
                above, under = right_pull / right_weight, left_pull / left_weight
        low, high = threshold - width, threshold + width
    return best, threshold, above, under


@helper
def split(child: Array, parent: Array, bank: Bank, words: Vocabulary, draft: Draft) -> bool:
    """A part P becomes `where(piece > t, a*P, b*P)`, at the threshold that gains most."""
    planes, value, direction, rng = draft.planes[0], draft.rows[0], draft.rows[1], draft.rng
    part, residual = _draw_switched(parent, USUALLY, rng), planes[SLOPE, 0]
    measure_part(parent, planes, part, value, direction)
    level = 1.0 if part.mask or parent[part.node]["op"] == TERM else 0.0  # 0 for a new term
    needed = 0.0
    for i in range(len(value)):
        direction[i] *= value[i] if level else 1.0
        needed += _MIN_GAIN * residual[i] ** 2 / len(value)
    best, chosen = (needed, 0.0, 0.0, 0.0), 0
    for _ in range(_TESTS):
        column = weighted(rng, words.input_shares)
        place = 1 + column if happens(rng, EVENLY) and column < LISTED_INPUTS else below(rng, PAGE)
        for i in range(len(value)):
            value[i] = bank.values[0, i, place] * bank.facts[0, place]["scale"]
        cut = _best_cut(value, direction, residual, draft.bins)
        if cut[0] > best[0]:
            best, chosen = cut, place
    if not chosen:
        return False
    depth = open_part(child, parent, part, 1.0)
    push(child, WHERE, depth, 1.0)
    push(child, ARGUMENT, depth + 1, 1.0)
    push(child, TERM, depth + 2, 1.0)
    push_piece(child, bank, 0, chosen, depth + 3)
    push(child, TERM, depth + 2, -best[1])
    for step in (best[2], best[3]):
        push(child, ARGUMENT, depth + 1, 1.0)
        push(child, TERM, depth + 2, level + step)
        if part.mask:
            push_part(child, parent, part, depth + 3)
    close_part(child, parent, part)
    return True
