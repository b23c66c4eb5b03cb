"""A search among the dimensionless groups of the inputs."""

from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
from eqdisc.expr import Definition, Expr, add, terms
from eqdisc.numerics import evaluate
from eqdisc_units.analysis import Units

_ROWS = 4000  # enough to choose a form; the host then fits it on all rows
_SHARE = 0.45  # of the budget, since the law may have a dimensional constant after all
_UNIT_NATS = 4.0  # the price of a constant that has a dimension: about that of another term


def dimensional_nats(units: Units, expr: Expr) -> float:
    return _UNIT_NATS * units.count_dimensional(expr)


@attrs.frozen
class InDimensionlessGroups:
    """First seeks a law with no dimensional constant, then any law."""

    regressor: Regressor
    units: Units

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        with run.off_the_clock():
            reduced = self.units.reduce(list(range(len(problem.schema.inputs))))
        if any(isinstance(name, Definition) for name in problem.knowledge.operators or ()):
            reduced = None  # the user's operators are written for inputs with their units
        if reduced:
            (scale, groups), (X, y, weights) = reduced, problem.sample(_ROWS)
            size = evaluate(scale, X)
            with np.errstate(all="ignore"):
                rows = Rows(X, y / size, weights * np.square(size / np.abs(size).max()))
            found = search_within(
                self.regressor, problem, groups, rows, run, _SHARE, lift=lambda pick: scale * pick
            )
            yield from (Proposal(add(*(scale * t for t in terms(e)))) for e in found.front)
            yield from (Proposal(scale * expr) for expr in found.front[:1])
            if found.exact or run.expired:
                return
        yield from self.regressor.propose(problem, run)
