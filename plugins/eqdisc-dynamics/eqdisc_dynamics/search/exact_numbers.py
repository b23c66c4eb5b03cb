"""Constants that lie within their errors of 0, or of another small whole number."""

from collections.abc import Collection, Iterator

import numpy as np

from eqdisc import expr as ex
from eqdisc.expr import Const
from eqdisc_dynamics.likelihood.fit import Fit
from eqdisc_dynamics.likelihood.rates import Exprs

_REACH = 2.5  # standard errors
_LARGEST_INSIDE = 4  # as a frequency, an exponent or the like; a coefficient may only be 1 or -1
_WIDEST_INSIDE, _WIDEST_OUTSIDE = 0.5, 0.05  # of the reach; a rate has no reason to be whole


def with_a_whole_number(fit: Fit, states: Collection[int], coefficients: bool) -> Iterator[Exprs]:
    """The system with one such constant made exact: a term's coefficient, or one inside it."""
    errors = np.sqrt(np.abs(np.diag(fit.covariance)))[fit.rates.places]
    for state in states:
        expr, reaches = fit.exprs[state], _REACH * errors[fit.rates.owners == state]
        slots, outer = ex.free_constants(expr), [ex.split_term(t)[0] for t in ex.terms(expr)]
        for slot, reach in zip(slots, reaches, strict=True):
            whole, is_outer = round(slot.value), any(slot is number for number in outer)
            small = 0 < abs(whole) <= (1 if is_outer else _LARGEST_INSIDE)
            near = (
                abs(slot.value - whole) < reach < (_WIDEST_OUTSIDE if is_outer else _WIDEST_INSIDE)
            )
            if small and near and is_outer == coefficients and not slot.name:
                exact = ex.with_constants(expr, [Const(whole) if s is slot else s for s in slots])
                yield (*fit.exprs[:state], ex.simplify(exact), *fit.exprs[state + 1 :])


def without_slight_terms(fit: Fit, states: Collection[int], reach: float) -> Exprs:
    """The system less each term whose coefficient lies within `reach` standard errors of 0.

    They go one at a time, the slightest first, and the other constants make up for each.
    """
    rates, values, covariance = fit.rates, fit.constants.copy(), fit.covariance.copy()
    is_outer = [
        state in states and any(slot is ex.split_term(term)[0] for term in ex.terms(expr))
        for state, expr in enumerate(fit.exprs)
        for slot in ex.free_constants(expr)
    ]
    left = rates.places[is_outer].tolist()
    while left:
        scores = np.square(values[left]) / np.abs(np.diag(covariance)[left])
        if not scores.min() < reach**2:
            break
        place = left.pop(np.argmin(scores))
        pull = covariance[place] / covariance[place, place]
        values -= pull * values[place]
        covariance -= np.outer(pull, covariance[place])
        values[place] = 0
    return (
        tuple(map(ex.simplify, rates.written(values))) if len(left) < sum(is_outer) else fit.exprs
    )
