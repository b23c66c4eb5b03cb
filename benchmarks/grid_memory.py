"""The memory of `eqdisc field` and `predict-field` on C-grid stores of 0.2 and 2 GB."""

import tempfile
from pathlib import Path

import dask.array
import numpy as np
import xarray as xr
from measuring import command

POINTS, BYTES_PER_SNAPSHOT = 512, 3 * 8 * 512**2


def write(path, snapshots):
    """The target is a viscous stress at the corners, by two-point differences."""
    shape, rng = (snapshots, POINTS, POINTS), dask.array.random.default_rng(0)
    u, v = (rng.random(shape, chunks=(1, -1, -1)) for _ in range(2))
    shear = dask.array.roll(u, -1, 1) - u + dask.array.roll(v, -1, 2) - v
    centres = np.arange(float(POINTS))
    fields = {
        "u": (("time", "yh", "xq"), u),
        "v": (("time", "yq", "xh"), v),
        "tau": (("time", "yq", "xq"), (-0.3 * shear).rechunk((1, -1, -1))),
    }
    data = xr.Dataset(
        fields, {"xh": centres, "yh": centres, "xq": centres + 0.5, "yq": centres + 0.5}
    )
    data.to_zarr(
        path, encoding={name: {"compressors": None} for name in fields}, consolidated=False
    )


if __name__ == "__main__":
    for gigabytes in (0.2, 2):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, "run.zarr"), round(gigabytes * 1e9 / BYTES_PER_SNAPSHOT))
            for line in (
                "field run.zarr --target tau --periodic x,y -o closure.json",
                "predict-field closure.json run.zarr -o predicted.nc",
            ):
                reading = "{seconds} s, {MB} MB  {printed}".format(**command(line, folder))
                print(f"{gigabytes} GB, {line.split()[0]}: {reading.rstrip()}", flush=True)
