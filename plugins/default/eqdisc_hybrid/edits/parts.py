"""Parts of a form: some factors of one term, or some terms of one sum.

Every edit swaps one part for something else. It calls `open_part`, pushes the factors that take
the part's place, and calls `close_part`.
"""

from typing import NamedTuple

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.edits.chance import EVENLY, SOMETIMES, below, happens, uniform
from eqdisc_hybrid.forms.bench import ADJOINT, VALUE
from eqdisc_hybrid.forms.nodes import (
    ARGUMENT,
    FIRST_CALL,
    INPUT,
    SUM,
    TERM,
    bit,
    children,
    clear,
    end,
    parent_of,
    push,
    push_nodes,
    size,
)

_RANDOM_MASKS = 1 << 52  # as many bits as one draw has


class Part(NamedTuple):
    node: int
    mask: int
    """The chosen children. None chosen is 1 in a term, and 0 in a sum."""


class Draft(NamedTuple):
    """One thread's scratch for the edits of one parent."""

    planes: Array
    """The parent's linearisation, and one more for an edit's own use."""
    rows: Array
    """Four vectors over the data's rows."""
    bins: Array
    """Two short vectors, for histograms."""
    children: Array
    rng: Array


@helper
def whole(form: Array, node: int) -> Part:
    """All of a node's children."""
    return Part(node, children(form, node))


@helper
def alone(form: Array, node: int) -> Part:
    """The part that is just this node."""
    return Part(parent_of(form, node), bit(form, node))


@helper
def is_in(form: Array, part: Part, k: int) -> bool:
    """Whether node `k` is one of the part's chosen children."""
    is_next_level = k > part.node and form[k]["depth"] == form[part.node]["depth"] + 1
    return is_next_level and part.mask & bit(form, k) != 0 and parent_of(form, k) == part.node


@helper
def draw_node(form: Array, terms: bool, rng: Array) -> int:
    """A random term, or else a random node that holds a sum."""
    while True:
        node = below(rng, size(form))
        op = form[node]["op"]
        if op != INPUT and op < FIRST_CALL and (op == TERM) == terms:
            return node


@helper
def draw_child(form: Array, node: int, rng: Array) -> int:
    """The position of one of a node's children, or 0 if it has none."""
    chosen = seen = 0
    for k in range(node + 1, end(form, node)):
        if form[k]["depth"] == form[node]["depth"] + 1:
            seen += 1
            chosen = k if uniform(rng) * seen < 1 else chosen
    return chosen


@helper
def draw_part(form: Array, node: int, odds_of_none: float, rng: Array) -> Part:
    """None, one, all, all but one, or about half of a node's children."""
    every = children(form, node)
    if every == 0 or happens(rng, odds_of_none):
        return Part(node, 0)
    one = bit(form, draw_child(form, node, rng))
    if every == one or happens(rng, SOMETIMES):
        return Part(node, every)
    if happens(rng, EVENLY):
        return Part(node, one)
    return Part(
        node, every & ~one if happens(rng, EVENLY) else one | every & below(rng, _RANDOM_MASKS)
    )


@helper
def measure_part(form: Array, planes: Array, part: Part, value: Array, slope: Array) -> None:
    """The part's value on each row, and how the weighted output moves with it."""
    owner = form[part.node]
    in_term = owner["op"] == TERM
    adjoint = planes[ADJOINT, part.node if in_term or owner["op"] == ARGUMENT else part.node + 1]
    coefficient = owner["value"] if in_term else 1.0
    for i in range(len(value)):
        value[i], slope[i] = 1.0 if in_term else 0.0, coefficient * adjoint[i]
    for k in range(part.node + 1, end(form, part.node)):
        if form[k]["depth"] != owner["depth"] + 1:
            continue
        chosen, member = part.mask & bit(form, k), planes[VALUE, k]
        if in_term:
            product = value if chosen else slope
            for i in range(len(value)):
                product[i] *= member[i]
        elif chosen:
            for i in range(len(value)):
                value[i] += member[i]


@helper
def push_chosen(form: Array, source: Array, part: Part, depth: int) -> None:
    """Append the part's children, each with all that is below it."""
    for k in range(part.node + 1, end(source, part.node)):
        if is_in(source, part, k):
            push_nodes(form, source, k, end(source, k), depth)


@helper
def open_part(child: Array, parent: Array, part: Part, coefficient: float) -> int:
    """Copy the parent up to the part. Returns the depth at which to push the new factors."""
    clear(child)
    push_nodes(child, parent, 1, part.node + 1, 1)
    depth = parent[part.node]["depth"] + 1
    push_chosen(child, parent, Part(part.node, ~part.mask), depth)
    if parent[part.node]["op"] == TERM:
        child[part.node]["value"] *= coefficient
        child[part.node]["pinned"] = False
        return depth
    push(child, TERM, depth, coefficient)
    return depth + 1


@helper
def push_part(child: Array, parent: Array, part: Part, depth: int) -> None:
    """Push the part itself, as factors."""
    if parent[part.node]["op"] != TERM:
        push(child, SUM, depth, 1.0)
        depth += 1
    push_chosen(child, parent, part, depth)


@helper
def close_part(child: Array, parent: Array, part: Part) -> None:
    rest = end(parent, part.node)
    if rest < size(parent):
        push_nodes(child, parent, rest, size(parent), int(parent[rest]["depth"]))
