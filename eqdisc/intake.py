"""From the user's arrays or table to clean float64 columns, with a note on what was left out."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from eqdisc.errors import DataError, suggestion
from eqdisc.numerics import Array
from eqdisc.problem import Problem, Rows
from eqdisc.schema import Schema, Variable

Note = Callable[[str], None]
MIN_ROWS = 2


def is_table(data: object) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns")


def columns_of(data: Any) -> dict[str, Any]:
    """The columns of a data frame, a mapping or an array, by name."""
    if hasattr(data, "to_frame"):
        data = data.to_frame("x0" if data.name is None else data.name)
    if is_table(data):
        keys = list(
            data if isinstance(data, Mapping) else getattr(data, "column_names", data.columns)
        )
        names = [f"x{key}" if isinstance(key, int) else str(key) for key in keys]
        if len(set(names)) < len(names):
            raise DataError(f"two columns are called {max(names, key=names.count)!r}")
        return {name: data[key] for name, key in zip(names, keys, strict=True)}
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise DataError("the rows of X differ in length") from error
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim not in (1, 2):
        raise DataError(f"X must be a table or have 1 or 2 dimensions, not {array.ndim}")
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return {f"x{i}": column for i, column in enumerate(array.T if array.ndim == 2 else [array])}


def find_column(name: str, names: Iterable[str]) -> str:
    """The column that the user means: exactly, or but for letter case and stray spaces."""
    names = list(names)
    if name in names:
        return name
    alike = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    if len(alike) > 1:
        raise DataError(f"{name!r} could be the column {alike[0]!r} or {alike[1]!r}")
    if not alike:
        raise DataError(f"there is no column {name!r}.{suggestion(name, names)}")
    return alike[0]


def as_numbers(column: Any, name: str) -> Array:
    """A column as float64, with NaN where it is empty or masked."""
    array = np.asanyarray(column)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name!r} must be one column, not an array of shape {array.shape}")
    if array.dtype.kind == "O" and "pandas" in sys.modules:
        array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
    if array.dtype.kind in "cmM":
        raise DataError(
            f"{name!r} holds {'complex numbers' if array.dtype.kind == 'c' else 'dates'}"
        )
    try:
        return np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name!r} holds text, not numbers") from error


def input_matrix(data: Any, schema: Schema, used: Sequence[int]) -> Array:
    """The inputs of `schema` from a table by name, or from an array by position."""
    columns, names = columns_of(data), schema.names
    if is_table(data) or getattr(getattr(data, "dtype", None), "names", None):
        spare = [name for name in columns if name not in names]
        keys = {i: names[i] if names[i] in columns else find_column(names[i], spare) for i in used}
    elif len(columns) == len(names):
        keys = {i: list(columns)[i] for i in used}
    else:
        raise DataError(
            f"X has {len(columns)} columns, but the fit had {len(names)}: {', '.join(names)}"
        )
    lengths = {len(columns[key]) for key in keys.values() or columns}
    if len(lengths) > 1:
        raise DataError(f"the columns differ in length: {sorted(lengths)}")
    if (
        not is_table(data)
        and type(data) is np.ndarray
        and data.dtype == np.float64
        and data.ndim == 2
    ):
        return data
    X = np.empty((max(lengths, default=0), len(names)), order="F")
    for i, key in keys.items():
        X[:, i] = as_numbers(columns[key], key)
    return X


def build_problem(X: Any, y: Any, sample_weight: Any, note: Note) -> tuple[Problem, Schema]:
    """The problem, and the schema of all the user's numeric inputs, useless ones included."""
    columns = columns_of(X)
    target_name, target = _take(columns, y, str(getattr(y, "name", None) or "y"))
    weights = None if sample_weight is None else _take(columns, sample_weight, "sample_weight")[1]
    if len(target) == 0:
        raise DataError("there are no rows")
    inputs = (
        _usable_inputs(columns, note)
        if is_table(X)
        else {name: as_numbers(column, name) for name, column in columns.items()}
    )
    weights = np.ones(len(target)) if weights is None else weights
    if not inputs:
        raise DataError(f"there is no numeric input column to explain {target_name!r} with")
    if (weights < 0).any():
        raise DataError("sample_weight holds a negative weight")

    keep = _complete_rows(
        [*inputs.items(), (target_name, target), ("sample_weight", weights)], note
    )
    matrix = np.empty((len(target[keep]), len(inputs)), order="F")
    for i, values in enumerate(inputs.values()):
        matrix[:, i] = values[keep]
    target, weights = np.ascontiguousarray(target[keep]), weights[keep]
    variables = tuple(map(_variable, inputs, matrix.T))
    schema = Schema(variables, _variable(target_name, target))

    useful = _distinct_columns(matrix, variables, note)
    if len(useful) < len(variables):
        matrix = np.asfortranarray(matrix[:, useful])
    searched = Schema(tuple(variables[i] for i in useful), schema.target)
    return Problem(searched, Rows(matrix, target, weights / weights.mean())), schema


def _take(columns: dict[str, Any], which: Any, name: str) -> tuple[str, Array]:
    """A column given by value, or by a name, which then leaves the inputs."""
    if which is None:
        raise DataError("give the target: an array, or the name of a column")
    if isinstance(which, str):
        name = find_column(which, columns)
        which = columns.pop(name)
    return name, as_numbers(which, name)


def _variable(name: str, values: Array) -> Variable:
    return Variable(name, float(values.min()), float(values.max()))


def _usable_inputs(columns: Mapping[str, Any], note: Note) -> dict[str, Array]:
    inputs = {}
    for name, column in columns.items():
        try:
            inputs[name] = as_numbers(column, name)
        except DataError as error:
            note(f"Left out a column: {error}.")
            continue
        if np.isnan(inputs[name]).all():
            note(f"Left out a column: {name!r} is empty.")
            del inputs[name]
    return inputs


def _complete_rows(columns: list[tuple[str, Array]], note: Note) -> Array | slice:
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
        note(f"Left out {dropped} of {len(keep)} rows with missing values in {', '.join(gappy)}.")
    if not weighted.any():
        raise DataError("every sample weight is zero")
    if keep.sum() < MIN_ROWS:
        cause = f" ({', '.join(gappy)} have gaps)" if dropped else ""
        raise DataError(
            f"at least {MIN_ROWS} rows are needed, but only {keep.sum()} row can be used{cause}"
        )
    return slice(None) if keep.all() else keep


def _distinct_columns(matrix: Array, variables: Sequence[Variable], note: Note) -> list[int]:
    useful: list[int] = []
    by_range: dict[tuple[float, float], list[int]] = {}
    for i, variable in enumerate(variables):
        alike = by_range.setdefault((variable.low, variable.high), [])
        twin = next((j for j in alike if np.array_equal(matrix[:, i], matrix[:, j])), None)
        if variable.low == variable.high:
            note(f"Left out a column: {variable.name!r} is constant.")
        elif twin is not None:
            note(f"Left out a column: {variable.name!r} is a copy of {variables[twin].name!r}.")
        else:
            useful.append(i)
            alike.append(i)
    return useful
