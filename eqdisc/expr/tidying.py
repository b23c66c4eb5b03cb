"""Rewriting a formula to the shortest equal one that a bounded search can find."""

import heapq
import math
from collections.abc import Collection
from functools import lru_cache

from eqdisc.expr.rewrites import Rewriter
from eqdisc.expr.size import complexity
from eqdisc.expr.tree import (
    ZERO,
    Call,
    Const,
    Expr,
    add,
    call,
    expand,
    is_call,
    is_number,
    map_leaves,
    split_power,
    split_term,
    terms,
)

_MAX_COMPLEXITY = 200  # a longer formula is not read, only evaluated
_WORK_PER_EFFORT = 3000  # in forms times their length
_SIGN_BLEMISH = 0.3  # of a symbol: enough to break ties
_ROUNDABOUT_BLEMISH = 2.5  # `sqrt(exp(u))` and `1/tanh(u)` save up to two symbols, but are rare
_UNITS_BLEMISH = 0.5  # to break a tie
_SHORT_DIGITS = 12  # a number is this near to so short a decimal by chance once in a thousand
_MIRRORS = frozendict(
    {name: (-1, name) for name in ("sin", "tan", "tanh", "sinh", "asin", "atan", "erf")}
    | {"cos": (1, "cos"), "cosh": (1, "cosh"), "min": (-1, "max"), "max": (-1, "min")}
)
"""A function of negated arguments is this sign times this function of the plain ones."""
_DETOUR = 12  # how much longer than the best a form may be and still be explored


def tidy(expr: Expr, positive: Collection[int] = (), effort: int = 6) -> Expr:
    """The shortest form found, trying `effort` forms beyond each improvement.

    `positive` lists the inputs that are never negative. The value is kept to about 1e-10.
    """
    if complexity(expr) > _MAX_COMPLEXITY:
        return expr
    rewriter = Rewriter(frozenset(positive))
    best, best_length = expr, _length(expr)
    queue, seen, patience = [(best_length, 0, expr)], {expr.shape}, effort
    work: float = effort * _WORK_PER_EFFORT
    while queue and patience and work > 0:
        patience -= 1
        for form in rewriter.anywhere(heapq.heappop(queue)[2]):
            if form.shape in seen:
                continue
            seen.add(form.shape)
            length = _length(form)
            work -= best_length
            if length < best_length:
                best, best_length, patience = form, length, effort
            if length < best_length + _DETOUR:
                heapq.heappush(queue, (length, len(seen), form))
    return map_leaves(best, _decimal, normalise=False)


def straighten(expr: Expr) -> Expr:
    """What is quick enough for any formula: no function opens with a minus sign that could stand
    outside it, a phase is within half a turn, and a threshold is one number.
    """
    if not isinstance(expr, Call):
        return expr
    name, args = expr.operator, [straighten(arg) for arg in expr.args]
    *parts, phase = terms(args[0])
    if name == "where":
        args[0] = expand(args[0])
    elif name in ("sin", "cos") and is_number(phase) and phase.free and math.isfinite(phase.value):
        args[0] = add(*parts, Const(math.remainder(phase.value, math.tau), True))
    varying = (term for arg in args for term in terms(arg) if not is_number(term))
    is_hinge = name in ("min", "max") and ZERO in args
    if name in _MIRRORS and not is_hinge and all(split_term(term)[0].value < 0 for term in varying):
        sign, mirror = _MIRRORS[name]
        return sign * call(mirror, *(add(*(-term for term in terms(arg))) for arg in args))
    return expr if tuple(args) == expr.args else call(name, *args)


def _decimal(leaf: Expr) -> Expr:
    """A fixed number, without the last bit that arithmetic may have given it."""
    if not is_number(leaf) or leaf.free:
        return leaf
    short = float(f"{leaf.value:.{_SHORT_DIGITS}g}")
    return Const(short) if abs(short - leaf.value) <= 2 * math.ulp(short) else leaf


def _length(expr: Expr) -> float:
    return complexity(expr) + _blemishes(expr)


@lru_cache(maxsize=4096)
def _blemishes(expr: Expr) -> float:
    """A leaning to fewer fitted constants, then to fewer signs, and to bounds that can be read."""
    if isinstance(expr, Const):
        return (
            expr.free + _SIGN_BLEMISH * (expr.value < 0) if math.isfinite(expr.value) else math.inf
        )
    if not isinstance(expr, Call):
        return 0.0
    hides_bound = int(expr.operator == "mul" and _has_bound(expr.args[-1]))
    base, exponent = split_power(expr)
    roundabout = (is_call(base, "exp") and base is not expr) or (
        is_call(base, "tanh") and exponent.value < 0
    )
    hides_bound += expr.operator == "min" and ZERO in expr.args  # a hinge is read as a `max`
    own = hides_bound + _ROUNDABOUT_BLEMISH * roundabout
    if abs(exponent.value) == 0.5:  # a root reads best with its units outside, as sqrt(1 - r**2)
        sums = (part for part in split_term(base)[1] if is_call(part, "add"))
        own += _UNITS_BLEMISH * any(not is_number(total.args[-1]) for total in sums)
    return own + sum(map(_blemishes, expr.args))


def _has_bound(expr: Expr) -> bool:
    """Whether this is a `min` or `max` against a number but 0, which a factor would hide."""
    return is_call(expr, "min", "max") and any(
        (is_number(arg) and arg != ZERO) or any(map(_has_bound, split_term(arg)[1]))
        for arg in expr.args
    )
