"""Fitting a system's constants and its path together, and the length of its description."""

import math
from functools import cached_property

import attrs
import numpy as np

from eqdisc.numerics import Array, gram_matrix, minimise
from eqdisc_dynamics.likelihood.description import inverse, size_nats
from eqdisc_dynamics.likelihood.filter import Filter, Whitened
from eqdisc_dynamics.likelihood.noise import RESOLUTION, Noise
from eqdisc_dynamics.likelihood.path import Path
from eqdisc_dynamics.likelihood.rates import Exprs, Rates, Slopes
from eqdisc_dynamics.likelihood.steps import Steps, slopes_on, step_errors

_EXACT = 1.2 * RESOLUTION  # a spread is never below the resolution itself
_MAX_ROUNDS = 12  # of linearising; a fit that is going to settle mostly takes two to four
_MAX_PASSES = 12  # of the fitter, in each round
_PASS_NATS = 0.02  # a pass of the fitter that promises less is not made
_ENOUGH_NATS = 0.2  # a round that changes the misfit by less has settled
_ENOUGH_SHARE = 1e-3  # so has one that changes it by less than this for each measurement
_NEAR = 0.03  # a path that moved by this share of the variation was linearised to about 0.001
_STEP_SHARE = 0.02  # the error of one step, as a share of the noise: many such errors add up
_FINEST_STEP = RESOLUTION / 10  # its error where there is no noise, as a share of the variation
_MAX_SPLITS = 10  # halvings of one step
_NODES_PER_POINT, _NODES_ALWAYS = 8, 3000  # the most nodes in a mesh is the larger of the two


@attrs.frozen(eq=False, slots=False)
class Fit:
    rates: Rates
    constants: Array
    path: Path
    noise: Noise
    misfit: float
    """The negative log likelihood."""
    information: Array
    """The inverse of the constants' covariance."""
    errors: Array
    """Of each prediction, in its own standard deviations, by node and state."""
    spreads: Array
    """Each measured state's usual error of prediction, as a share of its variation."""

    @cached_property
    def exprs(self) -> Exprs:
        return self.rates.written(self.constants)

    @cached_property
    def covariance(self) -> Array:
        # An error below the resolution may be a solver's, which more points would not average away.
        return inverse(self.information) * (self.rows if self.exact.all() else 1)

    @property
    def exact(self) -> Array:
        """For each measured state, whether its errors are too small to be resolved."""
        return self.spreads < _EXACT

    @property
    def rows(self) -> int:
        return int(self.path.mesh.counts.sum())

    @cached_property
    def size_nats(self) -> float:
        """All of the description but the misfit."""
        return size_nats(self.rates, self.constants, self.information, self.noise, self.path)

    def nats(self, independence: float = 1.0) -> float:
        """`independence` is the share of the errors that count as independent."""
        return independence * self.misfit + self.size_nats

    def filter(self) -> Filter | None:
        steps = Steps.of(self.rates, self.constants, self.path)
        return Filter.of(steps, self.noise) if steps else None


def fit_about(
    filter: Filter, rates: Rates, start: Array, slopes: Slopes | None = None
) -> Fit | None:
    """The best constants while the filter is held, which may be that of a similar system."""
    found = _fit_about(filter, rates, start, slopes)
    return found and found[0]


