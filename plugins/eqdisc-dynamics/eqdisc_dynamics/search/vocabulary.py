"""The terms from which rates are made."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.expr import ONE, Expr, Var, call
from eqdisc.numerics import Array, evaluator
from eqdisc_dynamics.likelihood.description import form_nats

MAX_TERMS = 130
"""Polynomials of a degree that has more terms are left out."""
MAX_CURVES = 200
"""Enough for every curve of three inputs; with more, the last products are left out."""
_WIDEST_ANGLE = 100 * math.tau  # an input with a wider range is hardly an angle in radians
_ABOUT_ZERO = 0.1  # of an input's mean size: no further below 0, it is positive but for noise
_TURNS = (0.5, 1.5)  # of a wave over an input's range; the fit then frees its frequency
_FOLDS = 3.0  # by which a step or a decay changes over that range, in factors of e
_KNEES = (0.2, 1.0)  # of a saturation, as shares of the input's mean


@attrs.frozen(slots=False)
class Term:
    """A term but for its coefficient."""

    body: Expr
    inputs: int

    @cached_property
    def likeness(self) -> str:
        return likeness(self.body)

    @cached_property
    def evaluate(self) -> Callable[[Array], Array]:
        return evaluator(self.body)

    @cached_property
    def nats(self) -> float:
        """Its price in a sum, but for the digits."""
        return 1 + form_nats(self.body * 1.0, self.inputs)

    @cached_property
    def n_constants(self) -> int:
        return 1 + len(ex.free_constants(self.body))

    @cached_property
    def degree(self) -> float:
        """Infinite unless it is a monomial."""
        powers = [ex.split_power(factor) for factor in ex.split_term(self.body)[1]]
        plain = all(isinstance(x, Var) and ex.is_whole(p) and p.value > 0 for x, p in powers)
        return sum(power.value for _, power in powers) if plain else math.inf


def terms_of(expr: Expr, inputs: int) -> list[Term]:
    parts = map(ex.split_term, ex.terms(expr))
    return [Term(ex.mul(*factors), inputs) for number, factors in parts if number.value]


def likeness(expr: Expr) -> str:
    """Equal for formulas of one form whose inner constants are within about a third."""
    factors = (factor for term in ex.terms(expr) for factor in ex.split_term(term)[1])
    values = [slot.value for factor in factors for slot in ex.free_constants(factor)]
    return f"{expr.shape}{[v and (v > 0, round(2 * math.log2(abs(v)))) for v in values]}"


def polynomials(inputs: int, degree: int) -> list[Expr]:
    """The monomials up to this degree, or to the highest that has few enough; always the first."""
    found: list[Expr] = [ONE]
    for power in range(1, degree + 1):
        if power == 1 or math.comb(inputs + power, power) <= MAX_TERMS:
            factors = itertools.combinations_with_replacement(map(Var, range(inputs)), power)
            found += itertools.starmap(ex.mul, factors)
    return found


def curves(points: Array) -> list[Expr]:
    """Saturations, waves, decays and steps of each input; then the commonest times an input."""
    inputs = [Var(i) for i, column in enumerate(points.T) if np.ptp(column) > 0]
    common = [(x, curve) for x in inputs for curve in _common(x, points[:, x.index])]
    found = [curve for _, curve in common]
    found += [curve for x in inputs for curve in _rarer(x, points[:, x.index])]
    found += [y * curve for x, curve in common for y in inputs if y != x]
    angles = [x for x in inputs if np.ptp(points[:, x.index]) < _WIDEST_ANGLE]
    found += [call("sin", x - y) for x, y in itertools.combinations(angles, 2)]
    found += [call("sin", x) * call("cos", y) for x, y in itertools.product(angles, angles)]
    return found[:MAX_CURVES]


def _common(x: Expr, values: Array) -> Iterator[Expr]:
    span, size = float(np.ptp(values)), float(np.abs(values).mean())
    if values.min() > -_ABOUT_ZERO * size:
        yield from (x / (x + knee * size) for knee in _KNEES)
    yield from (x**power / (x**2 + size**2) for power in (0, 1, 2))
    if span < _WIDEST_ANGLE:
        yield from (call("sin", x), call("cos", x))
    yield from (call("exp", sign * _FOLDS / span * x) for sign in (1, -1))
    if values.min() > 0:
        yield from (call("sqrt", x), x**-1)


def _rarer(x: Expr, values: Array) -> Iterator[Expr]:
    span, middle = float(np.ptp(values)), float(values.min() + values.max()) / 2
    for wave, turns in itertools.product(("sin", "cos"), _TURNS):
        yield call(wave, math.tau * turns / span * x)
    yield from (call("tanh", _FOLDS / span * x + shift) for shift in (0, -_FOLDS * middle / span))
    if values.min() > 0:
        yield from (x * call("log", x), ex.power(x, ex.Const(1.5, free=True)))
    elif values.max() > 0:
        yield x * call("abs", x)
