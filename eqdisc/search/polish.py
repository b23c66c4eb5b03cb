"""Shortening a fitted equation: naming constants that the data allows, tidying, and rounding."""

import math
import sys
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from eqdisc.expr import (
    Call,
    Const,
    Expr,
    call,
    exact_near,
    free_constants,
    inputs_of,
    is_call,
    is_number,
    number_nats,
    simplify,
    split_term,
    structure_nats,
    terms,
    tidy,
    walk,
    with_constants,
    with_digits,
    within_arguments,
)
from eqdisc.numerics import RESOLUTION, Array, evaluate
from eqdisc.search.judge import Candidate, Judge

_ROUNDS = 4  # of snapping and tidying; a further one has not been seen to change anything
_IDLE_SHARE = 0.05  # of the rows: a branch that fewer take may be there by chance
_TIDY_BONUS = 3.0  # nats: the shorter text is worth a little more than its nats say
_MAX_SIGMAS = 2.8  # how far a constant may be moved to give it a name: 99.5% of true names pass
_REACH_SIGMAS, _REACH_SHARE = 5.0, 0.1  # within both of these, names are looked up at all
_MAX_SNAPPED_SLOTS, _MAX_NAMED_SLOTS = 300, 15  # past these, snapping and naming are too slow
_MARK_NATS = {True: 0.5, False: 2.5}  # what marks a coefficient, or an inner constant, as free
_COINCIDENCE_NATS = 3.5  # a coefficient lies near some named number by chance often enough
# A coefficient's value depends on the units. On few rows, a chance likeness to an exact number
# could decide the form, so it must hold to many digits (here in nats).
_FEW_ROWS, _SURE_DIGITS = 60, 12.0
_MAX_WHOLE_EXPONENT, _MAX_WHOLE = 12.5, 1e4  # larger numbers are whole only by chance
_FEWEST_DIGITS = 4  # of a last resort, since the two roundings before it had about as many
_ROUNDING_SIGMAS = 0.15  # a constant's shift by rounding: it adds about 1% to its error
# On exact data, a value this near is taken if it saves so many digits more, as 611.2 would.
_ROUND_NUMBER_SIGMAS, _ROUND_NUMBER_DIGITS = 2.5, 2


def shorten(
    candidate: Candidate, judge: Judge, positive: Collection[int], effort: int
) -> Candidate:
    """The candidate after snapping and tidying in turn, for as long as its description shortens."""
    for round_ in range(_ROUNDS):
        before = candidate
        for plainer in _without_idle_branches(candidate.expr, judge.rows.X):
            if (trial := judge.fit(plainer)) and trial.nats < candidate.nats:
                candidate = trial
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
            if trial is not None and trial.nats < candidate.nats + _TIDY_BONUS:
                candidate = trial
        if candidate is before:
            break
    return candidate


def _without_idle_branches(expr: Expr, X: Array) -> Iterator[Expr]:
    """The formula with one switch replaced by a branch that nearly every row takes."""
    if is_call(expr, "min", "max", "where"):
        values = evaluate(expr, X)
        yield from (b for b in expr.args[-2:] if np.mean(evaluate(b, X) != values) < _IDLE_SHARE)
    yield from within_arguments(expr, lambda arg: _without_idle_branches(arg, X))


def without_chance_offset(candidate: Candidate, judge: Judge) -> Candidate | None:
    """The candidate less an exact term, such as `+ 1`, that the data cannot tell from 0.

    It is so cheap to write that noise alone can pay for it.
    """
    trials = filter(None, map(judge.fit, _without_an_offset(candidate.expr)))
    bar = candidate.misfit.nats + 0.5 * _MAX_SIGMAS**2 + candidate.penalty
    return next((trial for trial in trials if trial.misfit.nats + trial.penalty < bar), None)


