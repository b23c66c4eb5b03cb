"""Export to sympy."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

lazy import sympy

from eqdisc.expr.exact import exact_name
from eqdisc.expr.operators import OPERATORS
from eqdisc.expr.tree import Call, Const, Definition, Expr, Var, as_conditionals


def to_sympy(expr: Expr, names: Sequence[str]) -> Any:
    """The formula over plain `sympy.Symbol`s, with exact numbers kept exact.

    A user's operator is a function of its own name, which `doit()` writes out.
    """
    if isinstance(expr, Var):
        return sympy.Symbol(names[expr.index])
    if isinstance(expr, Const):
        return _number(expr)
    assert isinstance(expr, Call)
    if expr.operator == "select":
        return to_sympy(as_conditionals(expr), names)
    args = [to_sympy(arg, names) for arg in expr.args]
    if isinstance(expr.operator, Definition):
        return _function(expr.operator)(*args)
    if expr.operator == "where":
        threshold, varying = args[0].as_coeff_Add()
        flipped = varying.could_extract_minus_sign()
        test = -varying < threshold if flipped else varying > -threshold
        return sympy.Piecewise((args[1], test), (args[2], True))
    return getattr(sympy, OPERATORS[expr.operator].sympy_name)(*args)


def _number(constant: Const) -> Any:
    if not constant.free and constant.value.is_integer() and abs(constant.value) < 1e6:
        return sympy.Integer(int(constant.value))
    name = None if constant.free else exact_name(constant.value)
    if name is None:
        return sympy.Float(repr(constant.value))
    value = sympy.Rational(name.numerator, name.denominator) * sympy.pi**name.pi_power
    return (sympy.sqrt(value) if name.root else value) * (-1 if constant.value < 0 else 1)


@lru_cache  # so that two exports of one formula compare equal
def _function(definition: Definition) -> Any:
    """A function that sympy can differentiate, evaluate and `lambdify`."""
    symbols = tuple(map(sympy.Symbol, definition.parameters))
    body = to_sympy(definition.body, definition.parameters)

    def at(formula: Any, args: Sequence[Any]) -> Any:
        return sympy.Lambda(symbols, formula)(*args)

    methods = {
        "nargs": len(symbols),
        "doit": lambda self, **hints: at(body, self.args).doit(**hints),
        "fdiff": lambda self, argindex=1: at(body.diff(symbols[argindex - 1]), self.args),
        "_eval_evalf": lambda self, precision: self.doit()._eval_evalf(precision),
        "_imp_": staticmethod(sympy.lambdify(symbols, body)),
    }
    return type(definition.name, (sympy.Function,), methods)
