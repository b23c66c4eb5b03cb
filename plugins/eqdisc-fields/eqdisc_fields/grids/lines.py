"""The lines of points that each variable lies on: cell centres, or faces."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np

from eqdisc import DataError
from eqdisc.numerics import Array
from eqdisc_fields.grids.conventions import Conventions, cleaned, positions, variable
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.stencil import span

_SAME_CELLS = 0.1  # lines closer than this, in cells, are one line
_HALO = 2  # the most columns that a model repeats at the end of a periodic axis


def unit_vectors(longitude: Array, latitude: Array) -> Array:
    east, north = np.broadcast_arrays(np.radians(longitude), np.radians(latitude))
    return np.array([np.cos(east) * np.cos(north), np.sin(east) * np.cos(north), np.sin(north)])


def directions(points: Array) -> tuple[Array, Array]:
    """The unit vectors toward the east and the north."""
    east = np.array([-points[1], points[0], 0 * points[2]]) / np.hypot(*points[:2])
    return east, np.cross(points / np.linalg.norm(points, axis=0), east, axis=0)


def dims_along(
    known: Conventions, grid: Grid, name: str, letters: Sequence[str]
) -> tuple[str | None, ...]:
    own = [str(dim) for dim in variable(known.dataset, name).dims]
    return tuple(
        grid.axes[letter]
        if grid.axes[letter] in own
        else next((dim for dim in own if known.roles.get(dim) == letter), None)
        for letter in letters
    )


def shifted(line: Array, count: int, cells: float) -> Array:
    """A line of `count` points that starts so many cells after another."""
    longer = np.pad(line, 2, "reflect", reflect_type="odd")
    return np.interp(np.arange(count) + cells + 2, np.arange(len(longer)), longer)


def find_or_add(lines: list[Array], line: Array | None, name: str) -> int:
    if line is None:
        return 0
    for place, other in enumerate(lines):
        tolerance = _SAME_CELLS * np.abs(np.diff(other)).min()
        if len(other) == len(line) and np.abs(other - line).max() < tolerance:
            return place
    if lines:
        shared = min(len(line), len(lines[0]))
        cells = np.abs((line[:shared] - lines[0][:shared]) / np.gradient(lines[0])[:shared])
        if len(lines) > 1 or abs(len(line) - len(lines[0])) > 1 or cells.min() < _SAME_CELLS:
            raise DataError(
                f"{name!r} is on neither the centres nor the faces of the others' cells: select "
                "the same region of each, or regrid it"
            )
    lines.append(line)
    return len(lines) - 1


@attrs.frozen(eq=False, slots=False)
class LineReader:
    """Finds each variable's points, from whatever evidence of them the dataset has."""

    known: Conventions
    grid: Grid
    letters: tuple[str, ...]
    dims: Mapping[str, tuple[str | None, ...]]

    def line(self, name: str, letter: str) -> Array | None:
        place, dataset = self.letters.index(letter), self.known.dataset
        if (dim := self.dims[name][place]) is None:
            return None
        if self.grid.curvilinear and letter in "xy":
            cells = self._cells_on_the_map(name, letter)
            if cells is None:
                cells = self._cells(dim, str(self.dims[self.grid.curvilinear[0]][place]), letter)
            return np.arange(dataset.sizes[dim]) + cells
        own, first = self._positions(dim, letter), self.grid.axes[letter]
        if dim == first:
            return own
        others = self._positions(first, letter)
        if dim in dataset.coords and own[0] != others[0]:
            return own - 360 * round((own[0] - others[0]) / 360) * self._is_longitude(letter)
        return shifted(others, len(own), self._cells(dim, first, letter))

    def period(self, letter: str, line: Array, periodic: Collection[str] | None) -> float | None:
        """A longitude wraps if it circles the globe, and another axis if it is no shorter than
        the periodic one that was fitted.
        """
        grid, length = self.grid, span(line)
        step, stated = length / len(line), grid.axes[letter] in grid.periodic
        wraps = stated and length > (grid.periods or {}).get(letter, 0) - step / 2
        if self._is_longitude(letter):
            circle = self._columns_in_a_circle() if grid.curvilinear else 360
            if circle and length > circle - step / 2 and (stated or grid.periods is not None):
                wraps, length = True, circle
            elif grid.periods is None:
                wraps = False
        return length if (wraps if periodic is None else letter in periodic) else None

    @cached_property
    def globe(self) -> Array:
        return self._unit_vectors(self.grid.curvilinear)

    def _is_longitude(self, letter: str) -> bool:
        return self.grid.spherical and letter == "x"

    def _positions(self, dim: str, letter: str) -> Array:
        angle = {"x": "longitude", "y": "latitude"}.get(letter) if self.grid.spherical else None
        name = angle and self.known.angle_along(dim, angle)
        return positions(self.known.dataset[name or dim], self._is_longitude(letter))

    def _unit_vectors(self, maps: Sequence[str]) -> Array:
        dims = dims_along(self.known, self.grid, maps[0], "yx")
        angles = (cleaned(variable(self.known.dataset, name)).transpose(*dims) for name in maps)
        return unit_vectors(*(angle.to_numpy() for angle in angles))

    def _cells_on_the_map(self, name: str, letter: str) -> float | None:
        """How far a variable's own longitudes and latitudes lie from the grid's."""
        if name == self.grid.curvilinear[0]:
            return 0.0
        if not (maps := self.known.map_of(name)):
            return None
        if maps[0] == self.grid.curvilinear[0]:
            return 0.0
        own = self._unit_vectors(maps)
        part = tuple(map(slice, np.minimum(own.shape, self.globe.shape)))
        gap, ours = own[part] - self.globe[part], self.globe[part]
        across, wanted = (np.gradient(ours, axis=a) for a in ((1, 2) if letter == "x" else (2, 1)))
        normal = np.cross(across, ours, axis=0)
        with np.errstate(all="ignore"):
            cells = (gap * normal).sum(0) / (wanted * normal).sum(0)
        return round(2 * float(np.nanmedian(cells))) / 2

    def _cells(self, dim: str, other: str, letter: str) -> float:
        """How many cells one dimension starts after another along the same axis."""
        dataset = self.known.dataset
        if dim == other:
            return 0.0
        own, theirs = self._positions(dim, letter), self._positions(other, letter)
        has_coordinates = dim in dataset.coords and other in dataset.coords
        if has_coordinates and own[0] != theirs[0]:
            return round(2 * (own[0] - theirs[0]) / (theirs[1] - theirs[0])) / 2
        shifts = [float(dataset[d].attrs.get("c_grid_axis_shift", 0)) for d in (dim, other)]
        if len(own) != len(theirs):
            return (len(theirs) - len(own)) / 2
        if not (any(shifts) or has_coordinates):
            raise DataError(
                f"nothing says where {dim!r} lies beside {other!r}: give both coordinates, or "
                "give the faces the attribute c_grid_axis_shift"
            )
        return shifts[0] - shifts[1]

    def _columns_in_a_circle(self) -> int | None:
        """If a curvilinear grid meets itself, how many columns it has before they repeat."""
        points, count = self.globe, self.globe.shape[-1]
        beyond = 2 * points[..., -1] - points[..., -2]
        step = np.linalg.norm(points[..., -1] - points[..., -2], axis=0)
        for repeated in range(_HALO + 1):
            miss = np.linalg.norm(beyond - points[..., repeated], axis=0)
            if np.mean(miss < step / 2) > np.mean(miss >= step / 2):
                return count - repeated
        return None
