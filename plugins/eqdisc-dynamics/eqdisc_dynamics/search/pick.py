"""The one system to return."""

import numpy as np

from eqdisc import MethodError
from eqdisc_dynamics.likelihood.fit import Fit, fit_system
from eqdisc_dynamics.search.consensus import most_central
from eqdisc_dynamics.search.contest import Contest
from eqdisc_dynamics.search.exact_numbers import with_a_whole_number, without_slight_terms
from eqdisc_dynamics.search.regimes import calm
from eqdisc_dynamics.simulation import solved_path

_CHECKED_POINTS = 200  # of the first run
_CHECKED_SYSTEMS = 3  # of the rivals, and as many of the earlier bests
_CALLS_PER_POINT, _CALLS_ALWAYS = 150, 5000  # beyond which the solver counts as stalled
_DOUBT_NATS = 2.0  # a term that gains less than this is not worth claiming
_SLIGHT = (5.0, 2.5)  # standard errors; a term that is larger than the first pays for itself
_BLOWN_UP = 100.0  # standard deviations of a state


def pick(contest: Contest) -> Fit:
    """Of the systems that tie, the most central one that a user's solver can run."""
    rivals = contest.rivals
    if len(rivals) > 1 and not contest.best.noise.driven and not contest.best.exact.all():
        rivals = most_central(rivals, list(map(contest.nats, rivals)))
    earlier = contest.champions[-2 :: -max(len(contest.champions) // _CHECKED_SYSTEMS, 1)]
    for fit in (*rivals[:_CHECKED_SYSTEMS], *earlier):
        wrongly_driven = fit.noise.driven and not fit.noise.stochastic
        for found in (calm(fit) if wrongly_driven else None, fit):
            if found and _replays(found):
                return _sharpened(_shortest(found, contest))
    raise MethodError("every system that fits the data blows up when it is simulated")


def _shortest(fit: Fit, contest: Contest) -> Fit:
    """The fit less any term that does not pay, as a search that was cut short may leave."""
    for reach in _SLIGHT:
        if (exprs := without_slight_terms(fit, contest.free, reach)) is fit.exprs:
            break
        less = fit_system(exprs, fit.path, fit.noise)
        if less and contest.nats(less) < contest.nats(fit) + _DOUBT_NATS:
            return less
    return fit


def _sharpened(fit: Fit) -> Fit:
    """An exact fit on a finer mesh, since its steps' errors are then the largest that are left."""
    if not fit.exact.all():
        return fit
    return fit_system(fit.exprs, fit.path.split(np.ones(len(fit.errors), bool)), fit.noise) or fit


def with_unit_coefficients(fit: Fit, contest: Contest) -> Fit:
    """A coefficient within its error of 1 is 1."""
    for exprs in filter(
        contest.known.is_sound, with_a_whole_number(fit, contest.free, coefficients=True)
    ):
        exact = fit_system(exprs, fit.path, fit.noise)
        if exact and exact.nats() < fit.nats():
            return with_unit_coefficients(exact, contest)
    return fit


def _replays(fit: Fit) -> bool:
    """Whether an adaptive solver stays in bounds too: a fit's steps can leap over a pole."""
    path, record = fit.path, fit.path.mesh.record
    run = max(record.runs, key=lambda run: min(run.stop - run.start, _CHECKED_POINTS))
    if fit.noise.stochastic:
        return True
    t, fitted = record.t[run][:_CHECKED_POINTS], path.at_points[run.start, : record.n_states]
    start = np.where(np.isnan(record.states[run.start]), fitted, record.states[run.start])
    sizes = np.array([max(abs(v.low), abs(v.high)) for v in record.variables])

    def forcing(intervals: np.ndarray, times: np.ndarray) -> np.ndarray:
        return record.forcing.within(run.start + intervals, times)

    jumps = record.forcing.jumps[run][: len(t)]
    calls = _CALLS_ALWAYS + _CALLS_PER_POINT * (len(t) + jumps.sum())
    given = forcing if record.holds else None
    try:
        states = solved_path(
            fit.exprs, start, t, given, np.flatnonzero(jumps).tolist(), sizes, calls
        )
    except MethodError:
        return False
    return bool((np.abs(states - start) < _BLOWN_UP * record.sizes + sizes[: len(start)]).all())
