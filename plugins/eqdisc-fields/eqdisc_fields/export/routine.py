"""A closure's steps on an evenly spaced grid, ready to be written in any language."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc import OptionError
from eqdisc.expr import inputs_of
from eqdisc_fields.closure import Frame, in_one_snapshot
from eqdisc_fields.grids.mesh import EARTH_RADIUS, Mesh, Place
from eqdisc_fields.grids.plan import Plan, Step
from eqdisc_fields.grids.recipes import GROUP
from eqdisc_fields.grids.stencil import SPECTRAL, is_even

_LONGEST_NAME = 30  # so that a suffix still fits within Fortran's limit
_METRICS = frozendict({
    ("slope", "xx"): (1 / math.radians(EARTH_RADIUS), "/", "cos"),
    ("slope", "yy"): (1 / math.radians(EARTH_RADIUS), "", ""),
    ("breadth", "x"): (1.0, "*", "cos"),
    ("1/breadth", "x"): (1.0, "/", "cos"),
    ("bend", "x"): (1 / EARTH_RADIUS, "*", "tan"),
})  # fmt: skip


class Identifiers:
    """Plain names that differ from each other, and from a language's words, in any case."""

    def __init__(self, reserved: Collection[str], ignore_case: bool) -> None:
        self._key = str.lower if ignore_case else str
        self._taken = set(map(self._key, reserved))

    def claim(self, wish: str) -> str:
        name = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_")[:_LONGEST_NAME]
        name = name if name[:1].isalpha() else f"v{name}"
        while self._key(name) in self._taken:
            name += "_"
        self._taken.add(self._key(name))
        return name


class Difference(NamedTuple):
    """`out[i] = sum(weights[k] * source[i + first + k]) / spacing**order`, along one axis."""

    source: Value
    axis: int
    first: int
    weights: Sequence[float]
    order: int
    period: int | None
    """How many more points than the target has make one turn, if the axis wraps."""
    shift: float
    """Of the result's points beyond the source's, in cells."""


class Metric(NamedTuple):
    """A number, times or over a function of the latitude."""

    number: float
    operator: str
    function: str
    shift: float
    """Of its rows beyond the target's, in cells."""


class Combination(NamedTuple):
    operator: str
    parts: Sequence[Value]


class Value(NamedTuple):
    name: str
    extra: tuple[int, ...] | None
    """Along each axis, how many more points it has than the target. None for a scalar."""
    origin: Difference | Metric | Combination | float | None = None
    """None for an argument."""


