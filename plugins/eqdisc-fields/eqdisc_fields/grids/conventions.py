"""What a dataset's metadata say: its axes, longitudes and latitudes, and missing values."""

import re
from collections.abc import Iterator

import attrs
import cf_xarray  # noqa: F401 (adds the `cf` accessor)
import numpy as np
import xarray as xr

from eqdisc import DataError
from eqdisc.errors import suggestion
from eqdisc.numerics import Array

_FILL = 9e36  # NetCDF's default fill value lies just above this
# What MOM6, MITgcm and NEMO call their dimensions, for files with no CF attributes.
_DIMENSIONS = frozendict(
    x=r"(x|lon|longitude)([cghqtuvf]|p1|_.+)?",
    y=r"(y|lat|latitude)([cghqtuvf]|p1|_.+)?",
    z=r"z",
    t=r"t|time(_counter)?",
)
_ANGLES = frozendict(longitude=r"(geo|nav_)?lon|glam", latitude=r"(geo|nav_)?lat|gphi")
_LENGTH_UNIT = re.compile(r"(?P<kilo>k)?m|(?P<named_kilo>kilo)?met(er|re)s?")
VALIDITY = ("valid_range", "valid_min", "valid_max", "_FillValue", "missing_value")


def variable(dataset: xr.Dataset, name: str) -> xr.DataArray:
    if name not in dataset.variables:
        raise DataError(
            f"there is no variable {name!r}.{suggestion(name, map(str, dataset.data_vars))}"
        )
    return dataset[name]


def cleaned(field: xr.DataArray) -> xr.DataArray:
    """A variable in float64, with NaN for fill values and those outside its valid range."""
    if field.dtype.kind not in "fiub":
        raise DataError(f"{field.name!r} must hold real numbers, not {field.dtype}")
    values = field.variable.astype(float)
    low, high = _valid_range(field)
    valid = (abs(values) < _FILL) & (values >= low) & (values <= high)
    for key in {"_FillValue", "missing_value"} & set(field.attrs):
        valid &= field.variable != field.attrs[key]
    return field.copy(deep=False, data=values.where(valid).data)


def _valid_range(field: xr.DataArray) -> list[float]:
    """CF gives the range of packed integers as they are stored."""
    described, packing = field.attrs, field.encoding
    ends = described.get("valid_min", -np.inf), described.get("valid_max", np.inf)
    limits: list[float] = []
    for limit in map(np.asarray, described.get("valid_range", ends)):
        if limit.dtype.kind in "iu" and (scale := packing.get("scale_factor")):
            half_step = abs(scale) / 2 * (1 if limits else -1) * np.sign(scale)
            limit = limit * scale + packing.get("add_offset", 0) + half_step
        limits.append(float(limit.astype(field.dtype) if field.dtype.kind == "f" else limit))
    return sorted(limits)


def metres_in(unit: object) -> float | None:
    """Of metres or kilometres, however they are spelled."""
    match = _LENGTH_UNIT.fullmatch(str(unit))
    return match and (1e3 if match["kilo"] or match["named_kilo"] else 1.0)


def positions(coordinate: xr.DataArray, in_degrees: bool = False) -> Array:
    """An axis's positions as floats. Dates become seconds, and longitudes lose their jump."""
    values = coordinate.to_numpy()
    if values.dtype.kind in "mMO":
        values = (values - values[0]).astype("timedelta64[us]") / np.timedelta64(1, "s")
    values = np.unwrap(values.astype(float), period=360) if in_degrees else values.astype(float)
    steps = np.diff(values)
    if len(values) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        raise DataError(
            f"the coordinate {coordinate.name!r} must have 3 or more values that rise, or fall, "
            "throughout"
        )
    return values


