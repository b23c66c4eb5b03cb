"""`discover_ode`: from a record to a system."""

import math
import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc.columns import find_column
from eqdisc.errors import suggestion
from eqdisc.numerics import watch_compilation
from eqdisc.options import configure, describe_options
from eqdisc.result import INTERRUPTED
from eqdisc_dynamics import long_records
from eqdisc_dynamics.forcing import HOLDS, likely_hold
from eqdisc_dynamics.likelihood.fit import Fit, fit_system
from eqdisc_dynamics.reading import read_record
from eqdisc_dynamics.record import Record
from eqdisc_dynamics.results import as_system
from eqdisc_dynamics.search.contest import Contest
from eqdisc_dynamics.search.known import Prior
from eqdisc_dynamics.search.order import find_system
from eqdisc_dynamics.search.pick import pick, with_unit_coefficients
from eqdisc_dynamics.search.strategy import Settings, reconsidered
from eqdisc_dynamics.system import System

_SEARCH_SHARE = 0.9  # of the time limit; the rest is for the pick and its error bars
_SAMPLE_VALUES, _LEAST_SAMPLE = 4000, 600  # measurements in the sample that is searched; and points
_SAMPLE_SHARES = (0.6, 0.3)  # of the search, for a record of one piece and for a longer one
_SWEPT_TERMS = 10  # for each state, the simplest, that a pass over a long record tries to add


def discover_ode(
    t: Any,
    states: Any,
    *,
    forcing: Any = None,
    names: Sequence[str] | None = None,
    runs: str | None = None,
    hold: str | Mapping[str, str] | None = None,
    order: int | None = None,
    stochastic: bool | None = None,
    units: Mapping[str, str] | None = None,
    operators: Collection[str] | None = None,
    max_complexity: int | None = None,
    guesses: Mapping[str, str | Sequence[str]] | Sequence[str] = (),
    template: Mapping[str, str] | str | None = None,
    method: str | eqdisc.Regressor = "hybrid",
    library: str | eqdisc.FeatureLibrary | None = None,
    options: Mapping[str, Any] | None = None,
    time_limit: float | None = 10,
    max_evaluations: int | None = None,
    n_jobs: int = 1,
    random_state: int | None = 0,
) -> System:
    """Find the differential equations behind a time series, and return them as a `System`.

    Args:
        t: The times; a list of them, for several runs; or the name of a table's column of times.
        states: An array with a row for each time; a list of them; or a table. NaN marks a state
            that was not measured.
        forcing: Inputs that are given and not predicted: an array, a list of arrays, or columns'
            names. To let the equations use time itself, pass it here.
        names: Names for an array's columns, or which of a table's columns are states.
        runs: The column that tells a table's runs apart.
        hold: What a forcing does between samples: `"smooth"`, `"linear"`, `"held"` or
            `"backfilled"`; or one of those for each forcing, by name. By default the fit decides.
        order: The order of every state's equation, 1 or 2. By default the fit decides.
        stochastic: Whether noise drives the system. By default the fit decides.
        units: Units by name. Times that are an array are called `t`.
        guesses: Formulas to try for every rate, or a mapping from states to their own.
        template: A formula for a state's rate, by the state's name. Its unknown functions are
            found, and a constant of one name is shared by all the templates.
        method, library, options: The method that proposes formulas, as for `discover`. A sparse
            method's default library is `polynomial`.
        operators, max_complexity, time_limit, n_jobs, random_state: As for `discover`.
        max_evaluations: As for `discover`. A fitted system counts as 100 evaluations.
    """
    started, registry = time.monotonic(), eqdisc.default_registry()
    if time_limit is not None and not time_limit > 0:
        raise eqdisc.OptionError(f"time_limit must be positive, not {time_limit!r}")
    if order not in (None, 1, 2):
        raise eqdisc.OptionError(f"order must be 1, 2 or None, not {order!r}")
    if not isinstance(stochastic, bool | None):
        raise eqdisc.OptionError(f"stochastic must be True, False or None, not {stochastic!r}")
    seed = secrets.randbits(32) if random_state is None else random_state
    deadline = started + _SEARCH_SHARE * (time_limit or math.inf)
    run = eqdisc.Run(registry, deadline, max_evaluations, seed, n_jobs)
    if isinstance(method, str) and issubclass(registry.regressors[method], eqdisc.SparseRegressor):
        library = library or (options or {}).get("library") or "polynomial"
    regressor = configure(method, library, options or {}, registry)
    is_sparse = isinstance(regressor, eqdisc.SparseRegressor)
    if time_limit is None and max_evaluations is None and not is_sparse:
        raise eqdisc.OptionError("give a time_limit or max_evaluations")
    record, notes = read_record(t, states, forcing, names, runs, units)
    given = _given_holds(hold, record.names[record.n_states :])
    holds = (given.get(k) or likely_hold(column) for k, column in enumerate(record.given.T))
    prior = Prior(operators, max_complexity, guesses, template)
    settings = Settings(regressor, prior, given, order, stochastic)
    origin = {
        "method": registry.regressors.name_of(regressor),
        "options": describe_options(regressor),
        "time_limit": time_limit,
        "random_state": seed,
        "versions": {"eqdisc": eqdisc.__version__},
    }
    with watch_compilation(run.excuse), np.errstate(all="ignore"):
        fit = _fit(attrs.evolve(record, holds=tuple(holds)), settings, run)
        return as_system(fit, [*notes, *run.notes, *[INTERRUPTED] * run.interrupted], origin)


