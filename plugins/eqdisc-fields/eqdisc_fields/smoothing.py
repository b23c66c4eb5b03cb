"""A spatial filter on a mesh. Land is left out of each average, and stays NaN."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
import xarray as xr
from scipy import fft, linalg
lazy import gcm_filters

from eqdisc import DataError, OptionError
from eqdisc.numerics import Array
from eqdisc_fields.grids.mesh import EARTH_RADIUS, Mesh
from eqdisc_fields.grids.stencil import is_even, points_in

_TRANSFERS = frozendict(
    gaussian=lambda kd: np.exp(-(kd**2) / 24),
    box=lambda kd: np.sinc(kd / (2 * np.pi)),
    sharp=lambda kd: 1.0 * (np.abs(kd) <= np.pi * (1 + 1e-12)),
)
_NARROWEST = 0.05  # in cells: a filter this narrow changes no wave by a thousandth
_THIN = 16  # an axis with fewer points, as across a channel, may be averaged whole
_MOST_CELLS = 500  # that a curvilinear filter may span: its time grows in proportion
_STEPS_PER_CELL, _LEAST_STEPS = 1.5, 8  # of its polynomial, which is then Gaussian to 0.01%
_METRES_PER_DEGREE = math.radians(EARTH_RADIUS)


@attrs.frozen(eq=False, slots=False)
class Smoother:
    """Filters arrays that lie on the mesh's home points."""

    mesh: Mesh
    width: float
    kind: str
    in_metres: bool
    """On the sphere, whether the width is a length. Otherwise it is in the coordinates' units."""

    def __attrs_post_init__(self) -> None:
        if self.kind not in _TRANSFERS or not 0 < self.width < math.inf:
            raise OptionError(f"give a positive width, and a kind among {', '.join(_TRANSFERS)}")
        lines = [self.mesh.lines[letter][0] for letter in self.mesh.letters]
        cells = list(map(self._cell, self.mesh.letters))
        extents = [cell * len(line) for cell, line in zip(cells, lines, strict=True)]
        wide = [extent for extent, line in zip(extents, lines, strict=True) if len(line) >= _THIN]
        if not _NARROWEST * min(cells) <= self.width <= min([max(extents) / 2, *wide]):
            unit = "the coordinates' units"
            if self.mesh.grid.spherical:
                unit = "metres" if self.in_metres else "degrees; a length is written as '400 km'"
            raise OptionError(
                f"a width of {self.width:g} is absurd on this grid, whose cells are about "
                f"{min(cells):.3g} across and which spans {max(extents):.3g} (in {unit})"
            )
        if self.mesh.globe and (self.kind != "gaussian" or len(lines) > 2):
            raise OptionError("a curvilinear grid has only the gaussian filter, along x and y")
        self._passes  # noqa: B018 (so that lazy data meet any refusal now)

    def __call__(self, values: Array) -> Array:
        sea = np.isfinite(values)
        if self.mesh.globe:
            return self._diffused(values, sea)
        total, weight = np.where(sea, values, 0.0), None if sea.all() else sea.astype(float)
        for axis, smooth in self._passes:
            total = smooth(total.swapaxes(axis, -1)).swapaxes(axis, -1)
            if weight is not None:
                weight = smooth(weight.swapaxes(axis, -1)).swapaxes(axis, -1)
        return total if weight is None else total / np.where(sea, weight, np.nan)

    def _cell(self, letter: str) -> float:
        """A typical cell's side, in the width's units."""
        if self.mesh.globe:
            side = float(np.nanmedian(self.mesh.side(letter, self.mesh.home)))
            return side if self.in_metres else side / _METRES_PER_DEGREE
        step = float(np.abs(np.diff(self.mesh.lines[letter][0])).mean())
        return step * _METRES_PER_DEGREE if self.in_metres and letter in "xy" else step

    @cached_property
    def _passes(self) -> list[tuple[int, Callable[[Array], Array]]]:
        """For each axis, a filter along the last dimension. A length spans more longitude toward
        the poles, so there each row has its own width.
        """
        mesh, passes = self.mesh, []
        for letter in () if mesh.globe else mesh.letters:
            line, period, meridian = mesh.lines[letter][0], mesh.periods[letter], False
            width: Any = self.width
            if self.in_metres and letter in "xy":
                width = self.width / _METRES_PER_DEGREE
                if letter == "x":
                    width = np.minimum(width / _cosine(mesh.lines["y"][0])[:, None], 360)
                else:
                    meridian = True
            if period:
                smooth = _periodic(line, period, width, self.kind)
            elif self.kind == "sharp":
                raise OptionError("the sharp filter needs periodic axes")
            else:
                smooth = (_box if self.kind == "box" else _diffusion)(line, width, meridian)
            passes.append((mesh.axis(letter), smooth))
        return passes

    def _diffused(self, values: Array, sea: Array) -> Array:
        """By gcm-filters, which wraps both axes: a border of land parts those that are open."""
        mesh, dims = self.mesh, ["y", "x"]
        width = self.width if self.in_metres else self.width * _METRES_PER_DEGREE  # of arc
        counts = [int(mesh.periods[a] or len(mesh.lines[a][0])) for a in dims]

        def bordered(array: Array, fill: float) -> xr.DataArray:
            array = np.nan_to_num(array[..., : counts[0], : counts[1]], nan=fill)
            pads = [(0, 0)] * (array.ndim - 2) + [(0, not mesh.periods[a]) for a in dims]
            lead = [f"lead {i}" for i in range(array.ndim - 2)]
            return xr.DataArray(
                np.pad(array, np.array(pads, int), constant_values=fill), dims=lead + dims
            )

        sides = [mesh.side(letter, mesh.home) for letter in "xy"]
        sea = sea & np.isfinite(sides[0] * sides[1])
        dx, dy = (bordered(side, np.nanmax(side)) for side in sides)
        metric = {
            "wet_mask": bordered(sea.astype(float), 0),
            "dxw": _on_faces(dx, "x"), "dyw": _on_faces(dy, "x"),
            "dxs": _on_faces(dx, "y"), "dys": _on_faces(dy, "y"),
            "area": dx * dy, "kappa_w": xr.ones_like(dx), "kappa_s": xr.ones_like(dx),
        }  # fmt: skip
        finest = np.min(np.where(sea, np.minimum(*sides), np.inf), initial=width)
        if width > _MOST_CELLS * finest:
            raise DataError(
                f"the filter spans over {_MOST_CELLS} of the grid's finest cells, which are "
                f"{finest:.3g} m across: mask them, or use a narrower one"
            )
        smooth = gcm_filters.Filter(
            filter_scale=width,
            dx_min=float(finest),
            n_steps=math.ceil(_STEPS_PER_CELL * width / finest) + _LEAST_STEPS,
            grid_type=gcm_filters.GridType.IRREGULAR_WITH_LAND,
            grid_vars=metric,
        )
        result = smooth.apply(bordered(values, 0), dims).to_numpy()[..., : counts[0], : counts[1]]
        for axis in (-2, -1):
            result = result.take(np.arange(values.shape[axis]), axis, mode="wrap")
        return np.where(sea, result, np.nan)