@attrs.frozen
class Routine:
    name: str
    pointwise: str
    """The function of the features, and `features` its arguments."""
    features: Sequence[Value]
    letters: Sequence[str]
    """The axes, the slowest first."""
    sizes: Sequence[str]
    spacings: Sequence[str]
    latitude: str | None
    group: Value | None
    groups: int
    arguments: Sequence[Value]
    unused: Sequence[str]
    steps: Sequence[Value]
    is_spectral: bool

    @classmethod
    def of(cls, equation: Any, name: str, pointwise: str, names: Identifiers) -> Routine:
        frame = equation.frame or Frame.assumed(
            equation.grid, [equation.section["like"], *equation.variables]
        )
        mesh, like = _ruled(frame.mesh), equation.section["like"]
        letters = [mesh.letters[mesh.dims[like].index(dim)] for dim in frame.dims[like]]
        sizes, spacings = ([names.claim(f"{a}{letter}") for letter in letters] for a in "nd")
        latitude = names.claim("lat0") if mesh.grid.spherical else None
        plan = Plan(mesh, spectra=False)
        recipes = [in_one_snapshot(equation.recipes[i]) for i in inputs_of(equation.expr)]
        wanted, used = list(map(plan.step_of, recipes)), plan.variables(recipes)
        inputs = {
            own: names.claim(own)
            for own in dict.fromkeys([*equation.variables, *used])
            if own != GROUP
        }
        group = Value(names.claim(str(mesh.grid.groups)), None) if GROUP in used else None
        values: dict[int, Any] = {}
        for number in plan.needed(wanted):
            step = plan.steps[number]
            extra = _extra(mesh, letters, step.place)
            if step.kind != "field":
                origin = _origin(plan, step, letters, [values[arg] for arg in step.args])
                parts = origin.parts if isinstance(origin, Combination) else []
                is_scalar = isinstance(origin, float) or (
                    parts and all(p.extra is None for p in parts)
                )
                values[number] = Value(
                    names.claim(f"w{len(values)}"), None if is_scalar else extra, origin
                )
            elif step.detail == GROUP:
                values[number] = group
            else:
                values[number] = Value(
                    inputs[step.detail], extra if any(mesh.dims[step.detail]) else None
                )
        given = {v.name: v for v in values.values() if v.origin is None}
        return cls(
            name,
            pointwise,
            [values[number] for number in wanted],
            letters,
            sizes,
            spacings,
            latitude,
            group,
            len(equation.labels),
            [given[own] for own in inputs.values() if own in given],
            [own for own in inputs.values() if own not in given],
            [value for value in values.values() if value.origin is not None],
            mesh.grid.accuracy == SPECTRAL,
        )

    @property
    def scalars(self) -> list[str]:
        """The arguments that describe the grid, with x first."""
        spacings = [spacing for _, spacing in sorted(zip(self.letters, self.spacings, strict=True))]
        return [*spacings, *filter(None, [self.latitude])]

    def shape(self, extra: Sequence[int]) -> list[str]:
        return [
            f"({size}{more:+d})" if more else size
            for size, more in zip(self.sizes, extra, strict=True)
        ]

    def comment(self, fastest_first: bool = False) -> list[str]:
        def shape(extra: Sequence[int]) -> str:
            return " by ".join(self.shape(extra)[:: -1 if fastest_first else 1])

        home = shape([0] * len(self.sizes))
        lines = [f"{self.name} is {home}, and NaN beside a NaN or an open edge."]
        lines += [f"{v.name} is {shape(v.extra)}." for v in self.arguments if v.extra is not None]
        unit = (
            "in degrees, and lat0 is the result's first latitude"
            if self.latitude
            else "in the coordinates' units"
        )
        return [*lines, f"A spacing is the step from one point to the next, {unit}."]

    def metric(self, metric: Metric, row: str, literal: Any, prefix: str = "") -> str:
        """Its formula, given that of the row's position from 0."""
        if not metric.function:
            return str(literal(metric.number))
        spacing = self.spacings[self.letters.index("y")]
        degrees = f"{self.latitude} + ({row} + {literal(metric.shift)})*{spacing}"
        angle = f"({degrees})*{literal(math.pi / 180)}"
        return f"{literal(metric.number)}{metric.operator}{prefix}{metric.function}({angle})"


def _ruled(mesh: Mesh) -> Mesh:
    """The mesh in units of its cells, and with no mask: in a model, land is the caller's NaN."""
    if mesh.grid.curvilinear or not all(is_even(x) for a in mesh.letters for x in mesh.lines[a]):
        raise OptionError(
            "code with stencils needs evenly spaced axes: on this grid, export without them, and "
            "give the function the model's own derivatives"
        )
    lines, periods = {}, {}
    for letter in mesh.letters:
        home = mesh.lines[letter][0]
        step = (home[-1] - home[0]) / (len(home) - 1)
        lines[letter] = [
            np.arange(len(x)) + round(2 * (x[0] - home[0]) / step) / 2 for x in mesh.lines[letter]
        ]
        periods[letter] = (period := mesh.periods[letter]) and round(period / abs(step))
    grid = attrs.evolve(mesh.grid, mask=None, one_sided=False)
    return attrs.evolve(mesh, grid=grid, lines=lines, periods=periods)


def _extra(mesh: Mesh, letters: Sequence[str], place: Place) -> tuple[int, ...]:
    lines = ((mesh.lines[a], place[mesh.letters.index(a)]) for a in letters)
    return tuple(len(own[line]) - len(own[0]) for own, line in lines)


def _origin(plan: Plan, step: Step, letters: Sequence[str], args: Sequence[Value]) -> Any:
    mesh = plan.mesh
    if step.kind == "stencil":
        letter, stencil = step.detail[0], plan.action(step)
        first, weights, middle = 0, [], len(stencil.target) // 2
        if stencil.accuracy != SPECTRAL:
            first = int(stencil.band[0][middle]) - middle
            weights = (np.round(stencil.band[1][middle], 15) + 0.0).tolist()
        period = stencil.count - len(mesh.lines[letter][0]) if stencil.period else None
        shift = float(stencil.target[0] - stencil.source[0])
        return Difference(
            args[0], letters.index(letter), first, weights, stencil.order, period, shift
        )
    if step.kind == "metric":
        shift = float(mesh.lines["y"][step.place[mesh.letters.index("y")]][0])
        return Metric(*_METRICS[step.detail[:2]], shift)
    return (
        step.detail
        if step.kind == "number"
        else Combination(" + " if step.kind == "add" else "*", args)
    )
