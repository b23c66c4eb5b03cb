"""Times as numbers. Dates count in days from the first."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
lazy import pandas as pd

from eqdisc import DataError
from eqdisc.columns import as_numbers
from eqdisc.numerics import Array

_DAY = np.timedelta64(1, "D")


def as_times(column: Any) -> tuple[Array, bool]:
    """The times, and whether they were dates."""
    with suppress(DataError):
        return as_numbers(column, "the times"), False
    values = np.asarray(column)
    if values.ndim != 1 or values.dtype.kind not in "mMOUS":
        raise DataError("the times must be one column of numbers or dates")
    if hasattr(values[0], "calendar"):  # a model's own, such as one of 360 days
        values = (values - values[0]).astype("timedelta64[us]")
    elif values.dtype.kind not in "mM":
        values = _dates(pd.Series(values))
    return (values - values[~np.isnat(values)].min()) / _DAY, True


def _dates(texts: Any) -> Array:
    """By the one spelling that suits them all. With dots, the day comes first."""
    first = str(texts.dropna().iloc[0])
    spellings: list[dict[str, Any]] = [{"format": "ISO8601"}]
    if not first[:4].isdecimal():
        spellings = [{"dayfirst": True}, *[{"dayfirst": False}] * ("." not in first[:3])]
    readings = []
    for spelling in spellings:
        with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            readings.append(pd.to_datetime(texts, utc=True, **spelling).dt.tz_localize(None))
    if not readings:
        raise DataError(f"the times, such as {first!r}, are neither numbers nor dates of one kind")
    if not readings[0].equals(readings[-1]):
        raise DataError(
            f"in dates such as {first!r}, either the day or the month could be first: "
            "write them as 2015-01-31"
        )
    return readings[0].to_numpy()
