"""Constraints on an equation, checked on many points across the data's range."""

import re
from typing import Literal

import attrs
import numpy as np

from eqdisc import Schema
from eqdisc.columns import find_column
from eqdisc.errors import OptionError
from eqdisc.expr import Expr, is_number, parse
from eqdisc.numerics import Array, evaluate
from eqdisc.options import split_words

_PROBES = 2000
_FORMS = "y >= 0, 0 <= y <= 1, increasing(x), decreasing(x) or y(x=0) = 1"


@attrs.frozen(eq=False)
class Constraint:
    text: str
    kind: Literal["above", "at", "rising"]
    points: Array
    value: float
    """`sign*y >= value`; or `y == value`; or nothing, where `sign*y` rises from `points` to
    `onward`.
    """
    tolerance: float
    sign: float = 1.0
    onward: Array | None = None

    def holds(self, expr: Expr) -> bool:
        values = self.sign * evaluate(expr, self.points)
        if self.onward is not None:
            values = self.sign * evaluate(expr, self.onward) - values
        excess = values - self.value
        return bool(((-abs(excess) if self.kind == "at" else excess) >= -self.tolerance).all())


def read_constraint(text: str, schema: Schema, X: Array) -> list[Constraint]:
    """The constraints in one text. `X` has some rows of the data."""
    points, target = _probes(schema, X), schema.target
    scale = max(abs(target.low), abs(target.high))

    def column(name: str) -> int:
        return schema.names.index(find_column(name.strip().strip("`"), schema.names))

    if match := re.fullmatch(r"\s*(increasing|decreasing)\s*\((.+)\)\s*", text):
        axis, onward = column(match[2]), points.copy(order="F")
        steps = 10 ** np.random.default_rng(1).uniform(-3, 0, len(points))
        onward[:, axis] += steps * (schema.inputs[axis].high - points[:, axis])
        sign = 1 if match[1] == "increasing" else -1
        return [Constraint(text, "rising", points, 0.0, 1e-12 * scale, sign, onward)]

    name = rf"\s*`?(?:{re.escape(target.name)}|y)`?\s*"
    if match := re.fullmatch(rf"{name}\((.+)\)\s*==?([^=]+)", text):
        points = np.asfortranarray(points[:50])
        for assignment in split_words(match[1]):
            key, _, value = assignment.rpartition("=")
            points[:, column(key)] = _number(value, text)
        return [Constraint(text, "at", points, _number(match[2], text), 1e-6 * scale)]

    match = re.fullmatch(rf"(?:([^<>]+)([<>])=?)?{name}(?:([<>])=?([^<>]+))?", text)
    if not match or not (match[1] or match[4]):
        raise OptionError(f"cannot read the constraint {text!r}; write one like {_FORMS}")
    sides = [(match[1], match[2] == "<"), (match[4], match[3] == ">")]
    return [
        Constraint(
            text,
            "above",
            points,
            (1 if floor else -1) * _number(bound, text),
            1e-12 * scale,
            1 if floor else -1,
        )
        for bound, floor in sides
        if bound
    ]


def _number(text: str, constraint: str) -> float:
    value = parse(text, [], constants=True)
    if not is_number(value):
        raise OptionError(f"{text.strip()!r} is not a number, in the constraint {constraint!r}")
    return value.value


def _probes(schema: Schema, X: Array) -> Array:
    """Points inside the box of the inputs' ranges and on its faces and corners, then real rows."""
    rng = np.random.default_rng(0)
    low, high = np.array([(variable.low, variable.high) for variable in schema.inputs]).T
    shares = np.clip(rng.uniform(-0.2, 1.2, (_PROBES, len(low))), 0, 1)
    shares[-200:] = shares[-200:].round()
    points = low + shares * (high - low)
    for i, variable in enumerate(schema.inputs):
        if variable.labels:
            points[:, i] = points[:, i].round()
    return np.asfortranarray(np.vstack([points, X]))
