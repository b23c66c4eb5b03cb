"""`discover_ode`: propose equations cheaply, then choose among whole systems by simulating them."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import eqdisc
from eqdisc.expr import Expr, free_constants, with_constants
from eqdisc.numerics import watch_compilation
from eqdisc.options import configure, describe_options
from eqdisc.result import INTERRUPTED
from eqdisc_dynamics.choosing import Chooser
from eqdisc_dynamics.proposing import (
    dense_system,
    searched_candidates,
    simple_curves,
    sparse_candidates,
)
from eqdisc_dynamics.series import Series, read_series
from eqdisc_dynamics.shooting import Fitted
from eqdisc_dynamics.smoothing import smooth
from eqdisc_dynamics.system import SECTION, System

__all__ = ["System", "discover_ode"]

_MAX_POINTS = 6000
_MAX_TERMS, _MAX_DENSE = 130, 60


def discover_ode(
    t: Any,
    states: Any,
    *,
    forcing: Any = None,
    names: Sequence[str] | None = None,
    runs: str | None = None,
    method: str | eqdisc.Regressor = "hybrid",
    library: str | eqdisc.FeatureLibrary | None = None,
    options: Mapping[str, Any] | None = None,
    time_limit: float | None = 10,
    max_evaluations: int | None = None,
    n_jobs: int = 1,
    random_state: int = 0,
) -> System:
    """Find `d(states)/dt` as formulas in the states and the forcing. See `docs/dynamics.md`."""
    started, registry = time.monotonic(), eqdisc.default_registry()
    if time_limit is not None and not time_limit > 0:
        raise eqdisc.OptionError(f"time_limit must be positive, not {time_limit!r}")
    run = eqdisc.Run(
        registry, started + 0.92 * (time_limit or math.inf), max_evaluations, random_state, n_jobs
    )
    if isinstance(method, str) and issubclass(registry.regressors[method], eqdisc.SparseRegressor):
        library = library or "polynomial"
    regressor = configure(method, library, options or {}, registry)
    series = _shortened(read_series(t, states, forcing, names, runs))
    raw = np.vstack([values for _, values in series.stretches])
    schema = eqdisc.Schema(
        tuple(
            eqdisc.Variable(n, float(c.min()), float(c.max()))
            for n, c in zip(series.names, raw.T, strict=True)
        )
    )
    with watch_compilation(run.excuse), np.errstate(all="ignore"):
        fitted = _search(series, schema, regressor, run)

    origin = {
        "system": True,
        "method": registry.regressors.name_of(regressor),
        "options": describe_options(regressor),
    }
    origin |= {
        "time_limit": time_limit,
        "random_state": random_state,
        "versions": {"eqdisc": eqdisc.__version__},
    }
    results = {}
    for state, expr in enumerate(_rounded(fitted)):
        target = eqdisc.Variable(f"d{series.names[state]}/dt")
        loss = float(np.mean(np.square(fitted.states[:, state] - raw[:, state])))
        equation = eqdisc.Equation(expr, eqdisc.Schema(schema.inputs, target), loss)
        results[target.name] = eqdisc.Result(
            (equation,), equation, (*series.notes, *run.notes), origin, {SECTION: {}}
        )
    return System(results)


def _shortened(series: Series) -> Series:
    """The series with at most `_MAX_POINTS`, from the start of each stretch."""
    total = sum(len(t) for t, _ in series.stretches)
    if total <= _MAX_POINTS:
        return series
    kept = [
        s._replace(t=s.t[:n], values=s.values[:n])
        for s in series.stretches
        for n in [max(len(s.t) * _MAX_POINTS // total, 8)]
    ]
    note = f"Used the first {_MAX_POINTS / total:.0%} of each run; thin the times if you can."
    return series._replace(stretches=kept, notes=[*series.notes, note])


def _search(series: Series, schema: eqdisc.Schema, regressor: Any, run: eqdisc.Run) -> Fitted:
    smoothed, count = smooth(series), series.n_states
    given = np.vstack([values[:, count:] for _, values in series.stretches])
    is_sparse = isinstance(regressor, eqdisc.SparseRegressor)
    sparse: Any = regressor if is_sparse else run.registry.regressors["stepwise"](max_terms=7)  # type: ignore[call-arg]
    libraries = (
        [run.registry.libraries.build(regressor.library)]
        if is_sparse
        else _polynomials(schema, run.registry)
    )
    term_lists = [list(library.terms(schema)) for library in libraries]
    curves = [] if is_sparse else simple_curves(np.hstack([smoothed.states, given]))
    chooser = Chooser(series, smoothed, [*term_lists[0], *curves])
    candidates: list[list[Expr]] = [[] for _ in range(count)]

    def offer(state: int, *lists: Sequence[Expr]) -> None:
        candidates[state] = _interleaved([*lists, candidates[state]])

    def offer_sums(states: np.ndarray) -> None:
        points = np.hstack([states, given])
        found = [sparse_candidates(series, smoothed, points, own, sparse) for own in term_lists]
        for state in range(count):
            offer(state, *(own[state] for own in found))

    def offer_searched(states: np.ndarray, share: float) -> None:
        for state in range(0 if is_sparse or chooser.exact else count):
            with run.share(share / (count - share * state)) as part:
                points = np.hstack([states, given])
                offer(state, searched_candidates(points, smoothed.rates[:, state], regressor, part))

    def improve(share: float) -> None:
        with run.share(share) as part:
            chooser.improve(candidates, part)

    try:
        offer_sums(smoothed.states)
        if len(term_lists[0]) * count <= _MAX_DENSE:
            with run.share(0.2) as part:
                chooser.thin_out(dense_system(series, term_lists[0]), part)
        improve(0.15)
        offer_searched(smoothed.states, 0.4)
        improve(0.3)
        for share in (0.5, 1.0):
            chooser.lengthen()
            if smoothed.noise > 1e-3:  # the simulation is closer to the states than the smoothing
                offer_sums(chooser.best.states)
            if share == 1:
                offer_searched(chooser.best.states, 0.55)
            improve(share)
    except KeyboardInterrupt:
        run.note(INTERRUPTED)
    if not any(map(free_constants, chooser.safe.exprs)) and chooser.best is not chooser.safe:
        raise eqdisc.MethodError("every system that fits the data blows up when it is simulated")
    return chooser.pick()


def _polynomials(schema: eqdisc.Schema, registry: eqdisc.Registry) -> list[eqdisc.FeatureLibrary]:
    """Low degrees apart, since along one trajectory higher powers can pass for them."""
    libraries = [registry.libraries["polynomial"](degree=degree) for degree in (2, 3, 1)]  # type: ignore[call-arg]
    return [library for library in libraries if library.count(schema) <= _MAX_TERMS] or libraries[
        -1:
    ]


def _interleaved(lists: Sequence[Sequence[Expr]]) -> list[Expr]:
    """The first of each list, then the second of each and so on, each form once."""
    merged: dict[str, Expr] = {}
    for rank in range(max(map(len, lists))):
        for exprs in lists:
            if rank < len(exprs):
                merged.setdefault(exprs[rank].shape, exprs[rank])
    return list(merged.values())


def _rounded(fitted: Fitted) -> list[Expr]:
    """The equations without the digits that lie far inside their constants' errors."""
    precisions, rounded = iter(fitted.precisions.tolist()), []
    for expr in fitted.exprs:
        pairs = [(slot.value, next(precisions)) for slot in free_constants(expr)]
        values = [
            round(v, 2 + math.ceil(math.log10(p))) or v if 0 < p < math.inf else v for v, p in pairs
        ]
        rounded.append(with_constants(expr, values))
    return rounded
