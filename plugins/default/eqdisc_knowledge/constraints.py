"""Constraints on an equation: read from text, and checked on many points across the data's range.

Each is a sum of the equation's values at a few points, such as `y(x + h) - y(x)`, that must not
fall below a floor. So one check and one fitter serve them all.
"""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import attrs
import numpy as np

from eqdisc import FormulaError, OptionError, Schema
from eqdisc.columns import find_column
from eqdisc.expr import Expr, inputs_of, parse
from eqdisc.numerics import Array, evaluate
from eqdisc.options import split_words

_PROBES = 2000  # random points of the box of the inputs' ranges: a check takes under a millisecond
_CORNERS = 200  # of those, at its corners, where trends and bounds mostly fail first
_OVERSHOOT = 0.2  # of the range: draws beyond it land on a face
_PLACES = 50  # for a known value, since the inputs that it does not name may be anything
_ROUNDING = 1e-11  # of the target's size
_NEAR_ENOUGH = 1e-6  # of the target's size, for a known value
# The differences that give a slope and a bend, and the least step as a power of ten of the range.
_SHAPES = frozendict(
    increasing=((-1, 1), -4),
    decreasing=((1, -1), -4),
    convex=((1, -2, 1), -3),
    concave=((-1, 2, -1), -3),
)
# A limit is approached through these multiples of an input's size, or these fractions of it.
_LADDER = 10.0 ** np.array([3, 4, 5, 6, 7, 8, 10, 12, 16, 30, 100])
_FORMS = "0 <= y <= 1, y <= 2*x, increasing(x), concave(x), y(x=0) = 1 or y(x=inf) = 1"


@attrs.frozen(eq=False)
class Constraint:
    """`sum(stencil[k] * y(points[k])) - floor` is at least 0; or, for the kind "at", is 0."""

    text: str
    kind: Literal["bound", "shape", "at"]
    stencil: Sequence[int]
    points: Array
    """By term of the stencil, place and input. The last `observed` places are rows of the data."""
    floor: Array
    tolerance: float
    observed: int = 0
    level: Expr | None = None
    """The formula of a bound, or of a known value."""
    approach: Array | None = None
    """Places ever nearer to those of a known value, for where that is a limit."""

    def margins(self, expr: Expr) -> Array:
        """How far the equation is on the right side, at each place."""
        values = evaluate(expr, self.points.reshape(-1, self.points.shape[-1]))
        with np.errstate(all="ignore"):
            return np.dot(self.stencil, values.reshape(len(self.stencil), -1)) - self.floor

    def breaches(self, expr: Expr) -> Array:
        """How far it is on the wrong side. Inputs that it is undefined for may be impossible."""
        margins = self.placed_for(expr).margins(expr)
        if self.kind == "at":
            return np.nan_to_num(np.abs(margins), nan=np.inf)
        return np.fmax(-margins, 0)

    def holds(self, expr: Expr) -> bool:
        return bool((self.breaches(expr) <= self.tolerance).all())

    def placed_for(self, expr: Expr) -> Constraint:
        """At places where the equation has a value: `x/(1 + x)` has none at infinity itself."""
        if self.approach is None or not np.isnan(self.margins(expr)).any():
            return self
        assert self.level is not None
        rungs = self.approach.reshape(-1, self.approach.shape[-1])
        floors = evaluate(self.level, rungs).reshape(len(self.approach), -1)
        with np.errstate(all="ignore"):
            gaps = evaluate(expr, rungs).reshape(floors.shape) - floors
            changes = np.abs(np.diff(gaps, axis=0)).max(axis=1)
        # The first rung at which it has settled, since further ones may drown in rounding error.
        changes = np.nan_to_num(np.maximum(changes, self.tolerance / 10), nan=np.inf)
        rung = int(changes.argmin()) + 1
        return attrs.evolve(self, points=self.approach[[rung]], floor=floors[rung], approach=None)

    def at(self, places: Array) -> Constraint:
        return attrs.evolve(self, points=self.points[:, places], floor=self.floor[places])


