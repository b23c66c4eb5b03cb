"""Candidate right-hand sides for each state: from the weak form, and from the smoothed rates."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import eqdisc
from eqdisc.expr import ONE, Const, Expr, add, loosen
from eqdisc.numerics import Array, ReducedSystem, evaluate
from eqdisc_dynamics.series import Series
from eqdisc_dynamics.smoothing import Smoothed

_RIVALS = 3  # sets of terms of each size


def weak_form(series: Series, integrand: Array, width: int) -> tuple[Array, Array]:
    """Integrals against a bump over each window of `width` steps: of `integrand`, and of the rates.

    By parts, the rate's integral needs only the states, so no noisy value is differenced.
    """
    integrals, rates, first = [], [], 0
    for t, values in series.stretches:
        span = min(width, len(t) - 1)
        windows = np.arange(0, len(t) - span, max(span // 4, 1))[:, None] + np.arange(span + 1)
        middles = (t[windows][:, 1:] + t[windows][:, :-1]) / 2
        place = (middles - t[windows[:, :1]]) / (t[windows[:, -1:]] - t[windows[:, :1]])
        bump = (place * (1 - place)) ** 2
        bump /= (bump * np.diff(t[windows])).sum(axis=1, keepdims=True)
        inside = integrand[first + windows]
        integrals.append(
            np.einsum(
                "wi,wik->wk", bump * np.diff(t[windows]), (inside[:, 1:] + inside[:, :-1]) / 2
            )
        )
        rates.append(
            np.einsum("wi,wik->wk", bump, np.diff(values[windows, : series.n_states], axis=1))
        )
        first += len(t)
    return np.vstack(integrals), np.vstack(rates)


def sparse_candidates(
    series: Series,
    smoothed: Smoothed,
    points: Array,
    terms: list[Expr],
    regressor: eqdisc.SparseRegressor,
) -> list[list[Expr]]:
    """For each state, sums of the terms. `points` are the best estimate of the
    states and forcing.
    """
    terms = [ONE, *terms]
    columns = np.column_stack([evaluate(term, points) for term in terms])
    finite = np.isfinite(columns).all(axis=0) & columns.any(axis=0)
    terms, columns = list(itertools.compress(terms, finite)), columns[:, finite]
    if smoothed.noise < 1e-3:
        design, rates, spreads = columns, smoothed.rates, smoothed.spreads
    else:
        both, rates = weak_form(
            series, np.hstack([columns, smoothed.spreads]), min(max(len(points) // 8, 3), 10)
        )
        design, spreads = both[:, : len(terms)], both[:, len(terms) :]
    return [
        list(_solutions(design / spread[:, None], rate / spread, terms, regressor))
        for rate, spread in zip(rates.T, spreads.T, strict=True)
    ]


def _solutions(
    design: Array, rate: Array, terms: list[Expr], regressor: eqdisc.SparseRegressor
) -> Iterator[Expr]:
    """The regressor's path, the likeliest first."""
    rows, stacked = len(rate), np.column_stack([design, rate])
    scales = np.sqrt(np.square(stacked).mean(axis=0)) + 1e-300
    factor = np.asarray(np.linalg.qr(stacked / scales, mode="r"))
    system = ReducedSystem(factor[:, :-1], factor[:, -1], 0.0, rows)
    by_size: dict[int, dict[bytes, tuple[float, Array]]] = {}
    for point in regressor.path(system):
        values = system.refit(support := np.ravel(point.values) != 0)
        misfit = np.log(system.squared_error(values) / rows + 1e-9)
        by_size.setdefault(int(support.sum()), {})[support.tobytes()] = (
            misfit + 0.35 * support.sum(),
            values,
        )
    rivals = (
        sorted(found.values(), key=lambda pair: pair[0])[:_RIVALS] for found in by_size.values()
    )
    for _, values in sorted(itertools.chain(*rivals), key=lambda pair: pair[0]):
        yield add(
            *(
                Const(values[j] * scales[-1] / scales[j], True) * terms[j]
                for j in np.flatnonzero(values)
            )
        )


def searched_candidates(
    points: Array, smoothed: Smoothed, state: int, **settings: Any
) -> tuple[list[Expr], bool]:
    """The front of any regressor on one state's smoothed rate, and whether it was interrupted."""
    result = eqdisc.discover(points, smoothed.rates[:, state], **settings)
    front = [
        loosen(equation.expr, inside=True) for equation in result.front if equation.complexity <= 40
    ]
    return front, result.interrupted
