"""A mesh of times through a record, and a guess of the states along it."""

import math
from functools import cached_property

import attrs
import numpy as np

from eqdisc.numerics import Array
from eqdisc_dynamics.record import Record

STAGES = np.array([0.4 - math.sqrt(0.06), 0.4 + math.sqrt(0.06), 1.0])
"""Where a step meets its equation, as shares of it: Radau IIA, of order 5 and L-stable."""
_POWERS = np.arange(1, 4)
TABLEAU = (STAGES[:, None] ** _POWERS / _POWERS) @ np.linalg.inv(STAGES[:, None] ** (_POWERS - 1))

# A run restarts once its states have travelled this many standard deviations, about twenty turns.
# That costs little precision, and no trajectory follows a chaotic record for ever.
_LONGEST_TRAVEL = 100
_LEAST_STRETCH = 50  # points between such restarts, where each step is a long way
_POINTS_FOR_A_RATE = 4  # measurements of a state, before its rate is known well enough to use
_OVERREACH = 1.0  # standard deviations of a state: the widest doubt that rates are averaged over


@attrs.frozen(eq=False, slots=False)
class Mesh:
    """Nodes at a record's points, and between them. Step `i` ends at node `i`."""

    record: Record
    t: Array
    samples: Array
    """For each node, the point of the record at it or next after it."""
    restarts: Array
    """Nodes at which the states are free, and whose step has no length."""

    @classmethod
    def of(cls, record: Record, states: Array) -> Mesh:
        """`states` is a smooth guess at each point."""
        moves = np.abs(np.diff(states, axis=0, prepend=states[:1]) / record.sizes).max(axis=1)
        travel = np.cumsum(np.minimum(moves, _LONGEST_TRAVEL / _LEAST_STRETCH) * ~record.firsts)
        travel -= np.maximum.accumulate(travel * record.firsts)
        restarts = (
            record.firsts | record.blind | (np.diff(travel // _LONGEST_TRAVEL, prepend=0) > 0)
        )
        return cls(record, record.t, np.arange(len(record.t)), restarts)

    @cached_property
    def steps(self) -> Array:
        return np.diff(self.t, prepend=0) * ~self.restarts

    @cached_property
    def stage_times(self) -> Array:
        return self.t - (1 - STAGES[:, None]) * self.steps

    @cached_property
    def points(self) -> Array:
        """The node of each of the record's points."""
        return np.flatnonzero(np.diff(self.samples, append=-1))

    @cached_property
    def data(self) -> Array:
        data = np.full((len(self.t), self.record.n_states), np.nan)
        data[self.points] = self.record.states
        return data

    @cached_property
    def forcing(self) -> Array:
        """By input, stage and step."""
        return np.moveaxis(self.record.forcing.within(self.samples, self.stage_times), -1, 0)

    @cached_property
    def _seen(self) -> Array:
        """How often each state has been measured since the last restart."""
        measured = ~np.isnan(self.data)
        total = np.cumsum(measured, axis=0)
        return total - np.maximum.accumulate((total - measured) * self.restarts[:, None], axis=0)

    @cached_property
    def tests(self) -> Array:
        """The measurements that test a system: those that do not merely fix a start."""
        needed = 1 + np.isin(np.arange(self.record.n_states), self.record.parents)
        return ~np.isnan(self.data) & (self._seen > needed)

    @cached_property
    def counts(self) -> Array:
        """Of the `tests` of each state."""
        return self.tests.sum(axis=0)

    @cached_property
    def early(self) -> Array:
        """The nodes at which the past alone does not yet tell the states."""
        count = self.record.n_measured
        needed = np.where(np.isin(np.arange(count), self.record.parents), _POINTS_FOR_A_RATE, 1)
        return (self._seen[:, :count] < needed).any(axis=1)

    @cached_property
    def positive(self) -> Array:
        """Whether each state was always measured above 0."""
        measured = self.record.variables[: self.record.n_measured]
        return np.array([v.low > 0 for v in measured] + [False] * len(self.record.parents))


@attrs.frozen(eq=False, slots=False)
class Path:
    """The last index of each array is the node."""

    mesh: Mesh
    nodes: Array
    stages: Array
    """By state and stage. A step's last stage is its node, but for the noise that drives it."""
    doubts: Array | None = None
    """Covariances by state, state, stage and step, over which rates are averaged."""

    @classmethod
    def straight(cls, mesh: Mesh, states: Array) -> Path:
        """Straight lines through the states at each node."""
        nodes = np.ascontiguousarray(states.T)
        moves = np.diff(nodes, prepend=0) * ~mesh.restarts
        return cls(mesh, nodes, nodes[:, None] - (1 - STAGES[:, None]) * moves[:, None])

    @cached_property
    def starts(self) -> Array:
        return np.where(self.mesh.restarts, self.nodes, np.roll(self.nodes, 1, axis=1))

    @property
    def forecasts(self) -> Array:
        """The states at each node, before the noise that drove them there."""
        return self.stages[:, -1]

    @property
    def at_points(self) -> Array:
        """A row of states and forcing for each of the record's points."""
        return np.column_stack([self.nodes[:, self.mesh.points].T, self.mesh.record.inputs])

    @cached_property
    def inputs(self) -> Array:
        """A row for each state and forcing, at which to evaluate whatever `mean` then takes."""
        centres = np.concatenate([self.stages, self.mesh.forcing])
        if self.doubts is None:
            return centres.reshape(len(centres), -1)
        # The cubature rule of a Gaussian: a pair of points along each of its axes.
        record, count = self.mesh.record, len(self.nodes)
        arms = math.sqrt(count) * _cholesky(self.doubts, _OVERREACH * record.sizes)
        points = np.repeat(centres[:, None], 2 * count, axis=1)
        points[:count] += np.concatenate([arms, -arms], axis=1)
        for state in np.flatnonzero(self.mesh.positive):
            points[state] = np.maximum(points[state], record.variables[state].low / 2)
        return points.reshape(len(points), -1)

    def mean(self, values: Array) -> Array:
        """Values at `inputs`, by stage and step."""
        shape = (*values.shape[:-1], len(STAGES), len(self.mesh.t))
        if self.doubts is None:
            return values.reshape(shape)
        return values.reshape(*shape[:-2], 2 * len(self.nodes), *shape[-2:]).mean(axis=-3)

    def distance(self, other: Path) -> float:
        """How far apart they lie, as a share of the states' variation; large gaps count most."""
        gaps = np.square((self.stages - other.stages) / self.mesh.record.sizes[:, None, None])
        return float(np.square(gaps).mean()) ** 0.25

    def halfway_to(self, other: Path) -> Path:
        middle = (self.nodes + other.nodes) / 2, (self.stages + other.stages) / 2
        return Path(self.mesh, *middle, self.doubts)

    def with_holds(self, holds: tuple[str, ...]) -> Path:
        """The same path, through a record whose forcing does this between its samples."""
        record = attrs.evolve(self.mesh.record, holds=holds)
        return attrs.evolve(self, mesh=attrs.evolve(self.mesh, record=record))

    def split(self, chosen: Array) -> Path:
        """The same path on a mesh with the chosen steps halved."""
        mesh, chosen = self.mesh, chosen & ~self.mesh.restarts
        old = np.repeat(np.arange(len(chosen)), 1 + chosen)
        is_new = np.diff(old, append=-1) == 0
        is_second = np.roll(is_new, 1)
        finer = Mesh(
            mesh.record,
            mesh.t[old] - is_new * mesh.steps[old] / 2,
            mesh.samples[old],
            mesh.restarts[old],
        )
        known, stages = (
            np.concatenate([self.starts[:, None], self.stages], 1),
            self.stages[..., old],
        )
        cubic = np.linalg.inv(np.vander(np.append(0, STAGES)))
        for half, shares in ((is_new, STAGES / 2), (is_second, (1 + STAGES) / 2)):
            stages[..., half] = np.vander(shares, 4) @ cubic @ known[..., chosen]
        nodes = np.where(is_new, stages[:, -1], self.nodes[:, old])
        return Path(finer, nodes, stages, None if self.doubts is None else self.doubts[..., old])


def _cholesky(covariances: Array, widest: Array) -> Array:
    """Lower factors of many small matrices, which may be singular, with no entry past `widest`."""
    factors = np.zeros_like(covariances)
    for j in range(len(factors)):
        column = covariances[j:, j] - (factors[j:, :j] * factors[j, :j]).sum(axis=1)
        factors[j:, j] = column / np.sqrt(np.where(column[0] > 0, column[0], np.inf))
    return factors.clip(-widest[:, None, None, None], widest[:, None, None, None])
