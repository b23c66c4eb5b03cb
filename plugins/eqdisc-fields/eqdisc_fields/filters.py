"""Training data from a fine run: filters, and the subgrid stress and forcing."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import TypedDict, Unpack

import attrs
import numpy as np
import xarray as xr

from eqdisc import DataError, OptionError
from eqdisc.numerics import Array
from eqdisc.options import split_words
from eqdisc_fields.grids.blocks import over_snapshots
from eqdisc_fields.grids.conventions import VALIDITY, Conventions, metres_in, variable
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.lines import directions, unit_vectors
from eqdisc_fields.grids.mesh import Mesh, survey
from eqdisc_fields.grids.plan import Plan
from eqdisc_fields.grids.recipes import Recipe
from eqdisc_fields.smoothing import Smoother

type Width = float | str
type Arrays = Mapping[str, Array]


class Axes(TypedDict, total=False, closed=True):
    """As in `discover_field`."""

    periodic: Sequence[str]
    dims: Sequence[str] | None
    mask: str | None
    accuracy: int | str | None


@attrs.frozen(eq=False)
class _Filter:
    """A filter on the points of one variable, to which the others are interpolated."""

    dataset: xr.Dataset
    plan: Plan
    smooth: Smoother
    vector: Sequence[str]
    """On the sphere, the velocity's two components."""

    @classmethod
    def of(
        cls,
        known: Conventions,
        names: Sequence[str],
        width: Width,
        kind: str,
        velocity: Sequence[str],
        axes: Axes,
    ) -> _Filter:
        for key in axes.keys() - Axes.__optional_keys__:
            raise OptionError(f"a filter has no option {key!r}")
        words = split_words(axes.get("periodic", ())), split_words(axes.get("dims"))
        grid = Grid.of(known, names, *words, axes.get("mask"))
        grid = attrs.evolve(grid, velocity=dict(zip(grid.space, velocity, strict=False)))
        grid = survey(known, grid, names, axes.get("accuracy"))
        mesh = Mesh.of(known, grid, names)
        vector = list(velocity[:2]) if grid.spherical and {*"xy"} <= {*grid.velocity} else []
        smooth = Smoother(
            mesh, _number(width, known, grid), kind, grid.spherical and isinstance(width, str)
        )
        return cls(known.dataset, Plan(mesh), smooth, vector)

    def apply(self, recipes: Sequence[Recipe], compute: Callable[..., Array]) -> xr.DataArray:
        """A function of the recipes' arrays, over the whole dataset."""
        program, names = self.plan.program(recipes), self.plan.variables(recipes)
        mesh = self.plan.mesh
        return over_snapshots(lambda fields: compute(*program(fields)), self.dataset, mesh, names)

    def filtered(self, name: str) -> xr.DataArray:
        """On the sphere a vector is filtered in fixed directions, and turned back."""
        if name not in self.vector:
            return self.apply([name], self.smooth)
        units = self._units()
        own = units[self.vector.index(name)]
        return self.apply(self.vector, lambda *parts: self._along(own, units, parts, name))

    def _along(
        self, own: Array, units: Sequence[Array], parts: Sequence[Array], name: str
    ) -> Array:
        # Beside a C-grid's coast the other component has no value, and counts as at rest.
        u, v = (
            p if n == name else np.nan_to_num(p) for p, n in zip(parts, self.vector, strict=True)
        )
        parts = [own[k] * self.smooth(units[0][k] * u + units[1][k] * v) for k in range(3)]
        return parts[0] + parts[1] + parts[2]

    def stress(self, a: str, b: str) -> xr.DataArray:
        smooth = self.smooth
        if not {a, b} <= set(self.vector):
            return self.apply([a, b], _covariance(smooth))
        units = self._units()
        first, second = (units[self.vector.index(name)] for name in (a, b))

        def turned(u: Array, v: Array) -> Array:
            fixed = [units[0][k] * u + units[1][k] * v for k in range(3)]
            means, total = list(map(smooth, fixed)), np.zeros(())
            for k, m in combinations_with_replacement(range(3), 2):
                share = first[k] * second[m] + (k != m) * first[m] * second[k]
                total = total + share * (smooth(fixed[k] * fixed[m]) - means[k] * means[m])
            return total

        return self.apply(self.vector, turned)

    def _units(self) -> Sequence[Array]:
        """The x and y directions at each point, in fixed axes."""
        mesh = self.plan.mesh
        if mesh.follows_grid_lines:
            tangents = [mesh.points(mesh.home, letter) for letter in "xy"]
            return [tangent / np.linalg.norm(tangent, axis=0) for tangent in tangents]
        if mesh.globe:
            return directions(mesh.points(mesh.home))
        return directions(unit_vectors(mesh.lines["x"][0], mesh.lines["y"][0][:, None]))


