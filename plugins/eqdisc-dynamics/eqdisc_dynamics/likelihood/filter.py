"""The Kalman filter of a linearised system, which turns a record into independent errors."""

import math
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.numerics import Array
from eqdisc_dynamics.kernels import kalman
from eqdisc_dynamics.likelihood.noise import RESOLUTION, Noise
from eqdisc_dynamics.likelihood.path import STAGES, Path
from eqdisc_dynamics.likelihood.rates import Rates, Slopes
from eqdisc_dynamics.likelihood.steps import Steps

_START_DOUBT = 3.0  # standard deviations of a state: a run may start anywhere in its range
_LEAST_SHRINK = 0.1  # of a positive state in one update, which keeps its roots and logs defined


class Whitened(NamedTuple):
    columns: Array
    """By node, state and column: the slopes of the predictions, and last their errors. All are
    in standard deviations, and 0 where nothing was measured."""
    filtered: Array
    """The states less the path's, given the measurements so far."""

    @property
    def errors(self) -> Array:
        return self.columns[..., -1]

    @property
    def matrix(self) -> Array:
        return self.columns.reshape(-1, self.columns.shape[-1])


@attrs.frozen(eq=False, slots=False)
class Filter:
    steps: Steps
    noise: Noise
    jolts: Array
    measuring: Array
    gains: Array
    variances: Array
    """Of each prediction's error, by node and state; NaN where nothing was measured."""
    covariances: Array
    """Of the states at each node, before and after its measurements."""

    @classmethod
    def of(cls, steps: Steps, noise: Noise, leeway: Array | float = 1.0) -> Filter:
        """`leeway` multiplies the variance of the driving noise in each step."""
        path, (count, total) = steps.path, steps.path.nodes.shape
        sizes, jolts = path.mesh.record.sizes, noise.jolts(path) * leeway
        measuring = noise.of_measurements(path) + np.square(RESOLUTION * sizes)
        found = np.empty((total, count, count)), np.empty((total, count))
        covariances, work = np.empty((2, total, count, count)), np.zeros((3, count, count))
        given = steps.carry, steps.responses, jolts, measuring, path.mesh.restarts
        kalman.find_gains(*given, np.square(_START_DOUBT * sizes), work, *found, covariances)
        return cls(steps, noise, jolts, measuring, *found, covariances)

    @property
    def path(self) -> Path:
        return self.steps.path

    def whitened(self, ends: Array, rates: Array, owners: Array, places: Array) -> Whitened:
        """The errors if the steps end at `ends`; and, at each place, the slopes of the predictions
        in a little of the `rates` that have that place."""
        path, (count, total) = self.path, self.path.nodes.shape
        width = int(places.max(initial=-1)) + 2
        columns, filtered = np.zeros((total, count, width)), np.empty((total, count))
        columns[..., -1] = ends.T
        if len(rates):
            self.steps.add_pushes(-rates, owners, places, columns)
        given = self.steps.carry, self.gains, self.variances, path.mesh.restarts, self._data
        kalman.whiten(*given, np.empty((count, width)), columns, filtered)
        return Whitened(columns, filtered)

    def of_system(self, rates: Rates, slopes: Slopes) -> Whitened:
        """The errors of any system near the filter's own, and their slopes in its constants."""
        ends = self.steps.ends(slopes.values)
        return self.whitened(ends, slopes.by_constant, rates.owners, rates.places)

    @cached_property
    def own(self) -> Whitened:
        none = np.empty(0, int)
        return self.whitened(self.steps.own_ends, none, none, none)

    @cached_property
    def _data(self) -> Array:
        return np.ascontiguousarray(self.path.mesh.data - self.path.nodes.T)

    @cached_property
    def spread_nats(self) -> float:
        """The part of the negative log likelihood that does not depend on the errors."""
        return 0.5 * float(np.nansum(np.log(2 * math.pi * self.variances)))

    @cached_property
    def unresolved(self) -> Array:
        """For each state, the sum of squared errors that is too small to be resolved."""
        mesh = self.path.mesh
        shares = np.square(RESOLUTION * mesh.record.sizes) / self.variances
        return shares.sum(axis=0, where=mesh.tests)

    def misfit(self, errors: Array) -> tuple[float, Array]:
        """The negative log likelihood, once each state's noise is rescaled to suit its errors;
        and the factors on the variances that do so."""
        counts, squares = self.path.mesh.counts, np.square(errors)
        tested = np.einsum("ij,ij->j", squares, self.path.mesh.tests)
        scales = np.where(counts, np.maximum(tested, self.unresolved) / np.maximum(counts, 1), 1)
        nats = 0.5 * (counts @ (np.log(scales) + 1) + squares.sum() - tested.sum())
        return self.spread_nats + float(nats), scales

    def shares(self) -> Array:
        """How much of each noise the data found, and how much was expected: see `look_back`."""
        shares = np.zeros((2, 2, *self.variances.shape))
        self._pulls(self.own.errors, shares)
        return shares

    def _pulls(self, errors: Array, shares: Array) -> Array:
        steps, pulls, count = self.steps, np.empty(errors.shape), errors.shape[1]
        given = steps.carry, steps.responses, self.jolts, self.measuring, self.path.mesh.restarts
        found = self.gains, self.variances, np.ascontiguousarray(errors)
        kalman.look_back(*given, *found, np.zeros((5, count, count)), pulls, shares)
        return pulls

    def next_path(self, whitened: Whitened, values: Array, hindsight: bool = False) -> Path:
        """The better path that the errors point to, for a system with these rates.

        Where noise drives the system, the path rests on past measurements alone, unless
        `hindsight` is asked for. A path that knew its future would have followed that noise, and
        a fit about it would lose about half of the damping.
        """
        path, mesh, moves = self.path, self.path.mesh, whitened.filtered
        smoothed = mesh.early if self.noise.driven and not hindsight else np.ones(len(moves), bool)
        if smoothed.any():
            pulls = self._pulls(whitened.errors, np.empty((0, 0, 0, 0))) * smoothed[:, None]
            moves = moves + np.einsum("iab,ib->ia", self.covariances[1], pulls)
        nodes = _kept_positive(path.nodes + moves.T, path.nodes, mesh.positive)
        starts = np.where(mesh.restarts, nodes, np.roll(nodes, 1, axis=1))
        stages = _kept_positive(self.steps.stages_from(starts, values), path.stages, mesh.positive)
        return Path(mesh, nodes, stages, self._doubts() if self.noise.stochastic else None)

    def _doubts(self) -> Array:
        mesh, (before, after) = self.path.mesh, np.moveaxis(self.covariances, 1, -1)[..., None, :]
        doubts = STAGES[:, None] * before + (1 - STAGES[:, None]) * np.roll(after, 1, axis=-1)
        return np.ascontiguousarray(doubts * ~(mesh.restarts | np.roll(mesh.early, 1)))


def _kept_positive(new: Array, old: Array, positive: Array) -> Array:
    for state in np.flatnonzero(positive):
        np.maximum(new[state], _LEAST_SHRINK * np.abs(old[state]), out=new[state])
    return new
