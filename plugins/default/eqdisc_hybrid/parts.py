"""Parts of a form: some factors of one term, or some terms of one sum.

Every edit swaps one part for something else. It calls `open_part`, pushes the factors that take
the part's place, and calls `close_part`.
"""

from typing import NamedTuple

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.chance import below, uniform
from eqdisc_hybrid.form import (
    INPUT,
    SUM,
    TERM,
    children,
    clear,
    end,
    push,
    push_chosen,
    push_nodes,
    size,
)
from eqdisc_hybrid.lowering import ADJOINT, VALUE


class Part(NamedTuple):
    node: int
    mask: int
    """The chosen children. None chosen is 1 in a term, and 0 in a sum."""


@helper
def draw_node(form: Array, terms: bool, rng: Array) -> int:
    """A random term, or else a random node that holds a sum."""
    while True:
        node = below(rng, size(form))
        if form[node]["op"] != INPUT and (form[node]["op"] == TERM) == terms:
            return node


@helper
def draw_member(mask: int, rng: Array) -> int:
    """The position of one of a mask's bits, or 0 if it has none."""
    chosen = seen = 0
    for k in range(64):
        if mask >> k & 1:
            seen += 1
            chosen = k if uniform(rng) * seen < 1 else chosen
    return chosen


@helper
def draw_part(form: Array, node: int, empty_share: float, rng: Array) -> Part:
    """None, one, all, all but one, or about half of a node's children."""
    every, kind = children(form, node), uniform(rng)
    if every == 0 or uniform(rng) < empty_share:
        return Part(node, 0)
    one = 1 << draw_member(every, rng)
    if kind < 0.4 or every == one:
        return Part(node, one)
    if kind < 0.8:
        return Part(node, every if kind < 0.65 else every & ~one)
    return Part(node, one | every & below(rng, 1 << 52))


@helper
def measure_part(form: Array, planes: Array, part: Part, value: Array, slope: Array) -> None:
    """The part's value on each row, and how the weighted output moves with it."""
    in_term, every = form[part.node]["op"] == TERM, children(form, part.node)
    adjoint = planes[ADJOINT, part.node if in_term else part.node + 1]
    coefficient = form[part.node]["value"] if in_term else 1.0
    for i in range(len(value)):
        value[i], slope[i] = 1.0 if in_term else 0.0, coefficient * adjoint[i]
    for k in range(part.node + 1, size(form)):
        chosen, member = part.mask >> k & 1, planes[VALUE, k]
        if in_term and every >> k & 1:
            product = value if chosen else slope
            for i in range(len(value)):
                product[i] *= member[i]
        elif chosen:
            for i in range(len(value)):
                value[i] += member[i]


@helper
def open_part(child: Array, parent: Array, part: Part, coefficient: float) -> int:
    """Copy the parent up to the part. Returns the depth at which to push the new factors."""
    clear(child)
    push_nodes(child, parent, 1, part.node + 1, 1)
    depth = parent[part.node]["depth"] + 1
    push_chosen(child, parent, children(parent, part.node) & ~part.mask, depth)
    if parent[part.node]["op"] == TERM:
        child[part.node]["value"] *= coefficient
        return depth
    push(child, TERM, depth, coefficient)
    return depth + 1


@helper
def push_part(child: Array, parent: Array, part: Part, depth: int) -> None:
    """Push the part itself, as factors."""
    if parent[part.node]["op"] != TERM:
        push(child, SUM, depth, 1.0)
        depth += 1
    push_chosen(child, parent, part.mask, depth)


@helper
def close_part(child: Array, parent: Array, part: Part) -> None:
    rest = end(parent, part.node)
    push_nodes(child, parent, rest, size(parent), int(parent[rest]["depth"]))