def _covariance(smooth: Smoother) -> Callable[[Array, Array], Array]:
    def covariance(a: Array, b: Array) -> Array:
        a, b = a + 0 * b, b + 0 * a  # each is averaged over the points that both have
        return smooth(a * b) - smooth(a) * smooth(b)

    return covariance


def _number(width: Width, known: Conventions, grid: Grid) -> float:
    """A length, in metres on the sphere and otherwise in the coordinates' units."""
    if not isinstance(width, str):
        return float(width)
    length = re.fullmatch(r"\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*([a-z]+)\s*", width)
    if not (length and (metres := metres_in(length[2]))):
        raise OptionError(f"a width is a number, or a length such as '400 km', not {width!r}")
    units = {metres_in(known.dataset[grid.axes[a]].attrs.get("units")) for a in grid.space}
    if not (unit := 1.0 if grid.spherical else len(units) == 1 and units.pop()):
        raise OptionError(
            f"a width of {width!r} needs coordinates whose units attribute is m or km"
        )
    return float(length[1]) * metres / unit


def filter_field(
    dataset: xr.Dataset,
    width: Width,
    kind: str = "gaussian",
    *,
    velocity: Sequence[str] | None = None,
    **axes: Unpack[Axes],
) -> xr.Dataset:
    """Smooth each field on its own points, and return them with a variable `width`.

    Args:
        dataset: The fine fields. Land is left out of each average.
        width: A number in the coordinates' own units, or a length such as `"400 km"`.
        kind: `"box"`; `"gaussian"`, which has the box's variance, `width**2/12`; or `"sharp"`,
            which keeps wavelengths over `2*width` and needs periodic axes.
        velocity: The components of the velocity, which on the sphere is filtered as a vector.
        axes: Any of `periodic`, `dims`, `mask` and `accuracy`, as for `discover_field`.
    """
    known = Conventions.of(dataset)
    velocity = split_words(velocity) or [name for name in "uv" if {*"uv"} <= set(dataset)]
    fields = [
        name
        for name in map(str, dataset.data_vars)
        if dataset[name].ndim and dataset[name].dtype.kind in "fiub"
        if name != axes.get("mask") and not known.describes_the_grid(name)
    ]
    if not fields:
        raise DataError("the dataset has no field to filter")
    widest = max(fields, key=lambda name: sum(dim in known.roles for dim in dataset[name].dims))
    main = _Filter.of(known, [widest, *fields], width, kind, velocity, axes)
    mesh, filtered = main.plan.mesh, {}
    for name in (name for name in fields if any(mesh.dims[name])):
        has_own_dims = all(mesh.dims[name]) and mesh.dims[name] != mesh.dims[widest]
        own = main
        if has_own_dims or any(mesh.places[name]):
            own = _Filter.of(known, [name, *fields], width, kind, velocity, axes)
        filtered[name] = _like(own.filtered(name), dataset[name])
    return dataset.assign(filtered).assign(width=main.smooth.width)


def _like(values: xr.DataArray, field: xr.DataArray) -> xr.DataArray:
    """With the variable's own dimensions and description."""
    values = values.isel({dim: 0 for dim in values.dims if dim not in field.dims}, drop=True)
    values.encoding = {key: field.encoding[key] for key in {"coordinates"} & field.encoding.keys()}
    return values.assign_attrs({k: v for k, v in field.attrs.items() if k not in VALIDITY})


