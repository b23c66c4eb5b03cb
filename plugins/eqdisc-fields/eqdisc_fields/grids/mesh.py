"""Where a dataset's points lie: the lines of points along each axis, and their metric."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import xarray as xr

from eqdisc import OptionError
from eqdisc.numerics import Array
from eqdisc_fields.grids.conventions import Conventions, cleaned
from eqdisc_fields.grids.grid import ACCURACIES, Grid
from eqdisc_fields.grids.lines import LineReader, dims_along, directions, find_or_add, shifted
from eqdisc_fields.grids.stencil import SPECTRAL, Stencil, is_even

EARTH_RADIUS = 6.371e6

type Place = tuple[int, ...]
"""For each axis, which of its lines a value lies on. Line 0 is the target's."""


@attrs.frozen(eq=False, slots=False)
class Mesh:
    """Arrays on it end with the axes of `letters` in reverse, as in (time, y, x)."""

    grid: Grid
    letters: tuple[str, ...]
    lines: Mapping[str, Sequence[Array]]
    """Positions: in the coordinate's units, or in cells on a curvilinear grid."""
    periods: Mapping[str, float | None]
    dims: Mapping[str, tuple[str | None, ...]]
    """Each variable's dimension along each axis, or None if it has none."""
    places: Mapping[str, Place]
    globe: tuple[Array, Place] | None = None
    """On a curvilinear grid, the unit vector to each point of one place, as (3, y, x)."""

    @classmethod
    def of(
        cls,
        known: Conventions,
        grid: Grid,
        names: Sequence[str],
        in_time: bool = False,
        periodic: Collection[str] | None = None,
    ) -> Mesh:
        """The target comes first in `names`. `periodic` overrules the grid's letters that wrap."""
        letters = (*grid.space, *["t"] * in_time)
        names = list(dict.fromkeys([*names, *filter(None, [grid.mask]), *grid.curvilinear[:1]]))
        dims = {name: dims_along(known, grid, name, letters) for name in names}
        reader = LineReader(known, grid, letters, dims)
        lines, places, periods = {}, {name: list[int]() for name in names}, {}
        for letter in letters:
            lines[letter] = own = list[Array]()
            for name in names:
                places[name].append(find_or_add(own, reader.line(name, letter), name))
            periods[letter] = reader.period(letter, min(own, key=len), periodic)
            if letter in grid.staggered and len(own) == 1:
                own.append(shifted(own[0], len(own[0]), 0.5))
        fixed = {name: tuple(place) for name, place in places.items()}
        globe = (reader.globe, fixed[grid.curvilinear[0]]) if grid.curvilinear else None
        return cls(grid, letters, lines, periods, dims, fixed, globe)

    @property
    def home(self) -> Place:
        return (0,) * len(self.letters)

    @property
    def follows_grid_lines(self) -> bool:
        """On a curvilinear C-grid x and y follow the lines, as the velocities do."""
        return bool(self.grid.curvilinear and self.grid.staggered)

    def axis(self, letter: str) -> int:
        return -1 - self.letters.index(letter)

    def shape(self, place: Place) -> tuple[int, ...]:
        return tuple(len(self.lines[a][k]) for a, k in zip(self.letters, place, strict=True))[::-1]

    def moved(self, place: Place, letter: str, line: int) -> Place:
        return tuple(line if a == letter else k for a, k in zip(self.letters, place, strict=True))

    def stencil(self, letter: str, source: int, target: int, order: int) -> Stencil:
        accuracy = 8 if letter == "t" else self.grid.accuracy  # snapshots are not a model's steps
        lines, period = self.lines[letter], self.periods[letter]
        if accuracy == SPECTRAL and not (period and is_even(lines[source])):
            raise OptionError(
                f"spectral derivatives need {letter} to be periodic and evenly spaced: give "
                "periodic, or an accuracy of 2, 4 or 8"
            )
        ends = lines[source], lines[target]
        return Stencil(*ends, self.axis(letter), order, accuracy, period, self.grid.one_sided)

    def cut(self, window: Mapping[str, slice]) -> Mesh:
        """Part of the mesh. An axis that is cut no longer wraps."""
        lines = {a: [x[window.get(a, slice(None))] for x in own] for a, own in self.lines.items()}
        part: Any = (..., *(window.get(letter, slice(None)) for letter in "yx"))
        return attrs.evolve(
            self,
            lines=lines,
            periods={**self.periods, **dict.fromkeys(window)},
            globe=self.globe and (self.globe[0][part], self.globe[1]),
        )

    def arranged(self, field: xr.DataArray, lead: Sequence[str]) -> xr.Variable:
        """A variable's values, with NaN where they are missing, along `lead` and then the axes."""
        own = [dim or f"no {i}" for i, dim in enumerate(self.dims[str(field.name)])]
        return cleaned(field).variable.set_dims([*lead, *own[::-1]])

    def metric(self, kind: str, letters: str, place: Place) -> Array | None:
        """On the sphere, a factor at a place; None if it would change nothing.

        A `slope` turns a difference along the second letter into a derivative per metre along the
        first. A `breadth` is in proportion to a cell's side. A `bend` is the angle by which the x
        direction turns toward y, per metre along the letter.
        """
        if self.follows_grid_lines:
            return self._metric_of_lines(kind, letters, place)
        if self.globe:
            points = self.points(place)
            latitude = np.degrees(np.arctan2(points[2], np.hypot(*points[:2])))
        else:
            line = self.lines["y"][place[self.letters.index("y")]]
            latitude = line.reshape(-1, *[1] * self.letters.index("y"))
        angle = np.radians(np.where(np.abs(latitude) < 90, latitude, np.nan))
        if kind != "slope":
            along_x = np.cos(angle) if kind == "breadth" else np.tan(angle) / EARTH_RADIUS
            return along_x if letters == "x" else None
        if not self.globe:
            return 1 / (
                math.radians(EARTH_RADIUS) * (np.cos(angle) if letters == "xx" else np.ones(()))
            )
        east, north = directions(points)
        (xi, yi), (xj, yj) = (
            [(self.points(place, a) * unit).sum(0) for unit in (east, north)] for a in "xy"
        )
        cofactor = {"xx": yj, "xy": -yi, "yx": -xj, "yy": xi}[letters]
        return cofactor / (EARTH_RADIUS * (xi * yj - xj * yi))

    def side(self, letter: str, place: Place) -> Array:
        """The length of a curvilinear cell's side, in metres."""
        length = EARTH_RADIUS * np.linalg.norm(self.points(place, letter), axis=0)
        return np.where(length > 0, length, np.nan)

    def _metric_of_lines(self, kind: str, letters: str, place: Place) -> Array | None:
        letter, side = letters[0], self.side(letters[0], place)
        if kind != "bend":
            return side if kind == "breadth" else 1 / side if letters == 2 * letter else None
        other = "y" if letter == "x" else "x"
        line = place[self.letters.index(other)]
        growth = self._everywhere(other, line, line, 1)(side) / self.side(other, place) / side
        return -growth if letter == "x" else growth

    def points(self, place: Place, tangent: str | None = None) -> Array:
        """The unit vectors at a place, or their change from cell to cell along an axis."""
        assert self.globe
        if (place, tangent) not in self._known_points:
            points, start = self.globe
            for letter, source, target in zip("xy", start, place, strict=False):
                if source != target or letter == tangent:
                    points = self._everywhere(letter, source, target, letter == tangent)(points)
            self._known_points[place, tangent] = points
        return self._known_points[place, tangent]

    @cached_property
    def _known_points(self) -> dict[tuple[Place, str | None], Array]:
        return {}

    def _everywhere(self, letter: str, source: int, target: int, order: int) -> Stencil:
        return attrs.evolve(self.stencil(letter, source, target, int(order)), one_sided=True)


def survey(known: Conventions, grid: Grid, names: Sequence[str], accuracy: Any) -> Grid:
    """The grid with what its points tell: which axes wrap, and which are staggered."""
    if accuracy is not None and accuracy not in ACCURACIES:
        raise OptionError(f"accuracy must be 2, 4, 8 or 'spectral', not {accuracy!r}")
    mesh = Mesh.of(known, attrs.evolve(grid, periods={}), names)
    staggered = [letter for letter, lines in mesh.lines.items() if len(lines) > 1]
    periods = {letter: period for letter, period in mesh.periods.items() if period}
    return attrs.evolve(
        grid,
        periodic=[grid.axes[letter] for letter in periods],
        periods=periods,
        staggered=staggered,
        accuracy=ACCURACIES[ACCURACIES.index(accuracy or (2 if staggered else 8))],
    )
