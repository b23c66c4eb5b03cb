"""Training data from a fine run: filters, coarse-graining, and the subgrid stress and forcing."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import xarray as xr
from scipy import linalg

from eqdisc import OptionError
from eqdisc.numerics import Array
from eqdisc.options import split_words
from eqdisc_fields.grid import Grid, along, coordinate, period

_TRANSFERS = {
    "gaussian": lambda kd: np.exp(-(kd**2) / 24),
    "box": lambda kd: np.sinc(kd / (2 * np.pi)),
    "sharp": lambda kd: 1.0 * (np.abs(kd) <= np.pi * (1 + 1e-12)),
}


def _matrix(x: Array, width: float, kind: str, wraps: bool) -> Array:
    steps = np.abs(np.diff(x))
    if wraps:
        if np.ptp(steps) > 1e-3 * steps.mean():
            raise OptionError("a periodic axis must be evenly spaced to be filtered")
        waves = 2 * np.pi * np.fft.fftfreq(len(x), period(x) / len(x))
        return linalg.circulant(np.fft.ifft(_TRANSFERS[kind](waves * width)).real)
    if kind == "sharp":
        raise OptionError("the sharp filter needs periodic axes")
    centres = np.append(0, steps.cumsum())
    faces = np.concatenate(
        [[-steps[0] / 2], centres[:-1] + steps / 2, [centres[-1] + steps[-1] / 2]]
    )
    if kind == "box":
        overlap = np.diff(
            np.clip(faces, centres[:, None] - width / 2, centres[:, None] + width / 2)
        )
        return overlap / overlap.sum(axis=1, keepdims=True)
    # Diffusion, with no flux through the ends, has the right variance even for a narrow filter.
    difference = np.diff(np.eye(len(x)), axis=0)
    return linalg.expm(
        -(width**2) / 24 * (difference.T / steps) @ difference / np.diff(faces)[:, None]
    )


class _Filter:
    def __init__(
        self, dataset: xr.Dataset, like: str, width: float, kind: str, **axes: Any
    ) -> None:
        if kind not in _TRANSFERS or not width > 0:
            raise OptionError(f"give a positive width, and a kind among {', '.join(_TRANSFERS)}")
        self.grid = Grid.of(
            dataset,
            like,
            split_words(axes.get("periodic", ())),
            split_words(axes.get("dims")),
            axes.get("mask"),
        )
        dims = [self.grid.axes[letter] for letter in self.grid.space]
        self._matrices = {
            dim: _matrix(coordinate(dataset, dim), width, kind, dim in self.grid.periodic)
            for dim in dims
        }

    def __call__(self, field: xr.DataArray) -> xr.DataArray:
        """Land is left out of each average, and stays NaN."""
        total, weight = field.fillna(0), field.notnull().astype(float)
        for dim in self._matrices.keys() & set(field.dims):
            total, weight = (
                along(part, str(dim), self._matrices[str(dim)]) for part in (total, weight)
            )
        return (total / weight).where(field.notnull())


def filter_field(
    dataset: xr.Dataset, width: float, kind: str = "gaussian", **axes: Any
) -> xr.Dataset:
    """Each variable filtered. `width` is in the coordinates' units; `axes` are
    `periodic`, `dims` and `mask`.

    The Gaussian has the box's variance, `width**2/12`. The sharp filter keeps wavelengths
    over `2*width`.
    """
    names = [
        str(name)
        for name, field in dataset.data_vars.items()
        if field.ndim and name != axes.get("mask")
    ]
    smooth = _Filter(dataset, names[0], width, kind, **axes)
    return dataset.assign(
        {name: smooth(smooth.grid.field(dataset, name)) for name in names}
    ).assign(width=float(width))


def coarse_grain(dataset: xr.Dataset, **factors: int) -> xr.Dataset:
    """Every nth point along the named dimensions. Filter first: averaging here
    would filter twice.
    """
    for dim, factor in factors.items():
        if factor < 1 or dataset.sizes[dim] % factor:
            raise OptionError(
                f"{factor} does not divide the {dataset.sizes[dim]} points of {dim!r}"
            )
    return dataset.thin(factors)


def subgrid_stress(
    dataset: xr.Dataset,
    width: float,
    kind: str = "gaussian",
    *,
    velocity: Sequence[str] = ("u", "v"),
    **axes: Any,
) -> xr.Dataset:
    """The filtered velocity, `width`, and `tau_xy = filter(u*v) - filter(u)*filter(v)` and its
    like.
    """
    smooth = _Filter(dataset, velocity[0], width, kind, **axes)
    fine = {
        letter: smooth.grid.field(dataset, name)
        for letter, name in zip(smooth.grid.space, velocity, strict=False)
    }
    coarse = {letter: smooth(field) for letter, field in fine.items()}
    stress = {
        f"tau_{i}{j}": smooth(fine[i] * fine[j]) - coarse[i] * coarse[j]
        for i, j in combinations_with_replacement(fine, 2)
    }
    return xr.Dataset(
        dict(zip(velocity, coarse.values(), strict=False)) | stress | {"width": float(width)}
    )


def subgrid_forcing(
    dataset: xr.Dataset,
    name: str,
    width: float,
    kind: str = "gaussian",
    *,
    velocity: Sequence[str] = ("u", "v"),
    **axes: Any,
) -> xr.Dataset:
    """The filtered fields, `width`, and `NAME_forcing`: what the filtered field's tendency
    lacks of advection.
    """
    smooth = _Filter(dataset, name, width, kind, **axes)
    fine = {key: smooth.grid.field(dataset, key) for key in (*velocity, name)}
    coarse = {key: smooth(field) for key, field in fine.items()}

    def advection(fields: dict[str, xr.DataArray]) -> Any:
        pairs = zip(smooth.grid.space, velocity, strict=False)
        return sum(
            fields[speed] * smooth.grid.derivative(fields[name], letter) for letter, speed in pairs
        )

    return xr.Dataset(
        coarse
        | {f"{name}_forcing": advection(coarse) - smooth(advection(fine)), "width": float(width)}
    )
