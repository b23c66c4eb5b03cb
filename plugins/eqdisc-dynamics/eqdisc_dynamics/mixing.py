"""Proposing whole systems from how each possible term would move the best one's simulation.

Near that system the simulation is linear in every coefficient, so thousands of sets of terms can be
scored for the price of one integration, and with the noise weighed as the simulation weighs it.
"""

import heapq
import math
from collections.abc import Iterator, Sequence

import numpy as np

from eqdisc.expr import Const, Expr, add, free_constants, mul, split_term, terms
from eqdisc.numerics import Array, ReducedSystem
from eqdisc_dynamics.shooting import Fitted, Segments, form_nats

_MAX_WORK = 3e8  # instructions on one row, in the one integration
_EXPANSIONS, _ADDITIONS = 25, 3
_MAX_TERMS = 5  # for each state, on average: longer sums only approximate
_DIGIT_NATS = 3.0
_TRUSTED_SHARE = 1e-3  # of the present squared error: the linear picture says nothing below it

Support = frozenset[int]


def mixtures(
    segments: Segments, fitted: Fitted, offered: Sequence[Sequence[Expr]]
) -> Iterator[tuple[Expr, ...]]:
    """Systems made of the terms of `fitted` and of each state's `offered`, the likeliest first."""
    most = math.sqrt(_MAX_WORK / (16 * segments.steps.size)) // len(offered)
    states, bodies, present = _dictionary(fitted.exprs, offered, int(most))
    if (linear := segments.responses(fitted, states, bodies)) is None:
        return
    design, residual = linear
    usable = np.isfinite(design).all(axis=0) & design.any(axis=0)
    design = np.where(usable, design, 0)
    stacked = np.column_stack([design, residual + design @ present])
    factor = np.asarray(np.linalg.qr(stacked, mode="r"))
    system = ReducedSystem(factor[:, :-1], factor[:, -1], 0.0, len(residual))
    costs = _DIGIT_NATS + np.array([form_nats(body * 1.0, segments.n_inputs) for body in bodies])
    start = frozenset(np.flatnonzero(usable & (present != 0)).tolist())
    floor = _TRUSTED_SHARE * float(residual @ residual)
    for support in _ranked_supports(system, costs, start, floor, _MAX_TERMS * len(offered)):
        values = system.refit(np.isin(np.arange(len(bodies)), list(support)))
        yield tuple(
            add(*(Const(values[j], True) * bodies[j] for j in support if states[j] == state))
            for state in range(len(offered))
        )


def _dictionary(
    exprs: Sequence[Expr], offered: Sequence[Sequence[Expr]], most: int
) -> tuple[list[int], list[Expr], Array]:
    """Each distinct term's state, body and present coefficient, with `most` new ones a state."""
    found: dict[tuple[int, str], tuple[int, Expr, float]] = {}
    for state, (own, others) in enumerate(zip(exprs, offered, strict=True)):
        for place, (coefficient, factors) in enumerate(map(split_term, terms(own))):
            key = (state, _likeness(mul(*factors)))
            key = (state, str(place)) if key in found else key
            found[key] = (state, mul(*factors), coefficient.value)
        limit = len(found) + most
        for body in (mul(*split_term(term)[1]) for expr in others for term in terms(expr)):
            if len(found) < limit:
                found.setdefault((state, _likeness(body)), (state, body, 0.0))
    states, bodies, present = zip(*found.values(), strict=True)
    return list(states), list(bodies), np.array(present)


def _likeness(body: Expr) -> str:
    """Equal for terms of one form whose constants are within about a third of each other."""
    values = np.array([slot.value for slot in free_constants(body)])
    return f"{body.shape}{np.sign(values)}{np.round(2 * np.log2(np.abs(values) + 1e-300))}"


def _ranked_supports(
    system: ReducedSystem, costs: Array, start: Support, floor: float, most: int
) -> list[Support]:
    """Sets of columns by description length, from a best-first walk of drops, adds and swaps."""
    norms = np.square(system.matrix).sum(axis=0)
    scores: dict[Support, float] = {}
    frontier: list[tuple[float, list[int]]] = []

    def record(support: Support, error: float) -> None:
        if support not in scores:
            nats = 0.5 * system.rows * math.log(max(error, 0) + floor + 1e-300)
            scores[support] = nats + costs[list(support)].sum()
            heapq.heappush(frontier, (scores[support], sorted(support)))

    def record_with_additions(support: Support) -> None:
        basis = np.linalg.qr(system.matrix[:, sorted(support)])[0]
        left, residual = (a - basis @ (basis.T @ a) for a in (system.matrix, system.target))
        novelty, error = np.square(left).sum(axis=0), float(residual @ residual)
        gains = np.square(residual @ left) / np.where(novelty > 1e-16 * norms, novelty, np.inf)
        record(support, error)
        nats = 0.5 * system.rows * np.log(np.maximum(error - gains, 0) + floor + 1e-300) + costs
        for j in np.argsort(nats)[:_ADDITIONS].tolist():
            if gains[j] > 0 and len(support) < most:
                record(support | {j}, error - gains[j])

    record_with_additions(start)
    for _ in range(_EXPANSIONS + len(start)):
        if frontier:
            support = frozenset(heapq.heappop(frontier)[1])
            for base in (support, *(support - {j} for j in support)):
                record_with_additions(base)
    return sorted(scores, key=scores.__getitem__)
