"""From the user's columns to a problem, with a note on whatever was left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from eqdisc.columns import Table, as_numbers, label_codes
from eqdisc.errors import DataError, OptionError
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array
from eqdisc.problem import Problem, Rows
from eqdisc.schema import Schema, Variable

MIN_ROWS = 2
MAX_GROUPS = 200


class Intake(NamedTuple):
    problem: Problem
    schema: Schema
    """Of all the user's numeric inputs, those left out of the problem included."""
    kept: Array
    """Which of the user's rows the problem has."""
    notes: list[str]


def read_data(
    table: Table,
    y: Any,
    sample_weight: Any = None,
    y_error: Any = None,
    groups: Any = None,
    only: Sequence[str] | None = None,
) -> Intake:
    """Each of `y` to `groups` is an array or a column's name. `only` names the inputs to keep."""
    columns, notes = dict(table.columns), list[str]()

    def take(which: Any, name: str) -> tuple[str, Any]:
        if not isinstance(which, str):
            return name, which
        columns.pop(name := table.find(which), None)
        return name, table.columns[name]

    if y is None:
        raise DataError("give the target: an array, or the name of a column")
    target_name, target = take(y, str(getattr(y, "name", None) or "y"))
    target = as_numbers(target, target_name)
    if len(target) == 0:
        raise DataError("there are no rows")
    if sample_weight is not None and y_error is not None:
        raise OptionError("give sample weights or errors on y, not both")
    weights, error_scale = np.ones(len(target)), None
    if sample_weight is not None:
        weights = as_numbers(take(sample_weight, "")[1], "sample_weight")
    elif y_error is not None:
        weights, error_scale = _weights_from_errors(take(y_error, "")[1], len(target))
    if (weights < 0).any():
        raise DataError("sample_weight holds a negative weight")

    labels: dict[str, tuple[str, ...]] = {}
    grouping = (
        None if groups is None else take(groups, str(getattr(groups, "name", None) or "group"))
    )
    if only is not None:
        inputs = {name: as_numbers(table.columns[name], name) for name in only}
    else:
        inputs = _usable_inputs(columns, notes, strict=not table.named)
        if not inputs:
            raise DataError(f"there is no numeric input column to explain {target_name!r} with")
    if grouping:
        if only is not None and grouping[0] in only:
            raise OptionError(
                f"{grouping[0]!r} cannot be both the groups and an input of the formula"
            )
        inputs[grouping[0]], labels[grouping[0]] = label_codes(grouping[1])
        if len(labels[grouping[0]]) > MAX_GROUPS:
            raise DataError(
                f"there are {len(labels[grouping[0]])} groups; the limit is {MAX_GROUPS}"
            )

    kept = _complete_rows([*inputs.items(), (target_name, target), ("the weights", weights)], notes)
    which = slice(None) if kept.all() else kept
    X = np.empty((int(kept.sum()), len(inputs)), order="F")
    for i, values in enumerate(inputs.values()):
        X[:, i] = values[which]
    rows = Rows(X, np.ascontiguousarray(target[which]), weights[which])

    def variable(name: str, values: Array) -> Variable:
        return Variable(
            name,
            float(values.min()),
            float(values.max()),
            table.units.get(name, ""),
            labels.get(name, ()),
        )

    schema = Schema(tuple(map(variable, inputs, X.T)), variable(target_name, rows.y))
    useful = (
        list(range(len(inputs))) if only is not None else _distinct_columns(X, schema.inputs, notes)
    )
    group = next((place for place, i in enumerate(useful) if schema.inputs[i].labels), None)
    known = Knowledge(group=group, group_labels=next(iter(labels.values()), ()))
    return Intake(_problem(rows, schema, useful, known, error_scale), schema, kept, notes)


