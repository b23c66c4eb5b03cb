"""The operator table: what each operator computes, and what it asks of units."""

import math
from collections.abc import Callable, Mapping
from typing import Literal

import attrs

type UnitRule = Literal["dimensionless", "same", "product", "power", "branches", "defined"]
"""A user's operator is "defined": the numbers in it may carry any units."""


@attrs.frozen
class Operator:
    """One operator. `eqdisc.numerics` holds its compiled value and derivative."""

    name: str
    arity: int | None
    """None for any number of arguments."""
    value: Callable[..., float]
    """Raises ValueError or OverflowError outside the operator's domain."""
    sympy_name: str
    units: UnitRule = "dimensionless"


def _select(code: float, *choices: float) -> float:
    """The choice that a group's code, counted from 0, points at."""
    return choices[int(code)] if code in range(len(choices)) else 0.0


OPERATORS: Mapping[str, Operator] = frozendict(
    {
        operator.name: operator
        for operator in (
            Operator("add", None, lambda *terms: sum(terms), "Add", "same"),
            Operator("mul", None, lambda *factors: math.prod(factors), "Mul", "product"),
            Operator("pow", 2, math.pow, "Pow", "power"),
            Operator("exp", 1, math.exp, "exp"),
            Operator("log", 1, math.log, "log"),
            Operator("sin", 1, math.sin, "sin"),
            Operator("cos", 1, math.cos, "cos"),
            Operator("tan", 1, math.tan, "tan"),
            Operator("asin", 1, math.asin, "asin"),
            Operator("acos", 1, math.acos, "acos"),
            Operator("atan", 1, math.atan, "atan"),
            Operator("sinh", 1, math.sinh, "sinh"),
            Operator("cosh", 1, math.cosh, "cosh"),
            Operator("tanh", 1, math.tanh, "tanh"),
            Operator("erf", 1, math.erf, "erf"),
            Operator("abs", 1, abs, "Abs", "same"),
            Operator("min", 2, min, "Min", "same"),
            Operator("max", 2, max, "Max", "same"),
            Operator("where", 3, lambda test, a, b: a if test > 0 else b, "Piecewise", "branches"),
            Operator("select", None, _select, "Piecewise", "branches"),
        )
    }
)
