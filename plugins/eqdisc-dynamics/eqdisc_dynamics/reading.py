"""From the user's arrays or tables to a checked `Record`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import ndimage

from eqdisc import DataError, Variable
from eqdisc.columns import Table, as_numbers, label_codes
from eqdisc.numerics import Array
from eqdisc_dynamics.forcing import SMOOTH
from eqdisc_dynamics.record import Record, variation
from eqdisc_dynamics.times import as_times

MIN_POINTS = 8
_GAP = 12  # times the steps around it: over a longer one, no first guess of the states is any good
_STEPS_AROUND = 9  # whose median is the usual step there, which on a log scale keeps changing


class _Table(NamedTuple):
    """One or more runs, as they were given."""

    t: Array
    values: Array
    """The states, and then the forcing."""
    labels: Array
    names: list[str]
    n_states: int
    units: dict[str, str]
    time_unit: str


def read_record(
    t: Any,
    states: Any,
    forcing: Any = None,
    names: Sequence[str] | None = None,
    runs: str | None = None,
    units: Mapping[str, str] | None = None,
) -> tuple[Record, list[str]]:
    """The record, with smooth forcing; and notes on what was left out."""
    notes: list[str] = []
    tables = [
        _read_table(*parts, names, runs, units or {}, notes) for parts in _each(t, states, forcing)
    ]
    first = tables[0]
    for number, table in enumerate(tables, start=1):
        if (table.names, table.n_states, table.units) != (first.names, first.n_states, first.units):
            raise DataError(
                f"run {number} has the variables {_listed(table)}, but run 1 has {_listed(first)}"
            )
    times, values, firsts = _end_to_end(tables, notes)
    count = first.n_states
    if len(times) < MIN_POINTS:
        raise DataError(f"there are {len(times)} points; at least {MIN_POINTS} are needed")
    run = np.cumsum(firsts) - 1
    for place, (name, column) in enumerate(zip(first.names, values.T, strict=True)):
        counts = np.bincount(run, ~np.isnan(column))
        if place < count and counts.max() < 2:
            raise DataError(f"{name!r} is never measured twice in one run")
        if place >= count and not counts.all():
            raise DataError(f"run {counts.argmin() + 1} has no value of the forcing {name!r}")
        if place >= count and (missing := len(times) - int(counts.sum())):
            notes.append(f"The forcing {name!r} has {missing} missing values.")
    variables = tuple(
        Variable(name, float(np.nanmin(column)), float(np.nanmax(column)), first.units[name])
        for name, column in zip(first.names, values.T, strict=True)
    )
    measured, given = values[:, :count], values[:, count:]
    holds, sizes = (SMOOTH,) * given.shape[1], variation(measured)
    record = Record(times, measured, given, firsts, variables, sizes, holds, (), first.time_unit)
    return attrs.evolve(record, firsts=firsts | _gaps(record)), list(dict.fromkeys(notes))


def _listed(table: _Table) -> list[str]:
    return [f"{name} [{unit}]" if unit else name for name, unit in table.units.items()]


def _each(t: Any, states: Any, forcing: Any) -> list[tuple[Any, Any, Any]]:
    """The times, states and forcing of each table."""
    own_times = not isinstance(t, str) and len(t) > 0 and np.ndim(next(iter(t))) == 1
    listed = isinstance(states, list | tuple) and len(states) > 0
    if not (listed and (own_times or isinstance(states[0], Mapping) or np.ndim(states[0]) == 2)):
        return [(t, states, forcing)]

    def each(value: Any, shared: bool, what: str) -> list[Any]:
        if not shared and len(value) != len(states):
            raise DataError(f"there are {len(states)} runs of states, but {len(value)} of {what}")
        return [value] * len(states) if shared else list(value)

    forcings = each(forcing, forcing is None or _are_names(forcing), "forcing")
    return list(zip(each(t, not own_times, "times"), states, forcings, strict=True))


def _are_names(forcing: Any) -> bool:
    return isinstance(forcing, str) or (
        isinstance(forcing, list | tuple | set) and all(isinstance(name, str) for name in forcing)
    )


def _read_table(
    t: Any,
    states: Any,
    forcing: Any,
    names: Sequence[str] | None,
    runs: str | None,
    units: Mapping[str, str],
    notes: list[str],
) -> _Table:
    table = Table.of(states)
    columns, given, known = dict(table.columns), {}, dict(table.units)
    clock = table.find(t) if isinstance(t, str) else "t"
    times = columns.pop(clock) if isinstance(t, str) else t
    times, are_dates = as_times(times)
    notes += ["The times are dates, so the rates are per day."] * are_dates
    labels = label_codes(columns.pop(table.find(runs)))[0] if runs else np.zeros(len(times))
    if _are_names(forcing):
        keys = map(table.find, [forcing] if isinstance(forcing, str) else forcing)
        given = {key: table.columns[key] for key in keys}
        columns = {key: column for key, column in columns.items() if key not in given}
    elif forcing is not None:
        extra = Table.of(forcing)
        given = {key if extra.named else f"u{key[1:]}": c for key, c in extra.columns.items()}
        known |= extra.units
    if names and table.named:
        columns = {key: table.columns[key] for key in map(table.find, names)}
    elif names:
        if len(names) != len(columns) or len(set(names)) < len(names):
            raise DataError(f"there are {len(set(names))} names for {len(columns)} variables")
        columns = dict(zip(names, columns.values(), strict=True))
    if both := columns.keys() & given.keys():
        raise DataError(f"{min(both)!r} is both a state and a forcing")
    numbers = {}
    for name, column in (columns | given).items():
        try:
            numbers[name] = as_numbers(column, name)
        except DataError as error:
            if names or name in given:
                raise
            notes.append(f"Left out a column: {error}.")
            continue
        if (length := len(numbers[name])) != len(times):
            raise DataError(f"there are {len(times)} times, but {name!r} has {length} values")
    if len(numbers) == len(given):
        raise DataError("there is no numeric state variable")
    known |= Table.of(dict.fromkeys([clock, *numbers]), units).units if units else {}
    return _Table(
        times,
        np.column_stack(list(numbers.values())),
        labels,
        list(numbers),
        len(numbers) - len(given),
        {name: known.get(name, "") for name in numbers},
        "day" if are_dates else known.get(clock, ""),
    )


def _end_to_end(tables: list[_Table], notes: list[str]) -> tuple[Array, Array, Array]:
    """The times and values in order of run, and whether each starts one."""
    t, values, labels = (np.concatenate([table[k] for table in tables]) for k in range(3))
    source = np.repeat(np.arange(len(tables)), [len(table.t) for table in tables])
    placed = ~np.isnan(t) & ~np.isnan(labels)
    usable = placed & ~np.isnan(values).all(axis=1)
    if left_out := len(t) - int(usable.sum()):
        notes.append(f"Left out {left_out} rows that have no time, no run or no value.")
    order = np.flatnonzero(usable)
    order = order[np.lexsort((labels[order], source[order]))]
    t, values = t[order], values[order]
    firsts = (np.diff(source[order], prepend=-1) != 0) | (np.diff(labels[order], prepend=-1) != 0)
    run = np.cumsum(firsts)
    if len(wrong := np.flatnonzero(np.isinf(values).any(axis=1) | np.isinf(t))):
        raise DataError(f"run {run[wrong[0]]} holds an infinite value")
    if len(wrong := np.flatnonzero((np.diff(t) <= 0) & ~firsts[1:])):
        at = wrong[0]
        how = "repeat" if t[at + 1] == t[at] else "run backwards"
        raise DataError(
            f"the times of run {run[at]} {how} at t = {t[at]:g}; give several runs apart"
        )
    return t, values, firsts


def _gaps(record: Record) -> Array:
    """The points that come after a gap, with a stretch of close points on both sides of it."""
    inside = np.flatnonzero(~record.firsts)
    steps, gaps = record.t[inside] - record.t[inside - 1], np.zeros(len(record.t), bool)
    usual = np.maximum(
        ndimage.median_filter(steps, _STEPS_AROUND, mode="mirror"), record.usual_step
    )
    gaps[inside] = steps > _GAP * usual
    return gaps
