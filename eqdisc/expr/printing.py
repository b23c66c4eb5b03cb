"""Writing a formula in infix notation. Each language overrides the pieces that differ."""

import math
from collections.abc import Sequence
from decimal import Decimal

import attrs

from eqdisc.expr.exact import exact_name
from eqdisc.expr.tree import (
    ONE,
    Call,
    Const,
    Definition,
    Expr,
    Var,
    add,
    inputs_of,
    is_call,
    is_number,
    split_power,
    split_term,
    substitute,
    terms,
)

PI = Const(math.pi, name="pi")
_HALF = Const(0.5)
_MOST_PADDING = 2  # zeros before the point; more would pass for digits that the data fix


def spell(constant: Const) -> tuple[list[Expr], list[Expr]]:
    """A number's magnitude as the factors above and below a fraction bar: `1/(4*pi)`."""
    magnitude = Const(abs(constant.value), constant.free)
    name = None if constant.free else exact_name(constant.value)
    if name is None or not (name.pi_power or name.root or 1000 % name.denominator):
        return [magnitude] * (magnitude != ONE), []
    above: list[Expr] = [Const(name.numerator)] * (name.numerator != 1)
    below: list[Expr] = [Const(name.denominator)] * (name.denominator != 1)
    if name.pi_power:
        pi = PI if abs(name.pi_power) == 1 else Call("pow", (PI, Const(abs(name.pi_power))))
        (above if name.pi_power > 0 else below).append(pi)
    return (_root(above), _root(below)) if name.root else (above, below)


def _root(factors: list[Expr]) -> list[Expr]:
    return [Call("pow", (Call("mul", tuple(factors)), _HALF))] if factors else []


@attrs.frozen
class Printer:
    """Prints in Python's notation, with every digit. `names` are written as given."""

    names: Sequence[str]

    def print(self, expr: Expr) -> str:
        signed = [self._term(term) for term in terms(expr)]
        lead = next((i for i, (negative, _) in enumerate(signed) if not negative), 0)
        return self.sum([signed.pop(lead), *signed])

    def sum(self, signed: Sequence[tuple[bool, str]]) -> str:
        """Join terms, each given as whether it is negative and the text of its magnitude."""
        rest = "".join(f" {'-' if negative else '+'} {term}" for negative, term in signed[1:])
        return "-" * signed[0][0] + signed[0][1] + rest

    def number(self, constant: Const) -> str:
        """A constant that is named or not negative."""
        if constant.name and (constant != PI or "pi" not in self.names):
            return constant.name
        whole = not constant.free and constant.value.is_integer() and constant.value < 1e6
        digits, zeros = Decimal(repr(constant.value)).normalize().as_tuple()[1:]
        if not whole and isinstance(zeros, int) and zeros > _MOST_PADDING:
            return f"{constant.value:.{len(digits) - 1}e}"
        return str(int(constant.value)) if whole else repr(constant.value)

    def group(self, text: str) -> str:
        return f"({text})"

    def product(self, factors: Sequence[Expr]) -> str:
        return "*".join(map(self.factor, factors))

    def fraction(self, above: Sequence[Expr], below: Sequence[Expr]) -> str:
        divisor = self.product(below)
        return f"{self.product(above)}/{self.group(divisor) if len(below) > 1 else divisor}"

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.atom(base)}**{self.atom(exponent)}"

    def function(self, name: str, args: Sequence[Expr]) -> str:
        return f"{name}({', '.join(map(self.print, args))})"

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        return f"where({self.condition(test)}, {self.print(positive)}, {self.print(otherwise)})"

    def relation(self, left: str, sign: str, right: str) -> str:
        """Two sides, about `<` or `>`."""
        return f"{left} {sign} {right}"

    def defined(self, definition: Definition, args: Sequence[Expr]) -> str:
        """A call of a user's operator. It is written out, unless a language can name it."""
        return self.group(self.print(substitute(definition.body, args)))

    def condition(self, test: Expr) -> str:
        """That `test` is positive, as people write it: `x < 2` for `2 - x > 0`."""
        varying = [term for term in terms(test) if inputs_of(term)]
        left = [term for term in varying if split_term(term)[0].value > 0]
        sign = 1 if left else -1
        left = left or varying
        right = [term for term in terms(test) if term not in left]
        sides = add(*(sign * term for term in left)), add(*(-sign * term for term in right))
        return self.relation(self.print(sides[0]), ">" if sign > 0 else "<", self.print(sides[1]))

    def factor(self, expr: Expr) -> str:
        """The text of one factor of a product."""
        if isinstance(expr, Var):
            return self.names[expr.index]
        if isinstance(expr, Const):
            plain = expr.name or not expr.value < 0
            return self.number(expr) if plain else self.group(self.print(expr))
        assert isinstance(expr, Call)
        if expr.operator in ("add", "mul"):
            return self.group(self.print(expr))
        if expr.operator == "pow":
            base, exponent = expr.args
            return self.function("sqrt", [base]) if exponent == _HALF else self.power(*expr.args)
        if expr.operator == "where":
            return self.conditional(*expr.args)
        if isinstance(expr.operator, Definition):
            return self.defined(expr.operator, expr.args)
        return self.function(expr.operator, expr.args)

    def atom(self, expr: Expr) -> str:
        """The text of a base or an exponent."""
        spelled_out = is_number(expr) and spell(expr) not in (([expr], []), ([], []))
        if spelled_out or is_call(expr, "pow"):
            return self.group(self.print(expr))
        return self.factor(expr)

    def stacked(self, factors: Sequence[Expr]) -> str:
        """One side of a typeset fraction, where a lone sum needs no brackets."""
        lone_sum = len(factors) == 1 and is_call(factors[0], "add")
        return self.print(factors[0]) if lone_sum else self.product(factors)

    def raised(self, base: Expr) -> str:
        """A typeset power's base. A number gets brackets, since it may hold a power of ten."""
        return self.group(self.print(base)) if is_number(base) else self.atom(base)

    def _term(self, term: Expr) -> tuple[bool, str]:
        coefficient, factors = split_term(term)
        above, below = spell(coefficient)
        for factor in factors:
            base, exponent = split_power(factor)
            if not exponent.value < 0:
                above.append(factor)
            else:
                inverse = Const(-exponent.value, exponent.free)
                below.append(base if inverse == ONE else Call("pow", (base, inverse)))
        above = above or [ONE]
        return coefficient.value < 0, self.fraction(above, below) if below else self.product(above)


@attrs.frozen
class _TextPrinter(Printer):
    def defined(self, definition: Definition, args: Sequence[Expr]) -> str:
        return self.function(definition.name, args)


def quote(name: str) -> str:
    """A column's name as formulas write it: between backticks unless it is a plain word."""
    return name if name.isidentifier() else f"`{name.replace('`', '``')}`"


def to_text(expr: Expr, names: Sequence[str]) -> str:
    """The formula as `parse` reads it."""
    return _TextPrinter([quote(name) for name in names]).print(expr)
