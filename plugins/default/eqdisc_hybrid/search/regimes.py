"""Laws that each hold exactly on some of the rows, and the piecewise formula that joins them.

On rows from one regime a law is found as fast as any other, though no smooth form fits them all.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from eqdisc import Rows
from eqdisc.expr import (
    Const,
    Expr,
    call,
    complexity,
    free_constants,
    is_call,
    is_number,
    split_power,
    walk,
)
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, evaluate, fit_constants
from eqdisc_hybrid.search.boundaries import boundary

_ROUNDING = 1e-11  # the least error that is told from none
_TOLERANCE = 10.0  # times a law's typical error, which rounding never exceeds
# An approximation fades away from its rows, while a law stops. So of the rows that a law fits
# within this many times its tolerance, all but this share must be its own.
_FRINGE, _FRINGE_SHARE = 30.0, 0.05
_ROWS_PER_CONSTANT = 4  # with fewer new values of the target, a law may be chance
_PLATEAU_SHARE, _MAX_PLATEAUS = 0.03, 5  # a target with more common values is merely discrete
_STEEP_SPAN, _STEEP_POWER = 100.0, 13.0  # an argument or an exponent beyond these imitates a jump
_MAX_LAWS = 8  # more could not be joined in one form
_CORNER_INPUTS = 3  # a regime's test seldom has more
_LEAST_ROWS = 10  # fewer could not show a law
_CORNER_SHARES = (0.04, 0.3)  # of the rows: small corners are pure, and large ones show more


class Law(NamedTuple):
    expr: Expr
    holds: Array
    """On which rows."""


class Regimes:
    def __init__(self, rows: Rows, known: Knowledge) -> None:
        self._rows, self._known = rows, known
        self._sizes = np.abs(rows.y) + np.median(np.abs(rows.y[rows.y != 0]) if rows.y.any() else 1)
        self._tolerance = _ROUNDING
        values, counts = np.unique(rows.y, return_counts=True)
        common = counts >= max(_PLATEAU_SHARE * len(rows.y), _ROWS_PER_CONSTANT)
        self.plateaus: list[float] = values[common].tolist()
        """The values that the target takes on many rows."""
        few = self.plateaus if len(self.plateaus) <= _MAX_PLATEAUS else []
        self.laws = [Law(Const(value, value != 0), rows.y == value) for value in few]
        self._is_allowed = any(map(known.allows, ("min", "max", "where")))

    @property
    def uncovered(self) -> Array:
        """The rows on which no law holds yet."""
        return np.flatnonzero(
            ~np.any([np.zeros(len(self._sizes), bool), *(law.holds for law in self.laws)], axis=0)
        )

    @property
    def is_open(self) -> bool:
        """Whether there are rows enough on which another law may be sought."""
        return self._is_allowed and len(self.uncovered) > _LEAST_ROWS

    @property
    def is_promising(self) -> bool:
        """Whether a law that is more than a plateau has been found, and others are still to be."""
        return self.is_open and not all(is_number(law.expr) for law in self.laws)

    def draw_corner(self, least: int, rng: np.random.Generator) -> Array:
        """Uncovered rows at one end of a few columns, which are likely to be of one regime."""
        among, X = self.uncovered, np.column_stack(self._rows[:2])
        columns = rng.permutation(X.shape[1])[: rng.integers(_CORNER_INPUTS) + 1]
        ranks = X[among][:, columns].argsort(axis=0).argsort(axis=0)
        order = (ranks @ rng.choice([-1, 1], len(columns))).argsort()
        share = np.exp(rng.uniform(*np.log(_CORNER_SHARES)))
        return among[order[: max(int(share * len(among)), least)]]

    def consider(self, expr: Expr, error: float) -> bool:
        """Keep a formula that fits some rows to this relative error, if it is a new law."""
        tolerance = max(_TOLERANCE * error, self._tolerance)
        holds = self._errors(expr) <= tolerance
        if (
            not self._is_allowed
            or len(self.laws) == _MAX_LAWS
            or not holds.any()
            or not _is_smooth(expr, self._rows.X[holds])
        ):
            return False
        expr = fit_constants(
            expr,
            *self._rows.take(holds)[:2],
            self._sizes[holds].min() ** 2 / self._sizes[holds] ** 2,
        ).expr
        holds, near = (self._errors(expr) <= limit for limit in (tolerance, _FRINGE * tolerance))
        gained = len(np.unique(self._rows.y[self.uncovered][holds[self.uncovered]]))
        needed = max(_ROWS_PER_CONSTANT * len(free_constants(expr)), _LEAST_ROWS)
        if gained <= needed or near.all() or (near & ~holds).sum() > _FRINGE_SHARE * holds.sum():
            return False
        self.laws = [law for law in self.laws if (law.holds & ~holds).any()] + [Law(expr, holds)]
        self._tolerance = tolerance
        return True

    def joined(self) -> Iterator[Expr]:
        """One formula for all the laws, if they can be joined two at a time."""
        laws = self.laws
        while len(laws) > 1:
            if not (join := next(self._joins(laws), None)):
                return
            laws = [law for law in laws if (law.holds & ~join.holds).any()] + [join]
        yield from (law.expr for law in laws)

    def _joins(self, laws: list[Law]) -> Iterator[Law]:
        """Laws that cover two of these: continuous ones, then neighbours by the shortest test."""
        pairs = sorted(
            combinations(laws, 2), key=lambda pair: -sum(complexity(law.expr) for law in pair)
        )
        for one, other in pairs:
            for name in filter(self._known.allows, ("min", "max")):
                expr = call(name, *sorted((one.expr, other.expr), key=is_number))
                holds = self._errors(expr) <= self._tolerance
                if holds[one.holds | other.holds].all():
                    yield Law(expr, holds)
        found = []
        for one, other in pairs if self._known.allows("where") else ():
            own, others = one.holds & ~other.holds, other.holds & ~one.holds
            hints = [law.expr for law in (one, other) if not is_number(law.expr)]
            if (
                own.any()
                and others.any()
                and (test := boundary(self._rows.X[own], self._rows.X[others], hints))
            ):
                margins = np.abs(evaluate(test, self._rows.X))
                is_between = margins < margins[own | others].min()
                skips = (is_between & ~(one.holds | other.holds)).sum() > _LEAST_ROWS
                found.append(((skips, complexity(test)), test, one, other))
        for _, test, one, other in sorted(found, key=lambda entry: entry[0]):
            yield Law(call("where", test, one.expr, other.expr), one.holds | other.holds)

    def _errors(self, expr: Expr) -> Array:
        return np.abs(self._rows.y - evaluate(expr, self._rows.X)) / self._sizes


def _is_smooth(expr: Expr, X: Array) -> bool:
    """False if the formula has a switch, or imitates one, and so may span two regimes."""
    for node in walk(expr):
        is_steep = is_call(node, "exp", "tanh") and np.ptp(evaluate(node.args[0], X)) > _STEEP_SPAN
        if (
            is_steep
            or is_call(node, "min", "max", "where")
            or abs(split_power(node)[1].value) > _STEEP_POWER
        ):
            return False
    return True
