"""A system made linear about a path, one implicit Runge-Kutta step at a time.

Each step starts on the path, so none waits for another and none can run away. A general solver
would need a call from Python for each step, which is a thousand times slower.
"""

from functools import cached_property

import attrs
import numpy as np

from eqdisc.numerics import Array
from eqdisc_dynamics.kernels import stages
from eqdisc_dynamics.likelihood.path import STAGES, TABLEAU, Path
from eqdisc_dynamics.likelihood.rates import Rates, Slopes


@attrs.frozen(eq=False, slots=False)
class Steps:
    """A step ends at `node + offset + carry @ (its start less the path's) + responses @ rates`.

    The last index of each array is the step.
    """

    path: Path
    slopes: Slopes
    factors: Array
    carry: Array
    responses: Array
    """By state moved, stage, and state whose rate it is."""
    offset: Array

    @classmethod
    def of(cls, rates: Rates, constants: Array, path: Path) -> Steps | None:
        """None if a rate is undefined on the path, or grows too fast there for a step to show."""
        slopes, lengths = slopes_on(path, rates, constants), path.mesh.steps
        count, total = path.nodes.shape
        size = len(STAGES) * count
        factors, last = np.empty((size, size, total)), np.empty((count, size, total))
        stages.factorise(TABLEAU, lengths, slopes.jacobian, factors, last)
        # The determinant changes sign where an implicit step would damp a mode that grows.
        if not (np.einsum("kki->ki", factors).prod(axis=0) > 0).all():
            return None
        responses = (TABLEAU.T @ last.reshape(count, len(STAGES), -1)).reshape(
            count, len(STAGES), count, total
        )
        responses *= lengths
        last = last.reshape(responses.shape)
        offset = np.einsum("akji,jki->ai", last, path.starts[:, None] - path.stages)
        offset += path.forecasts - path.nodes
        return cls(path, slopes, factors, last.sum(axis=1), responses, offset)

    def add_pushes(self, rates: Array, owners: Array, places: Array, out: Array) -> None:
        """Add how far each of `rates` moves each step's end to its place among `out`'s columns."""
        stages.add_pushes(self.responses, np.ascontiguousarray(rates), owners, places, out)

    def ends(self, values: Array) -> Array:
        """Where each step ends at these rates, from its start on the path, less its node."""
        return self.offset + np.einsum("akji,jki->ai", self.responses, values)

    @cached_property
    def own_ends(self) -> Array:
        return self.ends(self.slopes.values)

    def stages_from(self, starts: Array, values: Array) -> Array:
        """The stages of steps that start elsewhere, at these rates."""
        path = self.path
        gaps = starts[:, None] - path.stages + path.mesh.steps * (TABLEAU @ values)
        moves = np.ascontiguousarray(gaps.swapaxes(0, 1))
        stages.solve(self.factors, moves.reshape(len(self.factors), -1))
        return path.stages + moves.swapaxes(0, 1)


def slopes_on(path: Path, rates: Rates, constants: Array) -> Slopes:
    """The last two indices of each array are the stage and the step."""
    return Slopes(*map(path.mean, rates.at(constants, path.inputs)))


def step_errors(rates: Rates, path: Path) -> Array | None:
    """How far the end of each step moves if it is taken in two halves, by state and step."""
    halved = path.split(np.ones(len(path.mesh.t), bool))
    whole, halves = (Steps.of(rates, rates.constants, p) for p in (path, halved))
    if whole is None or halves is None:
        return None
    seconds = np.cumsum(2 - path.mesh.restarts) - 1
    carried = np.einsum("abi,bi->ai", halves.carry[..., seconds], halves.own_ends[:, seconds - 1])
    return np.abs(halves.own_ends[:, seconds] + carried - whole.own_ends) * ~path.mesh.restarts
