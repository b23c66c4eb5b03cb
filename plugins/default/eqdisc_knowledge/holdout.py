"""Rows that the search never sees, and the pick by how well each equation predicts them."""

import math
import operator
import re
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np
lazy import pandas as pd

from eqdisc import Rows, Schema
from eqdisc.columns import Table, as_numbers, label_codes
from eqdisc.errors import DataError, OptionError
from eqdisc.numerics import RESOLUTION, Array, evaluate
from eqdisc.search import Estimate

_DEFAULT_SHARE = 0.2  # the usual one
_LEAST_ROWS = 2  # to fit
_SIGNS = frozendict(
    {
        ">=": operator.ge,
        "<=": operator.le,
        "==": operator.eq,
        "!=": operator.ne,
        ">": operator.gt,
        "<": operator.lt,
        "=": operator.eq,
    }
)
_CUT = re.compile(rf"\s*`?(.+?)`?\s*({'|'.join(_SIGNS)})\s*(.+?)\s*")
_FITTED_WORDS = ("0", "false", "no", "train", "training", "fit")
_HELD_WORDS = ("1", "true", "yes", "test", "testing", "validation", "holdout", "held")
_FORMS = (
    "a fraction, last, groups:COLUMN, high:COLUMN or low:COLUMN, each with an optional :FRACTION; "
    "a cut such as year>=2015; or a mask, or a column that holds one"
)


@attrs.frozen(eq=False)
class Split:
    """Which rows to hold out."""

    kind: Literal["random", "last", "groups", "high", "low", "cut", "mask"]
    text: str | float
    """As the model file records it."""
    column: str = ""
    value: Any = _DEFAULT_SHARE
    """The share of the rows; or a cut's sign and value; or a mask that is in no column."""
    is_input: bool = False
    """Whether its column is an input too, and not just a label of the rows."""

    @classmethod
    def read(cls, spec: Any) -> Split:
        if isinstance(spec, Split):
            return spec
        if np.ndim(spec):
            return cls("mask", "a mask", value=spec)
        text, spec = str(spec), spec if isinstance(spec, str | float) else str(spec)
        kind: Any
        kind, *rest = f"random:{text}".split(":") if _is_share(text) else text.split(":")
        share = float(rest.pop()) if rest and _is_share(rest[-1]) else _DEFAULT_SHARE
        if kind in (("groups", "high", "low") if rest else ("random", "last")):
            return cls(kind, spec, ":".join(rest), share, is_input=kind != "groups")
        if cut := _CUT.fullmatch(text):
            is_order = _SIGNS[cut[2]] not in (operator.eq, operator.ne)
            return cls("cut", spec, cut[1], (cut[2], cut[3].strip("'\"")), is_order)
        return cls("mask", spec, text)

    def _column_in(self, table: Table) -> str:
        try:
            return self.column and table.find(self.column)
        except DataError as error:
            if self.kind != "mask":
                raise
            raise OptionError(f"holdout cannot be {self.text!r}; give {_FORMS}") from error

    def inputs(self, table: Table, groups: Any) -> Table:
        """The table in memory, without a column that only labels the rows."""
        column = self._column_in(table)
        if isinstance(groups, str) and table.find(groups) == column:
            raise OptionError(
                "a held-out group would have no constants of its own: leave out groups"
            )
        table = table if self.is_input else table.without(filter(None, [column]))
        if not table.in_parts:
            return table
        return attrs.evolve(table, columns={k: np.asanyarray(v) for k, v in table.columns.items()})

    def held(self, table: Table, kept: Array, seed: int) -> Array:
        """A mask over the rows in `kept`, which are positions in the user's table."""
        column = np.asanyarray(table.columns[self._column_in(table)]) if self.column else None
        rng, share = np.random.default_rng(seed), self.value
        if self.kind == "mask":
            rows = len(next(iter(table.columns.values())))
            mask = _as_mask(np.asanyarray(self.value) if column is None else column, rows, kept)
        elif self.kind == "cut":
            assert column is not None
            mask = _cut(column[kept], self.column, *self.value)
        elif self.kind == "groups":
            codes = label_codes(column)[0][kept]
            groups = rng.permutation(np.unique(codes))
            mask = np.isin(codes, groups[: math.ceil(share * len(groups))])
        else:
            key = rng.permutation(len(kept)) if self.kind == "random" else kept
            if column is not None:
                key = _ordered(column[kept], self.column) * (1 if self.kind == "high" else -1)
            mask = key >= np.sort(key)[-math.ceil(share * len(key))]
        if not mask.any():
            raise OptionError(f"holdout {self.text!r} holds out no usable row")
        if (~mask).sum() < _LEAST_ROWS:
            raise OptionError(f"holdout {self.text!r} leaves fewer than {_LEAST_ROWS} rows to fit")
        return mask


