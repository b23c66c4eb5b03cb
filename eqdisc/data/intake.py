"""From the user's table to a problem, with a note on whatever was left out.

Two passes over the table's parts give a schema and the rows. Of many parts, only a sample stays.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc.columns import Table, as_numbers
from eqdisc.data.parts import Part, Parts
from eqdisc.data.problem import Problem
from eqdisc.data.roles import ERRORS, TARGET, Roles, assign_roles
from eqdisc.data.rows import Rows
from eqdisc.errors import DataError
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array
from eqdisc.records.schema import Schema, Variable

MIN_ROWS = 2
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 10_000_000  # twice what proposals compete on, in 80 MB


class Intake(NamedTuple):
    problem: Problem
    schema: Schema
    """Of all the user's numeric inputs, those left out of the problem included."""
    notes: list[str]


class _Survey(NamedTuple):
    """What one part holds."""

    given: int
    weighted: int
    kept: int
    weight: float
    gappy: list[str]
    extremes: tuple[Array, Array]
    digests: list[int]
    """Equal for inputs that are copies of each other."""
    sample: Rows
    positions: Array | None
    """Of the sample in the part, unless it is the whole."""


def read_problem(
    table: Table, y: Any, arguments: Mapping[str, Any], only: Sequence[str] | None = None
) -> Intake:
    """If `only` names the inputs, each is kept; otherwise those that are of no use are left out."""
    roles, columns = assign_roles(table, y, arguments, only)
    parts, notes = Parts.of(columns, arguments.get("client")), list(table.notes)
    count, faults = _look_over(parts, roles.inputs, may_be_empty=only is not None)
    if faults and (only is not None or not table.named):
        raise DataError(next(iter(faults.values())))
    notes += [f"Left out a column: {fault}." for fault in faults.values()]
    roles = attrs.evolve(roles, inputs=[name for name in roles.inputs if name not in faults])
    if len(roles.inputs) == len(roles.labels) and only is None:
        raise DataError(f"there is no numeric input column to explain {roles.target!r} with")

    wanted = (
        min(_SAMPLE_ROWS, _SAMPLE_CELLS / (len(roles.inputs) + 1)) if parts.count > 1 else count
    )
    surveys = parts.each(partial(_survey, roles, parts.count, wanted / count))
    kept = _review(surveys, notes)
    if wanted < count and kept < count / 2:  # gaps have left too small a sample
        surveys = parts.each(partial(_survey, roles, parts.count, wanted / kept))
    schema = _schema(surveys, roles, table.units)
    useful = _useful(schema, surveys, notes) if only is None else list(range(len(roles.inputs)))

    mean = sum(survey.weight for survey in surveys) / kept
    store = _Store(parts, roles, useful, mean, kept)
    rows = store.narrowed(
        Rows.joined(s.sample for s in surveys) if parts.count > 1 else surveys[0].sample
    )
    inputs = tuple(schema.inputs[i] for i in useful)
    group = next((i for i, variable in enumerate(inputs) if variable.labels), None)
    problem = Problem(
        Schema(inputs, schema.target),
        rows,
        Knowledge(group=group, group_labels=next(iter(roles.labels.values()), ())),
        mean**-0.5 if ERRORS in columns or roles.y_error else None,
        store if len(rows.y) < kept else None,
        positions=_positions(surveys),
    )
    return Intake(problem, schema, notes)


def _look_over(
    parts: Parts, names: Sequence[str], may_be_empty: bool
) -> tuple[int, dict[str, str]]:
    """The count of rows, and why each column that is not numeric is not."""

    def look(part: Part) -> tuple[int, dict[str, str], set[str]]:
        faults, filled = {}, set()
        for name in names:
            try:
                values = as_numbers(part[1][name], name)
                if may_be_empty or not (np.isnan(values[:1]).all() and np.isnan(values).all()):
                    filled.add(name)
            except DataError as error:
                faults[name] = str(error)
        return np.size(part[1][TARGET]), faults, filled

    counts, faults, filled = zip(*parts.each(look), strict=True)
    if not sum(counts):
        raise DataError("there are no rows")
    unfilled = {name: f"{name!r} is empty" for name in names if not any(name in f for f in filled)}
    return sum(counts), unfilled | dict(chain(*(own.items() for own in faults)))


