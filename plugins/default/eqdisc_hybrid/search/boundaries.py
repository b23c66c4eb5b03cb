"""The simplest test that tells two sets of rows apart."""

import math
import sys
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np
lazy from scipy.optimize import linprog

from eqdisc.expr import Const, Expr, Var, add, call, complexity, mul
from eqdisc.numerics import Array, evaluate

_PAIRED_INPUTS, _TRIPLED_INPUTS = 12, 7  # with more, there are thousands of formulas to try
_MAX_DIGITS = 6  # of a plane's slopes; the rows never place it more finely


def simplest_between(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between two, or else the lower."""
    if low < 0 < high:
        return 0.0
    middle, coarsest = (low + high) / 2, -math.ceil(math.log10(max(abs(low), abs(high))))
    rounded = (round(middle, coarsest + digits) for digits in range(sys.float_info.dig + 2))
    return next((number for number in rounded if low < number < high), low)


def boundary(
    inside: Array, outside: Array, hints: Sequence[Expr], longest: float = math.inf
) -> Expr | None:
    """A formula that is positive on the rows `inside` and negative on those `outside`.

    `hints` are formulas to try once single inputs have failed. The search ends at the first
    formula whose complexity would be over `longest`.
    """
    for formula in _formulas(inside, outside, hints):
        if complexity(formula) + 2 > longest:
            break
        own, other = evaluate(formula, inside), evaluate(formula, outside)
        if own.min() > other.max():
            return formula - Const(simplest_between(float(other.max()), float(own.min())))
        if own.max() < other.min():
            return Const(simplest_between(float(own.max()), float(other.min()))) - formula
    return None


def _formulas(inside: Array, outside: Array, hints: Sequence[Expr]) -> Iterator[Expr]:
    inputs = list(map(Var, range(inside.shape[1])))
    yield from inputs
    yield from (call("abs", x) for x in inputs)
    yield from hints
    pairs = inputs if len(inputs) <= _PAIRED_INPUTS else []
    for a, b in combinations(pairs, 2):
        yield from (a - b, a * b, a / b, a + b, a**2 + b**2, call("abs", a - b))
    for x in inputs:  # an interval, of either set
        for values in (inside[:, x.index], outside[:, x.index]):
            yield call(
                "abs", x - Const(float(f"{(values.min() + values.max()) / 2:.{_MAX_DIGITS}g}"))
            )
    for a, b in permutations(pairs, 2):
        yield from (a * b**2, a / b**2)
    for a, b, c in combinations(inputs if len(inputs) <= _TRIPLED_INPUTS else [], 3):
        yield from (a * b * c, a * b / c, a * c / b, b * c / a)
    for slopes in _planes(inside, outside):
        yield add(*(Const(slope) * x for slope, x in zip(slopes, inputs, strict=True)))
    if inside.min() > 0 and outside.min() > 0:
        for slopes in _planes(np.log(inside), np.log(outside)):
            yield mul(*(x ** Const(slope) for slope, x in zip(slopes, inputs, strict=True)))


def _planes(inside: Array, outside: Array) -> Iterator[list[float]]:
    """The slopes of the sparsest plane between the sets, if there is one, to ever more digits."""
    X, sides = np.vstack([inside, outside]), np.repeat([1, -1], [len(inside), len(outside)])
    spreads = np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0)
    design = sides[:, None] * np.column_stack([(X - X.mean(axis=0)) / spreads, np.ones(len(X))])
    costs = np.append(np.ones(X.shape[1]), 0.0)
    answer = linprog(np.tile(costs, 2), np.hstack([-design, design]), -np.ones(len(X)))
    if answer.success:
        weights = np.subtract(*np.split(answer.x, 2))[:-1]
        lead = np.abs(weights).argmax()
        for digits in range(1, _MAX_DIGITS + 1):
            kept = np.abs(weights / weights[lead]) > 10.0**-digits
            slopes = kept * weights / spreads / (weights[lead] / spreads[lead])
            yield [float(f"{slope:.{digits}g}") for slope in slopes]
