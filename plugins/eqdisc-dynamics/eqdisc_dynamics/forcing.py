"""What a forcing does between its samples."""

from collections.abc import Sequence

import attrs
import numpy as np
lazy from scipy.interpolate import CubicSpline

from eqdisc.numerics import Array

SMOOTH, LINEAR, HELD, BACKFILLED = HOLDS = ("smooth", "linear", "held", "backfilled")
"""A cubic spline; straight lines; each value until the next sample; each since the last one."""
_REPEATS = 0.3  # of the samples; rounding seldom makes a smooth input repeat so often


@attrs.frozen(eq=False)
class Forcing:
    """A cubic for each input, on the interval that ends at each sample."""

    t: Array
    cubics: Array
    """By power (the highest first), sample and input, in the time since the sample before."""
    jumps: Array
    """Whether some input jumps at each sample."""

    @classmethod
    def through(cls, t: Array, values: Array, holds: Sequence[str], runs: list[slice]) -> Forcing:
        cubics = np.zeros((4, *values.shape))
        before = np.roll(values, 1, axis=0)
        cubics[3] = np.where(np.equal(holds, BACKFILLED), values, before) if holds else 0
        for column, hold in enumerate(holds):
            for run in runs if hold in (SMOOTH, LINEAR) else ():
                times, own, ends = t[run], values[run, column], slice(run.start + 1, run.stop)
                if hold == SMOOTH and len(times) > 2:
                    cubics[:, ends, column] = CubicSpline(times, own).c
                else:
                    cubics[2, ends, column] = np.diff(own) / np.diff(times)
        cubics[3, [run.start for run in runs]] = values[[run.start for run in runs]]
        stepped = cubics[3][:, np.isin(holds, (HELD, BACKFILLED))]
        return cls(t, cubics, np.diff(stepped, axis=0, append=stepped[-1:]).any(axis=1))

    def within(self, samples: Array, times: Array) -> Array:
        """The inputs (the last index) at times in the intervals that end at these samples."""
        since = (times - self.t[np.maximum(samples - 1, 0)])[..., None]
        a, b, c, d = self.cubics[:, samples]
        return ((a * since + b) * since + c) * since + d


def filled(t: Array, values: Array, hold: str) -> Array:
    """One run of one input with its missing values made up, as its `hold` would have them."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) in (0, len(t)):
        return np.nan_to_num(values)
    if hold == SMOOTH and len(known) > 2:
        return CubicSpline(t[known], values[known])(t.clip(*t[known[[0, -1]]]))
    if hold in (SMOOTH, LINEAR):
        return np.interp(t, t[known], values[known])
    nearest = np.searchsorted(t[known], t, "right" if hold == HELD else "left") - (hold == HELD)
    return values[known[nearest.clip(0, len(known) - 1)]]


def likely_hold(values: Array) -> str:
    """A first reading: an input that often repeats its value exactly is held."""
    changes = np.diff(values[~np.isnan(values)])
    return HELD if (changes == 0).sum() > _REPEATS * len(changes) else SMOOTH