def _survey(roles: Roles, parts: int, share: float, part: Part) -> _Survey:
    rows, kept, weighted, gappy = roles.read(part, parts)
    extremes, sample, positions = (
        rows.extremes(),
        rows,
        None if kept.all() else np.flatnonzero(kept),
    )
    if share < 1:
        drawn = np.random.default_rng(part[0]).random(len(rows.y)) < share
        sample, positions = rows.take(drawn), np.flatnonzero(kept)[drawn]
    ranges = list(zip(*extremes, strict=True))[:-1]
    alike = Counter(ranges)
    digests = [
        zlib.crc32(rows.X[:, i].data) if alike[r] > 1 else -1 - i for i, r in enumerate(ranges)
    ]
    weight = float(rows.weights.sum())
    return _Survey(
        len(kept), weighted, len(rows.y), weight, gappy, extremes, digests, sample, positions
    )


def _review(surveys: Sequence[_Survey], notes: list[str]) -> int:
    """The count of usable rows, if there are enough."""
    given, weighted, kept = np.sum([survey[:3] for survey in surveys], axis=0).tolist()
    gappy = ", ".join(map(repr, dict.fromkeys(chain(*(survey.gappy for survey in surveys)))))
    if weighted > kept:
        notes.append(f"Left out {weighted - kept} of {given} rows with missing values in {gappy}.")
    if not weighted:
        raise DataError("every sample weight is zero")
    if kept < MIN_ROWS:
        cause = f" (there are gaps in {gappy})" * (weighted > kept)
        raise DataError(
            f"at least {MIN_ROWS} rows are needed, but only {kept} row can be used{cause}"
        )
    return kept


def _schema(surveys: Sequence[_Survey], roles: Roles, units: Mapping[str, str]) -> Schema:
    lows, highs = zip(*(survey.extremes for survey in surveys), strict=True)
    limits = np.min(lows, axis=0).tolist(), np.max(highs, axis=0).tolist()
    *inputs, target = (
        Variable(name, low, high, units.get(name, ""), roles.labels.get(name, ()))
        for name, low, high in zip([*roles.inputs, roles.target], *limits, strict=True)
    )
    return Schema(tuple(inputs), target)


def _useful(schema: Schema, surveys: Sequence[_Survey], notes: list[str]) -> list[int]:
    """The places of the inputs that are neither constant nor a copy."""
    firsts: dict[object, int] = {}
    for i, (name, low, high, _, labels) in enumerate(map(attrs.astuple, schema.inputs)):
        key = low, high, bool(labels), *(survey.digests[i] for survey in surveys)
        if low == high:
            notes.append(f"Left out a column: {name!r} is constant.")
        elif (twin := firsts.setdefault(key, i)) != i:
            notes.append(f"Left out a column: {name!r} is a copy of {schema.names[twin]!r}.")
    return list(firsts.values())


def _positions(surveys: Sequence[_Survey]) -> Array | None:
    if all(survey.positions is None for survey in surveys):
        return None
    starts = np.cumsum([0, *(survey.given for survey in surveys)])
    own = (np.arange(s.given) if s.positions is None else s.positions for s in surveys)
    return np.concatenate([start + places for start, places in zip(starts, own, strict=False)])


@attrs.frozen(eq=False)
class _Store:
    parts: Parts
    roles: Roles
    useful: list[int]
    mean_weight: float
    n_rows: int

    def narrowed(self, rows: Rows) -> Rows:
        """With only the useful inputs, and weights whose mean over all parts is 1."""
        X, y, weights = rows
        X = X if len(self.useful) == X.shape[1] else np.asfortranarray(X[:, self.useful])
        return Rows(X, y, weights if self.mean_weight == 1 else weights / self.mean_weight)

    def _rows(self, parts: Iterator[Part]) -> Iterator[Rows]:
        return (self.narrowed(self.roles.read(part, self.parts.count).rows) for part in parts)

    def __iter__(self) -> Iterator[Rows]:
        return self._rows(iter(self.parts))

    def scan[Outcome](self, work: Callable[[Iterator[Rows]], Outcome]) -> list[Outcome]:
        light = attrs.evolve(self, parts=Parts(self.parts.count, lambda _: {}))  # with no rows
        return self.parts.scan(lambda here: work(light._rows(here)))