def _without_an_offset(expr: Expr) -> Iterator[Expr]:
    if is_call(expr, "add") and is_number(last := expr.args[-1]) and not last.free:
        yield call("add", *expr.args[:-1])
    yield from within_arguments(expr, _without_an_offset)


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
    constants, inputs = free_constants(candidate.expr), len(inputs_of(candidate.expr))
    places = {id(constant): i for i, constant in enumerate(constants) if not constant.name}
    slots, few_rows = {}, len(candidate.predicted) < _FEW_ROWS
    outer = {id(split_term(term)[0]) for term in terms(candidate.expr)}
    for node in walk(Call("add", (candidate.expr,))):
        for arg in node.args if isinstance(node, Call) else ():
            if (i := places.get(id(arg))) is None:
                continue
            own = candidate.digits[i] + _MARK_NATS[id(arg) in outer]
            gone, is_exponent = node if is_call(node, "mul", "pow") else arg, is_call(node, "pow")
            lost = [places[id(c)] for c in free_constants(gone) if id(c) in places]
            dropped = 1 + max(
                own + 1, candidate.digits[lost].sum() + structure_nats(gone, inputs + 1)
            )
            may_be_named = is_exponent or not few_rows or own > _SURE_DIGITS
            slots[i] = _Slot(own, dropped, is_exponent, may_be_named)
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
        _hold(values, covariance, i, goal)
        gain += profit
        del slots[i]
        fixed.add(i)
    names = [constant.name for constant in free_constants(candidate.expr)]
    constants = [Const(values[i], i not in fixed, name) for i, name in enumerate(names)]
    return simplify(with_constants(candidate.expr, constants)) if fixed else None, gain


def _hold(values: Array, covariance: Array, slot: int, goal: float) -> None:
    """Move one constant to a goal, and the others as the fit would; both arrays change."""
    column = covariance[:, slot] / covariance[slot, slot]
    values += column * (goal - values[slot])
    covariance -= np.outer(column, covariance[slot])
    values[slot] = goal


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
    sign, reach = math.copysign(1, value), _REACH_SIGMAS * math.sqrt(variance)
    if slot.may_be_named or reach < _REACH_SHARE:  # a 1 is no number at all, and so no likeness
        savings[sign] = slot.nats + 1
    if slot.may_be_named:
        reach = min(reach, _REACH_SHARE * abs(value))
        spare = slot.nats - (0.0 if slot.is_exponent else _COINCIDENCE_NATS)
        if abs(value) < (
            _MAX_WHOLE_EXPONENT if slot.is_exponent and slot.nats < 2 * _SURE_DIGITS else _MAX_WHOLE
        ):
            savings.setdefault(float(round(value)), spare - number_nats(round(value) or 1))
        for name in exact_near(value, reach):
            rational = not (name.pi_power or name.root)
            if rational or not slot.is_exponent:
                plain = rational and name.denominator <= 2
                savings.setdefault(sign * name.value, spare - name.nats * (1 if plain else 2))
    costs = {goal: (value - goal) * (value - goal) / (2 * variance) for goal in savings}
    plausible = (goal for goal in savings if goal == 0 or costs[goal] < 0.5 * _MAX_SIGMAS**2)
    return max((savings[goal] - costs[goal], goal) for goal in plausible)


def roundings(candidate: Candidate) -> Iterator[Expr]:
    """The equation with only the digits that the data fix; then with more, in case that spoils it.

    First each constant is rounded in turn while the rest make up for it, the least certain first.
    That leans on the fit's being linear, so next each is rounded with the rest held.
    """
    fit, values = candidate.fit, candidate.fit.constants.copy()
    sigma = max(candidate.misfit.sigma, RESOLUTION * fit.scale * math.sqrt(candidate.rows))
    covariance, exact = fit.covariance(sigma), candidate.is_exact
    for i in np.argsort(np.abs(values) / np.sqrt(np.diag(covariance))).tolist():
        if 0 < covariance[i, i] < math.inf:
            _hold(values, covariance, i, _rounded(values[i], math.sqrt(covariance[i, i]), exact))
            covariance[i] = covariance[:, i] = 0
    yield with_constants(candidate.expr, values.tolist())
    held = zip(fit.constants.tolist(), (1 / fit.precisions(sigma)).tolist(), strict=True)
    yield with_constants(candidate.expr, [_rounded(value, error, False) for value, error in held])
    for digits in range(_FEWEST_DIGITS, sys.float_info.dig):  # a constraint may need more
        yield with_digits(candidate.expr, digits)


def _rounded(value: float, error: float, exact: bool) -> float:
    """The shortest decimal, of two digits or more, that the error cannot tell from the value."""
    decimals = [float(f"{value:.{digits}g}") for digits in range(2, sys.float_info.dig + 3)]
    shifts = np.abs(np.subtract(decimals, value)) / error
    plain, near = (int(np.argmax(shifts <= s)) for s in (_ROUNDING_SIGMAS, _ROUND_NUMBER_SIGMAS))
    return decimals[near if exact and plain - near >= _ROUND_NUMBER_DIGITS else plain]