def problem_of(rows: Rows, names: Sequence[str], knowledge: Knowledge) -> tuple[Problem, list[int]]:
    """The problem in finite rows, and which of their columns it keeps."""
    columns = zip([*names, "y"], [*rows.X.T, rows.y], strict=True)
    *inputs, target = (Variable(name, float(c.min()), float(c.max())) for name, c in columns)
    useful = _distinct_columns(rows.X, inputs, [])
    return _problem(rows, Schema(tuple(inputs), target), useful, knowledge, None), useful


def _problem(
    rows: Rows, schema: Schema, useful: list[int], known: Knowledge, error_scale: float | None
) -> Problem:
    X = rows.X if len(useful) == len(schema.inputs) else np.asfortranarray(rows.X[:, useful])
    searched, mean = (
        Schema(tuple(schema.inputs[i] for i in useful), schema.target),
        float(rows.weights.mean()),
    )
    sigma = error_scale and error_scale / mean**0.5
    return Problem(searched, Rows(X, rows.y, rows.weights / mean), known, sigma)


def _weights_from_errors(errors: Any, rows: int) -> tuple[Array, float]:
    """Weights, and the error that has a weight of 1."""
    errors = as_numbers(np.full(rows, errors) if np.isscalar(errors) else errors, "y_error")
    if (errors <= 0).any() or not np.isfinite(errors).any():
        raise DataError("y_error must be positive")
    smallest = float(np.nanmin(errors))
    return np.square(smallest / errors), smallest


def _usable_inputs(columns: Mapping[str, Any], notes: list[str], strict: bool) -> dict[str, Array]:
    inputs = {}
    for name, column in columns.items():
        try:
            values = as_numbers(column, name)
            if np.isnan(values[:1]).all() and np.isnan(values).all():
                raise DataError(f"{name!r} is empty")
        except DataError as error:
            if strict:
                raise
            notes.append(f"Left out a column: {error}.")
        else:
            inputs[name] = values
    return inputs


def _complete_rows(columns: list[tuple[str, Array]], notes: list[str]) -> Array:
    """The rows with no gap and some weight. The last two columns are the target and weights."""
    (target_name, target), (_, weights) = columns[-2:]
    for name, values in columns:
        if len(values) != len(target):
            raise DataError(
                f"{name!r} has {len(values)} rows, but {target_name!r} has {len(target)}"
            )
    weighted = weights != 0
    keep, gappy = weighted.copy(), []
    for name, values in columns:
        if np.isfinite(values).all():
            continue
        if len(infinite := np.flatnonzero(np.isinf(values) & weighted)):
            raise DataError(f"{name!r} holds an infinite value, in data row {infinite[0] + 1}")
        keep &= ~np.isnan(values)
        gappy.append(repr(name))
    if dropped := int(weighted.sum() - keep.sum()):
        notes.append(
            f"Left out {dropped} of {len(keep)} rows with missing values in {', '.join(gappy)}."
        )
    if not weighted.any():
        raise DataError("every sample weight is zero")
    if keep.sum() < MIN_ROWS:
        cause = f" (there are gaps in {', '.join(gappy)})" if dropped else ""
        raise DataError(
            f"at least {MIN_ROWS} rows are needed, but only {keep.sum()} row can be used{cause}"
        )
    return keep


def _distinct_columns(X: Array, variables: Sequence[Variable], notes: list[str]) -> list[int]:
    useful: list[int] = []
    by_range: dict[tuple[float, float, bool], list[int]] = {}
    for i, variable in enumerate(variables):
        alike = by_range.setdefault((variable.low, variable.high, bool(variable.labels)), [])
        twin = next((j for j in alike if np.array_equal(X[:, i], X[:, j])), None)
        if variable.low == variable.high:
            notes.append(f"Left out a column: {variable.name!r} is constant.")
        elif twin is not None:
            notes.append(
                f"Left out a column: {variable.name!r} is a copy of {variables[twin].name!r}."
            )
        else:
            useful.append(i)
            alike.append(i)
    return useful
