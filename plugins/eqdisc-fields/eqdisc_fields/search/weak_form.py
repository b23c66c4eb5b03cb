"""The weak form of a PDE: each term is integrated against smooth bumps.

By parts, a term's differences then fall on the bump, and no longer magnify the noise.
"""

from typing import Any

import numpy as np
from scipy import fft, sparse

from eqdisc.numerics import Array

_POWER = 8  # of (1 - x**2): the bump's sixth derivative is still smooth at its ends
_REACH_PER_WIDTH = np.sqrt(2 * _POWER + 3)  # its half-width over its standard deviation
_NARROWEST = 3.0  # in points: on clean data, this much smoothing hides the stencils' own error
_LONGEST_SHARE = 0.2  # of an axis that a half-width may be, so that many bumps fit
_DAMPING = 3.0  # the width times the wavenumber at which the signal sinks into the noise


def bumps(field: Array, axis: int, wraps: bool) -> Any:
    """The matrix of integrals along an axis. The noisier the field, the wider the bumps."""
    count = field.shape[axis]
    width = max(_DAMPING / _last_signal(field, axis), _NARROWEST)
    reach = max(int(min(width * _REACH_PER_WIDTH, _LONGEST_SHARE * count)), 1)
    offsets = np.arange(-reach, reach + 1)
    bump = (1 - (offsets / (reach + 1)) ** 2) ** _POWER
    margin, stride = 0 if wraps else reach, max(int(reach / _REACH_PER_WIDTH), 1)
    centres = np.arange(margin, count - margin, stride)
    places, starts = (centres[:, None] + offsets) % count, np.arange(len(centres) + 1) * len(bump)
    entries = np.tile(bump / bump.sum(), len(centres)), places.ravel(), starts
    return sparse.csr_array(entries, (len(centres), count))


def _last_signal(field: Array, axis: int) -> float:
    """The wavenumber, in radians per point, past which noise outweighs the signal."""
    lines = np.nan_to_num(field - np.nanmean(field)).swapaxes(0, axis)
    power = np.square(fft.dct(lines, axis=0)).reshape(len(lines), -1).mean(axis=1)
    noise = np.median(power[len(power) // 2 :])
    return float(np.pi * (np.argmax(np.cumsum(power - 2 * noise)) + 1) / len(power))
