"""From the user's columns to a problem, with a note on whatever was left out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc.columns import Table, as_numbers, label_codes
from eqdisc.errors import DataError, OptionError
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array
from eqdisc.parts import is_dask
from eqdisc.problem import Problem, Rows
from eqdisc.schema import Schema, Variable

MIN_ROWS = 2
MAX_GROUPS = 200
WEIGHTS, ERRORS = "sample_weight", "y_error"


class Intake(NamedTuple):
    problem: Problem
    schema: Schema
    """Of all the user's numeric inputs, those left out of the problem included."""
    kept: Array
    """Which of the user's rows the problem has, if they are in memory."""
    notes: list[str]


@attrs.frozen(eq=False)
class Roles:
    """The user's columns by the part that they play. None has been read yet."""

    inputs: dict[str, Any]
    target_name: str
    target: Any
    weighting: dict[str, Any]
    """Nothing, `WEIGHTS` or `ERRORS`."""
    grouping: tuple[str, Any] | None
    strict: bool
    """Whether an input that is not numeric is an error, and not merely left out."""
    all_needed: bool

    @classmethod
    def of(
        cls,
        table: Table,
        y: Any,
        sample_weight: Any = None,
        y_error: Any = None,
        groups: Any = None,
        only: Sequence[str] | None = None,
    ) -> Roles:
        """Each of `y` to `groups` is an array or a column's name. `only` names inputs to keep."""
        columns = dict(table.columns)

        def take(which: Any, name: str) -> tuple[str, Any]:
            if not isinstance(which, str):
                is_unnamed = is_dask(which) and hasattr(which, "chunks")  # its name is a task's key
                return name if is_unnamed else str(getattr(which, "name", None) or name), which
            columns.pop(name := table.find(which), None)
            return name, table.columns[name]

        if y is None:
            raise DataError("give the target: an array, or the name of a column")
        if sample_weight is not None and y_error is not None:
            raise OptionError("give sample weights or errors on y, not both")
        target, given = take(y, "y"), {WEIGHTS: sample_weight, ERRORS: y_error}
        weighting = {kind: take(own, "")[1] for kind, own in given.items() if own is not None}
        grouping = None if groups is None else take(groups, "group")
        if only is None:
            return cls(columns, *target, weighting, grouping, not table.named, False)
        if grouping and grouping[0] in only:
            raise OptionError(
                f"{grouping[0]!r} cannot be both the groups and an input of the formula"
            )
        inputs = {name: table.columns[name] for name in only}
        return cls(inputs, *target, weighting, grouping, True, True)

    def usable_inputs(self, faults: Mapping[str, str], notes: list[str]) -> list[str]:
        """The names of the inputs but those with a fault."""
        if faults and self.strict:
            raise DataError(next(iter(faults.values())))
        notes += [f"Left out a column: {fault}." for fault in faults.values()]
        if len(faults) == len(self.inputs) and not self.all_needed:
            raise DataError(
                f"there is no numeric input column to explain {self.target_name!r} with"
            )
        return [name for name in self.inputs if name not in faults]


class Tally(NamedTuple):
    """Counts of rows."""

    given: int
    weighted: int
    kept: int
    gappy: list[str]
    """The columns that have missing values."""

    def review(self, notes: list[str]) -> None:
        dropped, gappy = self.weighted - self.kept, ", ".join(map(repr, self.gappy))
        if dropped:
            notes.append(f"Left out {dropped} of {self.given} rows with missing values in {gappy}.")
        if not self.weighted:
            raise DataError("every sample weight is zero" if self.given else "there are no rows")
        if self.kept < MIN_ROWS:
            cause = f" (there are gaps in {gappy})" if dropped else ""
            raise DataError(
                f"at least {MIN_ROWS} rows are needed, but only {self.kept} row can be used{cause}"
            )


def read_data(roles: Roles, units: Mapping[str, str]) -> Intake:
    """The problem in columns that fit in memory."""
    target, notes = as_numbers(roles.target, roles.target_name), list[str]()
    if len(target) == 0:
        raise DataError("there are no rows")
    numbers, faults = {}, {}
    for name, column in roles.inputs.items():
        try:
            numbers[name] = as_numbers(column, name)
        except DataError as error:
            faults[name] = str(error)
        else:
            if is_empty(numbers[name]) and not roles.all_needed:
                faults[name] = f"{name!r} is empty"
    inputs = {name: numbers[name] for name in roles.usable_inputs(faults, notes)}
    labels: dict[str, tuple[str, ...]] = {}
    if roles.grouping:
        name, column = roles.grouping
        inputs[name], labels[name] = label_codes(column)
        if len(labels[name]) > MAX_GROUPS:
            raise DataError(f"there are {len(labels[name])} groups; the limit is {MAX_GROUPS}")
    rows, kept, tally = complete_rows(inputs, (roles.target_name, target), roles.weighting)
    tally.review(notes)
    schema = schema_of([*inputs, roles.target_name], *rows.extremes(), units, labels)
    useful = list(range(len(inputs)))
    if not roles.all_needed:
        useful = distinct_columns(schema.inputs, _comparer(rows.X), notes)
    group = next((place for place, i in enumerate(useful) if schema.inputs[i].labels), None)
    known = Knowledge(group=group, group_labels=next(iter(labels.values()), ()))
    return Intake(
        narrowed(rows, schema, useful, known, ERRORS in roles.weighting), schema, kept, notes
    )


