"""The user's table or array as named columns, and each column as numbers."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import attrs
import numpy as np
lazy import pandas

from eqdisc.errors import DataError, OptionError, suggestion
from eqdisc.numerics import Array
from eqdisc.plugin.registry import default_registry
from eqdisc.records.schema import Schema, Variable

_WITH_UNIT = re.compile(r"\s*(.*\S)\s*\[([^\[\]]{1,40})\]\s*")


@attrs.frozen(eq=False)
class Table:
    columns: dict[str, Any]
    units: dict[str, str]
    named: bool
    """False for an array, whose columns are known by position."""

    notes: Sequence[str] = ()
    """On what was left out of an object that a reader made a table of."""

    @classmethod
    def of(cls, data: Any, units: Mapping[str, str] | None = None, y: Any = None) -> Table:
        """Units come from headers such as `v [m/s]`, from `data.attrs`, and above all from `units`.

        `y` is the target, or its name, which helps a reader that has to choose the rows.
        """
        table = _adopted(data, y)
        notes = () if table is data else getattr(table, "attrs", {}).get("notes", ())
        table = table if isinstance(table, Table) else cls._of_columns(table, notes)
        known = dict(table.units)
        for name, unit in (units or {}).items():
            default_registry().units.parse(unit := str(unit))
            known[name if name == "y" or not table.named else table.find(name)] = unit
        return attrs.evolve(table, columns=dict(table.columns), units=known)

    @classmethod
    def _of_columns(cls, data: Any, notes: Sequence[str]) -> Table:
        pairs, named = _raw_columns(data)
        listed = getattr(data, "attrs", {}).get("units")
        known = {k: v for k, v in listed.items() if _is_unit(v)} if isinstance(listed, dict) else {}
        matches = [_WITH_UNIT.fullmatch(header) for header, _ in pairs]
        bare, columns = [_bare(header) for header, _ in pairs], dict[str, Any]()
        for match, (name, column) in zip(matches, pairs, strict=True):
            if match and bare.count(match[1]) == 1 and _is_unit(match[2]):
                name, known[match[1]] = match[1], match[2].strip()
            if name in columns:
                raise DataError(f"two columns are called {name!r}")
            columns[name] = column
        return cls(columns, known, named, notes)

    @property
    def in_parts(self) -> bool:
        """Whether its rows lie on disk or on a cluster."""
        return any(hasattr(column, "cut_alike") for column in self.columns.values())

    def find(self, name: str) -> str:
        return find_column(name, self.columns)

    def without(self, names: Iterable[str]) -> Table:
        dropped = set(names)
        return attrs.evolve(
            self, columns={k: v for k, v in self.columns.items() if k not in dropped}
        )

    def conformed_to(self, schema: Schema, used: Sequence[int]) -> Table:
        """The table with the `used` inputs under the schema's names."""
        names = schema.names
        if not self.named:
            if len(self.columns) != len(names):
                raise DataError(
                    f"X has {len(self.columns)} columns, but the fit had {len(names)}: "
                    f"{', '.join(names)}"
                )
            columns = dict(zip(names, self.columns.values(), strict=True))
        else:
            columns, spare = dict(self.columns), [key for key in self.columns if key not in names]
            for name, _, _, wanted, _ in (attrs.astuple(schema.inputs[i]) for i in used):
                key = name if name in columns else find_column(name, spare)
                columns[name], unit = columns[key], self.units.get(key, wanted)
                if wanted not in ("", unit) and (parse := default_registry().units.parse)(
                    unit
                ) != parse(wanted):
                    raise DataError(f"{key!r} is in {unit}, but the equation needs it in {wanted}")
        fitted = {v.name: v.unit for v in (*schema.inputs, schema.target) if v.unit}
        return Table(columns, self.units | fitted, self.named)


def _is_unit(text: str) -> bool:
    try:
        default_registry().units.parse(text)
    except OptionError:
        return False
    return True


def _bare(header: str) -> str:
    return (match[1] if (match := _WITH_UNIT.fullmatch(header)) else header).strip()


def _adopted(data: Any, y: Any) -> Any:
    """The data as a table, if it is an object that a reader knows."""
    if isinstance(data, np.ndarray | dict | Table):
        return data
    names = [name for name in (y if isinstance(y, list | tuple) else [y]) if isinstance(name, str)]
    readers = default_registry().readers
    tables = (getattr(readers[name], "adopt", lambda *_: None)(data, names) for name in readers)
    return next((table for table in tables if table is not None), data)


