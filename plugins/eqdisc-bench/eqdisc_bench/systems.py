"""Systems of differential equations, each learnt from one trajectory, as in ODEBench."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.integrate import solve_ivp

from eqdisc import DataError
from eqdisc.expr import Expr, parse, to_text
from eqdisc.numerics import Array, evaluator
from eqdisc_bench.measured import WORST_R_SQUARED, r_squared

TIMES = np.linspace(0, 10, 150)  # ODEBench's, as is the mark of a pass
PASS = 0.9
_TOLERANCES = frozendict(rtol=1e-8, atol=1e-10)  # close enough to follow chaos for that long
_MOST_CALLS = 30_000  # of the rates; a simulation that needs more has stalled at a pole


@attrs.frozen
class System:
    name: str
    rates: tuple[Expr, ...]
    starts: tuple[tuple[float, ...], ...]
    """Of the trajectory that a method sees, and of one that it does not."""

    @classmethod
    def read(cls, row: dict[str, str]) -> System:
        """The states are `x0`, `x1` and so on. Spaces part their rates, and their starts."""
        names = [f"x{i}" for i in range(len(row["rates"].split()))]
        try:
            starts = np.array([row["start"].split(), row["new start"].split()], float)
            starts = starts.reshape(2, len(names))
        except ValueError as error:
            raise DataError(
                f"in {row['name']!r}, each start needs a number for each rate"
            ) from error
        rates = tuple(parse(text, names) for text in row["rates"].split())
        return cls(row["name"], rates, tuple(map(tuple, starts.tolist())))

    @property
    def identity(self) -> str:
        names = [f"x{i}" for i in range(len(self.rates))]
        return f"{[to_text(rate, names) for rate in self.rates]} from {self.starts}"

    def sample(self, noise: float, seed: int) -> Array:
        """The first trajectory. `noise` is a share of each value."""
        states = self._truth(self.starts[0])
        return states * np.random.default_rng([seed, *self.name.encode()]).normal(
            1, noise, states.shape
        )

    def scores(self, rates: Sequence[Expr]) -> list[float]:
        """The R² of other rates' trajectory, from each start."""
        return [
            WORST_R_SQUARED
            if (own := _simulated(rates, start)) is None
            else r_squared(self._truth(start), own)
            for start in self.starts
        ]

    def _truth(self, start: Sequence[float]) -> Array:
        if (states := _simulated(self.rates, start)) is None:
            raise DataError(f"the system {self.name!r} cannot be simulated from {start}")
        return states


def _simulated(rates: Sequence[Expr], start: Sequence[float]) -> Array | None:
    functions, calls = list(map(evaluator, rates)), iter(range(_MOST_CALLS))

    def slopes(_: float, state: Array) -> Array:
        values = np.concatenate([function(state[None]) for function in functions])
        if next(calls, None) is None or not np.isfinite(values).all():
            raise FloatingPointError
        return values

    try:
        found = solve_ivp(slopes, TIMES[[0, -1]], start, "LSODA", TIMES, **_TOLERANCES)
    except FloatingPointError:
        return None
    return found.y.T if found.success else None
