"""Running a function of whole snapshots over a dataset, lazily if its data are in dask chunks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import xarray as xr

from eqdisc.numerics import Array
from eqdisc_fields.grids.conventions import variable
from eqdisc_fields.grids.mesh import Mesh


def over_snapshots(
    compute: Callable[[Mapping[str, Array]], Array],
    dataset: xr.Dataset,
    mesh: Mesh,
    names: Sequence[str],
) -> xr.DataArray:
    """`compute` takes the named variables' arrays, and gives one on the target's points."""
    fields = [variable(dataset, name) for name in names]
    core = [f"axis {letter}" for letter in mesh.letters[::-1]]
    home = [mesh.grid.axes[letter] for letter in mesh.letters[::-1]]
    order: dict[object, None] = {}
    for field in sorted(fields, key=lambda field: -field.ndim):
        renamed = dict(zip(mesh.dims[str(field.name)][::-1], home, strict=True))
        order |= dict.fromkeys(renamed.get(dim, dim) for dim in field.dims)
    lead = [str(dim) for dim in order if dim not in home]
    leads = [[dim for dim in lead if dim in field.dims] for field in fields]
    arrays = [
        _in_whole_snapshots(mesh.arranged(f, own), own)
        for f, own in zip(fields, leads, strict=True)
    ]
    shape = mesh.shape(mesh.home)

    def block(*values: Array) -> Array:
        leading = np.broadcast_shapes(*(own.shape[: -len(shape)] for own in values))
        result = compute(dict(zip(names, values, strict=True)))
        return np.array(np.broadcast_to(result, leading + shape))

    result = xr.apply_ufunc(
        block,
        *arrays,
        input_core_dims=[array.dims[-len(shape) :] for array in arrays],
        output_core_dims=[core],
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": dict(zip(core, shape, strict=True))},
        keep_attrs=False,
    )
    dims = [*result.dims[: -len(shape)], *home]
    coords = {name: own for name, own in dataset.coords.items() if set(own.dims) <= set(dims)}
    return xr.DataArray(result.data, coords, dims).transpose(*order, ...)


def _in_whole_snapshots(array: xr.Variable, lead: Sequence[str]) -> xr.Variable:
    """In chunks that span all but the leading dimensions."""
    if array.chunks and any(len(sizes) > 1 for sizes in array.chunks[len(lead) :]):
        return array.chunk({dim: "auto" if dim in lead else -1 for dim in array.dims})
    return array
