"""What an equation's inputs and target are called, and where they were seen."""

import math

import attrs

from eqdisc.expr import Expr, Var, map_leaves


@attrs.frozen
class Variable:
    """A column: its name, the range that was fitted, and its unit if known."""

    name: str
    low: float = -math.inf
    high: float = math.inf
    unit: str = ""
    labels: tuple[str, ...] = ()
    """For a column of groups, their names. In an equation it holds a position among them."""


@attrs.frozen
class Schema:
    """`Var(i)` in an expression stands for `inputs[i]`."""

    inputs: tuple[Variable, ...]
    target: Variable = Variable("y")

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.inputs]

    def reindex(self, expr: Expr, other: Schema) -> Expr:
        """A formula in this schema's inputs, as one in the other's inputs of the same names."""
        names, places = self.names, {name: i for i, name in enumerate(other.names)}
        return map_leaves(
            expr,
            lambda x: Var(places[names[x.index]]) if isinstance(x, Var) else x,
            normalise=False,
        )
