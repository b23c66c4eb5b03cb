"""A formula with a constant for each of many groups, taken one group at a time.

A tape tries every branch of a `select` on every row, and a fit pairs every constant with every
other. But a group's rows depend on a few constants only.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eqdisc.expr import Call, Const, Expr, Var, free_constants, is_call, walk
from eqdisc.numerics.jit import Array
from eqdisc.numerics.tape import compile_tape

_FEW_BRANCHES = 16  # up to here, the whole tape is as fast


class Groupwise(NamedTuple):
    tape: Array
    """Of the formula for one group, in which each `select` is a slot."""
    constants: Array
    """The whole formula's free ones."""
    fixed: Array
    """The other numbers in its selects."""
    places: Array
    """By group and slot: the place among `constants`, and then among `fixed`."""
    column: int
    """The input that holds each row's group."""

    @classmethod
    def of(cls, expr: Expr) -> Groupwise | None:
        """None unless it has long selects, which are of constants alone and on one input."""
        if not any(
            type(n) is Call and len(n.args) > _FEW_BRANCHES and n.operator == "select"
            for n in walk(expr)
        ):
            return None
        constants = np.array([slot.value for slot in free_constants(expr)])
        slots: dict[str | int, int] = {}
        fixed, selects, places = list[float](), list[Call](), list[list[int]]()

        def place(leaf: Expr) -> int:
            if isinstance(leaf, Const) and leaf.free:
                return slots.setdefault(leaf.name or len(slots), len(slots))
            fixed.append(leaf.value if isinstance(leaf, Const) else np.nan)
            return len(constants) + len(fixed) - 1

        def shortened(node: Expr) -> Expr:
            if is_call(node, "select"):
                selects.append(node)
                places.append(list(map(place, node.args[1:])))
            elif isinstance(node, Call):
                return Call(node.operator, tuple(map(shortened, node.args)))
            elif isinstance(node, Const) and node.free:
                places.append([place(node)])
            else:
                return node
            return Const(1.0, free=True)

        short, kinds = shortened(expr), {(s.args[0], len(s.args) - 1) for s in selects}
        code, groups = kinds.pop()
        if kinds or not isinstance(code, Var) or np.isnan(fixed).any():
            return None
        table = np.column_stack([np.broadcast_to(own, groups) for own in places])
        return cls(compile_tape(short)[0], constants, np.array(fixed), table, code.index)

    def members(self, X: Array) -> dict[int, Array] | None:
        """The rows of each group that has any; or None if a row is in no group."""
        with np.errstate(invalid="ignore"):
            codes = X[:, self.column].astype(np.int16)
        if not ((codes == X[:, self.column]) & (codes >= 0) & (codes < len(self.places))).all():
            return None
        order, edges = codes.argsort(kind="stable"), [0, *np.bincount(codes).cumsum().tolist()]
        return {group: order[a:b] for group, (a, b) in enumerate(pairwise(edges)) if a < b}

    def table(self, constants: Array) -> Array:
        """The values of the slots, by group."""
        return np.append(constants, self.fixed)[self.places]

    def whole_gram(self, lowers: Array) -> Array:
        """The Gram matrix of the whole formula, from the lower triangle of each group's."""
        count = len(self.constants)
        size = count + len(self.fixed) + 1
        places = np.column_stack([self.places, np.full(len(self.places), size - 1)])
        grams = np.tril(lowers) + np.tril(lowers, -1).swapaxes(1, 2)
        cells = places[:, :, None] * size + places[:, None]
        gram = np.bincount(cells.ravel(), grams.ravel(), size * size).reshape(size, size)
        return gram[np.ix_(*[[*range(count), -1]] * 2)]
