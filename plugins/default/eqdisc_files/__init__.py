"""The default readers: text, Excel and Parquet; NetCDF and Zarr where xarray is installed."""

import eqdisc
from eqdisc_files.dataset import NetCDF, Zarr
from eqdisc_files.excel import Excel
from eqdisc_files.parquet import Parquet
from eqdisc_files.text import Text


@eqdisc.hookimpl
def eqdisc_readers() -> dict[str, type]:
    return {"text": Text, "excel": Excel, "parquet": Parquet, "netcdf": NetCDF, "zarr": Zarr}
