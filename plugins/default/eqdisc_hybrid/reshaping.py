"""Edits that rearrange what a form already has. Each writes one child, or returns False."""

import math

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.bank import Vocabulary, push_input, push_loose_inputs
from eqdisc_hybrid.chance import below, either_sign, log_uniform, uniform, weighted
from eqdisc_hybrid.form import (
    ABS,
    INPUT,
    SUM,
    TERM,
    children,
    copy,
    end,
    function_value,
    parent_of,
    push,
    push_chosen,
    push_nodes,
    size,
)
from eqdisc_hybrid.growing import Draft
from eqdisc_hybrid.lowering import VALUE
from eqdisc_hybrid.parts import (
    Part,
    close_part,
    draw_member,
    draw_node,
    draw_part,
    measure_part,
    open_part,
    push_part,
)
from eqdisc_hybrid.wrapping import draw_wrap, push_wrapped

_EXPONENTS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0)


@helper
def _match(new: Array, old: Array, slope: Array, offset: bool) -> tuple[float, float]:
    """The `c` and `d` for which `c*new + d` moves the output least from `old`."""
    weight = mean_new = mean_old = cross = square = 0.0
    for i in range(len(new)):
        w = slope[i] * slope[i]
        weight, mean_new, mean_old = weight + w, mean_new + w * new[i], mean_old + w * old[i]
        cross, square = cross + w * new[i] * old[i], square + w * new[i] * new[i]
    if not offset:
        return cross / square, 0.0
    c = (cross * weight - mean_new * mean_old) / (square * weight - mean_new * mean_new)
    return c, (mean_old - c * mean_new) / weight


@helper
def wrap(child: Array, parent: Array, words: Vocabulary, draft: Draft) -> bool:
    """A part P becomes `c*f(k*P + s) + d`; or a function gives way to another of its argument."""
    planes, rng = draft.planes[0], draft.rng
    old, slope, new, spare = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    node = draw_node(parent, uniform(rng) < 0.5, rng)
    part = inner = draw_part(parent, node, 0.0, rng)
    if node and parent[node]["op"] != TERM and uniform(rng) < 0.5:
        part, inner = Part(parent_of(parent, node), 1 << node), Part(node, children(parent, node))
    if not inner.mask:
        return False
    measure_part(parent, planes, part, old, slope)
    measure_part(parent, planes, inner, new, spare)
    how = draw_wrap(new, words.function_shares, 1.2 if uniform(rng) < 0.8 else 4.0, rng)
    rows = min(len(new), 32)  # enough to match the level
    for i in range(rows):
        new[i] = function_value(how.op, how.scale * new[i] + how.shift)
        new[i] = new[i] if how.exponent == 1 else math.pow(new[i], how.exponent)
    c, d = _match(new[:rows], old, slope, uniform(rng) < 0.4)
    depth = open_part(child, parent, part, 1.0)
    push(child, SUM, depth, 1.0)
    push(child, TERM, depth + 1, c)
    push_wrapped(child, parent, inner, how, depth + 2)
    push(child, TERM, depth + 1, d)
    close_part(child, parent, part)
    return True


@helper
def drop(child: Array, parent: Array, draft: Draft) -> bool:
    """A part becomes a constant or nothing; or a function gives way to a part of its argument."""
    planes, rng = draft.planes[0], draft.rng
    old, slope, new, spare = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    node = 1 + below(rng, size(parent) - 1)
    part = Part(parent_of(parent, node), 1 << node)
    is_term = parent[node]["op"] == TERM
    unwrap = not is_term and parent[node]["op"] != INPUT and uniform(rng) < 0.5
    inner = draw_part(parent, node, 0.0, rng) if unwrap else Part(node, 0)
    if unwrap and uniform(rng) < 0.6:
        inner = Part(node, children(parent, node))
    measure_part(parent, planes, part, old, slope)
    measure_part(parent, planes, inner if unwrap else Part(1, inner.mask), new, spare)
    c, d = _match(new, old, slope, unwrap and uniform(rng) < 0.5)
    depth = open_part(child, parent, part, 0.0 if is_term and uniform(rng) < 0.7 else 1.0)
    push(child, SUM, depth, 1.0)
    push(child, TERM, depth + 1, c)
    if unwrap:
        push_part(child, parent, inner, depth + 2)
    push(child, TERM, depth + 1, d)
    close_part(child, parent, part)
    return True


@helper
def loosen(child: Array, parent: Array, words: Vocabulary, rng: Array) -> bool:
    """Free the exponents of one term, and some of those elsewhere."""
    part = Part(draw_node(parent, True, rng), 0)
    depth = open_part(child, parent, part, 1.0)
    if uniform(rng) < 0.7:
        push_loose_inputs(child, words, depth, rng)
    close_part(child, parent, part)
    share = uniform(rng)
    for k in range(1, size(child)):
        node = child[k]
        positive = words.inputs[node["index"]]["positive"] if node["op"] == INPUT else False
        fractional = node["op"] == SUM and node["value"] < 1
        node["free"] |= (positive or fractional) and uniform(rng) < share
    return True


