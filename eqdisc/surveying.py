"""The intake of a table in parts: two passes give a schema and a sample; the rows stay put."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc import intake
from eqdisc.columns import as_numbers
from eqdisc.errors import DataError
from eqdisc.intake import Intake, Roles, Tally
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array
from eqdisc.parts import Outcome, Part, Parts
from eqdisc.problem import Rows

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 10_000_000
_TARGET = "\0target"  # a key that no column has; so too the weighting's


def read_anywhere(roles: Roles, units: Mapping[str, str], client: Any = None) -> Intake:
    """The problem, with its rows left in their parts if they came so and have no groups."""
    arrays = {f"\0{kind}": own for kind, own in roles.weighting.items() if not np.isscalar(own)}
    parts = (
        None
        if roles.grouping
        else Parts.of(roles.inputs | arrays | {_TARGET: roles.target}, client)
    )
    if parts is None:
        return intake.read_data(roles, units)
    notes: list[str] = []
    count, faults = _look_over(parts, list(roles.inputs))
    names = roles.usable_inputs(faults, notes)
    scalars = {kind: own for kind, own in roles.weighting.items() if np.isscalar(own)}
    reader = _Reader(names, roles.target_name, scalars)
    share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / (len(names) + 1)) / max(count, 1)
    surveys = _each(parts, partial(_survey, reader, share))
    given, weighted, kept, gappy = zip(*(survey.tally for survey in surveys), strict=True)
    tally = Tally(sum(given), sum(weighted), sum(kept), list(dict.fromkeys(chain(*gappy))))
    tally.review(notes)
    if share < 1 and tally.kept < count / 2:  # gaps have left too small a sample
        surveys = _each(parts, partial(_survey, reader, share * count / tally.kept))

    lows = np.min([survey.extremes[0] for survey in surveys], axis=0)
    highs = np.max([survey.extremes[1] for survey in surveys], axis=0)
    schema = intake.schema_of([*names, roles.target_name], lows, highs, units, {})
    useful, digests = list(range(len(names))), np.array([s.digests for s in surveys]).T
    if not roles.all_needed:
        useful = intake.distinct_columns(
            schema.inputs, lambda i, j: np.array_equal(digests[i], digests[j]), notes
        )
    sample, known = Rows.joined(s.sample for s in surveys), intake.ERRORS in roles.weighting
    problem = intake.narrowed(sample, schema, useful, Knowledge(), known)
    if len(sample.y) < tally.kept:
        mean = sum(survey.weight for survey in surveys) / tally.kept
        rows = problem.sample(len(sample.y))._replace(weights=sample.weights / mean)
        store = _Store(parts, attrs.evolve(reader, useful=useful, mean_weight=mean), tally.kept)
        problem = attrs.evolve(problem, rows=rows, sigma=mean**-0.5 if known else None, store=store)
    return Intake(problem, schema, np.zeros(0, bool), notes)


def _each(parts: Parts, work: Callable[[Part], Outcome]) -> list[Outcome]:
    """What `work` makes of each part, in the parts' order."""
    found = parts.scan(lambda here: [(part[0], work(part)) for part in here])
    return [outcome for _, outcome in sorted(chain(*found), key=lambda pair: pair[0])]


def _look_over(parts: Parts, names: Sequence[str]) -> tuple[int, dict[str, str]]:
    """The count of rows, and why each column that is not numeric is not."""

    def look(part: Part) -> tuple[int, dict[str, str], set[str]]:
        faults, filled = {}, set()
        for name in names:
            try:
                if not intake.is_empty(as_numbers(part[1][name], name)):
                    filled.add(name)
            except DataError as error:
                faults[name] = str(error)
        return len(part[1][_TARGET]), faults, filled

    counts, faults, filled = zip(*_each(parts, look), strict=True)
    unfilled = {name: f"{name!r} is empty" for name in names if not any(name in f for f in filled)}
    return sum(counts), unfilled | dict(chain(*(own.items() for own in faults)))


@attrs.frozen
class _Reader:
    names: Sequence[str]
    target_name: str
    weighting: Mapping[str, Any]
    useful: Sequence[int] | None = None
    mean_weight: float = 1.0

    def read(self, part: Part) -> tuple[Rows, Tally]:
        index, columns = part
        given = {
            k: columns[f"\0{k}"] for k in (intake.WEIGHTS, intake.ERRORS) if f"\0{k}" in columns
        }
        try:
            inputs = {name: as_numbers(columns[name], name) for name in self.names}
            target = self.target_name, as_numbers(columns[_TARGET], self.target_name)
            (X, y, weights), _, tally = intake.complete_rows(
                inputs, target, {**self.weighting, **given}
            )
        except DataError as error:
            raise DataError(f"in part {index + 1} of the table, {error}") from error
        X = X if self.useful is None or len(self.useful) == len(inputs) else X[:, self.useful]
        return Rows(X, y, weights / self.mean_weight), tally


class _Survey(NamedTuple):
    tally: Tally
    extremes: tuple[Array, Array]
    digests: list[int]
    weight: float
    sample: Rows


def _survey(reader: _Reader, share: float, part: Part) -> _Survey:
    rows, tally = reader.read(part)
    drawn = np.random.default_rng(part[0]).random(tally.kept) < share
    digests = [zlib.crc32(np.ascontiguousarray(column).data) for column in rows.X.T]
    return _Survey(tally, rows.extremes(), digests, float(rows.weights.sum()), rows.take(drawn))


@attrs.frozen(eq=False)
class _Store:
    parts: Parts
    reader: _Reader
    n_rows: int

    def __iter__(self) -> Iterator[Rows]:
        return (self.reader.read(part)[0] for part in self.parts)

    def scan(self, work: Callable[[Iterator[Rows]], Outcome]) -> list[Outcome]:
        reader = self.reader  # so that the work does not drag every part along
        return self.parts.scan(lambda here: work(reader.read(part)[0] for part in here))
