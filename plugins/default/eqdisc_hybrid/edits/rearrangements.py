"""Edits that rearrange what a form already has. Each writes one child, or returns False."""

import math

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.edits.chance import (
    EVENLY,
    SELDOM,
    SOMETIMES,
    USUALLY,
    below,
    either_sign,
    happens,
    log_uniform,
    uniform,
    weighted,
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
    push_chosen,
    push_part,
    whole,
)
from eqdisc_hybrid.edits.vocabulary import Vocabulary, push_loose_inputs
from eqdisc_hybrid.edits.wraps import draw_wrap, push_wrapped, wrapped_value
from eqdisc_hybrid.forms.bench import VALUE
from eqdisc_hybrid.forms.nodes import (
    ABS,
    ARGUMENT,
    INPUT,
    MAX,
    MIN,
    SUM,
    TERM,
    bit,
    copy,
    end,
    parent_of,
    push,
    push_input,
    push_nodes,
    size,
)

_EXPONENTS = (1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0)  # the usual ones in laws
_GENTLE_TURN, _BOLD_TURN = 1.2, 4.0  # radians; a gentle wave stays close to the part that it wraps
_MATCHED_ROWS = 32  # enough to set a wrapped part's level, which the fit then corrects
_SHAKE = (0.5, 2.0)  # enough to leave a local minimum, yet keep a constant's scale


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
def _factor_at(form: Array, node: int) -> int:
    """The node itself, or the call of which it is an argument."""
    return parent_of(form, node) if form[node]["op"] == ARGUMENT else node


@helper
def wrap(child: Array, parent: Array, words: Vocabulary, draft: Draft) -> bool:
    """A part P becomes `c*f(k*P + s) + d`; or a function gives way to another of its argument."""
    planes, rng = draft.planes[0], draft.rng
    old, slope, new, spare = draft.rows[0], draft.rows[1], draft.rows[2], draft.rows[3]
    node = draw_node(parent, happens(rng, EVENLY), rng)
    part = inner = draw_part(parent, node, 0.0, rng)
    if node and parent[node]["op"] != TERM and happens(rng, EVENLY):
        part, inner = alone(parent, _factor_at(parent, node)), whole(parent, node)
    if not inner.mask:
        return False
    measure_part(parent, planes, part, old, slope)
    measure_part(parent, planes, inner, new, spare)
    how = draw_wrap(
        new, words.function_shares, _GENTLE_TURN if happens(rng, USUALLY) else _BOLD_TURN, rng
    )
    rows = min(len(new), _MATCHED_ROWS)
    for i in range(rows):
        new[i] = wrapped_value(how, new[i])
    c, d = _match(new[:rows], old, slope, happens(rng, EVENLY))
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
    part, op = alone(parent, _factor_at(parent, node)), parent[node]["op"]
    unwrap = op == ARGUMENT or (op not in (TERM, INPUT) and op < ARGUMENT and happens(rng, EVENLY))
    inner = Part(1, 0)  # the number 1
    if unwrap:
        inner = whole(parent, node) if happens(rng, USUALLY) else draw_part(parent, node, 0.0, rng)
    measure_part(parent, planes, part, old, slope)
    measure_part(parent, planes, inner, new, spare)
    c, d = _match(new, old, slope, unwrap and happens(rng, EVENLY))
    depth = open_part(child, parent, part, 0.0 if op == TERM and happens(rng, USUALLY) else 1.0)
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
    if happens(rng, USUALLY):
        push_loose_inputs(child, words, depth, rng)
    close_part(child, parent, part)
    share = uniform(rng)
    for k in range(1, size(child)):
        node = child[k]
        positive = words.inputs[node["index"]]["positive"] if node["op"] == INPUT else False
        fractional = node["op"] == SUM and node["value"] < 1
        node["free"] |= (positive or fractional) and happens(rng, share)
        node["pinned"] &= not happens(rng, share)
    return True


