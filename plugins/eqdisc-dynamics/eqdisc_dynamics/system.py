"""A system of differential equations: it prints, simulates, plots, saves and exports."""

import os
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc.columns import Table, as_numbers
from eqdisc.expr import Const, inputs_of
from eqdisc.numerics import Array
from eqdisc_dynamics.forcing import HOLDS, SMOOTH, Forcing
from eqdisc_dynamics.simulation import Inputs, fixed_step_paths, solved_path
from eqdisc_dynamics.times import as_times
lazy from eqdisc_dynamics import figures

SECTION = "eqdisc-dynamics"
_CALLS_PER_TIME, _CALLS_ALWAYS = 2000, 100_000  # beyond which the solver counts as stalled
_MAX_STEPS = 10**9  # of a random path, which would take some minutes


@attrs.frozen(repr=False)
class System(eqdisc.Results):
    """`Results` with an equation for each state's rate and, if noise drives it, for its diffusion.

    The inputs of each are the states, and then the forcing. An equation's `loss` is the mean
    squared error of its simulated state; or, for a stochastic system, that of its forecast of the
    next measurement.
    """

    def __attrs_post_init__(self) -> None:
        model, count, step = self.model(), self._n_states, self._section.get("step") or 0
        sound = (
            type(count) is int and 0 < count <= len(self.names) and len(self) in (count, 2 * count)
        )
        sound = sound and all(e.schema.names == self.names for e in model.equations)
        sound = sound and set(self.holds.values()) <= set(HOLDS)
        sound = sound and all(parent in range(count) for parent in self._parents)
        if not sound or (self.stochastic and not step > 0):
            raise ValueError("its equations, states and forcing do not match")

    @property
    def equations(self) -> tuple[eqdisc.Equation, ...]:
        """Each state's rate; for a stochastic system, its drift."""
        return self.model().equations[: self._n_states]

    @property
    def stochastic(self) -> bool:
        """Whether noise drives the system."""
        return len(self) > self._n_states

    @property
    def diffusion(self) -> tuple[eqdisc.Equation, ...]:
        """For each state, `g` in `dx = f dt + g dW`: 0 unless noise drives it."""
        schemas = (
            eqdisc.Schema(equation.schema.inputs, eqdisc.Variable(f"diffusion({name})"))
            for equation, name in zip(self.equations, self.names, strict=False)
        )
        found = self.model().equations[self._n_states :]
        return found or tuple(eqdisc.Equation(Const(0), schema) for schema in schemas)

    @property
    def names(self) -> list[str]:
        """The names of the states, and then of the forcing."""
        return self.model().schema.names

    @property
    def verdict(self) -> eqdisc.Verdict | None:
        """The worst of the equations' verdicts, where a state that nothing moves is no fault."""
        verdicts, kinds = {equation.verdict for equation in self.equations}, eqdisc.Verdict
        order = (kinds.APPROXIMATE, kinds.WITHIN_NOISE, kinds.NO_RELATION, kinds.EXACT)
        return next((verdict for verdict in order if verdict in verdicts), None)

    @property
    def holds(self) -> dict[str, str]:
        """What each forcing does between its samples."""
        names = self.names[self._n_states :]
        return dict(zip(names, self._section.get("holds", [SMOOTH] * len(names)), strict=True))

    @property
    def measurement_noise(self) -> dict[str, float]:
        """The standard deviation of the errors in each state's measurements."""
        return dict(zip(self.names, self._section.get("measurement_noise", ()), strict=False))

    def simulate(
        self,
        start: Any,
        t: Any,
        forcing: Any = None,
        *,
        random_state: int | np.random.Generator | None = 0,
        noise: bool = True,
    ) -> Array:
        """The states at the times `t`, one row for each, from `start` at the first.

        `forcing` is a function of time, or its values at `t`. A stochastic system draws a path
        from `random_state`; without `noise`, it follows its drift. Several starts, one in each
        row, give an array by start, time and state.
        """
        t, starts, count = as_times(t)[0], np.array(start, float, ndmin=1), self._n_states
        rising = t.ndim == 1 and len(t) > 1 and np.isfinite(t).all() and (np.diff(t) > 0).all()
        if (
            starts.ndim > 2
            or starts.shape[-1] != count
            or not np.isfinite(starts).all()
            or not rising
        ):
            raise eqdisc.DataError(
                f"give {count} starting values ({', '.join(self.names[:count])}), "
                "and two or more rising times"
            )
        drift, rows = [equation.expr for equation in self.equations], starts.reshape(-1, count)
        inputs, jumps = self._inputs(t, forcing)
        if self.stochastic and noise:
            paths = self._random_paths(rows, t, inputs, np.random.default_rng(random_state))
        else:
            given, calls = (
                None if forcing is None else inputs,
                _CALLS_ALWAYS + _CALLS_PER_TIME * len(t),
            )
            paths = np.array(
                [
                    solved_path(drift, row, t, given, jumps, np.array(self._sizes), calls)
                    for row in rows
                ]
            )
        return paths if starts.ndim == 2 else paths[0]

    def plot(self, t: Any, states: Any, *, forcing: Any = None, runs: str | None = None) -> Any:
        """Each state's data beside a simulation from the first point. Give the data as fitted."""
        return figures.series(self, self._record(t, states, forcing, runs))

    def plot_portrait(
        self, t: Any, states: Any, *, forcing: Any = None, runs: str | None = None
    ) -> Any:
        """The first two states against each other; or, for one state, its rate against it."""
        return figures.portrait(self, self._record(t, states, forcing, runs))

    def report(
        self,
        path: str | os.PathLike[str],
        t: Any = None,
        states: Any = None,
        *,
        forcing: Any = None,
        runs: str | None = None,
    ) -> None:
        """Write an HTML report. With the data, as fitted, it sets each rate beside the data's."""
        if states is not None:
            t = figures.rate_table(self, self._record(t, states, forcing, runs))
        super().report(path, t)

    @property
    def _section(self) -> Mapping[str, Any]:
        return dict(next(iter(self.values())).plugins[SECTION])

    @property
    def _n_states(self) -> int:
        return self.model().origin.get("states", len(self))

    @property
    def _parents(self) -> list[int]:
        return self._section.get("parents", [])

    def _record(self, t: Any, states: Any, forcing: Any, runs: str | None) -> Any:
        return figures.record_for(self, self._parents, t, states, forcing, runs)

    def _inputs(self, t: Array, forcing: Any) -> tuple[Inputs, list[int]]:
        """The forcing at any time, and the places in `t` at which it jumps."""
        names, exprs = list(self.holds), (equation.expr for equation in self.model().equations)
        if forcing is None:
            if any(i >= self._n_states for expr in exprs for i in inputs_of(expr)):
                raise eqdisc.DataError(f"the system needs its forcing: {', '.join(names)}")
            forcing = np.zeros((len(t), len(names)))
        elif not names:
            raise eqdisc.DataError("the system has no forcing")
        if callable(forcing):

            def called(_: Array, times: Array) -> Array:
                values = [np.ravel(forcing(time)) for time in times.ravel().tolist()]
                if len(values[0]) != len(names):
                    raise eqdisc.DataError(f"the forcing must give {', '.join(names)}")
                return np.reshape(values, (*times.shape, len(names)))

            return called, []
        table = Table.of(forcing)
        by_name = table.named and set(names) <= table.columns.keys()
        columns = [as_numbers(table.columns[k], k) for k in (names if by_name else table.columns)]
        if len(columns) != len(names) or any(len(column) != len(t) for column in columns):
            raise eqdisc.DataError(f"give each forcing ({', '.join(names)}) at all {len(t)} times")
        if not np.isfinite(values := np.reshape(columns, (len(names), len(t))).T).all():
            raise eqdisc.DataError("the forcing has missing or infinite values")
        curve = Forcing.through(t, values, list(self.holds.values()), [slice(0, len(t))])
        return curve.within, np.flatnonzero(curve.jumps).tolist()

    @property
    def _sizes(self) -> list[float]:
        return [max(abs(v.low), abs(v.high)) for v in self.model().schema.inputs]

    def _random_paths(
        self, starts: Array, t: Array, inputs: Inputs, rng: np.random.Generator
    ) -> Array:
        steps = np.ceil(np.diff(t) / self._section["step"] * (1 - 1e-9))
        if steps.sum() > _MAX_STEPS:
            raise eqdisc.DataError(f"a path would take {steps.sum():.3g} steps; the limit is 1e9")
        drift, spreads = ([e.expr for e in part] for part in (self.equations, self.diffusion))
        paths = fixed_step_paths(
            drift, spreads, starts.T, t, steps.astype(int), inputs, rng, self._sizes
        )
        if len(lost := np.flatnonzero(~np.isfinite(paths).all(axis=(1, 2)))):
            raise eqdisc.MethodError(f"the simulation blew up by t = {t[lost[0]]:g}")
        return np.moveaxis(paths, -1, 0)

    def __repr__(self) -> str:
        verdict = [f"Verdict: {self.verdict}. {self.verdict.advice}"] if self.verdict else []
        return "\n".join([self.render(), *(f"Note: {note}" for note in self.notes), *verdict])

    def _repr_markdown_(self) -> str:
        return "\n\n".join(f"$${equation.render('latex')}$$" for equation in self.model().equations)