def _is_share(text: str) -> bool:
    try:
        return 0 < float(text) < 1
    except ValueError:
        return False


def _as_mask(values: Array, rows: int, kept: Array) -> Array:
    if values.size != rows:
        raise OptionError(f"the holdout mask has {values.size} rows, but the table has {rows}")
    values = values.ravel()[kept]
    codes, labels = label_codes(values.astype(int) if values.dtype == bool else values)
    words = [label.lower() for label in labels]
    if np.isnan(codes).any() or not set(words) <= {*_FITTED_WORDS, *_HELD_WORDS}:
        raise OptionError(
            "a holdout mask holds true and false, 1 and 0, or test and train, on every row; "
            "for other labels, write COLUMN=LABEL"
        )
    return np.isin(words, _HELD_WORDS)[codes.astype(int)]


def _cut(column: Array, name: str, sign: str, text: str) -> Array:
    compare = _SIGNS[sign]
    if _is_numeric(column):
        try:
            values, edge = _ordered(column, name), float(text)
        except ValueError as error:
            raise OptionError(f"{name!r} holds numbers, so it cannot be cut at {text!r}") from error
        return compare(values, column.dtype.type(edge) if column.dtype.kind == "f" else edge)
    if compare in (operator.eq, operator.ne) and column.dtype.kind != "M":
        return compare(np.char.strip(column.astype(str)), text)
    return compare(_ordered(column, name), _instants([text], "the cut")[0])


def _is_numeric(column: Array) -> bool:
    return column.dtype.kind in "biuf" or pd.api.types.is_number(column[0])


def _ordered(column: Array, name: str) -> Array:
    """Numbers or dates, as numbers in the same order."""
    if pd.isna(column).any():
        raise OptionError(f"{name!r} is missing on some rows, so it cannot say which to hold out")
    if _is_numeric(column):
        return as_numbers(column, name)
    codes, values = pd.factorize(column)
    return _instants(list(map(str, values)), repr(name))[codes]


def _instants(texts: Sequence[str], what: str) -> Array:
    """Dates as numbers that sort alike, in any calendar: a model's year may have 30 February."""
    instants = []
    for text in texts:
        text = re.sub(r"^(\d\d?)\.(\d\d?)\.(\d{4})", r"\3-\2-\1", text.strip())
        date = re.match(
            r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?(?:$|[T ](\d\d?):(\d\d)(?::([\d.]+))?)", text
        )
        if not date:
            raise OptionError(
                f"{what} has {text!r}: write dates as 2015-01-31, to hold out by them"
            )
        year, month, day, *clock = date.groups()
        days = (int(year) * 12 + int(month or 1)) * 31 + int(day or 1)
        instants.append(np.dot([days, *(float(c or 0) for c in clock)], [86400, 3600, 60, 1]))
    return np.array(instants)


def check_groups_are_seen(codes: Array, held: Array, labels: Sequence[str]) -> None:
    if len(unseen := np.setdiff1d(codes[held], codes[~held])):
        raise OptionError(
            f"every row of the group {labels[int(unseen[0])]!r} is held out, so it would have no "
            "constants of its own"
        )


def pick_by_holdout(
    front: Sequence[Estimate], searched: Schema, rows: Rows
) -> tuple[list[Estimate], Estimate]:
    """The front with held-out losses, and its simplest within a standard error of the best."""
    weights, rounding = (
        rows.weights / rows.weights.mean(),
        (10 * RESOLUTION) ** 2 * np.mean(rows.y**2),
    )
    with np.errstate(all="ignore"):
        errors = [
            weights * np.square(rows.y - evaluate(e.schema.reindex(e.expr, searched), rows.X))
            for e in front
        ]
        losses = np.nan_to_num([error.mean() for error in errors], nan=math.inf, posinf=math.inf)
        margin = errors[losses.argmin()].std() / math.sqrt(len(rows.y)) + rounding
    scored = [
        attrs.evolve(e, holdout_loss=loss) for e, loss in zip(front, losses.tolist(), strict=True)
    ]
    return scored, scored[int(np.argmin(losses > losses.min() + margin))]