def is_empty(values: Array) -> bool:
    return bool(np.isnan(values[:1]).all() and np.isnan(values).all())


def complete_rows(
    inputs: Mapping[str, Array], target: tuple[str, Array], weighting: Mapping[str, Any]
) -> tuple[Rows, Array, Tally]:
    """The rows that have no gap and some weight, and which those are."""
    count, columns = len(target[1]), [*inputs.items(), target]
    weights = _weights(weighting, count)
    for name, values in (*columns, ("the weights", weights)):
        if len(values) != count:
            raise DataError(f"{name!r} has {len(values)} rows, but {target[0]!r} has {count}")
    weighted = weights != 0
    kept, gappy = weighted.copy(), []
    for name, values in (*columns, ("the weights", weights)):
        if np.isfinite(values).all():
            continue
        if len(infinite := np.flatnonzero(np.isinf(values) & weighted)):
            raise DataError(f"{name!r} holds an infinite value, in data row {infinite[0] + 1}")
        kept &= ~np.isnan(values)
        gappy.append(name)
    tally = Tally(count, int(np.count_nonzero(weighted)), int(np.count_nonzero(kept)), gappy)
    which = slice(None) if tally.kept == count else kept
    X = np.empty((tally.kept, len(inputs)), order="F")
    for i, values in enumerate(inputs.values()):
        X[:, i] = values[which]
    return Rows(X, np.ascontiguousarray(target[1][which]), weights[which]), kept, tally


def _weights(weighting: Mapping[str, Any], rows: int) -> Array:
    if WEIGHTS in weighting:
        if ((weights := as_numbers(weighting[WEIGHTS], WEIGHTS)) < 0).any():
            raise DataError("sample_weight holds a negative weight")
        return weights
    if ERRORS not in weighting:
        return np.broadcast_to(1.0, rows)
    given = weighting[ERRORS]
    errors = as_numbers(np.full(rows, given) if np.isscalar(given) else given, ERRORS)
    if (errors < 1e-140).any():
        raise DataError("y_error must be positive")
    return errors**-2


def schema_of(
    names: Sequence[str],
    lows: Array,
    highs: Array,
    units: Mapping[str, str],
    labels: Mapping[str, tuple[str, ...]],
) -> Schema:
    """The last of each sequence is the target's."""
    *inputs, target = (
        Variable(name, float(low), float(high), units.get(name, ""), labels.get(name, ()))
        for name, low, high in zip(names, lows, highs, strict=True)
    )
    return Schema(tuple(inputs), target)


def problem_of(rows: Rows, names: Sequence[str], knowledge: Knowledge) -> tuple[Problem, list[int]]:
    """The problem in finite rows, and which of their columns it keeps."""
    schema = schema_of([*names, "y"], *rows.extremes(), {}, {})
    useful = distinct_columns(schema.inputs, _comparer(rows.X), [])
    return narrowed(rows, schema, useful, knowledge, False), useful


def narrowed(
    rows: Rows, schema: Schema, useful: list[int], known: Knowledge, errors_known: bool
) -> Problem:
    """The problem in the useful inputs. If errors are known, weights are their inverse squares."""
    X = rows.X if len(useful) == len(schema.inputs) else np.asfortranarray(rows.X[:, useful])
    searched = Schema(tuple(schema.inputs[i] for i in useful), schema.target)
    mean = float(rows.weights.mean())
    weights = rows.weights if mean == 1 else rows.weights / mean
    return Problem(searched, Rows(X, rows.y, weights), known, mean**-0.5 if errors_known else None)


def _comparer(X: Array) -> Callable[[int, int], bool]:
    return lambda i, j: np.array_equal(X[:9, i], X[:9, j]) and np.array_equal(X[:, i], X[:, j])


def distinct_columns(
    variables: Sequence[Variable], are_equal: Callable[[int, int], bool], notes: list[str]
) -> list[int]:
    """The places of those that are neither constant nor a copy."""
    useful: list[int] = []
    by_range: dict[tuple[float, float, bool], list[int]] = {}
    for i, variable in enumerate(variables):
        alike = by_range.setdefault((variable.low, variable.high, bool(variable.labels)), [])
        twin = next((j for j in alike if are_equal(i, j)), None)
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