@helper
def mutate(child: Array, parent: Array, words: Vocabulary, rng: Array) -> bool:
    """Change one input, function or exponent, or shake the inner constants."""
    copy(child, parent)
    k = 1 + below(rng, size(parent) - 1)
    node, op = child[k], child[k]["op"]
    child[parent_of(child, k)]["pinned"] = False
    if op == TERM:
        share = SOMETIMES * uniform(rng)
        for other in range(1, size(child)):
            if child[other]["op"] == TERM and (other == k or happens(rng, share)):
                flip = -1.0 if happens(rng, SELDOM) else 1.0
                child[other]["value"] *= flip * log_uniform(rng, _SHAKE)
                child[other]["pinned"] = False
    elif op == ABS and happens(rng, USUALLY):  # signs that cancel must all go at once
        for other in range(1, size(child)):
            child[other]["op"] = SUM if child[other]["op"] == ABS else child[other]["op"]
    elif op != ARGUMENT and happens(rng, EVENLY):
        step = node["value"] + either_sign(rng)
        node["value"] = step if happens(rng, EVENLY) else _EXPONENTS[below(rng, len(_EXPONENTS))]
        node["free"] = False
    elif op == INPUT:
        node["index"] = weighted(rng, words.input_shares)
    elif op in (MIN, MAX):
        node["op"] = MIN + MAX - op
    elif op < ARGUMENT:
        node["op"] = weighted(rng, words.function_shares)
    return op != ARGUMENT


@helper
def gather(child: Array, parent: Array, draft: Draft) -> bool:
    """Take a factor out of its term, to multiply some of the term's siblings too."""
    planes, rng = draft.planes[0], draft.rng
    term = draw_node(parent, True, rng)
    factor, total = draw_child(parent, term, rng), parent_of(parent, term)
    if not factor:
        return False
    mask, share = bit(parent, term), 2 * uniform(rng) - USUALLY  # often none, or all
    for k in range(total + 1, end(parent, total)):
        if parent[k]["depth"] == parent[term]["depth"] and happens(rng, share):
            mask |= bit(parent, k)
        elif (
            parent[k]["depth"] == parent[factor]["depth"]
            and parent[k]["key"] == parent[factor]["key"]
        ):
            mask |= bit(parent, parent_of(parent, k))
    if mask == bit(parent, term):
        return False
    part, typical = Part(total, mask), planes[VALUE, factor, below(rng, planes.shape[2])]
    depth = open_part(child, parent, part, 1.0)
    push_nodes(child, parent, factor, end(parent, factor), depth)
    push(child, SUM, depth, 1.0)
    for sibling in range(size(parent)):
        if not is_in(parent, part, sibling):
            continue
        at, divided = push(child, TERM, depth + 1, parent[sibling]["value"]), False
        for k in range(sibling + 1, end(parent, sibling)):
            if parent[k]["depth"] == parent[factor]["depth"]:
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
    moved = Part(term, draw_part(parent, term, SOMETIMES, rng).mask & ~bit(parent, bracket))
    part, row = Part(term, moved.mask | bit(parent, bracket)), below(rng, planes.shape[2])
    depth, typical = open_part(child, parent, part, 1.0), 1.0
    for k in range(size(parent)):
        typical *= math.pow(planes[VALUE, k, row], 1 / exponent) if is_in(parent, moved, k) else 1.0
    # With nothing to move in, divide through by an input that the bracket holds.
    divisor = parent[bracket + 1 + below(rng, end(parent, bracket) - bracket - 1)]
    if not moved.mask:
        if divisor["op"] != INPUT:
            return False
        push_input(child, int(divisor["index"]), depth, divisor["value"] * exponent)
    push(child, SUM, depth, exponent)
    share = EVENLY if happens(rng, EVENLY) else 1.0
    for inner in range(bracket + 1, end(parent, bracket)):
        if parent[inner]["depth"] == parent[bracket]["depth"] + 1:
            reached = not moved.mask or happens(rng, share)
            push(child, TERM, depth + 1, parent[inner]["value"] * (1.0 if reached else typical))
            push_chosen(child, parent, whole(parent, inner), depth + 2)
            if not moved.mask:
                push_input(child, int(divisor["index"]), depth + 2, -divisor["value"])
            elif reached:
                push(child, SUM, depth + 2, 1 / exponent)
                push(child, TERM, depth + 3, 1.0)
                push_chosen(child, parent, moved, depth + 4)
    close_part(child, parent, part)
    return True
