"""A first path through a record, before any system is known: a quintic smoothing spline.

That spline is the likeliest path of a state whose third derivative is white noise, so the filter
that fits systems finds it too, with the noise of the measurements.
"""

from typing import NamedTuple

import attrs
import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from eqdisc.expr import Const, Var
from eqdisc.numerics import Array
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.noise import RESOLUTION, Noise
from eqdisc_dynamics.likelihood.path import Mesh, Path
from eqdisc_dynamics.likelihood.rates import Rates
from eqdisc_dynamics.likelihood.steps import Steps
from eqdisc_dynamics.likelihood.variances import likeliest_noise, priced_nats
from eqdisc_dynamics.record import Record

_LEAST_POINTS = 6  # in a run, to tell noise from motion; a parabola would take three of them
_WIDTHS = (0.3, 1, 3, 10, 30)  # of the smoothing, in steps: the best is refined
_NOISE_IF_UNKNOWN = 0.01  # of a state's variation, where the runs are too short to show it
_DEGREE = 5


class Smoothed(NamedTuple):
    path: Path
    rates: Array
    """By point and state."""
    noise: Noise


def smooth(record: Record) -> Smoothed:
    states, count = record.joined.copy(), record.n_states
    noise = Noise.level(np.square(_NOISE_IF_UNKNOWN * record.sizes), np.zeros(count))
    run = np.cumsum(record.firsts) - 1
    for state in range(record.n_measured):
        long = (np.bincount(run, ~np.isnan(record.states[:, state])) >= _LEAST_POINTS)[run]
        if long.any():
            states[long, state], own = _smooth_state(record.take(long), state)
            noise.measuring[state], noise.floors[state] = own.measuring[0], own.floors[0]
    mesh = Mesh.of(record, states)
    stages, rates = _curves(mesh, states)
    if record.parents:
        states[:, record.n_measured :] = rates[:, record.parents]
        stages, rates = _curves(mesh, states)
    nodes = np.ascontiguousarray(states.T)
    for state in np.flatnonzero(mesh.positive).tolist():
        for values in (nodes, stages):
            np.maximum(values[state], record.variables[state].low / 2, out=values[state])
    return Smoothed(Path(mesh, nodes, stages), rates, noise)


def _smooth_state(record: Record, state: int) -> tuple[Array, Noise]:
    """On the record's own clock, or on one that ticks at each point, as suits a log scale."""
    ticks = np.arange(len(record.t), dtype=float)
    even = np.allclose(np.diff(record.t)[~record.firsts[1:]], record.usual_step)
    clocks = [ticks] if even else [ticks, record.t / record.usual_step]
    best = min((_smoother(record, state, clock) for clock in clocks), key=priced_nats)
    return _hindsight(best).nodes[0], best.noise


def _smoother(record: Record, state: int, clock: Array) -> Filter:
    points = np.arange(len(clock))
    states, guess = np.full((len(clock), 3), np.nan), np.zeros((len(clock), 3))
    states[:, 0], guess[:, 0] = record.states[:, state], record.joined[:, state]
    size, variables = record.sizes[state], (record.variables[state],) * 3
    alone = Record(
        clock, states, states[:, :0], record.firsts, variables, np.full(3, size), (), (0, 0)
    )
    path = Path.straight(Mesh(alone, clock, points, record.firsts), guess)
    rates, unit = Rates.of((Var(1), Var(2), Const(0))), np.eye(3)
    roughness = np.median(np.square(np.diff(guess[:, 0], 2))) + np.square(RESOLUTION * size)

    def steps_on(path: Path) -> Steps:
        steps = Steps.of(rates, rates.constants, path)
        assert steps is not None
        return steps

    steps = steps_on(path)
    tried = [
        Filter.of(steps, Noise.level(roughness * unit[0], roughness * unit[2] / width**6))
        for width in _WIDTHS
    ]
    best = min(tried, key=lambda filter: filter.misfit(filter.own.errors)[0])
    # Noise that grows with the state is judged by the smoothed state, not by each measurement.
    return likeliest_noise(steps_on(_hindsight(best)), best.noise)


def _hindsight(filter: Filter) -> Path:
    return filter.next_path(filter.own, filter.steps.slopes.values, hindsight=True)


def _curves(mesh: Mesh, states: Array) -> tuple[Array, Array]:
    """The stages of a curve through the states, and its rates at each point."""
    stages, rates = Path.straight(mesh, states).stages, np.zeros_like(states)
    for run in mesh.record.runs:
        if (count := run.stop - run.start) > 1:
            degree = _DEGREE if count >= 2 * _DEGREE else min(count - 1, 2)
            curve = make_interp_spline(mesh.t[run], states[run], degree)
            stages[..., run] = np.moveaxis(curve(mesh.stage_times[:, run]), -1, 0)
            rates[run] = curve(mesh.t[run], 1)
    return stages, rates


def with_slack(smoothed: Smoothed, share: float) -> Noise:
    """The smoother's noise, and a driving noise that adds this share of it in a usual step."""
    record, noise = smoothed.path.mesh.record, smoothed.noise
    usual = noise.measuring * (1 + np.square(smoothed.path.nodes.T / noise.floors)).mean(axis=0)
    usual = np.maximum(usual, np.square(_NOISE_IF_UNKNOWN * record.sizes))
    hidden = np.arange(record.n_measured, record.n_states)
    usual[hidden] = usual[list(record.parents)] / np.square(record.sizes[list(record.parents)])
    usual[hidden] *= np.square(record.sizes[hidden])
    return attrs.evolve(noise, driving=share * usual / record.usual_step)


def roughness(path: Path) -> Array:
    """For each step, how much less than usual the smoothing is to be trusted, as at a spike."""
    nodes = path.nodes / path.mesh.record.sizes[:, None]
    bends = np.square(ndimage.convolve1d(nodes, [1, -4, 6, -4, 1])).sum(axis=0)
    bends = ndimage.maximum_filter1d(bends, _DEGREE)
    return 1 + bends / (np.median(bends) + RESOLUTION**2)
