"""The user's runs, checked and cut at their gaps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from eqdisc import DataError
from eqdisc.columns import Table, as_numbers, label_codes
from eqdisc.numerics import Array

MIN_POINTS = 8
_GAP = 12  # times the usual step, beyond which a run is taken as two


class Stretch(NamedTuple):
    """Part of a run with no gap. `values` has the states, and then the forcing."""

    t: Array
    values: Array


class Series(NamedTuple):
    stretches: list[Stretch]
    names: list[str]
    n_states: int
    notes: list[str]


def read_series(
    t: Any, states: Any, forcing: Any, names: Sequence[str] | None, runs: str | None
) -> Series:
    notes: list[str] = []
    several = (
        isinstance(states, list | tuple)
        and len(states) > 0
        and (
            np.ndim(states[0]) == 2
            or (not isinstance(t, str) and len(t) > 0 and np.ndim(t[0]) == 1)
        )
    )
    count = len(states) if several else 1

    def each(value: Any, shared: bool, what: str) -> list[Any]:
        if several and not shared and len(value) != count:
            raise DataError(f"there are {count} runs of states, but {len(value)} of {what}")
        return list(value) if several and not shared else [value] * count

    by_name = isinstance(forcing, str) or (
        forcing is not None and all(isinstance(f, str) for f in forcing)
    )
    times = each(t, isinstance(t, str) or len(t) == 0 or np.ndim(t[0]) == 0, "times")
    forcings = each(forcing, forcing is None or by_name, "forcing")
    found = [
        run
        for parts in zip(times, states if several else [states], forcings, strict=True)
        for run in _read_run(*parts, by_name, names, runs, notes)
    ]
    for number, (_, own, size) in enumerate(found, start=1):
        if (own, size) != found[0][1:]:
            raise DataError(f"run {number} has the variables {own}, but run 1 has {found[0][1]}")
    stretches = [piece for i, run in enumerate(found, start=1) for piece in _cut(run[0], i, notes)]
    return Series(stretches, found[0][1], found[0][2], list(dict.fromkeys(notes)))


def _read_run(
    t: Any,
    states: Any,
    forcing: Any,
    by_name: bool,
    names: Sequence[str] | None,
    runs: str | None,
    notes: list[str],
) -> list[tuple[Stretch, list[str], int]]:
    table = Table.of(states)
    columns, given = dict(table.columns), {}
    times = as_numbers(columns.pop(table.find(t)) if isinstance(t, str) else t, "the times")
    labels = label_codes(columns.pop(table.find(runs)))[0] if runs else np.zeros(len(times))
    if by_name:
        given = {
            key: columns.pop(key)
            for key in map(table.find, [forcing] if isinstance(forcing, str) else forcing)
        }
    elif forcing is not None:
        extra = Table.of(forcing)
        given = (
            extra.columns
            if extra.named
            else {f"u{i}": c for i, c in enumerate(extra.columns.values())}
        )
    if names and not table.named and len(names) != len(columns):
        raise DataError(f"there are {len(names)} names for {len(columns)} variables")
    if names:
        chosen = (
            [table.columns[table.find(name)] for name in names] if table.named else columns.values()
        )
        columns = dict(zip(map(table.find, names) if table.named else names, chosen, strict=True))
    numbers = {}
    for name, column in (columns | given).items():
        try:
            numbers[name] = as_numbers(column, name)
        except DataError as error:
            if names or name in given:
                raise
            notes.append(f"Left out a column: {error}.")
            continue
        if len(numbers[name]) != len(times):
            raise DataError(
                f"there are {len(times)} times, but {name!r} has {len(numbers[name])} values"
            )
    if len(numbers) == len(given):
        raise DataError("there is no numeric state variable")
    values = np.column_stack(list(numbers.values()))
    masks = [labels == label for label in np.unique(labels[~np.isnan(labels)])] or [labels == 0]
    return [
        (Stretch(times[mask], values[mask]), list(numbers), len(numbers) - len(given))
        for mask in masks
    ]


def _cut(run: Stretch, number: int, notes: list[str]) -> list[Stretch]:
    if np.isinf(run.values).any() or np.isinf(run.t).any():
        raise DataError(f"run {number} holds an infinite value")
    whole = ~np.isnan(run.values).any(axis=1) & ~np.isnan(run.t)
    if not whole.all():
        notes.append(f"Left out {(~whole).sum()} times with missing values in run {number}.")
    t, values = run.t[whole], run.values[whole]
    if len(t) < MIN_POINTS:
        raise DataError(f"run {number} has {len(t)} points; at least {MIN_POINTS} are needed")
    steps = np.diff(t)
    if len(wrong := np.flatnonzero(steps <= 0)):
        how = "repeat" if steps[wrong[0]] == 0 else "run backwards"
        raise DataError(
            f"the times of run {number} {how} at t = {t[wrong[0]]:g}; give several runs apart"
        )
    cuts = np.flatnonzero(steps > _GAP * np.quantile(steps, 0.6)) + 1
    pieces = [
        Stretch(*pair) for pair in zip(np.split(t, cuts), np.split(values, cuts), strict=True)
    ]
    kept = [piece for piece in pieces if len(piece.t) >= MIN_POINTS]
    if sum(len(piece.t) for piece in kept) < 0.9 * len(t):
        return [Stretch(t, values)]  # the steps vary widely throughout, as on a log scale
    if len(kept) < len(pieces):
        notes.append(
            f"Left out {len(t) - sum(len(p.t) for p in kept)} points stranded "
            f"between gaps in run {number}."
        )
    return kept
