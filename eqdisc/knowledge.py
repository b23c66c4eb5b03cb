"""What the user knows about the answer. Stages fill it in; the host holds every method to it."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from eqdisc.expr import OPERATORS, Call, Expr, complexity, is_number, walk
lazy from eqdisc.numerics import Fit

type Constrain = Callable[[Fit, Callable[[Expr], Fit]], Fit]

OPERATOR_NAMES = frozenset({*OPERATORS, "sub", "div", "sqrt"})
FORBIDDEN_NATS = 1e12
"""More than any fit can gain."""


@attrs.frozen(eq=False)
class Knowledge:
    """A regressor reads this to search in the right place."""

    operators: frozenset[str] | None = None
    """Sums, differences, products and whole powers are always allowed."""
    max_complexity: int | None = None
    guesses: tuple[Expr, ...] = ()
    constraints: tuple[Any, ...] = ()
    """Each has its `text`, and says whether it `holds(expr)`."""
    constrain: Constrain | None = None
    """Moves a fit's constants to obey the constraints, given a way to measure other values."""
    preferences: tuple[Callable[[Expr], float], ...] = ()
    """Each gives the nats to add to a formula's description."""
    repairs: tuple[Callable[[Expr], Expr], ...] = ()
    """Each rewrites the formulas of the front, as to make them dimensionally sound."""
    bounds: Mapping[str, tuple[float, float]] = frozendict()
    """On named constants."""
    group: int | None = None
    """The input that holds each row's group."""
    group_labels: tuple[str, ...] = ()
    templated: bool = False
    """Whether the form is bound, so that a bare constant has no place on the front."""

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
        breaches = len(self.broken(expr)) + (not self.admits(expr))
        return FORBIDDEN_NATS * breaches + sum(nats(expr) for nats in self.preferences)


def _operators_of(node: Call) -> list[str]:
    exponent = node.args[-1]
    if node.operator != "pow" or not is_number(exponent) or exponent.free or exponent.value % 0.5:
        return [node.operator]
    return ["div"] * (exponent.value < 0) + ["sqrt"] * (exponent.value % 1 != 0)
