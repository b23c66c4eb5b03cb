"""A smooth guess at the cost of any setting of the knobs, from a few noisy runs.

It is a Gaussian process, as in Bayesian optimisation. One unit of a knob is a bold but sane step.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from eqdisc.numerics import Array

_LENGTHS = (1.5, 12.0)  # in units: a cost that turns faster cannot be followed in few runs
_NOISES = (1e-8, 0.2)  # as shares of the costs' variance, from a model with no chaos to a short run
_REACHES = (1.5, 0.5, 0.15, 0.05)  # how far from the best run the next may be, along each knob
_CANDIDATES = 500  # at each reach


def settled(points: Array, costs: Array) -> int:
    """The run that is likeliest to be the best. In a chaotic model the lowest may be luck."""
    if np.isfinite(costs).sum() < 3:
        return int(np.argmin(costs))
    expected = _process(points, _warped(costs)).predict(points)
    return int(np.argmin(np.where(np.isfinite(costs), expected, np.inf)))


def proposed(points: Array, costs: Array, count: int, knobs: int) -> list[Array]:
    """Where to run next, turning only the first `knobs`."""
    untried = [knob for knob in range(knobs) if not points[:, knob].any()]
    centre = points[settled(points, costs)]
    chosen = [centre + np.eye(len(centre))[knob] for knob in untried[:count]]
    if len(chosen) == count:
        return chosen
    values, rng = _warped(costs), np.random.default_rng(len(points))
    process = _process(points, values)
    steps = np.repeat(_REACHES, _CANDIDATES)[:, None] * (np.arange(len(centre)) < knobs)
    candidates = centre + steps * rng.uniform(-1, 1, steps.shape)
    while len(chosen) < count:
        if chosen:  # runs that go together take each other's outcomes to be as expected
            believed = np.append(values, process.predict(np.array(chosen)))
            process = GaussianProcessRegressor(process.kernel_, optimizer=None)
            process.fit(np.vstack([points, chosen]), believed)
        chosen.append(candidates[np.argmax(_improvement(process, candidates, [*points, *chosen]))])
    return chosen


def _warped(costs: Array) -> Array:
    """A blow-up counts as worse than any run that ended, and no bad run drowns the good ones."""
    finite = costs[np.isfinite(costs)]
    spread = (np.median(finite) - finite.min()) or np.ptp(finite) or 1.0
    values = np.log1p((costs - finite.min()) / spread / 2)
    values = np.minimum(values, values[np.isfinite(values)].max() + 0.5)
    # Far from every run, the guess is the worst that was seen.
    return (values - values.max()) / (values.std() or 1.0)


def _process(points: Array, values: Array) -> GaussianProcessRegressor:
    smooth = ConstantKernel(4.0, (1.0, 1e3)) * RBF(np.full(points.shape[1], 2.5), _LENGTHS)
    process = GaussianProcessRegressor(smooth + WhiteKernel(0.05, _NOISES))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return process.fit(points, values)


def _improvement(
    process: GaussianProcessRegressor, candidates: Array, seen: Sequence[Array]
) -> Array:
    """What each candidate is expected to gain on the best so far."""
    mean, spread = process.predict(candidates, return_std=True)
    doubt = np.sqrt(np.maximum(spread**2 - process.kernel_.k2.noise_level, 1e-12))
    gain = process.predict(np.array(seen)).min() - mean
    return gain * stats.norm.cdf(gain / doubt) + doubt * stats.norm.pdf(gain / doubt)
