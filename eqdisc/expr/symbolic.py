"""Export to sympy."""

from collections.abc import Sequence
from typing import Any

from eqdisc.expr.exact import exact_name
from eqdisc.expr.operators import OPERATORS
from eqdisc.expr.tree import Call, Const, Expr, Var, as_conditionals


def to_sympy(expr: Expr, names: Sequence[str]) -> Any:
    """The formula over plain `sympy.Symbol`s, with exact numbers kept exact."""
    import sympy

    def number(constant: Const) -> Any:
        if not constant.free and constant.value.is_integer() and abs(constant.value) < 1e6:
            return sympy.Integer(int(constant.value))
        name = None if constant.free else exact_name(constant.value)
        if name is None:
            return sympy.Float(repr(constant.value))
        value = sympy.Rational(name.numerator, name.denominator) * sympy.pi**name.pi_power
        return (sympy.sqrt(value) if name.root else value) * (-1 if constant.value < 0 else 1)

    def convert(node: Expr) -> Any:
        if isinstance(node, Var):
            return sympy.Symbol(names[node.index])
        if isinstance(node, Const):
            return number(node)
        assert isinstance(node, Call)
        if node.operator == "select":
            return convert(as_conditionals(node))
        args = [convert(arg) for arg in node.args]
        if node.operator == "where":
            return sympy.Piecewise((args[1], args[0] > 0), (args[2], True))
        return getattr(sympy, OPERATORS[node.operator].sympy_name)(*args)

    return convert(expr)
