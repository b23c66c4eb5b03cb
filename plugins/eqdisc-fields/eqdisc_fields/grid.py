"""A dataset's axes, and derivatives along them: eighth order, at any spacing, and on the sphere."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr
from scipy import sparse

from eqdisc import DataError
from eqdisc.errors import suggestion
from eqdisc.numerics import Array

EARTH_RADIUS = 6.371e6
STENCIL = 9
_FILL = 9e36  # NetCDF's default fill value lies just above this
_ROLES = {
    "x": ("x", "lon", "longitude"),
    "y": ("y", "lat", "latitude"),
    "z": ("z",),
    "t": ("t", "time"),
}


def _role(dataset: xr.Dataset, dim: str) -> str | None:
    described = dataset[dim].attrs
    letter = {"degrees_east": "x", "degrees_north": "y"}.get(described.get("units")) or str(
        described.get("axis", "")
    ).lower()
    named = (role for role, names in _ROLES.items() if dim.lower() in names)
    return next(
        named,
        letter if letter in ("x", "y", "t") else "t" if dataset[dim].dtype.kind in "mM" else None,
    )


def _in_degrees(dataset: xr.Dataset, dim: str) -> bool:
    return dim.lower()[:3] in ("lat", "lon") or str(dataset[dim].attrs.get("units", "")).startswith(
        "degree"
    )


def coordinate(field: Any, dim: str) -> Array:
    """An axis's positions as floats; dates become seconds."""
    values = field[dim].to_numpy()
    if values.dtype.kind in "mMO":
        values = (values - values[0]).astype("timedelta64[us]") / np.timedelta64(1, "s")
    steps = np.diff(values := values.astype(float))
    if len(values) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        raise DataError(
            f"the coordinate {dim!r} must have 3 or more values that rise, or fall, throughout"
        )
    return values