def subgrid_stress(
    dataset: xr.Dataset,
    width: Width,
    kind: str = "gaussian",
    *,
    velocity: Sequence[str] = ("u", "v"),
    **axes: Unpack[Axes],
) -> xr.Dataset:
    """The filtered velocity, `width`, and the stress that the filter hides.

    Its components are `tau_xy = filter(u*v) - filter(u)*filter(v)` and the like. On a C-grid
    `tau_xy` is at the corners, and the others are at the centres. See `filter_field` for the
    arguments.
    """
    velocity = split_words(velocity)
    main = _Filter.of(Conventions.of(dataset), velocity, width, kind, velocity, axes)
    grid = main.plan.grid
    coarse = filter_field(_only(dataset, velocity, axes), width, kind, velocity=velocity, **axes)
    for i, j in combinations_with_replacement(grid.velocity, 2):
        own = main
        if grid.staggered:
            placed = dataset.assign({"stress": _stress_points(dataset, main.plan.mesh, i, j)})
            own = _Filter.of(
                Conventions.of(placed), ["stress", *velocity], width, kind, velocity, axes
            )
        coarse[f"tau_{i}{j}"] = own.stress(grid.velocity[i], grid.velocity[j])
    return coarse.drop_vars(axes.get("mask") or [])


def _stress_points(dataset: xr.Dataset, mesh: Mesh, i: str, j: str) -> xr.Variable:
    """A velocity lies on faces along its own axis, and on centres along the others."""
    velocity, dims = mesh.grid.velocity, []
    for axis, letter in enumerate(mesh.letters):
        on_faces = i != j and letter in (i, j)
        owner = letter if on_faces else next(other for other in velocity if other != letter)
        dims.append(str(mesh.dims[velocity[owner]][axis]))
        if (
            letter in mesh.grid.staggered
            and len({mesh.dims[name][axis] for name in velocity.values()}) < 2
        ):
            raise DataError(
                "for a stress, a C-grid's centres and faces need dimensions of their own"
            )
    return xr.Variable(dims, np.broadcast_to(np.nan, [dataset.sizes[dim] for dim in dims]))


def _only(dataset: xr.Dataset, names: Sequence[str], axes: Axes) -> xr.Dataset:
    known = Conventions.of(dataset)
    for name in names:
        variable(dataset, name)
    dataset = dataset.set_coords([name for names in known.angles.values() for name in names])
    return dataset.drop_vars(set(dataset.data_vars) - {*names, axes.get("mask")})


def subgrid_forcing(
    dataset: xr.Dataset,
    name: str,
    width: Width,
    kind: str = "gaussian",
    *,
    velocity: Sequence[str] = ("u", "v"),
    **axes: Unpack[Axes],
) -> xr.Dataset:
    """The filtered fields, `width`, and the advection of the field `name` that the filter hides.

    That is called `NAME_forcing`, and is what a coarse model must add to the field's tendency. See
    `filter_field` for the arguments.
    """
    velocity = split_words(velocity)
    names = list(dict.fromkeys([name, *velocity]))

    def advection(fields: xr.Dataset, of: str) -> xr.DataArray:
        own = _Filter.of(Conventions.of(fields), [of, *names], width, kind, velocity, axes)
        return _like(own.apply([("adv", of)], lambda values: values), fields[of])

    fine = _only(dataset, names, axes)
    coarse = filter_field(fine, width, kind, velocity=velocity, **axes)
    carried = fine.assign(
        {own: advection(fine, own) for own in (velocity if name in velocity else [name])}
    )
    hidden = filter_field(carried, width, kind, velocity=velocity, **axes)[name]
    forcing = advection(coarse, name) - hidden
    forcing.attrs = {key: hidden.attrs[key] for key in {"coordinates"} & hidden.attrs.keys()}
    forcing.encoding = hidden.encoding
    return coarse.assign({f"{name}_forcing": forcing}).drop_vars(axes.get("mask") or [])
