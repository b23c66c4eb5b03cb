"""Shortening a fitted equation: naming constants that the data allows, tidying, and rounding."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from eqdisc.expr import (
    Call,
    Const,
    Expr,
    exact_near,
    free_constants,
    is_call,
    number_nats,
    simplify,
    split_term,
    structure_nats,
    terms,
    tidy,
    walk,
    with_constants,
)
from eqdisc.judging import Candidate, Judge
from eqdisc.numerics import Array

_ROUNDS = 4
_MAX_SIGMAS = 2.8  # how far a constant may be moved to give it a name
_MAX_SNAPPED_SLOTS, _MAX_NAMED_SLOTS = 300, 15
_COINCIDENCE_NATS = 3.5  # a coefficient lies near some named number by chance often enough
# A coefficient's value depends on the units. On few rows, a chance likeness to an exact number
# could decide the form, so it must hold to many digits (here in nats).
_FEW_ROWS, _SURE_DIGITS = 60, 12.0
_ROUNDING_SHARE = 1e-6  # of the residual


def shorten(
    candidate: Candidate, judge: Judge, positive: Collection[int], effort: int
) -> Candidate:
    """The candidate after snapping and tidying in turn, for as long as its description shortens."""
    for round_ in range(_ROUNDS):
        before = candidate
        for limit in (math.inf, 1):
            snapped = _snap(candidate, limit)[0]
            trial = None if snapped is None else judge.fit(snapped)
            if trial is not None and trial.nats < candidate.nats:
                candidate = trial
            if snapped is None or candidate is trial:
                break
        if effort and (round_ == 0 or candidate is not before):
            tidied = tidy(candidate.expr, positive, effort)
            trial = None if tidied == candidate.expr else judge.fit(tidied)
            # The shorter text is worth a little more than its nats say.
            if trial is not None and trial.nats < candidate.nats + 3:
                candidate = trial
        if candidate is before:
            break
    return candidate


def snapping_prospect(candidate: Candidate) -> tuple[Expr, float]:
    """What snapping would leave, and about how many nats it would save."""
    snapped, gain = _snap(candidate, math.inf)
    return snapped or candidate.expr, gain


class _Slot(NamedTuple):
    """What it would save to fix one constant."""

    nats: float
    """If it takes an exact value: its digits and its mark."""
    dropped_nats: float
    """If it is 0: also the term that it multiplies."""
    is_exponent: bool
    may_be_named: bool


def _slots(candidate: Candidate) -> dict[int, _Slot]:
    """Each unnamed free constant, by position."""
    constants = free_constants(candidate.expr)
    places = {id(constant): i for i, constant in enumerate(constants) if not constant.name}
    slots, few_rows = {}, len(candidate.predicted) < _FEW_ROWS
    outer = {id(split_term(term)[0]) for term in terms(candidate.expr)}
    for node in walk(Call("add", (candidate.expr,))):
        for arg in node.args if isinstance(node, Call) else ():
            if (i := places.get(id(arg))) is None:
                continue
            is_exponent, own = (
                is_call(node, "pow"),
                candidate.digits[i] + (0.5 if id(arg) in outer else 2.5),
            )
            gone = node if is_call(node, "mul", "pow") else arg
            digits = sum(
                candidate.digits[places[id(c)]] for c in free_constants(gone) if id(c) in places
            )
            dropped = max(own + 1, digits + structure_nats(gone, 3) + 1)
            slots[i] = _Slot(
                own, dropped, is_exponent, is_exponent or not few_rows or own > _SURE_DIGITS
            )
    return slots


def _snap(candidate: Candidate, limit: float) -> tuple[Expr | None, float]:
    """Fix up to `limit` constants, greedily, letting the others follow by their covariance."""
    if not 0 < len(candidate.digits) <= _MAX_SNAPPED_SLOTS:
        return None, 0.0
    values, slots = candidate.fit.constants.copy(), _slots(candidate)
    covariance = candidate.fit.covariance(candidate.misfit.sigma)
    fixed, gain = set[int](), 0.0
    while slots and len(fixed) < limit:
        if len(slots) > _MAX_NAMED_SLOTS and not candidate.is_exact:
            profit, goal, i = _best_drop(values, np.diag(covariance), slots)
        else:
            offers = ((*_best_name(values[i], covariance[i, i], s), i) for i, s in slots.items())
            profit, goal, i = max(offers)
        if profit <= 0:
            break
        column = covariance[:, i] / covariance[i, i]
        values += column * (goal - values[i])
        covariance = covariance - np.outer(column, covariance[i])
        values[i], gain = goal, gain + profit
        del slots[i]
        fixed.add(i)
    names = [constant.name for constant in free_constants(candidate.expr)]
    constants = [Const(values[i], i not in fixed, name) for i, name in enumerate(names)]
    return simplify(with_constants(candidate.expr, constants)) if fixed else None, gain


def _best_drop(
    values: Array, variances: Array, slots: dict[int, _Slot]
) -> tuple[float, float, int]:
    """As the best of `_best_name`, with 0 as the only name. It is far quicker on many slots."""
    places = list(slots)
    costs = np.square(values[places]) / (2 * variances[places])
    profits = np.where(costs >= 0, [slot.dropped_nats for slot in slots.values()] - costs, 0)
    return float(profits.max()), 0.0, places[profits.argmax()]


def _best_name(value: float, variance: float, slot: _Slot) -> tuple[float, float]:
    """The nats saved by the best exact value for a constant, and that value."""
    if not (0 < variance < math.inf and math.isfinite(value)):
        return 0.0, value
    savings = {0.0: slot.dropped_nats}
    if slot.may_be_named:
        sign, reach = math.copysign(1, value), min(5 * math.sqrt(variance), 0.1 * abs(value))
        savings[sign] = slot.nats + 1
        spare = slot.nats - (0.0 if slot.is_exponent else _COINCIDENCE_NATS)
        if abs(value) < (12.5 if slot.is_exponent and slot.nats < 2 * _SURE_DIGITS else 1e4):
            savings.setdefault(float(round(value)), spare - number_nats(round(value) or 1))
        for name in exact_near(value, reach):
            rational = not (name.pi_power or name.root)
            if rational or not slot.is_exponent:
                plain = rational and name.denominator <= 2
                savings.setdefault(sign * name.value, spare - name.nats * (1 if plain else 2))
    costs = {goal: (value - goal) * (value - goal) / (2 * variance) for goal in savings}
    plausible = (goal for goal in savings if goal == 0 or costs[goal] < 0.5 * _MAX_SIGMAS**2)
    return max((savings[goal] - costs[goal], goal) for goal in plausible)


def round_constants(candidate: Candidate) -> Expr:
    """The equation without the digits that move its predictions by under a
    millionth of the noise.
    """
    fit, rows = candidate.fit, candidate.rows
    slack = max(_ROUNDING_SHARE * candidate.misfit.sigma, 2e-14 * fit.scale)
    steps = math.sqrt(rows) / fit.precisions(slack)
    rounded = [
        round(value, max(-math.floor(math.log10(step)), 5 - math.floor(math.log10(abs(value)))))
        if 0 < step < math.inf and value
        else value
        for value, step in zip(fit.constants.tolist(), steps.tolist(), strict=True)
    ]
    return with_constants(candidate.expr, rounded)
