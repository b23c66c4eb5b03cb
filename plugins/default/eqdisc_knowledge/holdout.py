"""Rows that the search never sees, and the pick by how well each equation predicts them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from eqdisc import Rows, Schema
from eqdisc.columns import Table, as_numbers, find_column, label_codes
from eqdisc.errors import OptionError
from eqdisc.numerics import Array, evaluate
from eqdisc.search import Estimate

_DEFAULT_SHARE = 0.2
_FORMS = (
    "a fraction, last, groups:COLUMN, high:COLUMN or low:COLUMN, each with an optional :FRACTION"
)


def read_holdout(spec: float | str) -> tuple[str, str, float]:
    """The kind, the column and the share of the rows."""
    kind, *rest = f"random:{spec}".split(":") if _is_share(str(spec)) else str(spec).split(":")
    share = float(rest.pop()) if rest and _is_share(rest[-1]) else _DEFAULT_SHARE
    if (kind, bool(rest)) not in [
        ("random", False),
        ("last", False),
        ("groups", True),
        ("high", True),
        ("low", True),
    ]:
        raise OptionError(f"holdout cannot be {spec!r}; give {_FORMS}")
    return kind, ":".join(rest), share


def _is_share(text: str) -> bool:
    try:
        return 0 < float(text) < 1
    except ValueError:
        return False


def readable_columns(table: Table, arguments: Mapping[str, Any]) -> Table:
    """The table in memory, without a column whose groups are held out, which is then no input."""
    kind, column, _ = read_holdout(arguments["holdout"])
    if kind == "groups":
        own = arguments.get("groups")
        if isinstance(own, str) and table.find(own) == table.find(column):
            raise OptionError(
                "a held-out group would have no constants of its own: leave out groups"
            )
        table = table.without([table.find(column)])
    if not table.in_parts:
        return table
    return attrs.evolve(table, columns={k: np.asanyarray(own) for k, own in table.columns.items()})


def held_out(spec: float | str, columns: Mapping[str, Any], kept: Array, seed: int) -> Array:
    """A mask over the rows in `kept`, which are positions in the user's table."""
    (kind, name, share), rng = read_holdout(spec), np.random.default_rng(seed)
    column = columns[find_column(name, columns)] if name else None
    if kind == "groups":
        codes = label_codes(column)[0][kept]
        groups = rng.permutation(np.unique(codes))
        mask = np.isin(codes, groups[: math.ceil(share * len(groups))])
    else:
        key = rng.permutation(len(kept)) if kind == "random" else kept
        if column is not None:
            key = as_numbers(column, name)[kept] * (1 if kind == "high" else -1)
        mask = key >= np.sort(key)[-math.ceil(share * len(key))]
    if (~mask).sum() < 2:
        raise OptionError(f"holdout {spec!r} leaves fewer than 2 rows to fit")
    return mask


def pick_by_holdout(
    front: Sequence[Estimate], searched: Schema, rows: Rows
) -> tuple[list[Estimate], Estimate]:
    """The front with held-out losses, and the simplest equation within a standard error of the
    best.
    """
    weights = rows.weights / rows.weights.mean()
    with np.errstate(all="ignore"):
        errors = [
            weights * np.square(rows.y - evaluate(e.schema.reindex(e.expr, searched), rows.X))
            for e in front
        ]
        losses = np.nan_to_num([error.mean() for error in errors], nan=math.inf, posinf=math.inf)
        margin = errors[losses.argmin()].std() / math.sqrt(len(rows.y)) + 1e-24 * np.mean(rows.y**2)
    scored = [
        attrs.evolve(e, holdout_loss=loss) for e, loss in zip(front, losses.tolist(), strict=True)
    ]
    return scored, scored[int(np.argmin(losses > losses.min() + margin))]