@helper
def mutate(child: Array, parent: Array, words: Vocabulary, rng: Array) -> bool:
    """Change one input, function or exponent, or shake the inner constants."""
    copy(child, parent)
    k = 1 + below(rng, size(parent) - 1)
    node, kind = child[k], uniform(rng)
    if node["op"] == TERM:
        for other in range(1, size(child)):
            if child[other]["op"] == TERM and (other == k or uniform(rng) < 0.3 * kind):
                flip = -1.0 if uniform(rng) < 0.15 else 1.0
                child[other]["value"] *= flip * log_uniform(rng, 0.5, 2.0)
    elif node["op"] == ABS and kind < 0.7:  # signs that cancel must all go at once
        for other in range(1, size(child)):
            child[other]["op"] = SUM if child[other]["op"] == ABS else child[other]["op"]
    elif kind < 0.4:
        step = node["value"] + either_sign(rng)
        node["value"] = step if kind < 0.2 else _EXPONENTS[below(rng, len(_EXPONENTS))]
        node["free"] = False
    elif node["op"] == INPUT:
        node["index"] = weighted(rng, words.input_shares)
    else:
        node["op"] = weighted(rng, words.function_shares)
    return True


@helper
def gather(child: Array, parent: Array, draft: Draft) -> bool:
    """Take a factor out of its term, to multiply some of the term's siblings too."""
    planes, rng = draft.planes[0], draft.rng
    term = draw_node(parent, True, rng)
    factor, total = draw_member(children(parent, term), rng), parent_of(parent, term)
    if not factor:
        return False
    siblings, mask, share = children(parent, total), 1 << term, uniform(rng) * 2 - 0.7
    for k in range(size(parent)):
        twin = (
            parent[k]["key"] == parent[factor]["key"]
            and parent[k]["depth"] == parent[factor]["depth"]
        )
        if twin:
            mask |= siblings & 1 << parent_of(parent, k)
        elif uniform(rng) < share:
            mask |= siblings & 1 << k
    if mask == 1 << term:
        return False
    part, typical = Part(total, mask), planes[VALUE, factor, below(rng, planes.shape[2])]
    depth = open_part(child, parent, part, 1.0)
    push_nodes(child, parent, factor, end(parent, factor), depth)
    push(child, SUM, depth, 1.0)
    for sibling in range(size(parent)):
        if not mask >> sibling & 1:
            continue
        at, divided = push(child, TERM, depth + 1, parent[sibling]["value"]), False
        for k in range(size(parent)):
            if children(parent, sibling) >> k & 1:
                first = size(child)
                push_nodes(child, parent, k, end(parent, k), depth + 2)
                twin = parent[k]["key"] == parent[factor]["key"] and (
                    sibling != term or k == factor
                )
                if twin and not divided and first < size(child):
                    child[first]["value"] -= parent[factor]["value"]
                    child[first]["free"], divided = False, True
        child[at]["value"] /= 1.0 if divided else typical
    close_part(child, parent, part)
    return True


@helper
def spread(child: Array, parent: Array, draft: Draft) -> bool:
    """Move factors into a bracket beside them: into all of its terms, or only some."""
    planes, rng = draft.planes[0], draft.rng
    bracket = draw_node(parent, False, rng)
    if not bracket or parent[bracket]["op"] != SUM:
        return False
    term, exponent = parent_of(parent, bracket), parent[bracket]["value"]
    moved = draw_part(parent, term, 0.3, rng).mask & ~(1 << bracket)
    part, row = Part(term, moved | 1 << bracket), below(rng, planes.shape[2])
    depth, typical = open_part(child, parent, part, 1.0), 1.0
    for k in range(size(parent)):
        typical *= math.pow(planes[VALUE, k, row], 1 / exponent) if moved >> k & 1 else 1.0
    # With nothing to move in, divide through by an input that the bracket holds.
    divisor = parent[bracket + 1 + below(rng, end(parent, bracket) - bracket - 1)]
    if not moved:
        if divisor["op"] != INPUT:
            return False
        push_input(child, int(divisor["index"]), depth, divisor["value"] * exponent)
    push(child, SUM, depth, exponent)
    share = 0.5 if uniform(rng) < 0.4 else 1.0
    for inner in range(size(parent)):
        if children(parent, bracket) >> inner & 1:
            reached = not moved or uniform(rng) < share
            push(child, TERM, depth + 1, parent[inner]["value"] * (1.0 if reached else typical))
            push_chosen(child, parent, children(parent, inner), depth + 2)
            if not moved:
                push_input(child, int(divisor["index"]), depth + 2, -divisor["value"])
            elif reached:
                push(child, SUM, depth + 2, 1 / exponent)
                push(child, TERM, depth + 3, 1.0)
                push_chosen(child, parent, moved, depth + 4)
    close_part(child, parent, part)
    return True
