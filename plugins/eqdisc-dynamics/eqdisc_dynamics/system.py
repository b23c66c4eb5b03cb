"""A system of differential equations: it prints, simulates, plots, saves and exports."""

from typing import Any

import attrs
import numpy as np
lazy from scipy.interpolate import CubicSpline

import eqdisc
from eqdisc.columns import Table
from eqdisc.expr import inputs_of
from eqdisc.numerics import Array
from eqdisc_dynamics.integrating import integrate
from eqdisc_dynamics.series import Stretch, read_series
lazy from eqdisc_report import plots

SECTION = "eqdisc-dynamics"
_MAX_CALLS_PER_TIME = 2000


@attrs.frozen(repr=False)
class System(eqdisc.Results):
    """One equation for each state's rate. Its inputs are the states, and then the forcing."""

    @property
    def equations(self) -> tuple[eqdisc.Equation, ...]:
        return self.model().equations

    @property
    def names(self) -> list[str]:
        return self.model().schema.names

    def simulate(self, start: Any, t: Any, forcing: Any = None) -> Array:
        """The states at the times `t`, one row for each, from `start` at the first.

        `forcing` is a function of time, or its values at `t`.
        """

        t, start = np.asarray(t, float), np.atleast_1d(np.asarray(start, float))
        exprs = [equation.expr for equation in self.equations]
        if start.shape != (len(exprs),) or t.ndim != 1 or len(t) < 2 or not (np.diff(t) > 0).all():
            raise eqdisc.DataError(
                f"give {len(exprs)} starting values, and two or more rising times"
            )
        if forcing is None and any(i >= len(exprs) for expr in exprs for i in inputs_of(expr)):
            raise eqdisc.DataError(
                f"the system needs its forcing: {', '.join(self.names[len(exprs) :])}"
            )
        if forcing is not None and not callable(forcing):
            if len(forcing := np.asarray(forcing, float)) != len(t):
                raise eqdisc.DataError(
                    f"there are {len(t)} times, but {len(forcing)} values of the forcing"
                )
            forcing = CubicSpline(t, forcing)
        sizes = np.array([max(abs(v.low), abs(v.high)) for v in self.model().schema.inputs])
        return integrate(exprs, start, t, forcing, sizes, 100_000 + _MAX_CALLS_PER_TIME * len(t))

    def plot(self, t: Any, states: Any, *, forcing: Any = None, runs: str | None = None) -> Any:
        """Each state's data beside a simulation from the first point. Give the data as it was
        fitted.
        """

        figure, axes = plots.new_figure(len(self), size=(6.4, 1.9), sharex=True)
        for data, simulated in self._replays(t, states, forcing, runs):
            for j, axis in enumerate(axes):
                axis.plot(data.t, data.values[:, j], ".", color=plots.BLUE, markersize=4)
                axis.plot(simulated.t, simulated.values[:, j], color=plots.ORANGE, lw=1.2)
                axis.set_ylabel(plots.plain(self.names[j]))
        axes[0].legend(
            ["data", "simulation"], frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1)
        )
        axes[-1].set_xlabel("time")
        return figure

    def plot_portrait(
        self, t: Any, states: Any, *, forcing: Any = None, runs: str | None = None
    ) -> Any:
        """The first two states against each other; or, for one state, its rate against it."""

        figure, (axis,) = plots.new_figure(size=(4.4, 4.0))
        for replay in self._replays(t, states, forcing, runs):
            for (times, values), style, colour in zip(
                replay, ".-", (plots.BLUE, plots.ORANGE), strict=True
            ):
                second = values[:, 1] if len(self) > 1 else np.gradient(values[:, 0], times)
                axis.plot(values[:, 0], second, style, color=colour, markersize=4, lw=1.2)
        axis.set(
            xlabel=plots.plain(self.names[0]),
            ylabel=plots.plain(self.names[1] if len(self) > 1 else "rate"),
        )
        return figure

    def _replays(
        self, t: Any, states: Any, forcing: Any, runs: str | None
    ) -> list[tuple[Stretch, Stretch]]:

        count, replays = len(self), []
        if forcing is None and isinstance(t, str):
            forcing = self.names[count:] or None
        names = self.names[:count] if isinstance(states, list) or Table.of(states).named else None
        for data in read_series(t, states, forcing, names, runs).stretches:
            times = np.linspace(data.t[0], data.t[-1], max(len(data.t), 400))
            given = (
                CubicSpline(data.t, data.values[:, count:])
                if data.values.shape[1] > count
                else None
            )
            replays.append(
                (data, Stretch(times, self.simulate(data.values[0, :count], times, given)))
            )
        return replays

    def __repr__(self) -> str:
        return "\n".join([self.render(), *(f"Note: {note}" for note in self.notes)])

    def _repr_markdown_(self) -> str:
        return "\n\n".join(f"$${equation.render('latex')}$$" for equation in self.equations)
