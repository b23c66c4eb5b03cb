"""An xarray Dataset, in memory or in a NetCDF or Zarr file, as a table of its points."""

import math
import sys
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import attrs
lazy import numpy as np
lazy import pandas as pd
lazy import xarray as xr

from eqdisc.errors import DataError
from eqdisc_files.blocks import block_rows

_UNWRITTEN = 9.969209968386869e36  # NetCDF's default fill value, which xarray does not mask
_EDGE_ATTRIBUTES = ("bounds", "climatology")
_EDGE_ENDINGS = ("_bnds", "_bounds", "_vertices")


@attrs.frozen
class NetCDF:
    """NetCDF, as a table of its points. It needs xarray and netCDF4."""

    suffixes: ClassVar = (".nc", ".nc4", ".cdf", ".netcdf")

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        return _read(path, expected, "netCDF4", engine=None)

    @staticmethod
    def adopt(data: Any, expected: Collection[str] = ()) -> Any:
        if "xarray" in sys.modules and isinstance(data, xr.Dataset):
            return _Points.of(data, expected).frame({})
        return None


@attrs.frozen
class Zarr:
    """A Zarr store, as a table of its points. It needs xarray and zarr."""

    suffixes: ClassVar = (".zarr",)

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        return _read(path, expected, "zarr", engine="zarr")


def _read(path: Path, expected: Collection[str], library: str, engine: str | None) -> Iterator[Any]:
    path.stat()
    if not find_spec("xarray"):
        raise DataError(f"this format needs xarray: pip install xarray {library}")
    with xr.open_dataset(path, engine=engine, decode_times=False, cache=False) as raw:
        points = _Points.of(_with_dates(raw), expected)
        for index, window in enumerate(points.windows()):
            frame = points.frame(window)
            frame.attrs["notes"] *= index == 0
            yield frame


def _with_dates(dataset: Any) -> Any:
    try:
        return xr.decode_cf(dataset, decode_timedelta=False)
    except ValueError:  # `months since` names no exact date, so the time stays a number
        return dataset


@attrs.frozen(eq=False)
class _Points:
    """The variables that have one value at each point of a grid."""

    variables: dict[str, Any]
    sizes: dict[Any, int]
    notes: list[str]

    @classmethod
    def of(cls, dataset: Any, expected: Collection[str]) -> _Points:
        """The grid is that of the `expected` variables, or else the one that most variables fit."""
        edges = {
            (variable.encoding | variable.attrs).get(key)
            for variable in dataset.variables.values()
            for key in _EDGE_ATTRIBUTES
        }
        variables = {
            str(name): dataset.variables[name]
            for name in (*dataset.coords, *dataset.data_vars)
            if dataset[name].ndim and name not in edges and not str(name).endswith(_EDGE_ENDINGS)
        }
        wanted = {name.casefold() for name in expected}
        named = [v for name, v in variables.items() if name.casefold() in wanted]
        if not variables:
            raise DataError("the dataset has no variable with a dimension")

        def fitting(grid: Any) -> dict[str, Any]:
            return {name: v for name, v in variables.items() if set(v.dims) <= set(grid.dims)}

        grid = max(named or variables.values(), key=lambda v: (len(fitting(v)), v.size))
        kept, dims = fitting(grid), ", ".join(map(str, grid.dims))
        notes = [
            f"Left out {name!r}, which has more than one value for each ({dims})."
            for name in variables
            if name not in kept and name in dataset.data_vars
        ]
        return cls(kept, dict(grid.sizes), notes)

    def windows(self) -> Iterator[dict[Any, slice]]:
        """Blocks that cover the grid in the order of its points."""
        rows, sizes = block_rows(len(self.variables)), [max(n, 1) for n in self.sizes.values()]
        steps = [max(rows // math.prod(sizes[i + 1 :]), 1) for i in range(len(sizes))]
        cuts = (
            [slice(start, start + step) for start in range(0, size, step)]
            for size, step in zip(sizes, steps, strict=True)
        )
        return (dict(zip(self.sizes, window, strict=True)) for window in product(*cuts))

    def frame(self, window: dict[Any, slice]) -> Any:
        sizes = {dim: len(range(n)[window.get(dim, slice(None))]) for dim, n in self.sizes.items()}
        columns, units = {}, {}
        for name, variable in self.variables.items():
            block = variable.to_base_variable().isel(window, missing_dims="ignore").compute()
            values = block.set_dims(sizes).to_numpy().ravel()
            if values.dtype.kind == "f" and (is_unwritten := values == _UNWRITTEN).any():
                values = np.where(is_unwritten, np.nan, values)
            columns[name] = values.astype(str) if values.dtype.kind == "S" else values
            if unit := str(variable.attrs.get("units", "")).strip():
                units[name] = unit
        frame = pd.DataFrame(columns, copy=False)
        frame.attrs = {"units": units, "notes": list(self.notes)}
        return frame
