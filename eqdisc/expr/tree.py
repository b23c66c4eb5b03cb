"""The expression tree, and the constructors that keep it in a normal form.

There is no subtraction, division or root: `a - b/c` is `add(a, mul(-1, b, pow(c, -1)))`.
`add`, `mul`, `power` and `call` flatten, sort, merge like parts and fold numbers. `Call` itself
builds a node exactly as given.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeGuard

import attrs

from eqdisc.expr.operators import OPERATORS, Operator

_CANCELLED = 1e-15  # a sum this small beside its parts is rounding error


class Expr:
    """A formula. In arithmetic on one, a float is a constant to fit and an int is exact."""

    @property
    def shape(self) -> str:
        """A key that is equal for formulas that differ only in their free constants' values."""
        raise NotImplementedError

    def __add__(self, other: Expr | float) -> Expr:
        return add(self, _as_expr(other))

    def __mul__(self, other: Expr | float) -> Expr:
        return mul(self, _as_expr(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Expr:
        return mul(MINUS_ONE, self)

    def __sub__(self, other: Expr | float) -> Expr:
        return self + -other

    def __rsub__(self, other: float) -> Expr:
        return -self + other

    def __truediv__(self, other: Expr | float) -> Expr:
        return self * _as_expr(other) ** -1

    def __rtruediv__(self, other: float) -> Expr:
        return self**-1 * other

    def __pow__(self, other: Expr | float) -> Expr:
        return power(self, other if isinstance(other, Expr) else Const(other))


@attrs.frozen
class Var(Expr):
    """An input, by its position in the schema."""

    index: int = attrs.field(converter=int)

    @property
    def shape(self) -> str:
        return f"a{self.index:05}"


@attrs.frozen
class Const(Expr):
    """A number. Free ones are fitted. Those with one name are one slot, and are never folded."""

    value: float = attrs.field(converter=float)
    free: bool = False
    name: str = ""

    @property
    def shape(self) -> str:
        return f"#{self.name or ('?' if self.free else self.value)}"


@attrs.frozen(slots=False, cache_hash=True)
class Call(Expr):
    """An operator of the table, or a `Definition`, applied to arguments."""

    operator: str
    args: tuple[Expr, ...]

    @cached_property
    def shape(self) -> str:
        shapes = [arg.shape for arg in self.args]
        if self.operator == "pow":
            return f"{shapes[0]}^{shapes[1]}'"
        return f"{'b' if self.operator == 'add' else 'c'}{self.operator}({','.join(shapes)})"


class Definition(str):
    """An operator of the user's, as `define` reads it: the text `es(T) = ...`, and its parts.

    It stands wherever an operator's name does, so a formula carries its own definitions through
    any rewriting, and two that share a name are never taken for each other.
    """

    name: str
    parameters: tuple[str, ...]
    body: Expr
    """Over the parameters as its inputs, with fixed numbers and built-in operators only."""


def operator_of(operator: str) -> Operator:
    """The table's entry for an operator's name, or one like it for a `Definition`."""
    if not isinstance(operator, Definition):
        return OPERATORS[operator]

    def value(*numbers: float) -> float:
        return split_term(substitute(operator.body, list(map(Const, numbers))))[0].value

    return Operator(operator.name, len(operator.parameters), value, operator.name, "defined")


ZERO, ONE, MINUS_ONE = Const(0), Const(1), Const(-1)


def _as_expr(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else Const(value, free=not isinstance(value, int))


def is_number(expr: Expr) -> TypeGuard[Const]:
    """Whether this is an unnamed constant."""
    return isinstance(expr, Const) and not expr.name


def is_whole(expr: Expr) -> TypeGuard[Const]:
    """Whether this is a fixed whole number."""
    return is_number(expr) and not expr.free and expr.value.is_integer()


def is_call(expr: Expr, *operators: str) -> TypeGuard[Call]:
    return isinstance(expr, Call) and expr.operator in operators


def terms(expr: Expr) -> tuple[Expr, ...]:
    """The terms of a sum; anything else is its own only term."""
    return expr.args if is_call(expr, "add") else (expr,)


def split_term(term: Expr) -> tuple[Const, tuple[Expr, ...]]:
    """A term's coefficient and its other factors."""
    factors = term.args if is_call(term, "mul") else (term,)
    return (factors[0], factors[1:]) if is_number(factors[0]) else (ONE, factors)


def split_power(factor: Expr) -> tuple[Expr, Const]:
    """A factor's base and its numeric exponent."""
    if is_call(factor, "pow") and is_number(factor.args[1]):
        return factor.args[0], factor.args[1]
    return factor, ONE


def _plus(a: Const, b: Const) -> Const:
    total = a.value + b.value
    return ZERO if abs(total) < _CANCELLED * abs(a.value) else Const(total, a.free or b.free)


def _times(a: Const, b: Const) -> Const:
    return b if a is ONE else Const(a.value * b.value, a.free or b.free)


def _product(coefficient: Const, factors: Sequence[Expr]) -> Expr:
    if coefficient.value == 0 or not factors:
        return coefficient
    parts = tuple(factors) if coefficient == ONE else (coefficient, *factors)
    return parts[0] if len(parts) == 1 else Call("mul", parts)


def _shape(expr: Expr) -> str:
    return expr.shape


def add(*args: Expr) -> Expr:
    """The sum, with like terms merged and the constant last."""
    merged: dict[tuple[Expr, ...], Const] = {}
    for arg in args:
        for term in terms(arg):
            coefficient, factors = split_term(term)
            merged[factors] = (
                _plus(merged[factors], coefficient) if factors in merged else coefficient
            )
    order = sorted(merged, key=lambda factors: (not factors, [f.shape for f in factors]))
    kept = [_product(merged[factors], factors) for factors in order if merged[factors].value != 0]
    if len(kept) < 2:
        return kept[0] if kept else ZERO
    return Call("add", tuple(kept))


def mul(*args: Expr) -> Expr:
    """The product, with the coefficient first and powers of one base merged."""
    coefficient = ONE
    exponents: dict[Expr, Const] = {}
    for arg in args:
        number, factors = split_term(arg)
        if number is not ONE:
            coefficient = _times(coefficient, number)
        for factor in factors:
            base, exponent = split_power(factor)
            exponents[base] = _plus(exponents[base], exponent) if base in exponents else exponent
    powers = [power(base, exponent) for base, exponent in exponents.items() if exponent.value != 0]
    if any(is_number(factor) or is_call(factor, "mul") for factor in powers):
        return mul(coefficient, *powers)  # a merged power came apart, as sqrt(a*b)**2 does
    return _product(coefficient, sorted(powers, key=_shape))


def power(base: Expr, exponent: Expr) -> Expr:
    """The power. Nested powers merge only where no sign can be lost."""
    if not is_number(exponent):
        return Call("pow", (base, exponent))
    if exponent == ONE:
        return base
    if exponent == ZERO:
        return ONE
    if is_number(base):
        return _fold("pow", (base, exponent))
    inner_base, inner = split_power(base)
    if inner is not ONE and (is_whole(exponent) or not inner.value.is_integer()):
        return power(inner_base, _times(inner, exponent))
    if is_call(base, "mul") and is_whole(exponent):
        return mul(*(power(factor, exponent) for factor in base.args))
    return Call("pow", (base, exponent))


def call(operator: str, *args: Expr) -> Expr:
    """Any operator of the table, a `Definition` or `sqrt`, applied to its arguments."""
    if operator in ("add", "mul"):
        return add(*args) if operator == "add" else mul(*args)
    if operator in ("pow", "sqrt"):
        return power(*args) if operator == "pow" else power(args[0], Const(0.5))
    if (arity := operator_of(operator).arity) not in (None, len(args)):
        raise TypeError(f"{operator} takes {arity} arguments, not {len(args)}")
    numbers = tuple(arg for arg in args if is_number(arg))
    return _fold(operator, numbers) if len(numbers) == len(args) else Call(operator, args)


def _fold(operator: str, numbers: tuple[Const, ...]) -> Const:
    try:
        value = operator_of(operator).value(*(number.value for number in numbers))
    except ValueError, OverflowError:
        value = math.nan
    return Const(value, any(number.free for number in numbers))


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, each parent before its arguments."""
    stack = [expr]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, Call):
            stack.extend(reversed(node.args))


def is_finite(expr: Expr) -> bool:
    """Whether every number in the formula is."""
    return all(math.isfinite(node.value) for node in walk(expr) if isinstance(node, Const))


def inputs_of(expr: Expr) -> list[int]:
    """The positions of the inputs that the formula uses, in order."""
    return sorted({node.index for node in walk(expr) if isinstance(node, Var)})


def map_leaves(expr: Expr, change: Callable[[Expr], Expr], *, normalise: bool = True) -> Expr:
    """The formula with each input and constant passed through `change`, in `walk` order."""
    if not isinstance(expr, Call):
        return change(expr)
    args = tuple(map_leaves(arg, change, normalise=normalise) for arg in expr.args)
    return call(expr.operator, *args) if normalise else Call(expr.operator, args)


def within_arguments(expr: Expr, variants: Callable[[Expr], Iterable[Expr]]) -> Iterator[Expr]:
    """The formula with one argument replaced by one of its `variants`, in every such way."""
    if isinstance(expr, Call):
        for i, arg in enumerate(expr.args):
            for variant in variants(arg):
                yield call(expr.operator, *expr.args[:i], variant, *expr.args[i + 1 :])


def substitute(expr: Expr, inputs: Sequence[Expr]) -> Expr:
    """The formula with input `i` replaced by `inputs[i]`."""
    return map_leaves(expr, lambda leaf: inputs[leaf.index] if isinstance(leaf, Var) else leaf)


def definitions_of(*exprs: Expr) -> list[Definition]:
    """The user's operators in these formulas, in order of first use."""
    operators = (node.operator for expr in exprs for node in walk(expr) if isinstance(node, Call))
    return list(dict.fromkeys(name for name in operators if isinstance(name, Definition)))


def inline_definitions(expr: Expr) -> Expr:
    """The same value in built-in operators only. An argument's constants may then repeat."""
    if not isinstance(expr, Call):
        return expr
    args = [inline_definitions(arg) for arg in expr.args]
    if isinstance(expr.operator, Definition):
        return substitute(expr.operator.body, args)
    return call(expr.operator, *args)


def free_constants(expr: Expr) -> list[Const]:
    """The slots to fit, in order of first use."""
    slots: dict[str | int, Const] = {}
    for node in walk(expr):
        if isinstance(node, Const) and node.free:
            slots.setdefault(node.name or len(slots), node)
    return list(slots.values())


def with_constants(expr: Expr, replacements: Iterable[Const | float]) -> Expr:
    """The same tree with its free constants replaced, in the order of `free_constants`."""
    supply = iter(replacements)
    named: dict[str, Const] = {}

    def replace(leaf: Expr) -> Expr:
        if not (isinstance(leaf, Const) and leaf.free):
            return leaf
        if leaf.name in named:
            return named[leaf.name]
        new = next(supply)
        constant = new if isinstance(new, Const) else Const(new, True, leaf.name)
        if leaf.name:
            named[leaf.name] = constant
        return constant

    return map_leaves(expr, replace, normalise=False)


def simplify(expr: Expr) -> Expr:
    """The normal form of a tree that was built or changed without the constructors."""
    return map_leaves(expr, lambda leaf: leaf)


def expand(expr: Expr) -> Expr:
    """The formula with its products of sums multiplied out, but not inside functions or powers."""
    if not is_call(expr, "add", "mul"):
        return expr
    parts = [terms(expand(arg)) for arg in expr.args]
    if expr.operator == "add":
        return add(*itertools.chain(*parts))
    return add(*itertools.starmap(mul, itertools.product(*parts)))


def as_conditionals(select: Call) -> Expr:
    """A `select` as a balanced tree of `where`, for languages that have nothing like it."""
    code, *choices = select.args

    def between(low: int, high: int) -> Expr:
        middle = (low + high) // 2
        if high - low == 1:
            return choices[low]
        test = code - Const(middle - 0.5)
        return Call("where", (test, between(middle, high), between(low, middle)))

    return between(0, len(choices))
