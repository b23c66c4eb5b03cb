"""The energy that a closure feeds into the resolved flow, scale by scale.

Most of a forcing's variance is at the grid's scale and averages out. What steers a model is the
small part that is in step with the flow, which plain least squares all but ignores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from eqdisc.numerics import Array
from eqdisc_fields.grids.recipes import Recipe
from eqdisc_fields.search.sample import Patch, Sample

_BAND_EDGES = (0.25, 0.45, 0.65)  # of the grid's highest wavenumber; past the last, models damp
BANDS = len(_BAND_EDGES) + 1
LEAST_NET = 0.05  # of the gross transfer: the scale of an error where gains and losses cancel
_LEAST_CORRELATION = 1e-4  # a transfer that is smaller, beside its two factors, is rounding


class Bands(NamedTuple):
    parts: Array
    """On a patch's rows, each band's part of what the target is multiplied by to give power."""
    variances: Array
    """Of the target's transfer in each band, from chance alone."""
    gross: Array
    """The target's gains and losses in each band, added up without their signs."""


def power_factor(patch: Patch, forces: str | None) -> Recipe | None:
    """A stress works against the strain, and a forcing on the variable that it forces."""
    grid, component = patch.plan.grid, patch.source.target.component
    if component and len(grid.velocity) == len(grid.space):
        pairs = dict.fromkeys([component, component[::-1]])
        return ("add", *(("grad", grid.velocity[i], j) for i, j in pairs))
    return forces


def likeliest_forced(sample: Sample, fields: Sequence[str]) -> str:
    """The input that correlates best with the target."""
    table = np.vstack([patch.table(fields) * patch.weight**0.5 for patch in sample])
    table -= table.mean(axis=0)
    sizes = np.linalg.norm(table[:, :-1], axis=0)
    correlations = np.abs(table[:, -1] @ table[:, :-1]) / np.where(sizes, sizes, 1)
    return fields[int(np.argmax(correlations))]


def bands(patch: Patch, factor: Recipe) -> Bands:
    axes = range(-len(patch.plan.mesh.letters), 0)
    table = np.nan_to_num(patch.table([factor]))
    own, target = (fft.fftn(patch.spread(column), axes=axes, norm="ortho") for column in table.T)
    waves = np.meshgrid(*(2 * fft.fftfreq(own.shape[axis]) for axis in axes), indexing="ij")
    band = np.digitize(np.linalg.norm(waves, axis=0), _BAND_EDGES)
    spectra = [own * (band == k) for k in range(BANDS)]
    parts = np.array([patch.rows(fft.ifftn(s, axes=axes, norm="ortho").real) for s in spectra])
    by_chance = [2 * np.square((spectrum * target.conj()).real).sum() for spectrum in spectra]
    rounding = _LEAST_CORRELATION**2 * np.square(parts).sum(axis=1) * np.square(table[:, 1]).sum()
    return Bands(parts, by_chance + rounding, np.abs(parts) @ np.abs(table[:, 1]))