def _fit_about(
    filter: Filter, rates: Rates, start: Array, slopes: Slopes | None
) -> tuple[Fit, Whitened, Array] | None:
    """The fit, its errors, and its rates on the filter's path."""
    path = filter.path
    slopes = slopes or slopes_on(path, rates, start)
    first = filter.of_system(rates, slopes)
    met = {start.tobytes(): (first, slopes)}

    def at(values: Array) -> tuple[Whitened, Slopes]:
        if (key := values.tobytes()) not in met:
            own = slopes_on(path, rates, values)
            met[key] = filter.of_system(rates, own), own
        return met[key]

    def linearise(values: Array) -> Array | None:
        matrix = (first if rates.linear else at(values)[0]).matrix
        errors = matrix[:, -1] - matrix[:, :-1] @ (values - start) * rates.linear
        gram = gram_matrix(matrix[:, :-1], errors)
        return gram if np.isfinite(gram).all() else None

    found = minimise(
        linearise, start, max_passes=_MAX_PASSES, tolerance=_PASS_NATS / first.errors.size
    )
    if found.loss == math.inf:
        return None
    whitened, slopes = at(found.values)
    misfit, scales = filter.misfit(whitened.errors)
    if not math.isfinite(misfit):
        return None
    record, scaled = path.mesh.record, whitened.columns / np.sqrt(scales)[:, None]
    matrix, tests = scaled.reshape(-1, scaled.shape[-1])[:, :-1], path.mesh.tests
    usual = np.log(filter.variances).sum(axis=0, where=tests) / np.maximum(path.mesh.counts, 1)
    spreads = (np.sqrt(scales * np.exp(usual)) / record.sizes)[: record.n_measured]
    noise, errors = filter.noise.scaled(scales, record), scaled[..., -1].copy()
    fit = Fit(rates, found.values, path, noise, misfit, matrix.T @ matrix, errors, spreads)
    return fit, whitened, slopes.values


def fit_system(
    exprs: Exprs, path: Path, noise: Noise, bar: float = math.inf, hindsight: bool = False
) -> Fit | None:
    """Linearise, fit the constants and move the path, in turn, until they settle.

    None if they do not, or if the misfit falls too slowly to get under `bar`.
    """
    rates, last, last_move = Rates.of(exprs), None, math.inf
    constants, behind = rates.constants, None
    for _ in range(_MAX_ROUNDS):
        steps = Steps.of(rates, constants, path)
        filter = steps and Filter.of(steps, noise)
        found = filter and _fit_about(filter, rates, constants, filter.steps.slopes)
        if not (filter and found):
            if behind is None:
                return None
            constants, path = (constants + behind[0]) / 2, path.halfway_to(behind[1])
            continue
        fit, whitened, values = found
        ahead = filter.next_path(whitened, values, hindsight)
        move, change = path.distance(ahead), abs(fit.misfit - last.misfit) if last else math.inf
        if move < _NEAR and change < _ENOUGH_NATS + _ENOUGH_SHARE * fit.rows:
            return attrs.evolve(fit, path=ahead)
        if last and fit.misfit - 2 * change > bar:
            return None
        behind, last, noise = (constants, path), fit, fit.noise
        if move > max(last_move, _NEAR):  # the rounds overshoot
            constants, path = (constants + fit.constants) / 2, path.halfway_to(ahead)
        else:
            constants, path = fit.constants, ahead
        last_move = move
    # Driving noise keeps a path near the data, so an unsettled fit still ranks its system.
    return last if last_move < _NEAR or noise.driven else None


def refined(fit: Fit) -> Fit | None:
    """The fit on a mesh whose steps are too short to matter beside the noise."""
    for _ in range(_MAX_SPLITS):
        if (coarse := coarse_steps(Rates.of(fit.exprs), fit.path, fit.spreads)) is None:
            return None
        if not coarse.any():
            break
        if (finer := fit_system(fit.exprs, fit.path.split(coarse), fit.noise)) is None:
            return None
        fit = finer
    return fit


def coarse_steps(rates: Rates, path: Path, spreads: Array) -> Array | None:
    """The steps to halve, if the mesh has room. None if the halves are undefined."""
    if (errors := step_errors(rates, path)) is None:
        return None
    record = path.mesh.record
    allowed = np.maximum(_STEP_SHARE * spreads[record.shown_by], _FINEST_STEP) * record.sizes
    coarse = ~(errors < allowed[:, None]).all(axis=0)
    most = max(_NODES_PER_POINT * len(record.t), _NODES_ALWAYS)
    return coarse & (len(coarse) + coarse.sum() <= most)
