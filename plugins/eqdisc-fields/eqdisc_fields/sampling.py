"""Rows from a dataset of any size: a few windows of it are read, and points drawn from each."""

import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np
import xarray as xr
from scipy import ndimage

from eqdisc.numerics import Array
from eqdisc_fields.features import Kitchen, Recipe
from eqdisc_fields.grid import Grid

_WINDOW_VALUES = 8_000_000  # points times features
_MAX_WINDOWS = 12
_BUMP_REACH = 28


def windows(
    dataset: xr.Dataset,
    grid: Grid,
    like: str,
    recipes: Sequence[Recipe],
    in_time: bool,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """The recipes' values on each window, with the recipes along the last axis.

    A window is whole along the axes that are differentiated, if that fits, and one point
    along the rest.
    """
    sizes = dict(dataset[like].sizes)
    wide = [grid.axes[letter] for letter in grid.axes if letter != "t" or in_time]
    lengths = {dim: sizes[dim] if dim in wide else 1 for dim in sizes}
    while (
        math.prod(lengths.values()) * len(recipes) > _WINDOW_VALUES and max(lengths.values()) > 48
    ):
        lengths[max(lengths, key=lengths.__getitem__)] //= 2
    cut = attrs.evolve(grid, periodic=[dim for dim in grid.periodic if lengths[dim] == sizes[dim]])
    tiles = [sizes[dim] // lengths[dim] for dim in sizes]
    names = sorted({*_variables(["add", *recipes]), *filter(None, [grid.mask])})
    for tile in np.sort(
        rng.choice(math.prod(tiles), min(math.prod(tiles), _MAX_WINDOWS), replace=False)
    ):
        corner = zip(sizes, np.unravel_index(tile, tiles), strict=True)
        where = {
            dim: slice(i * lengths[dim], (i + 1) * lengths[dim]) if dim in wide else i
            for dim, i in corner
        }
        window = dataset[list({*names, like})].isel(where).compute()
        kitchen, frame = Kitchen(cut, window, edges=False), window[like]
        yield np.stack(
            [
                kitchen.make(r).broadcast_like(frame).transpose(*frame.dims).to_numpy()
                for r in recipes
            ],
            axis=-1,
        )


def _variables(recipe: Recipe) -> list[str]:
    if isinstance(recipe, str):
        return [recipe]
    parts = recipe[1:] if recipe[0] in ("add", "mul") else recipe[-1:]
    return [name for part in parts for name in _variables(part)]


def weak_form(values: Array) -> Array:
    """Integrals of a term against bumps that tile the window.

    By parts, the differences in the term then fall on the bump, and no longer magnify the noise.
    """
    for axis, length in enumerate(values.shape):
        reach = min(max(length // 7, 1), _BUMP_REACH)
        bump = (1 - np.linspace(-1, 1, 2 * reach + 3)[1:-1] ** 2) ** 2
        values = ndimage.correlate1d(values, bump / bump.sum(), axis, mode="constant", cval=np.nan)
        values = values.take(range(0, length, max(reach // 3, 1)), axis)
    return values.ravel()
