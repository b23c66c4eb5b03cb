"""The points of a coarse model, from those of a fine one."""

from collections.abc import Sequence

import xarray as xr

from eqdisc import DataError, OptionError
from eqdisc_fields.grids.conventions import Conventions
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.mesh import Mesh


def coarse_grain(dataset: xr.Dataset, **factors: int) -> xr.Dataset:
    """Keep every nth point along the named dimensions or axes, as in `x=4, y=4`.

    Filter the fields first: nothing is averaged here, since that would filter them twice. On a
    C-grid, the coarse centres are midway between the coarse faces.
    """
    dataset = dataset.drop_vars(Conventions.of(dataset).bounds, errors="ignore")
    done: dict[str, int] = {}
    for word, factor in factors.items():
        known = Conventions.of(dataset)
        axis = known.roles.get(word, word)
        dims = [dim for dim, role in known.roles.items() if role == axis] or [word]
        if dims[0] not in dataset.dims:
            raise DataError(f"the dataset has no dimension {word!r}")
        if axis in done and done[axis] == factor:
            continue
        count = min(dataset.sizes[dim] for dim in dims)
        if factor < 1 or count % factor or axis in done:
            raise OptionError(f"{factor} does not divide the {count} points of {word!r} once")
        later, done[axis] = _later_dims(known, axis, dims), factor
        dataset = dataset.thin({dim: factor for dim in dims if dim not in later})
        for dim in later:
            earlier = next(known.dataset[d] for d in dims if d not in later)
            is_index = dim in dataset.coords and dataset[dim][0] == earlier[0]
            thinned = _midway(dataset, dim, factor, known.angles["longitude"])
            if is_index:  # an attribute, and not its values, says where it lies
                thinned = thinned.assign_coords({dim: dataset[dim].variable[::factor]})
            dataset = thinned
    return dataset


def _later_dims(known: Conventions, letter: str, dims: Sequence[str]) -> set[str]:
    """On a staggered axis, the dimensions whose points start half a cell after the others'."""
    dataset = known.dataset
    fields = [name for name in map(str, dataset.data_vars) if not known.describes_the_grid(name)]
    fields = [name for name in fields if set(dims) & set(dataset[name].dims)]
    if letter not in ("x", "y") or not fields or max(len(dims), len(known.angles["longitude"])) < 2:
        return set()
    fields.sort(key=lambda name: -dataset[name].ndim)
    mesh = Mesh.of(known, Grid.of(known, fields), fields)
    (home, *others), axis = mesh.lines[letter], mesh.letters.index(letter)
    if not others:
        return set()
    later = int((others[0][0] - home[0]) * (home[1] - home[0]) > 0)
    lines = {(str(mesh.dims[name][axis]), mesh.places[name][axis]) for name in fields}
    if len(lines) > len(dict(lines)):
        raise DataError(
            "to be coarsened, a C-grid's centres and faces need dimensions of their own"
        )
    return {dim for dim, line in lines if line == later}


def _midway(dataset: xr.Dataset, dim: str, factor: int, longitudes: Sequence[str]) -> xr.Dataset:
    """The middle of each run of points, which for an even factor lies between two of them."""
    before, after = (
        dataset.isel({dim: slice(start, None, factor)})
        for start in ((factor - 1) // 2, factor // 2)
    )
    means = {}
    for name, own in before.variables.items():
        if dim in own.dims and factor % 2 == 0 and own.dtype.kind in "fiu":
            first = own.to_base_variable().astype(float)
            step = after.variables[name].to_base_variable() - first
            step = (step + 180) % 360 - 180 if name in longitudes else step
            means[name] = xr.Variable(own.dims, (first + step / 2).data, own.attrs)
    return before.assign(means)