@attrs.frozen
class Grid:
    """`axes` maps the letter in a derivative's name to its dimension."""

    axes: dict[str, str]
    periodic: Sequence[str]
    spherical: bool
    mask: str | None

    @classmethod
    def of(
        cls,
        dataset: xr.Dataset,
        like: str,
        periodic: Sequence[str],
        dims: Sequence[str] | None,
        mask: str | None,
    ) -> Grid:
        own = [str(dim) for dim in variable(dataset, like).dims]
        for dim in (*periodic, *(dims or ())):
            if dim not in own:
                raise DataError(f"{like!r} has no dimension {dim!r}.{suggestion(dim, own)}")
        if curved := [
            name
            for name, c in dataset.coords.items()
            if c.ndim > 1 and _in_degrees(dataset, str(name))
        ]:
            raise DataError(
                f"curvilinear grids are not supported: {curved[0]!r} varies along "
                "two axes; regrid first"
            )
        roles = {dim: _role(dataset, dim) for dim in own}
        space = dims or [
            d
            for d in own
            if (roles[d] not in (None, "t") or d in periodic) and dataset.sizes[d] > 1
        ]
        if not space:
            raise DataError(f"say which of {own} are spatial, with dims")
        axes = dict(sorted((roles[dim] or dim, dim) for dim in space))
        if clocks := [dim for dim in own if roles[dim] == "t" and dim not in space]:
            axes["t"] = clocks[0]
        degrees = [
            letter for letter in "xy" if letter in axes and _in_degrees(dataset, axes[letter])
        ]
        if degrees == ["x"]:
            raise DataError("a longitude needs its latitude among the spatial axes")
        if "x" in degrees and math.isclose(
            period(coordinate(dataset, axes["x"])), 360, rel_tol=1e-4
        ):
            periodic = list(dict.fromkeys([*periodic, axes["x"]]))
        return cls(axes, list(periodic), bool(degrees), mask)

    @property
    def space(self) -> list[str]:
        return [letter for letter in self.axes if letter != "t"]

    def field(self, dataset: xr.Dataset, name: str) -> xr.DataArray:
        """A variable in float64, with NaN for land and fill values."""
        field = variable(dataset, name)
        for dim in map(str, field.dims):
            beside = any(
                dim.lower().startswith(known)
                for role in self.space
                for known in _ROLES.get(role, ())
            )
            lacks = any(self.axes[letter] not in field.dims for letter in self.space)
            if (
                dim not in self.axes.values()
                and lacks
                and (beside or field.ndim >= len(self.space))
            ):
                raise DataError(
                    f"staggered grids are not supported: {name!r} lies on {dim!r}; "
                    "interpolate it first"
                )
        if field.dtype.kind not in "fiub":
            raise DataError(f"{name!r} must hold real numbers, not {field.dtype}")
        valid = abs(field) < _FILL if field.dtype.kind == "f" else xr.ones_like(field, bool)
        for key in {"_FillValue", "missing_value"} & set(field.attrs):
            valid &= field != field.attrs[key]
        if self.mask and field.ndim:
            valid = valid & (variable(dataset, self.mask) > 0)
        return field.astype(float).where(valid)

    def derivative(
        self, field: xr.DataArray, letter: str, order: int = 1, edges: bool = True
    ) -> xr.DataArray:
        """Without `edges`, it is NaN wherever the whole centred stencil does not fit."""
        if (dim := self.axes[letter]) not in field.dims:
            return xr.zeros_like(field)
        x, wraps = coordinate(field, dim), dim in self.periodic
        result = along(
            field, dim, _stencils(x, order, STENCIL + 2 * ((order - 1) // 2), wraps, edges)
        )
        if edges and order < 3:  # beside land, a short stencil is better than no value
            result = result.fillna(along(field, dim, _stencils(x, order, 3, wraps, edges)))
        if self.spherical and letter in "xy":
            result = (
                result
                / (math.radians(EARTH_RADIUS) * (self._cosine(field) if letter == "x" else 1))
                ** order
            )
        return result

    def divergence(self, flux: xr.DataArray, letter: str, edges: bool = True) -> xr.DataArray:
        """One axis's part of a divergence."""
        metric = self._cosine(flux) if self.spherical and letter == "y" else 1
        return self.derivative(flux * metric, letter, 1, edges) / metric

    def _cosine(self, field: xr.DataArray) -> xr.DataArray:
        latitude = field[self.axes["y"]].astype(float)
        return np.cos(np.radians(latitude.where(abs(latitude) < 90)))


def variable(dataset: xr.Dataset, name: str) -> xr.DataArray:
    if name not in dataset.variables:
        raise DataError(
            f"there is no variable {name!r}.{suggestion(name, map(str, dataset.data_vars))}"
        )
    return dataset[name]


def period(x: Array) -> float:
    """The length of a periodic axis, whose last point is one step short of its first."""
    return float(abs(x[-1] - x[0] + (x[1] - x[0] + x[-1] - x[-2]) / 2))


def along(field: xr.DataArray, dim: str, matrix: Any) -> xr.DataArray:
    """A matrix applied along one dimension. Data in dask chunks stays so."""

    def apply(values: Array) -> Array:
        return (matrix @ values.reshape(-1, values.shape[-1]).T).T.reshape(values.shape)

    if field.chunks:
        field = field.chunk(
            {
                other: -1 if other == dim else "auto"
                for other in field.dims
                if other == dim or field.sizes[other] > 4096
            }
        )
    core = {"input_core_dims": [[dim]], "output_core_dims": [[dim]]}
    return xr.apply_ufunc(
        apply, field, **core, dask="parallelized", output_dtypes=[float]
    ).transpose(*field.dims)


def _stencils(x: Array, order: int, width: int, wraps: bool, edges: bool) -> Any:
    """The sparse matrix of finite-difference weights."""
    count = len(x)
    width = min(width, count if edges or wraps else max(count // 2, 3))
    width -= 1 - width % 2
    if width <= order:
        raise DataError(f"an axis of {count} points is too short for a derivative of order {order}")
    centred = np.arange(count) - width // 2
    first = centred if wraps else np.clip(centred, 0, count - width)
    places = first[:, None] + np.arange(width)
    offsets = (
        x[places % count] + places // count * math.copysign(period(x), x[1] - x[0]) - x[:, None]
    )
    reach = np.abs(offsets).max(axis=1, keepdims=True)
    moments = (offsets / reach)[:, None, :] ** np.arange(width)[:, None]
    wanted = np.broadcast_to(math.factorial(order) * np.eye(width)[order], (count, width))
    weights = np.linalg.solve(moments, wanted[..., None])[..., 0] / reach**order
    if not edges:
        weights[first != centred] = np.nan
    return sparse.csr_array(
        (weights.ravel(), (places % count).ravel(), np.arange(count + 1) * width), (count, count)
    )
