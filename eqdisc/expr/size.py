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
    is_number,
    split_power,
    split_term,
    terms,
)

# The prior over forms, in nats. Each cost is about minus the log of how often the choice is made in
# published equations; only their differences matter.
_OPERATOR_NATS = 1.0
_SIGN_NATS = 0.3  # a product that is only a minus sign, or a power that is only a division
_FUNCTION_NATS = {"exp": 2.5, "log": 2.0, "min": 2.5, "max": 2.5, "where": 6.0}
_OTHER_FUNCTION_NATS = 3.3
_DEFINED_NATS = 1.5  # the user has said that it is likely
_NESTED_NATS = 2.5  # more for a smooth function within another, which bends to any noise
_WARPED_NATS = 2.0  # more for a root or real power in a wave, whose cycles could then fall anywhere
_BRACKET_NATS = 0.7  # more for a sum under a power, with which any curve can be bent to shape
_OFFSET_NATS = 1.5  # a fitted offset: laws seldom have one, and measurements often do
_PLANE_NATS = 1.0
# A power beyond these is an exponential or a logarithm in disguise; a steep one pays per doubling.
_STEEP_POWER, _FLAT_POWER, _DISGUISE_NATS = 6.0, 0.15, 6.0
_WAVES = ("sin", "cos", "tan")
_UNBENDING = ("add", "mul", "abs", "min", "max", "where", "select")
_DECIMAL_NATS = 2.0  # the sign and the exponent of a number that has no name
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


@lru_cache(maxsize=1024)
def number_nats(value: float) -> float:
    """The cost of writing a fixed number."""
    name = exact_name(value)
    return (
        name.nats
        if name
        else _DECIMAL_NATS + math.log(10) * len(f"{abs(value):.15e}"[:17].strip("0."))
    )


def is_plane(expr: Expr) -> bool:
    """Whether each term is a number, or a number times one input, which may be shifted."""
    bodies = [factors for _, factors in map(split_term, terms(expr)) if factors]
    return all(
        len(factors) == 1 and all(isinstance(x, Var) or is_number(x) for x in terms(factors[0]))
        for factors in bodies
    )


def structure_nats(expr: Expr, n_inputs: int) -> float:
    """The cost of writing a formula down, but for the digits of its free constants."""
    parts = [split_term(term) for term in terms(expr)]
    scalings = sum(c.free and (bool(factors) or len(parts) == 1) for c, factors in parts)
    nats = _nats(expr, n_inputs) + oddity_nats(expr)
    nats -= scalings * (_INNER_CONSTANT_NATS - _COEFFICIENT_NATS)
    bodies = [factors for _, factors in parts if factors]
    nats -= (_INNER_CONSTANT_NATS - _OFFSET_NATS) * (
        0 < len(bodies) < len(parts) and parts[-1][0].free
    )
    if bodies and all(len(factors) == 1 and isinstance(factors[0], Var) for factors in bodies):
        # A plane is the common form where there is no neat law: only its inputs need naming.
        choices = n_inputs * math.comb(n_inputs, min(len(bodies), n_inputs // 2))
        offset = _OFFSET_NATS * (len(parts) > len(bodies) == 1)
        return min(nats, _PLANE_NATS + math.log(choices) + offset + _COEFFICIENT_NATS * len(parts))
    return nats


def oddity_nats(expr: Expr, within: str = "") -> float:
    """The part of that cost for what laws seldom have, but fits to noise often do.

    `within` is the nearest smooth function above, if there is one.
    """
    if not isinstance(expr, Call):
        return 0.0
    own, size = 0.0, abs(split_power(expr)[1].value)
    if expr.operator == "pow":
        own += _DISGUISE_NATS * (size < _FLAT_POWER or size > _STEEP_POWER)
        own += _DISGUISE_NATS * math.log2(max(size / _STEEP_POWER, 1))
        own += _WARPED_NATS * (within in _WAVES and size % 1 != 0)
    elif expr.operator not in _UNBENDING and not isinstance(expr.operator, Definition):
        own, within = _NESTED_NATS * bool(within), expr.operator
    return own + sum(oddity_nats(arg, within) for arg in expr.args)


def _nats(expr: Expr, n_inputs: int) -> float:
    if isinstance(expr, Var):
        return math.log(n_inputs + 1)
    if isinstance(expr, Const):
        return _INNER_CONSTANT_NATS if expr.free else number_nats(expr.value)
    assert isinstance(expr, Call)
    name = expr.operator
    args = [arg for arg in expr.args if arg != MINUS_ONE or name == "add"]
    if name in ("add", "mul", "pow"):
        own = max(_OPERATOR_NATS * (len(args) - 1), _SIGN_NATS)
        own += _BRACKET_NATS * (name == "pow" and is_call(expr.args[0], "add"))
    elif isinstance(name, Definition):
        own = _DEFINED_NATS
    else:
        own = _FUNCTION_NATS.get(name, _OTHER_FUNCTION_NATS)
    return own + sum(_nats(arg, n_inputs) for arg in args)