def _on_faces(side: xr.DataArray, dim: str) -> xr.DataArray:
    return (side + side.roll({dim: 1})) / 2


def _cosine(latitude: Array) -> Array:
    return np.maximum(np.cos(np.radians(latitude)), 1e-9)  # a pole's cell has some area


def _faces(line: Array) -> Array:
    longer = np.pad(line, 1, "reflect", reflect_type="odd")
    return (longer[1:] + longer[:-1]) / 2


def _periodic(line: Array, period: float, width: Any, kind: str) -> Callable[[Array], Array]:
    if not is_even(line):
        raise OptionError("a periodic axis must be evenly spaced to be filtered")
    count = points_in(line, period)
    transfer = _TRANSFERS[kind](2 * np.pi * fft.rfftfreq(count, period / count) * width)

    def smooth(values: Array) -> Array:
        result = fft.irfft(fft.rfft(values[..., :count]) * transfer, count)
        return result.take(np.arange(len(line)), axis=-1, mode="wrap")

    return smooth


def _diffusion(line: Array, width: Any, meridian: bool) -> Callable[[Array], Array]:
    """Diffusion, with no flux through the ends, has the right variance even for a narrow filter."""
    faces = _faces(line)
    areas = np.abs(
        np.diff(np.degrees(np.sin(np.radians(faces.clip(-90, 90)))) if meridian else faces)
    )
    links = (_cosine(faces[1:-1]) if meridian else 1) / np.abs(np.diff(line))
    roots, leaving = np.sqrt(areas), np.pad(links, (1, 0)) + np.pad(links, (0, 1))
    rates, modes = linalg.eigh_tridiagonal(leaving / areas, -links / roots[1:] / roots[:-1])
    decay = np.exp(-np.maximum(rates, 0) * width**2 / 24)
    return lambda values: ((values * roots) @ modes * decay) @ modes.T / roots


def _box(line: Array, width: Any, meridian: bool) -> Callable[[Array], Array]:
    """The mean over the part of the box that is on the grid, from a running sum."""
    rising = math.copysign(1, line[1] - line[0])
    faces, cells = _faces(line) * rising, np.arange(len(line) + 1)
    # This weight gives the box the drift that diffusion has on the sphere.
    areas = np.diff(faces) * (np.sqrt(_cosine(line)) if meridian else 1)
    ends = [np.interp(line * rising + side * width / 2, faces, cells) for side in (-1, 1)]

    def integral(values: Array) -> Array:
        shares = values * areas
        before = np.cumsum(shares, axis=-1) - shares
        sums = []
        for end in ends:
            cell = np.minimum(end.astype(int), len(line) - 1)
            at = partial(np.take_along_axis, indices=np.broadcast_to(cell, values.shape), axis=-1)
            sums.append(at(before) + at(shares) * (end - cell))
        return sums[1] - sums[0]

    weights = integral(np.ones(ends[0].shape))
    return lambda values: integral(values) / weights
