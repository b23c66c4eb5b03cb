"""Columns without their units, for a backend whose search depends on them."""

from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc.data.rows import Rows
from eqdisc.expr import Const, Expr, Var, add, is_number, substitute, terms
from eqdisc.numerics import Array, root_mean_square
from eqdisc.plugin.protocols import Proposal
from eqdisc.plugin.run import Run

_SEED_OFFSET = 1e-9  # of the target: too small to matter until it is fitted


@attrs.frozen(eq=False)
class Scaling:
    """Takes the units out of rows, for a backend that cares, and puts them back in its answer."""

    inputs: Array
    target: float

    @classmethod
    def of(cls, rows: Rows) -> Scaling:
        """Scales each column to a root mean square of 1."""
        scales = [root_mean_square(column) or 1.0 for column in rows.X.T]
        return cls(np.array(scales), root_mean_square(rows.y) or 1.0)

    def apply(self, rows: Rows) -> Rows:
        return Rows(rows.X / self.inputs, rows.y / self.target, rows.weights)

    def restore(self, expr: Expr) -> Expr:
        """An expression found on scaled rows, in the user's units."""
        scaled = [Var(i) * (1 / float(scale)) for i, scale in enumerate(self.inputs)]
        return add(*(term * Const(self.target, True) for term in terms(substitute(expr, scaled))))

    def proposals(self, expr: Expr, run: Run) -> Iterator[Proposal]:
        """The restored expression; and the same with an offset, if the host will fit that."""
        restored = self.restore(expr)
        yield Proposal(restored)
        if run.polish and not is_number(terms(restored)[-1]):
            yield Proposal(restored + _SEED_OFFSET * self.target)