@attrs.frozen(eq=False)
class Conventions:
    """The reading of one dataset's metadata."""

    dataset: xr.Dataset
    roles: dict[str, str]
    """The axis, of x, y, z and t, of each dimension that has one."""
    angles: dict[str, list[str]]
    """The variables that hold a `longitude`, and a `latitude`."""
    bounds: frozenset[str]

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Conventions:
        named = {str(name): field for name, field in dataset.variables.items()}
        bounds = {name for name in named if name.endswith(("_bnds", "_bounds"))}
        for field in named.values():
            bounds |= {(field.attrs | field.encoding).get(key, "") for key in ("bounds", "edges")}
        known = dataset.reset_coords().drop_vars(bounds, errors="ignore")
        by_cf = known.set_coords(list(known.data_vars)).cf.coordinates
        angles = {
            angle: [
                name
                for name, field in named.items()
                if name not in bounds
                and field.ndim in (1, 2)
                and (name in by_cf.get(angle, ()) or _is_angle(dataset, name, angle))
            ]
            for angle in _ANGLES
        }
        roles = {str(dim): role for dim in dataset.dims if (role := _role(dataset, str(dim)))}
        for letter, angle in zip("xy", angles.values(), strict=True):
            for dims in (named[name].dims for name in angle):
                for dim, role in zip(dims, letter if len(dims) == 1 else "yx", strict=True):
                    roles.setdefault(str(dim), role)
        return cls(dataset, roles, angles, frozenset(bounds))

    def describes_the_grid(self, name: str) -> bool:
        return name in self.bounds or any(name in names for names in self.angles.values())

    def angle_along(self, dim: str, angle: str) -> str | None:
        """The longitude or latitude that varies along this dimension alone."""
        along = [name for name in self.angles[angle] if self.dataset[name].dims == (dim,)]
        return dim if dim in along else next(iter(along), None)

    def map_of(self, name: str) -> tuple[str, str] | None:
        """A variable's own two-dimensional longitude and latitude."""
        field = variable(self.dataset, name)
        listed = str((field.attrs | field.encoding).get("coordinates", "")).split()
        found = [
            min(own, key=lambda name: name not in listed, default=None)
            for own in (self._maps(angle, set(field.dims)) for angle in _ANGLES)
        ]
        return (found[0], found[1]) if found[0] and found[1] else None

    def is_projected(self, dim: str) -> bool:
        return bool(metres_in(self.dataset[dim].attrs.get("units")))

    def _maps(self, angle: str, dims: set[object]) -> Iterator[str]:
        for name in self.angles[angle]:
            if self.dataset[name].ndim == 2 and set(self.dataset[name].dims) <= dims:
                yield name


def _is_angle(dataset: xr.Dataset, name: str, angle: str) -> bool:
    """Whether its name, or its axis and a unit of degrees, make it so."""
    if name in dataset.dims and str(dataset[name].attrs.get("units", "")).startswith("degree"):
        return _role(dataset, name) == ("x" if angle == "longitude" else "y")
    pattern = _ANGLES[angle] + (
        ".*" if name in dataset.coords else r"(g?itude|_?[cfqtuv]|_grid_.)?"
    )
    return bool(re.fullmatch(pattern, name.lower()))


def _role(dataset: xr.Dataset, dim: str) -> str | None:
    """A vertical axis is spatial only if it is called z, since closures mostly act in a level."""
    described = dataset[dim].attrs
    stated = str(described.get("axis", described.get("cartesian_axis", ""))).lower()
    stated = {"degrees_east": "x", "degrees_north": "y"}.get(described.get("units"), stated)
    if stated in ("x", "y", "t"):
        return stated
    named = (role for role, pattern in _DIMENSIONS.items() if re.fullmatch(pattern, dim.lower()))
    return next(named, "t" if dataset[dim].dtype.kind in "mM" else None)


def labels_of(dataset: xr.Dataset, dim: str) -> list[str]:
    """The names of the levels along a dimension."""
    values = dataset[dim].to_numpy().ravel()
    labels = [f"{value:.7g}" if values.dtype.kind == "f" else str(value) for value in values]
    if len(set(labels)) < len(labels):
        raise DataError(f"two levels of {dim!r} have the same coordinate")
    return labels
