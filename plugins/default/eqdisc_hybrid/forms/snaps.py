"""A fit's covariance, and the snaps that it allows: constants to 0, exponents to halves."""

import math

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.forms.bench import Bench, slot_of
from eqdisc_hybrid.forms.cost import (
    CONSTANT_COST,
    FREE_POWER_COST,
    OTHER_POWER_COST,
    WHOLE_POWER_COST,
)
from eqdisc_hybrid.forms.nodes import ABS, COS, SIN, TERM, end, parent_of, size

_RIDGE, _TINY = 1e-12, 1e-200  # keep twin columns, and columns of zeros, invertible


@helper
def _sweep(matrix: Array, count: int, pivot: int) -> None:
    """One Gauss-Jordan step. Sweeping every pivot inverts; sweeping one again conditions on it."""
    inverse = 1 / matrix[pivot, pivot]
    for j in range(count):
        if j != pivot:
            factor = matrix[j, pivot] * inverse
            for k in range(count):
                matrix[j, k] -= factor * matrix[pivot, k]
            matrix[j, pivot] = -factor
    for k in range(count):
        matrix[pivot, k] *= inverse
    matrix[pivot, pivot] = inverse


@helper
def _offer(form: Array, k: int, choice: int) -> tuple[float, float]:
    """One of three values that node `k` might take, and the complexity that it would save."""
    node = form[k]
    if choice == 0:
        return 0.0, CONSTANT_COST + end(form, k) - k - (node["op"] == TERM)
    if node["op"] == TERM:
        op = form[parent_of(form, k)]["op"]
        is_phase = choice == 1 and end(form, k) == k + 1 and (op in (SIN, COS))
        return math.floor(node["value"] / (math.pi / 2) + 0.5) * (
            math.pi / 2
        ), CONSTANT_COST * is_phase
    step = 0.5 if choice == 2 else 1.0
    nearest = math.floor(node["value"] / step + 0.5) * step
    plain = choice == 1 and not (node["op"] == ABS and nearest % 2)
    # A half counts as a power and a root, so that a whole number wins where both will do.
    return nearest, FREE_POWER_COST - WHOLE_POWER_COST - OTHER_POWER_COST * (not plain)


@helper
def invert_gram(form: Array, bench: Bench) -> int:
    """Put the covariance of the form just fitted in `grams[1]`. Returns its count of slots."""
    gram, covariance = bench.work.grams[0], bench.work.grams[1]
    slots = 0
    for k in range(1, size(form)):
        slots += form[k]["free"]
    for j in range(slots):
        for k in range(j):
            covariance[j, k] = covariance[k, j] = gram[j, k]
        covariance[j, j] = gram[j, j] * (1 + _RIDGE) + _TINY
    for j in range(slots):
        _sweep(covariance, slots, j)
    return slots


@helper
def prune(form: Array, bench: Bench, allowance: float) -> bool:
    """Snap the form just fitted, at up to `allowance` of summed loss for each unit of cost."""
    slots, covariance, snapped = invert_gram(form, bench), bench.work.grams[1], False
    while True:
        best, chosen, goal = 0.0, 0, 0.0
        for k in range(1, size(form)):
            variance = covariance[slot_of(bench, k), slot_of(bench, k)] if form[k]["free"] else 0.0
            for choice in range(3 if variance > 0 else 0):
                value, saving = _offer(form, k, choice)
                profit = saving - (form[k]["value"] - value) ** 2 / variance / allowance
                if profit > best:
                    best, chosen, goal = profit, k, value
        if not chosen:
            return snapped
        slot, snapped = slot_of(bench, chosen), True
        move = (goal - form[chosen]["value"]) / covariance[slot, slot]
        for k in range(1, size(form)):
            form[k]["value"] += move * covariance[slot_of(bench, k), slot] if form[k]["free"] else 0
        _sweep(covariance, slots, slot)
        form[chosen]["value"], form[chosen]["free"] = goal, False
        if form[chosen]["op"] == TERM and goal != 0:
            _turn_phase(form, chosen)


@helper
def _turn_phase(form: Array, phase: int) -> None:
    """Take a phase of whole quarter turns out of its sine or cosine."""
    wave = parent_of(form, phase)
    quarter = (
        math.floor(form[phase]["value"] / (math.pi / 2) + 0.5) + (form[wave]["op"] == COS)
    ) % 4
    form[wave]["op"], form[phase]["value"] = COS if quarter % 2 else SIN, 0.0
    if quarter > 1:
        form[parent_of(form, wave)]["value"] *= math.pow(-1.0, form[wave]["value"])
