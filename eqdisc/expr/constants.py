"""Giving a formula's numbers names, and taking the names away."""

from itertools import count

from eqdisc.expr.tree import (
    MINUS_ONE,
    Call,
    Const,
    Expr,
    add,
    free_constants,
    is_call,
    is_number,
    map_leaves,
    mul,
    split_term,
    terms,
    walk,
    with_constants,
)


def named_constants(expr: Expr) -> dict[str, Const]:
    return {node.name: node for node in walk(expr) if isinstance(node, Const) and node.name}


def name_constants(expr: Expr, avoid: list[str]) -> Expr:
    """The same tree, with each unnamed number but a bare sign called `c0`, `c1` and so on."""
    taken = {*map(str.casefold, avoid), *named_constants(expr)}
    names = (name for i in count() if (name := f"c{i}") not in taken)

    def named(node: Expr, is_sign: bool) -> Expr:
        if isinstance(node, Call):
            return Call(
                node.operator, tuple(named(a, is_call(node, "mul", "pow")) for a in node.args)
            )
        if is_number(node) and not (is_sign and node == MINUS_ONE):
            return Const(node.value, node.free, next(names))
        return node

    return named(expr, False)


def unname_constants(expr: Expr) -> Expr:
    """The formula with plain numbers in place of named ones."""
    if not named_constants(expr):
        return expr
    return map_leaves(expr, lambda x: Const(x.value, x.free) if isinstance(x, Const) else x)


def with_digits(expr: Expr, digits: int) -> Expr:
    """The same tree, with each free constant rounded to so many significant digits."""
    return with_constants(expr, [float(f"{c.value:.{digits}g}") for c in free_constants(expr)])


def loosen(expr: Expr, inside: bool = False) -> Expr:
    """The formula with a free coefficient on each term; and, if `inside`, in functions too."""
    loose = []
    for term in terms(expr):
        coefficient, factors = split_term(term)
        if inside:
            factors = tuple(map(_loosen_inside, factors))
        scaled = any(isinstance(factor, Const) and factor.free for factor in factors)
        loose.append(mul(Const(coefficient.value, not scaled), *factors))
    return add(*loose)


def _loosen_inside(factor: Expr) -> Expr:
    if is_call(factor, "pow"):
        return Call("pow", (_loosen_inside(factor.args[0]), factor.args[1]))
    if is_call(factor, "add"):  # a bracket's scale is its owner's, so one term stays as it is
        held = next((t for t in factor.args if not split_term(t)[0].free), factor.args[0])
        return add(held, *(loosen(term, True) for term in factor.args if term is not held))
    if isinstance(factor, Call) and len(factor.args) == 1:
        return Call(factor.operator, (loosen(factor.args[0], True),))
    return factor
