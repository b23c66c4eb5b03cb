"""The sizes of the noise that make a record likeliest under a linearised system."""

import attrs
import numpy as np
from scipy import optimize

from eqdisc.numerics import Array
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.noise import RESOLUTION, Noise
from eqdisc_dynamics.likelihood.steps import Steps

RELATIVE_NATS = 2.5
"""The price of saying that a state's measurements are less precise where it is larger."""
_FLOORS = (np.inf, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003)  # tried, as shares of a state's mean size
_MAX_PASSES = 30
_ENOUGH_NATS = 0.03  # in one step of the optimiser, or in a factor of e in any variance
_LOG_RANGE = 40.0  # by which one call may change a variance; it keeps the filter finite


def likeliest_noise(steps: Steps, noise: Noise) -> Filter:
    """The filter with the likeliest noise near this one. A variance of 0 stays 0."""
    found = _with_likeliest_sizes(steps, noise)
    reshaped = _with_likeliest_floors(found)
    if (reshaped.floors == noise.floors).all():
        return found
    return min(found, _with_likeliest_sizes(steps, reshaped), key=priced_nats)


def exact_nats(filter: Filter) -> float:
    """The negative log likelihood of the filter's own system and noise."""
    return filter.spread_nats + 0.5 * float(np.square(filter.own.errors).sum())


def priced_nats(filter: Filter) -> float:
    return exact_nats(filter) + RELATIVE_NATS * np.isfinite(filter.noise.floors).sum()


def _with_likeliest_sizes(steps: Steps, noise: Noise) -> Filter:
    record, best = steps.path.mesh.record, Filter.of(steps, noise)
    noise = noise.scaled(best.misfit(best.own.errors)[1], record)
    start = np.array([noise.measuring, noise.driving])
    free, least, resolved = start > 0, exact_nats(best), np.square(RESOLUTION * record.sizes)
    free[0, record.n_measured :] = False
    first = least

    def nats_and_slopes(logs: Array) -> tuple[float, Array]:
        nonlocal best, least
        sizes = start.copy()
        sizes[free] *= np.exp(logs)
        trial = Filter.of(steps, attrs.evolve(noise, measuring=sizes[0], driving=sizes[1]))
        nats, shares = exact_nats(trial), trial.shares()
        if nats < least:
            best, least = trial, nats
        slopes = 0.5 * (shares[:, 1] - shares[:, 0])
        slopes[0] *= np.nan_to_num(1 - resolved / trial.measuring)
        return (nats if np.isfinite(nats) else first + len(trial.gains)), slopes.sum(axis=1)[free]

    if free.any() and np.isfinite(first):
        limits = {"gtol": _ENOUGH_NATS, "ftol": _ENOUGH_NATS / 10 / (abs(first) + 1)}
        optimize.minimize(
            nats_and_slopes,
            np.zeros(free.sum()),
            method="L-BFGS-B",
            jac=True,
            bounds=[(-_LOG_RANGE, None)] * free.sum(),
            options=limits | {"maxfun": _MAX_PASSES},
        )
    return best


def _with_likeliest_floors(filter: Filter) -> Noise:
    """For each state, the growth with its size that best suits the noise found in it."""
    noise, path, (found, expected) = filter.noise, filter.path, filter.shares()[0]
    measuring, floors = noise.measuring.copy(), noise.floors.copy()
    for state in np.flatnonzero(expected.sum(axis=0) > 1):
        level, weights = path.forecasts[state], expected[:, state]
        squares = np.nan_to_num(found[:, state] * filter.measuring[:, state])
        options = np.multiply(_FLOORS, np.abs(path.mesh.record.joined[:, state]).mean() or 1.0)
        shapes = 1 + np.square(level / options[:, None])
        sizes = (squares / shapes).sum(axis=1) / weights.sum()
        resolved = np.square(RESOLUTION * path.mesh.record.sizes[state])
        nats = 0.5 * np.log(sizes[:, None] * shapes + resolved) @ weights
        choice = np.argmin(nats + RELATIVE_NATS * np.isfinite(options))
        measuring[state], floors[state] = sizes[choice], options[choice]
    return attrs.evolve(noise, measuring=measuring, floors=floors)
