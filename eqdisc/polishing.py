"""Shortening a fitted equation: naming constants that the data allows, tidying, and rounding."""

import math
from collections.abc import Collection

import numpy as np

from eqdisc.expr import (
    Const,
    Expr,
    exact_near,
    free_constants,
    is_call,
    number_nats,
    simplify,
    tidy,
    walk,
    with_constants,
)
from eqdisc.judging import Candidate, Judge

_ROUNDS = 4
_MAX_SNAPPED_SLOTS = 300
_DROPPED_TERM_NATS = 4.0
_COINCIDENCE_NATS = 2.5  # a coefficient lies near some named number by chance often enough
_ROUNDING_SHARE = 1e-6  # of the residual


def shorten(
    candidate: Candidate, judge: Judge, positive: Collection[int], effort: int
) -> Candidate:
    """The candidate after snapping and tidying in turn, for as long as its description shortens."""
    for round_ in range(_ROUNDS):
        before = candidate
        for limit in (math.inf, 1):
            snapped = _snap(candidate, limit)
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


def _snap(candidate: Candidate, limit: float) -> Expr | None:
    """Fix up to `limit` constants, greedily, letting the others follow by their covariance."""
    slots = free_constants(candidate.expr)
    if not 0 < len(slots) <= _MAX_SNAPPED_SLOTS:
        return None
    values = candidate.fit.constants.copy()
    covariance = candidate.fit.covariance(candidate.misfit.sigma)
    exponents = {id(node.args[1]) for node in walk(candidate.expr) if is_call(node, "pow")}
    open_slots = {i for i, slot in enumerate(slots) if not slot.name}
    fixed: set[int] = set()
    while open_slots and len(fixed) < limit:
        profit, goal, i = max(
            (
                *_best_name(
                    values[i], covariance[i, i], candidate.digits[i], id(slots[i]) in exponents
                ),
                i,
            )
            for i in open_slots
        )
        if profit <= 0:
            break
        column = covariance[:, i] / covariance[i, i]
        values += column * (goal - values[i])
        covariance = covariance - np.outer(column, covariance[i])
        values[i], covariance[i, :] = goal, 0.0
        open_slots.remove(i)
        fixed.add(i)
    constants = [Const(values[i], i not in fixed, slot.name) for i, slot in enumerate(slots)]
    return simplify(with_constants(candidate.expr, constants)) if fixed else None


def _best_name(
    value: float, variance: float, digits: float, is_exponent: bool
) -> tuple[float, float]:
    """The nats saved by the best exact value for a constant, and that value."""
    if not (0 < variance < math.inf and math.isfinite(value)):
        return 0.0, value
    sign, reach = math.copysign(1, value), min(5 * math.sqrt(variance), 0.1 * abs(value))
    prices = {0.0: -_DROPPED_TERM_NATS, sign: -1.0}
    extra = 0.0 if is_exponent else _COINCIDENCE_NATS
    prices.setdefault(float(round(value)), number_nats(round(value) or 1) + extra)
    for name in exact_near(value, reach):
        if not (is_exponent and (name.pi_power or name.root)):
            prices.setdefault(sign * name.value, name.nats + extra)
    return max(
        (digits + 0.5 - price - (value - goal) * (value - goal) / (2 * variance), goal)
        for goal, price in prices.items()
    )


def round_constants(candidate: Candidate) -> Expr:
    """The equation without the digits that move its predictions by under a millionth of the noise."""
    fit, rows = candidate.fit, len(candidate.predicted)
    slack = max(_ROUNDING_SHARE * candidate.misfit.sigma, 2e-15 * fit.scale)
    steps = math.sqrt(rows) / fit.precisions(slack)
    rounded = [
        round(value, max(-math.floor(math.log10(step)), 5 - math.floor(math.log10(abs(value)))))
        if 0 < step < math.inf and value
        else value
        for value, step in zip(fit.constants.tolist(), steps.tolist(), strict=True)
    ]
    return with_constants(candidate.expr, rounded)
