"""The user's columns by the part that each plays, and some of their rows as numbers."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc.columns import Table, as_numbers, label_codes
from eqdisc.data.parts import Part
from eqdisc.data.rows import Rows
from eqdisc.errors import DataError, OptionError
from eqdisc.numerics import Array

MAX_GROUPS = 200
TARGET, WEIGHTS, ERRORS = "\0target", "\0sample_weight", "\0y_error"  # keys that no input has
_LEAST_ERROR = 1e-140  # whose inverse square is finite


class Block(NamedTuple):
    """The usable rows of one part."""

    rows: Rows
    kept: Array
    """Which of the part's rows they are."""
    weighted: int
    """How many rows have a weight."""
    gappy: list[str]
    """The columns that have missing values."""


@attrs.frozen(eq=False)
class Roles:
    """What each column is for. It holds no rows, so it is light to send to a worker."""

    inputs: Sequence[str]
    target: str
    labels: Mapping[str, tuple[str, ...]]
    """Of the groups, under the name of their column, which is then the last input."""
    y_error: float | None
    """If it is one number for all rows."""

    def read(self, part: Part, parts: int) -> Block:
        try:
            return self._read(part[1])
        except DataError as error:
            where = f"in part {part[0] + 1} of the table, " * (parts > 1)
            raise DataError(f"{where}{error}") from error

    def _read(self, columns: Mapping[str, Any]) -> Block:
        y = as_numbers(columns[TARGET], self.target)
        inputs = [(name, as_numbers(columns[name], name)) for name in self.inputs]
        weights = self._weights(columns, len(y))
        weighted = weights != 0
        kept, gappy = weighted.copy(), []
        for name, values in (("the weights", weights), *inputs, (self.target, y)):
            if len(values) != len(y):
                raise DataError(
                    f"{name!r} has {len(values)} rows, but {self.target!r} has {len(y)}"
                )
            if np.isfinite(values).all():
                continue
            if len(infinite := np.flatnonzero(np.isinf(values) & weighted)):
                raise DataError(f"{name!r} holds an infinite value, in data row {infinite[0] + 1}")
            kept &= ~np.isnan(values)
            gappy.append(name)
        which = slice(None) if kept.all() else kept
        X = np.empty((np.count_nonzero(kept), len(inputs)), order="F")
        for i, (_, values) in enumerate(inputs):
            X[:, i] = values[which]
        rows = Rows(X, np.ascontiguousarray(y[which]), weights[which])
        return Block(rows, kept, int(np.count_nonzero(weighted)), gappy)

    def _weights(self, columns: Mapping[str, Any], rows: int) -> Array:
        if WEIGHTS in columns:
            if ((weights := as_numbers(columns[WEIGHTS], "sample_weight")) < 0).any():
                raise DataError("sample_weight holds a negative weight")
            return weights
        if ERRORS not in columns and self.y_error is None:
            return np.broadcast_to(1.0, rows)
        errors = as_numbers(
            columns[ERRORS] if ERRORS in columns else np.full(rows, self.y_error), "y_error"
        )
        if (errors < _LEAST_ERROR).any():
            raise DataError("y_error must be positive")
        return errors**-2


def assign_roles(
    table: Table, y: Any, arguments: Mapping[str, Any], only: Sequence[str] | None
) -> tuple[Roles, dict[str, Any]]:
    """The roles, and the columns under their keys. `only` names the inputs, if not all others are.

    `y`, and the arguments `sample_weight`, `y_error` and `groups`, are arrays or columns' names.
    """
    inputs = dict(table.columns)

    def take(which: Any, default: str) -> tuple[str, Any]:
        if isinstance(which, str):
            inputs.pop(name := table.find(which), None)
            return name, table.columns[name]
        is_named = hasattr(which, "to_frame") or hasattr(which, "dims")  # a series, or xarray's
        return str(which.name or default) if is_named else default, which

    given = {key: arguments.get(key[1:]) for key in (WEIGHTS, ERRORS)}
    if y is None:
        raise DataError("give the target: an array, or the name of a column")
    if all(own is not None for own in given.values()):
        raise OptionError("give sample weights or errors on y, not both")
    one_error = given.pop(ERRORS) if isinstance(given[ERRORS], Real) else None
    target, values = take(y, "y")
    others = {key: take(own, "")[1] for key, own in given.items() if own is not None}
    grouping, labels = {}, {}
    if arguments.get("groups") is not None:
        name, column = take(arguments["groups"], "group")
        if name in (only or ()):
            raise OptionError(f"{name!r} cannot be both the groups and an input of the formula")
        grouping[name], labels[name] = label_codes(column)
        if len(labels[name]) > MAX_GROUPS:
            raise DataError(f"there are {len(labels[name])} groups; the limit is {MAX_GROUPS}")
    inputs = (inputs if only is None else {name: table.columns[name] for name in only}) | grouping
    return Roles(list(inputs), target, labels, one_error), inputs | others | {TARGET: values}