@attrs.frozen(eq=False)
class ConstraintReader:
    schema: Schema
    X: Array
    """Some rows of the data."""
    operators: Collection[str] | None = None

    def read(self, text: str) -> list[Constraint]:
        """The constraints in one text."""
        if match := re.fullmatch(rf"\s*({'|'.join(_SHAPES)})\s*\((.+)\)\s*", text):
            return [self._shape(text, match[1], name) for name in split_words(match[2])]
        # An input may share the target's name, or be called y; the other name is then tried first.
        for name in sorted([self.schema.target.name, "y"], key=self.schema.names.__contains__):
            target = rf"\s*`?{re.escape(name)}`?\s*"
            if match := re.fullmatch(rf"{target}\((.+?)\)\s*==?([^=]+)", text):
                return [self._known_value(text, split_words(match[1]), match[2])]
            match = re.fullmatch(rf"(?:([^<>]+)([<>])=?)?{target}(?:([<>])=?([^<>]+))?", text)
            if match and (match[1] or match[4]):
                sides = [(match[1], match[2] == "<"), (match[4], match[3] == ">")]
                return [self._bound(text, side, 1 if low else -1) for side, low in sides if side]
        raise OptionError(f"cannot read the constraint {text!r}; write one like {_FORMS}")

    @property
    def _size(self) -> float:
        return max(abs(self.schema.target.low), abs(self.schema.target.high))

    def _bound(self, text: str, side: str, sign: int) -> Constraint:
        level, points = self._formula(side, text), self._probes()
        floor, tolerance = sign * evaluate(level, points), _ROUNDING * self._size
        return Constraint(
            text, "bound", (sign,), points[None], floor, tolerance, len(self.X), level
        )

    def _shape(self, text: str, word: str, name: str) -> Constraint:
        (stencil, finest), axis, probes = _SHAPES[word], self._column(name), self._probes()
        low, high = self.schema.inputs[axis].low, self.schema.inputs[axis].high
        widths = (high - low) * 10 ** np.random.default_rng(1).uniform(finest, 0, len(probes))
        points = np.repeat(probes[None], len(stencil), axis=0)
        starts = np.clip(probes[:, axis], None, high - widths)
        points[..., axis] = np.linspace(starts, starts + widths, len(stencil))
        floor, tolerance = np.zeros(len(probes)), _ROUNDING * self._size
        return Constraint(text, "shape", stencil, points, floor, tolerance, len(self.X))

    def _known_value(self, text: str, assignments: Sequence[str], value: str) -> Constraint:
        points = self._probes()[:_PLACES]
        approach = np.repeat(points[None], len(_LADDER), axis=0)
        for assignment in assignments:
            name, _, place = assignment.rpartition("=")
            variable = self.schema.inputs[axis := self._column(name)]
            size = max(abs(variable.low), abs(variable.high))
            if infinity := re.fullmatch(r"\s*([-+]?)\s*(?:inf|infinity|oo|∞)\s*", place):
                sign = -1 if infinity[1] == "-" else 1
                points[:, axis], approach[..., axis] = sign * np.inf, sign * size * _LADDER[:, None]
                continue
            points[:, axis] = evaluate(self._formula(place, text), points)
            inward = np.where(points[:, axis] > variable.low, -size, size)
            approach[..., axis] = points[:, axis] + inward / _LADDER[:, None]
        level = self._formula(value, text)
        floor, tolerance = evaluate(level, points), _NEAR_ENOUGH * self._size
        return Constraint(text, "at", (1,), points[None], floor, tolerance, 0, level, approach)

    def _column(self, name: str) -> int:
        return self.schema.names.index(find_column(name.strip().strip("`"), self.schema.names))

    def _formula(self, text: str, constraint: str) -> Expr:
        try:
            formula = parse(text, self.schema.names, operators=self.operators)
        except FormulaError as error:
            raise OptionError(f"in the constraint {constraint!r}: {error}") from error
        if inputs_of(formula) and not np.isfinite(evaluate(formula, self.X)).all():
            raise OptionError(f"{text.strip()!r} is undefined on some rows, in {constraint!r}")
        return formula

    def _probes(self) -> Array:
        """Points in the box of the inputs' ranges, and on its faces and corners; then real rows."""
        inputs = self.schema.inputs
        low, high = np.reshape([(v.low, v.high) for v in inputs], (-1, 2)).T
        shares = np.random.default_rng(0).uniform(-_OVERSHOOT, 1 + _OVERSHOOT, (_PROBES, len(low)))
        shares[-_CORNERS:] = shares[-_CORNERS:].round()
        points = low + shares.clip(0, 1) * (high - low)
        points = np.where([bool(variable.labels) for variable in inputs], points.round(), points)
        return np.vstack([points, self.X])
