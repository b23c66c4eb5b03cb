"""Laws that one linear fit can show, once they are multiplied out.

Their parts gain nothing one at a time, so edits seldom reach them: a ratio of polynomials, and a
power of a quadratic such as a distance in space.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from eqdisc.expr import ONE, Const, Expr, Var, add, mul
from eqdisc.numerics import Array

_MAX_DEGREE = 4  # of a ratio: a higher one approximates anything
_ROWS_PER_TERM = 3  # with fewer, every such fit looks good
_MAX_INPUTS = 10  # a quadratic in them has 66 terms
_OUTER_POWERS = (-1.0, -0.5, 0.5)  # a resistance, a potential and a distance
_MAX_FACTORS, _NEARLY_WHOLE = 4, 0.15  # inputs outside the quadratic, and their slopes in logs
_SIGNIFICANT = 4.0  # standard errors, for a term to be kept among dozens
_MAX_TERMS = 24  # a quadratic with more is no law
_ROUNDING = 1e-12  # the least error that a solution of these equations can be trusted to


def ratios(X: Array, y: Array) -> Iterator[Expr]:
    """For one input: `P/Q` and `sqrt(P/Q)`, from `P - y*(Q - 1) = y`."""
    degrees = range(1, min(_MAX_DEGREE, len(y) // (2 * _ROWS_PER_TERM)) + 1)
    for degree in degrees if X.shape[1] == 1 else ():
        for root in (1, 2) if y.min() > 0 else (1,):
            powers, target = X ** np.arange(degree + 1), y**root
            design = np.hstack([powers, -target[:, None] * powers[:, 1:]])
            scales = 1 / np.abs(powers).sum(axis=1)
            if np.isfinite(design).all():
                numbers = np.linalg.lstsq(scales[:, None] * design, scales * target)[0].tolist()
                above, below = numbers[: degree + 1], [1.0, *numbers[degree + 1 :]]
                sides = [add(*(c * Var(0) ** k for k, c in enumerate(cs))) for cs in (above, below)]
                yield (sides[0] / sides[1]) ** (1 / root)


def quadratic_powers(X: Array, y: Array) -> Iterator[Expr]:
    """The best `M*Q**p`, where the monomial M has the inputs with whole slopes in logarithms."""
    inputs = X.shape[1]
    if not (1 < inputs <= _MAX_INPUTS and _ROWS_PER_TERM * inputs**2 / 2 < len(y)):
        return
    if not ((y > 0).all() or (y < 0).all()) or not X.all():
        return
    logs = np.log(np.abs(X))
    slopes = np.linalg.lstsq(np.column_stack([logs, np.ones(len(y))]), np.log(np.abs(y)))[0][:-1]
    whole = np.round(slopes)
    offsets = np.where((whole != 0) & (X > 0).all(axis=0), np.abs(slopes - whole), np.inf)
    outside = [i for i in offsets.argsort()[:_MAX_FACTORS].tolist() if offsets[i] < _NEARLY_WHOLE]
    found = []
    for count in range(len(outside) + 1):
        factors = outside[:count]
        rest = np.abs(y) / np.exp(logs[:, factors] @ whole[factors])
        monomial = mul(Const(np.sign(y[0])), *(Var(i) ** Const(whole[i]) for i in factors))
        for power in _OUTER_POWERS:
            inner = [i for i in range(inputs) if i not in factors]
            error, quadratic = _quadratic(X, inner, rest ** (1 / power))
            found += [(error * abs(power), monomial * quadratic**power)] if quadratic else []
    yield from (expr for _, expr in sorted(found, key=lambda entry: entry[0])[:1])


def _quadratic(X: Array, columns: list[int], target: Array) -> tuple[float, Expr | None]:
    """The relative error of a quadratic in these columns, and its significant terms."""
    pairs = list(combinations_with_replacement([-1, *columns], 2))  # -1 is a column of ones
    X = np.column_stack([X, np.ones(len(X))])
    design = np.column_stack([X[:, i] * X[:, j] for i, j in pairs]) / target[:, None]
    if not np.isfinite(design).all():
        return np.inf, None
    inverse = np.linalg.pinv(design)
    numbers = inverse.sum(axis=1)
    error = max(float(np.std(design @ numbers - 1)), _ROUNDING)
    kept = np.flatnonzero(np.abs(numbers) > _SIGNIFICANT * error * np.linalg.norm(inverse, axis=1))
    terms = (
        mul(Const(numbers[k], True), *(Var(i) if i >= 0 else ONE for i in pairs[k])) for k in kept
    )
    return error, add(*terms) if 1 < len(kept) <= _MAX_TERMS else None
