"""A system beside its data: plots, and the table of rates for a report."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc import DataError
from eqdisc.columns import Table
from eqdisc.numerics import Array, evaluate
from eqdisc_dynamics import long_records
from eqdisc_dynamics.likelihood.smoothing import smooth
from eqdisc_dynamics.reading import read_record
from eqdisc_dynamics.record import Record
from eqdisc_report import plots
lazy from eqdisc_dynamics.system import System

_SHOWN_POINTS = 5000  # of a longer record, a sample is shown
_SMOOTH_LINE = 400  # points in a simulated run, at the least


class _Replay(NamedTuple):
    t: Array
    states: Array
    """As measured; a rate that was not measured, as smoothed."""
    times: Array
    simulated: Array


def record_for(
    system: System, parents: list[int], t: Any, states: Any, forcing: Any, runs: str | None
) -> Record:
    """The data, with the system's states and its reading of the forcing."""
    measured = system.names[: len(system.equations) - len(parents)]
    if forcing is None and isinstance(t, str):
        forcing = list(system.holds) or None
    names = measured if isinstance(states, list) or Table.of(states).named else None
    record = read_record(t, states, forcing, names, runs)[0]
    if (record.n_states, len(record.holds)) != (len(measured), len(system.holds)):
        raise DataError(
            f"give the data as they were fitted: {', '.join([*measured, *system.holds])}"
        )
    record = attrs.evolve(record, holds=tuple(system.holds.values()))
    record = long_records.sample(record, _SHOWN_POINTS)
    with np.errstate(all="ignore"):
        return record.with_rates(parents, smooth(record).rates[:, parents]) if parents else record


def rate_table(system: System, record: Record) -> dict[str, Array]:
    """The inputs, and what the data say of each equation's target."""
    with np.errstate(all="ignore"):
        smoothed = smooth(record)
    points, rates = smoothed.path.at_points, smoothed.rates
    if system.stochastic:  # Ito's rates look forward, from states that know nothing of the future
        points[:, : record.n_measured] = record.joined[:, : record.n_measured]
        moving, steps = ~record.firsts[1:], np.diff(record.t)[~record.firsts[1:], None]
        moves, points = np.diff(points[:, : record.n_states], axis=0)[moving], points[:-1][moving]
        drift = np.column_stack([evaluate(e.expr, points) for e in system.equations])
        spreads = np.abs(moves - drift * steps) * np.sqrt(math.pi / 2 / steps)
        rates = np.hstack([moves / steps, spreads])
    return dict(zip([*system.names, *system], np.hstack([points, rates]).T, strict=True))


def series(system: System, record: Record) -> Any:
    figure, axes = plots.new_figure(record.n_measured, size=(6.4, 1.9), sharex=True)
    for t, states, times, simulated in _replays(system, record):
        for j, axis in enumerate(axes):
            axis.plot(t, states[:, j], ".", color=plots.BLUE, markersize=4)
            axis.plot(times, simulated[:, j], color=plots.ORANGE, lw=1.2)
            axis.set_ylabel(plots.plain(system.names[j]))
    labels = ["data", "a random path" if system.stochastic else "simulation"]
    axes[0].legend(labels, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    axes[-1].set_xlabel("time")
    return figure


def portrait(system: System, record: Record) -> Any:
    figure, (axis,) = plots.new_figure(size=(4.4, 4.0))
    several = record.n_states > 1
    for replay in _replays(system, record):
        for t, states, style, colour in (
            (*replay[:2], ".", plots.BLUE),
            (*replay[2:], "-", plots.ORANGE),
        ):
            second = states[:, 1] if several else np.gradient(states[:, 0], t)
            axis.plot(states[:, 0], second, style, color=colour, markersize=4, lw=1.2)
    names = system.names[0], system.names[1] if several else "rate"
    axis.set(xlabel=plots.plain(names[0]), ylabel=plots.plain(names[1]))
    return figure


def _replays(system: System, record: Record) -> Iterator[_Replay]:
    states, starts = record.states.copy(), record.joined
    if record.parents:
        with np.errstate(all="ignore"):
            starts = smooth(record).path.nodes.T
        states[:, record.n_measured :] = starts[:, record.n_measured :]
    for run in (run for run in record.runs if run.stop - run.start > 1):
        t = record.t[run]
        between = math.ceil(_SMOOTH_LINE / len(record.t))
        places = np.arange((len(t) - 1) * between + 1) / between
        times, forcing = np.interp(places, np.arange(len(t)), t), None
        if record.holds:  # at its own sample, a held value has begun and a backfilled one not ended
            forcing = record.forcing.within(run.start + np.ceil(places).astype(int), times)
            forcing[::between] = record.inputs[run]
        yield _Replay(t, states[run], times, system.simulate(starts[run.start], times, forcing))
