"""The thresholds of `where`, in which a loss has no slope, so that the fitter cannot move them."""

import math
from collections.abc import Iterator

import numpy as np

from eqdisc import Rows
from eqdisc.expr import (
    Call,
    Const,
    Expr,
    Var,
    add,
    call,
    complexity,
    inputs_of,
    is_call,
    is_finite,
    is_number,
    map_leaves,
    simplify,
    split_term,
    terms,
    walk,
)
from eqdisc.numerics import Array, evaluate, root_mean_square
from eqdisc_hybrid.search.boundaries import boundary, simplest_between

_ROUNDING_LOSS = 1e-22  # for each row, in the target's mean square: losses this close are equal
_SIMPLE_TEST = 3  # in complexity: an input against a number
_LIMITS = {
    "tanh": (1, -1),
    "erf": (1, -1),
    "atan": (math.pi / 2, -math.pi / 2),
    "exp": (math.inf, 0),
}
_SLOPE_WIDTH, _SLOPE_SHARE = 2.0, 0.02  # a sigmoid with so few rows on its slope may be a jump
_JUMP_SLACK = 12.0  # in mean squared residuals: what a sigmoid's width can gain by fitting noise
_SLACK = 2.0  # in mean squared residuals, which is one nat: such thresholds are as good as the best


def _switches(expr: Expr) -> list[Call]:
    return [node for node in walk(expr) if is_call(node, "where")]


def _swapped(expr: Expr, old: Expr, new: Expr) -> Expr:
    if expr is old or not isinstance(expr, Call):
        return new if expr is old else expr
    return Call(expr.operator, tuple(_swapped(arg, old, new) for arg in expr.args))


def _sides(test: Expr) -> tuple[Expr, float]:
    """`u` and `t`, for the test `u > t`."""
    varying = add(*(term for term in terms(test) if inputs_of(term)))
    return varying, -sum(split_term(term)[0].value for term in terms(test) if not inputs_of(term))


def place_thresholds(expr: Expr, rows: Rows) -> Expr:
    """The formula with each threshold at the simplest number that divides the rows best."""
    for k in range(len(_switches(expr))):
        switch = _switches(expr)[k]
        (test, *branches), unit = switch.args, root_mean_square(rows.y) or 1.0
        varying = _sides(test)[0]
        errors = ((rows.y - evaluate(_swapped(expr, switch, x), rows.X)) / unit for x in branches)
        above, under = (np.nan_to_num(rows.weights * error**2, nan=math.inf) for error in errors)
        if (threshold := _best_threshold(evaluate(varying, rows.X), above, under)) is not None:
            expr = _swapped(expr, switch, Call("where", (varying - Const(threshold), *branches)))
    return expr


def with_simpler_tests(expr: Expr, X: Array) -> Expr:
    """The formula with any test that is not on one input swapped for a shorter, of equal effect."""
    for k in range(len(_switches(expr))):
        switch = _switches(expr)[k]
        test, passes = switch.args[0], evaluate(switch.args[0], X) > 0
        if complexity(test) > _SIMPLE_TEST and 0 < passes.sum() < len(X):
            found = boundary(X[passes], X[~passes], [], complexity(test) - 1)
            expr = _swapped(expr, switch, Call("where", (found or test, *switch.args[1:])))
    return expr


def _best_threshold(values: Array, above: Array, under: Array) -> float | None:
    """`above` and `under` are each row's loss on the two sides."""
    order = np.flatnonzero(np.isfinite(values))
    order = order[values[order].argsort()]
    values = values[order]
    cuts = np.flatnonzero(values[:-1] < values[1:])
    losses = np.cumsum(under[order])[cuts] + np.cumsum(above[order][::-1])[::-1][cuts + 1]
    if not (len(cuts) and np.isfinite(losses.min())):
        return None
    best = losses.argmin()
    bar = losses[best] * (1 + _SLACK / len(values)) + _ROUNDING_LOSS * len(values)
    worse = np.flatnonzero(losses > bar)
    first = worse[worse < best].max(initial=-1) + 1
    last = worse[worse > best].min(initial=len(cuts)) - 1
    return simplest_between(float(values[cuts[first]]), float(values[cuts[last] + 1]))


def with_jumps(expr: Expr, rows: Rows) -> Expr:
    """The formula with `where` for each sigmoid that the rows cannot tell from a jump."""
    for node in walk(expr):
        if not is_call(node, *_LIMITS):
            continue
        argument = evaluate(node.args[0], rows.X)
        on_slope = np.count_nonzero(np.abs(argument) < _SLOPE_WIDTH)
        if on_slope > _SLOPE_SHARE * len(argument) + 1 or not argument.min() < 0 < argument.max():
            continue
        jump = _as_jump(expr, node)
        jump = jump and place_thresholds(with_simpler_tests(jump, rows.X), rows)
        if jump and _loss(jump, rows) <= _loss(expr, rows) * (1 + _JUMP_SLACK / len(argument)):
            return with_jumps(jump, rows)
    return expr


def _as_jump(expr: Expr, sigmoid: Call) -> Expr | None:
    """A `where` in place of the largest part that is a number on either side, or else the whole."""
    owners = [node for node in walk(expr) if any(inner is sigmoid for inner in walk(node))]
    for owner in (*owners, expr):
        sides = [simplify(_swapped(owner, sigmoid, Const(x))) for x in _LIMITS[sigmoid.operator]]
        if all(map(is_finite, sides)) and all(map(is_number, sides)):
            break
    test = map_leaves(sigmoid.args[0], lambda x: Const(x.value) if isinstance(x, Const) else x)
    lead = abs(split_term(terms(test)[0])[0].value)
    test = add(*(term / Const(lead) for term in terms(test)))
    return (
        simplify(_swapped(expr, owner, Call("where", (test, *sides))))
        if all(map(is_finite, sides))
        else None
    )


def _loss(expr: Expr, rows: Rows) -> float:
    errors = (rows.y - evaluate(expr, rows.X)) / (root_mean_square(rows.y) or 1.0)
    return float(np.mean(rows.weights * errors**2)) + _ROUNDING_LOSS


def continuous_variants(expr: Expr) -> Iterator[Expr]:
    """The formula with one `where` turned into something that cannot jump."""
    for switch in _switches(expr):
        test, above, under = switch.args
        yield from (_swapped(expr, switch, call(name, above, under)) for name in ("min", "max"))
        varying, threshold = _sides(test)
        sign, (column, *others) = split_term(varying)[0].value, split_term(varying)[1] or [varying]
        if isinstance(column, Var) and not others:
            knot = Const(threshold / sign, threshold != 0)
            high, low = (above, under) if sign > 0 else (under, above)
            joined = _with(high, column, call("max", column, knot)) - _with(high, column, knot)
            yield _swapped(expr, switch, joined + _with(low, column, call("min", column, knot)))


def _with(expr: Expr, column: Var, value: Expr) -> Expr:
    return map_leaves(expr, lambda leaf: value if leaf == column else leaf)