def _raw_columns(data: Any) -> tuple[list[tuple[str, Any]], bool]:
    if hasattr(data, "to_frame"):
        data = np.asarray(data) if data.name is None else data.to_frame()
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        keys = list(
            data if isinstance(data, Mapping) else getattr(data, "column_names", data.columns)
        )
        return [(_header(key), data[key]) for key in keys], True
    try:
        array = np.asarray(data) if isinstance(data, np.matrix) else np.asanyarray(data)
    except ValueError as error:
        raise DataError("the rows of X differ in length") from error
    if array.dtype.names:
        return [(name, array[name]) for name in array.dtype.names], True
    if array.ndim not in (1, 2):
        raise DataError(f"X must be a table or have 1 or 2 dimensions, not {array.ndim}")
    return [
        (f"x{i}", column) for i, column in enumerate(array.T if array.ndim == 2 else [array])
    ], False


def _header(key: Any) -> str:
    return f"x{key}" if isinstance(key, int) else str(key)


def column_key(header: str) -> str:
    """A header without its letter case, or whatever ends it in brackets, as a unit does."""
    return re.sub(r"(?<=\S)\s+\(.*\)$", "", _bare(header)).casefold()


def find_column(name: str, names: Iterable[str]) -> str:
    """The column that the user means: exactly, or but for a unit, letter case and stray spaces."""
    names = list(names)
    for key in (str, _bare, lambda text: _bare(text).casefold(), column_key):
        alike = [other for other in names if key(other) == key(name)]
        if len(alike) > 1:
            raise DataError(f"{name!r} could be the column {alike[0]!r} or {alike[1]!r}")
        if alike:
            return alike[0]
    raise DataError(f"there is no column {name!r}.{suggestion(name, names)}")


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


def label_codes(column: Any, labels: Sequence[str] | None = None) -> tuple[Array, tuple[str, ...]]:
    """Each row's position among the sorted labels, or among `labels`; NaN where it has none."""
    codes, values = pandas.factorize(np.asarray(column), sort=True)
    own = [f"{v:.15g}" if isinstance(v, Real) else str(v).strip() for v in values]
    labels = tuple(dict.fromkeys(own) if labels is None else labels)
    if unknown := [label for label in own if label not in labels]:
        raise DataError(f"the fit had no group {unknown[0]!r}.{suggestion(unknown[0], labels)}")
    return np.array([*map(labels.index, own), np.nan])[codes], labels


def as_input(column: Any, variable: Variable) -> Array:
    return (
        label_codes(column, variable.labels)[0]
        if variable.labels
        else as_numbers(column, variable.name)
    )


def input_columns(data: Any, schema: Schema, used: Sequence[int]) -> tuple[list[Array], int]:
    """The `used` inputs, from a table by name or from an array by position; and their length."""
    table = Table.of(data, y=schema.target.name).conformed_to(schema, used)
    columns = [as_input(table.columns[schema.inputs[i].name], schema.inputs[i]) for i in used]
    lengths = {np.size(column) for column in columns or table.columns.values()}
    if len(lengths) > 1:
        raise DataError(f"the columns differ in length: {sorted(lengths)}")
    return columns, max(lengths, default=0)


def input_matrix(data: Any, schema: Schema, used: Sequence[int]) -> Array:
    """`input_columns` side by side."""
    columns, rows = input_columns(data, schema, used)
    return np.reshape(columns, (len(used), rows)).T


def with_targets(X: Any, y: Any, schemas: Sequence[Schema]) -> dict[str, Any]:
    """One table of inputs and targets, from the arguments that `discover` was given."""
    table = Table.of(X, y=[schema.target.name for schema in schemas])
    columns = dict((table if table.named else table.conformed_to(schemas[0], [])).columns)
    names = list(dict.fromkeys(schema.target.name for schema in schemas))
    if y is None or np.asarray(y).dtype.kind in "US":
        return columns | {
            name: columns[find_column(y if isinstance(y, str) else name, columns)] for name in names
        }
    return columns | dict(zip(names, np.atleast_2d(np.asanyarray(y).T), strict=True))


def observed(X: Any, y: Any, schema: Schema) -> Array:
    """The target's values, from the arguments that `discover` was given."""
    return as_numbers(with_targets(X, y, [schema])[schema.target.name], schema.target.name)
