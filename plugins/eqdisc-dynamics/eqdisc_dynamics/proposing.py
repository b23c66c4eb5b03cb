"""Candidate right-hand sides for each state: from the weak form, and from the smoothed rates."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

import eqdisc
from eqdisc.expr import ONE, Const, Expr, Var, add, call, loosen
from eqdisc.numerics import Array, ReducedSystem, evaluate
from eqdisc_dynamics.series import Series
from eqdisc_dynamics.smoothing import Smoothed

_MAX_COMPLEXITY = 40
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


def simple_curves(points: Array) -> list[Expr]:
    """Waves, steps, decays and saturations of each input, at a few scales of its own range."""
    curves: list[Expr] = []
    for x, column in zip(map(Var, itertools.count()), points.T, strict=False):
        span, mean = float(np.ptp(column)), float(column.mean())
        if span == 0:
            continue
        for turns in (0.25, 0.5, 1.0, 2.0):
            curves += [call(wave, 2 * math.pi * turns / span * x) for wave in ("sin", "cos")]
        curves += [
            call("tanh", 4 / span * x),
            call("exp", 3 / span * x),
            call("exp", -3 / span * x),
        ]
        if column.min() > 0:
            curves += [x / (x + 0.2 * mean), x / (x + mean), x * call("log", x / mean)]
    return curves


def dense_system(series: Series, terms: list[Expr]) -> tuple[Expr, ...]:
    """Every term in every rate, fitted to the change over each pair of steps."""
    raw, terms = np.vstack([values for _, values in series.stretches]), [ONE, *terms]
    design, rates = weak_form(series, np.column_stack([evaluate(t, raw) for t in terms]), 2)
    norms = np.linalg.norm(design, axis=0) + 1e-300
    values = np.linalg.lstsq(np.nan_to_num(design / norms), rates)[0].T / norms
    return tuple(add(*(v * t for v, t in zip(row, terms, strict=True))) for row in values.tolist())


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
    points: Array, rate: Array, regressor: eqdisc.Regressor, run: eqdisc.Run
) -> list[Expr]:
    """The front of any regressor on one state's smoothed rate, its pick first."""
    result = eqdisc.discover(
        points,
        rate,
        method=regressor,
        time_limit=None if run.deadline == math.inf else max(run.seconds_left, 0.05),
        max_evaluations=run.max_evaluations,
        n_jobs=run.threads,
        random_state=run.seed,
    )
    run.spend(run.max_evaluations or 0)
    if result.interrupted:
        raise KeyboardInterrupt
    front = (result.best, *result.front)
    return [loosen(e.expr, inside=True) for e in front if e.complexity <= _MAX_COMPLEXITY]
