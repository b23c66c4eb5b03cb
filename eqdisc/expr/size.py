"""How long a formula is: in symbols for the front, and in nats for the pick."""

import math
from functools import lru_cache

from eqdisc.expr.exact import exact_name
from eqdisc.expr.tree import (
    MINUS_ONE,
    Call,
    Const,
    Definition,
    Expr,
    Var,
    is_call,
    split_power,
    split_term,
    terms,
)

_OPERATOR_NATS = 1.0
_FUNCTION_NATS = 3.0
_PLANE_NATS = 1.0
_STEEP_NATS = 5.0  # a very high power is mostly an exponential in disguise
# Marking a constant as free; its digits are charged apart. Inside a bracket or a function it costs
# more, since there are many such places at which one might fit the noise.
_COEFFICIENT_NATS, _INNER_CONSTANT_NATS = 0.5, 2.5


@lru_cache(maxsize=4096)  # tidying measures many forms that share most of their parts
def complexity(expr: Expr) -> int:
    """The count of inputs, operators and numbers as printed. A fitted constant counts twice."""
    if not isinstance(expr, Call):
        return 2 if isinstance(expr, Const) and expr.free else 1
    base, exponent = split_power(expr)
    if base is not expr and not exponent.free and abs(exponent.value) in (0.5, 1):
        return complexity(base) + (abs(exponent.value) == 0.5) + 2 * (exponent.value < 0)
    if expr.operator != "mul":
        signs = 1 if isinstance(expr.operator, Definition) else max(len(expr.args) - 1, 1)
        return signs + sum(map(complexity, expr.args))
    factors = [factor for factor in expr.args if factor != MINUS_ONE]
    # In `a/b` the division sign stands for the product's own operator.
    divisors = [split_power(factor)[1] for factor in factors if is_call(factor, "pow")]
    shared = sum(not power.free and power.value in (-0.5, -1) for power in divisors)
    return len(factors) - 1 + sum(map(complexity, factors)) - 2 * min(shared, len(factors) - 1)


def number_nats(value: float) -> float:
    """The cost of writing a fixed number."""
    name = exact_name(value)
    return name.nats if name else 2.0 + math.log(10) * len(f"{abs(value):.15e}"[:17].strip("0."))


def structure_nats(expr: Expr, n_inputs: int) -> float:
    """The cost of writing a formula down, but for the digits of its free constants."""
    parts = [split_term(term) for term in terms(expr)]
    scalings = sum(c.free and (bool(factors) or len(parts) == 1) for c, factors in parts)
    nats = _nats(expr, n_inputs) - scalings * (_INNER_CONSTANT_NATS - _COEFFICIENT_NATS)
    bodies = [factors for _, factors in parts if factors]
    if bodies and all(len(factors) == 1 and isinstance(factors[0], Var) for factors in bodies):
        # A plane is the common form where there is no neat law: only its inputs need naming.
        choices = n_inputs * math.comb(n_inputs, min(len(bodies), n_inputs // 2))
        offset = _INNER_CONSTANT_NATS * (len(parts) > len(bodies) == 1)
        return min(nats, _PLANE_NATS + math.log(choices) + offset + _COEFFICIENT_NATS * len(parts))
    return nats


def _nats(expr: Expr, n_inputs: int) -> float:
    if isinstance(expr, Var):
        return math.log(n_inputs + 1)
    if isinstance(expr, Const):
        return _INNER_CONSTANT_NATS if expr.free else number_nats(expr.value)
    assert isinstance(expr, Call)
    args = [arg for arg in expr.args if arg != MINUS_ONE or expr.operator == "add"]
    own = _FUNCTION_NATS
    if expr.operator in ("add", "mul", "pow"):
        own = _OPERATOR_NATS * max(len(args) - 1, 0.3)
    own += _STEEP_NATS * (abs(split_power(expr)[1].value) > 6)
    return own + sum(_nats(arg, n_inputs) for arg in args)