def _given_holds(hold: str | Mapping[str, str] | None, names: list[str]) -> dict[int, str]:
    if hold and not names:
        raise eqdisc.OptionError("hold says what a forcing does between samples, and there is none")
    given = dict.fromkeys(names, hold) if isinstance(hold, str) else hold or {}
    for word in given.values():
        if word not in HOLDS:
            raise eqdisc.OptionError(f"hold cannot be {word!r}.{suggestion(str(word), HOLDS)}")
    return {names.index(find_column(name, names)): word for name, word in given.items()}


def _fit(record: Record, settings: Settings, run: eqdisc.Run) -> Fit:
    """Search a sample; look again at a larger one; and then pass over every point."""
    few = long_records.sample(record, max(_SAMPLE_VALUES // max(record.n_states, 2), _LEAST_SAMPLE))
    if few is record:
        contest = find_system(record, settings, run)
        return with_unit_coefficients(pick(contest), contest)
    many = long_records.sample(record, long_records.piece_points(record))
    with run.share(_SAMPLE_SHARES[many is not record]) as part:
        contest = find_system(few, settings, part)
    fit = pick(contest)
    try:
        return fit if run.interrupted else _revised(fit, contest, many, record, run)
    except KeyboardInterrupt:
        run.interrupted = True
        return fit


def _revised(fit: Fit, contest: Contest, many: Record, record: Record, run: eqdisc.Run) -> Fit:
    """`many` is as much of the record as can be held at once."""
    record, many = (long_records.like(own, fit) for own in (record, many))
    is_all = len(many.t) == len(record.t)
    path = long_records.path_through(many, fit, long_records.stride(many))
    if path and (is_all or fit.noise.stochastic):
        with run.share(1 if is_all else _SAMPLE_SHARES[1]) as part:
            larger = reconsidered(contest, fit, path, part)
        if larger and is_all:
            return with_unit_coefficients(pick(larger), larger)
        fit = pick(larger) if larger else fit
    elif path:
        fit = fit_system(fit.exprs, path, fit.noise) or fit
    fit, lost = long_records.swept(record, fit, [own[:_SWEPT_TERMS] for own in contest.offered])
    if lost:
        run.note(f"The system cannot follow parts of the record, with {lost:,} of its points.")
    return fit
