"""The measurements: every run end to end, with NaN where a state was not measured."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from eqdisc import Variable
from eqdisc.expr import Const, Expr, Var
from eqdisc.numerics import Array
from eqdisc_dynamics.forcing import Forcing, filled

_COARSE = 0.3  # with more of a forcing missing, too few intervals have both of their ends


@attrs.frozen(eq=False, slots=False)
class Record:
    t: Array
    states: Array
    given: Array
    """The forcing, as it was given."""
    firsts: Array
    """Whether each point starts a run."""
    variables: tuple[Variable, ...]
    """The states, and then the forcing."""
    sizes: Array
    """Each state's variation, by which its errors are judged."""
    holds: tuple[str, ...]
    """What each forcing does between samples."""
    parents: tuple[int, ...] = ()
    """The last states are never measured: they are the rates of these."""
    time_unit: str = ""

    @property
    def n_states(self) -> int:
        return self.states.shape[1]

    @property
    def n_measured(self) -> int:
        return self.n_states - len(self.parents)

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def rate_name(self, state: int) -> str:
        return f"d{self.names[state]}/dt"

    @property
    def sought(self) -> list[int]:
        """The states whose rates are to be found."""
        return [state for state in range(self.n_states) if state not in self.parents]

    @property
    def shown_by(self) -> list[int]:
        """For each state, the measured one in which its errors show."""
        return [*range(self.n_measured), *self.parents]

    @property
    def at_rest(self) -> tuple[Expr, ...]:
        """The system in which every rate that is sought is 0."""
        known = {parent: Var(self.n_measured + k) for k, parent in enumerate(self.parents)}
        return tuple(known.get(state, Const(0)) for state in range(self.n_states))

    @cached_property
    def runs(self) -> list[slice]:
        edges = [*np.flatnonzero(self.firsts).tolist(), len(self.t)]
        return list(itertools.starmap(slice, itertools.pairwise(edges)))

    @cached_property
    def usual_step(self) -> float:
        return float(np.median(np.diff(self.t)[~self.firsts[1:]]))

    @cached_property
    def inputs(self) -> Array:
        """The forcing at every point."""
        values = self.given.copy()
        for column in np.flatnonzero(np.isnan(values).any(axis=0)):
            for run in self.runs:
                values[run, column] = filled(self.t[run], values[run, column], self.holds[column])
        return values

    @cached_property
    def forcing(self) -> Forcing:
        return Forcing.through(self.t, self.inputs, self.holds, self.runs)

    @cached_property
    def joined(self) -> Array:
        """The states with straight lines through their gaps; their mean in a run without them."""
        values = self.states.copy()
        for column in values.T:
            known = ~np.isnan(column)
            mean = column[known].mean() if known.any() else 0.0
            for run in () if known.all() else self.runs:
                t, own = self.t[run], known[run]
                column[run] = np.interp(t, t[own], column[run][own]) if own.any() else mean
        return values

    def take(self, points: Array | slice, cuts: Array | bool = False) -> Record:
        """These points alone. Runs start afresh at the `cuts` among them."""
        run = np.cumsum(self.firsts[: points.stop] if isinstance(points, slice) else self.firsts)
        firsts = (np.diff(run[points], prepend=0) > 0) | cuts
        t, states, given = self.t[points], self.states[points], self.given[points]
        if self._is_coarse.any():  # a part may have none of the samples that fill it in
            given = np.where(self._is_coarse, self.inputs[points], given)
        return attrs.evolve(self, t=t, states=states, given=given, firsts=firsts)

    @cached_property
    def _is_coarse(self) -> Array:
        """Whether each forcing is mostly missing, and so was sampled less often than the states."""
        return np.isnan(self.given).mean(axis=0) > _COARSE

    @cached_property
    def blind(self) -> Array:
        """Whether the interval that ends at each point lacks its forcing, and so tests nothing."""
        missing = (np.isnan(self.given) & ~self._is_coarse).any(axis=1)
        return missing | np.roll(missing, 1)

    def with_rates(self, parents: Sequence[int], rates: Array) -> Record:
        """The record with a further state for the rate of each parent, which is about `rates`."""
        count, extra = self.n_states, []
        for parent, rate in zip(parents, rates.T, strict=True):
            name = f"{self.names[parent]}_t"
            while name in self.names:
                name += "_"
            unit = self.rate_unit(parent)
            extra.append(Variable(name, float(rate.min()), float(rate.max()), unit))
        return attrs.evolve(
            self,
            states=np.column_stack([self.states, np.full((len(self.t), len(parents)), np.nan)]),
            variables=(*self.variables[:count], *extra, *self.variables[count:]),
            sizes=np.append(self.sizes, variation(rates)),
            parents=tuple(parents),
        )

    def rate_unit(self, state: int, power: float = 1) -> str:
        """The state's unit over this power of the time's, if the time has one."""
        if not self.time_unit:
            return ""
        return f"{self.variables[state].unit or 1} {self.time_unit}^{-power:g}".removeprefix("1 ")


def variation(values: Array) -> Array:
    """Each column's standard deviation; or its size, or 1, if it is constant."""
    spread, size = np.nanstd(values, axis=0), np.nanmax(np.abs(values), axis=0)
    return np.where(spread > np.finfo(float).eps ** 0.5 * size, spread, np.where(size, size, 1.0))
