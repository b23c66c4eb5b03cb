"""What the user knows about the answer, and the searches that use it with any regressor."""

from typing import TYPE_CHECKING

import attrs

from eqdisc.expr import OPERATORS, Call, Expr, complexity, is_number, walk

if TYPE_CHECKING:
    from eqdisc.knowledge.constraints import Constraint
    from eqdisc.knowledge.units import Units
    from eqdisc.numerics import Array

OPERATOR_NAMES = frozenset({*OPERATORS, "sub", "div", "sqrt"})
FORBIDDEN_NATS = 1e12
"""More than any fit can gain."""
_ANCHOR_WEIGHT = 1e7
_UNIT_NATS = 4.0  # the price of a constant that has a dimension


@attrs.frozen(eq=False)
class Knowledge:
    """The host enforces all of this on every method. A regressor reads it to search in the
    right place.
    """

    operators: frozenset[str] | None = None
    """Sums, differences, products and whole powers are always allowed."""
    max_complexity: int | None = None
    guesses: tuple[Expr, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    units: Units | None = None
    group: int | None = None
    """The input that holds each row's group."""
    group_labels: tuple[str, ...] = ()
    templated: bool = False
    """Whether the form is bound, so that a bare constant has no place on the front."""

    @property
    def anchors(self) -> list[tuple[Array, float]]:
        """Points at which the target's value is known."""
        return [(c.points[:8], c.value) for c in self.constraints if c.kind == "at"]

    def anchor_rows(self, total_weight: float) -> list[tuple[Array, Array, Array]]:
        """Inputs, targets and weights of rows so heavy that a fit must pass through the anchors."""
        import numpy as np

        return [
            (
                points,
                np.full(len(points), value),
                np.full(len(points), _ANCHOR_WEIGHT * total_weight),
            )
            for points, value in self.anchors
        ]

    def allows(self, operator: str) -> bool:
        if self.operators is None or operator in ("add", "sub", "mul", "select"):
            return True
        return operator in self.operators or (
            operator in ("div", "sqrt") and "pow" in self.operators
        )

    def choose_operators(self, usual: tuple[str, ...], offered: tuple[str, ...]) -> tuple[str, ...]:
        """Those of a backend's operators that the user allows, or its usual ones."""
        return usual if self.operators is None else tuple(filter(self.allows, offered))

    def admits(self, expr: Expr) -> bool:
        """Whether a formula keeps to the operators and the cap on complexity."""
        if self.max_complexity is not None and complexity(expr) > self.max_complexity:
            return False
        calls = (
            (node for node in walk(expr) if isinstance(node, Call))
            if self.operators is not None
            else ()
        )
        return all(self.allows(name) for node in calls for name in _operators_of(node))

    def broken(self, expr: Expr) -> list[str]:
        """The constraints that a formula does not obey."""
        return [constraint.text for constraint in self.constraints if not constraint.holds(expr)]

    def nats(self, expr: Expr) -> float:
        """What a formula costs for going against what is known."""
        dimensional = self.units.count_dimensional(expr) if self.units else 0
        return (
            FORBIDDEN_NATS * (len(self.broken(expr)) + (not self.admits(expr)))
            + _UNIT_NATS * dimensional
        )


def _operators_of(node: Call) -> list[str]:
    exponent = node.args[-1]
    if node.operator != "pow" or not is_number(exponent) or exponent.free or exponent.value % 0.5:
        return [node.operator]
    return ["div"] * (exponent.value < 0) + ["sqrt"] * (exponent.value % 1 != 0)
