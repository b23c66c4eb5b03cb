"""Units, through pint: the unit of each constant, and the dimensionless groups of a problem."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import attrs

from eqdisc.errors import OptionError
from eqdisc.expr import OPERATORS, Call, Const, Expr, Var, is_call, mul, split_term, terms
from eqdisc.schema import Schema

_FACTOR = re.compile(
    r"\s*([*/.·]?)\s*(1|[^\W\d][^\W\d]*|%|°\w?)(?:(?:\^|\*\*)?\(?([-+]?\d+(?:\.\d+)?)\)?)?\s*"
)
_ASCII_POWERS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def parse_unit(text: str) -> Any:
    """A unit such as `m/s**2`, `W/(m^2 K)` or `kg m-2 s-1`. Only the names go to pint."""
    registry, plain = _registry(), text.strip().translate(_ASCII_POWERS)
    if match := re.fullmatch(r"([^()]*)/\s*\(([^()]+)\)", plain):
        return parse_unit(match[1]) / parse_unit(match[2])
    unit, at = registry.dimensionless, 0
    while plain != "-" and at < len(plain):
        match = _FACTOR.match(plain, at)
        if not match or not (match[2] == "1" or match[2] in registry):
            raise OptionError(f"{text!r} is not a unit that pint knows")
        exponent = float(match[3] or 1) * (-1 if match[1] == "/" else 1)
        unit *= registry.Unit("" if match[2] == "1" else match[2]) ** exponent
        at = match.end()
    return unit


def is_unit(text: str) -> bool:
    try:
        parse_unit(text)
    except OptionError:
        return False
    return True


@attrs.frozen(eq=False, slots=False)
class Units:
    """The units of a schema. A column with none is taken as dimensionless."""

    schema: Schema

    @cached_property
    def _inputs(self) -> list[Any]:
        return [parse_unit(variable.unit) for variable in self.schema.inputs]

    @cached_property
    def _target(self) -> Any:
        return parse_unit(self.schema.target.unit)

    def make_sound(self, expr: Expr) -> Expr:
        """The formula with a constant, worth 1, wherever one is needed to carry a dimension."""
        return self._demand(expr, self._target, [])[0]

    def count_dimensional(self, expr: Expr) -> int:
        found: list[tuple[str, Any]] = []
        self._demand(expr, self._target, found)
        return sum(not unit.dimensionless for _, unit in found)

    def of_constants(self, expr: Expr) -> dict[str, str]:
        """The unit of each named constant that has one."""
        found: list[tuple[str, Any]] = []
        self._demand(expr, self._target, found)
        return {name: f"{unit:~C}" for name, unit in reversed(found) if name and f"{unit:~C}"}

    def _demand(self, total: Expr, unit: Any, found: list[tuple[str, Any]]) -> tuple[Expr, Any]:
        """Give each term of a sum this unit; or, for None, that of a term with no constant."""
        measured = [self._measure(term, found) for term in terms(total)]
        if unit is None:
            unit = min(measured, key=lambda entry: entry[1] is not None)[2]
        sound = []
        for term, carrier, natural in measured:
            needed = unit / natural
            if carrier is None and not needed.dimensionless:
                term = mul(Const(1, free=True), term)
            found.append((carrier.name if carrier else "", needed))
            sound.append(term)
        return (sound[0] if len(sound) == 1 else Call("add", tuple(sound))), unit

    def _measure(self, term: Expr, found: list[tuple[str, Any]]) -> tuple[Expr, Const | None, Any]:
        """A term made sound inside, the constant that can carry a unit, and the
        unit of the rest.
        """
        carrier, unit, sound = None, _registry().dimensionless, []
        for factor in term.args if is_call(term, "mul") else (term,):
            if isinstance(factor, Const):
                bare_sign = (
                    factor.value == -1 and not (factor.free or factor.name) and factor is not term
                )
                carrier = carrier if bare_sign else carrier or factor
            elif is_call(factor, "select"):
                carrier = carrier or Const(1, free=True)
            else:
                factor, own = self._factor(factor, found)
                unit *= own
            sound.append(factor)
        return (sound[0] if len(sound) == 1 else Call("mul", tuple(sound))), carrier, unit

    def _factor(self, factor: Expr, found: list[tuple[str, Any]]) -> tuple[Expr, Any]:
        if isinstance(factor, Var):
            return factor, self._inputs[factor.index]
        assert isinstance(factor, Call)
        rule, none, last = (
            OPERATORS[factor.operator].units,
            _registry().dimensionless,
            factor.args[-1],
        )
        if factor.operator == "add":
            return self._demand(factor, None, found)
        if rule == "power" and isinstance(last, Const):
            base, unit = self._demand(factor.args[0], None, found)
            return Call("pow", (base, last)), unit ** round(last.value, 9)
        args, unit = list(factor.args), none if rule in ("dimensionless", "power") else None
        if rule == "branches":
            args[0] = self._demand(args[0], None, found)[0]
        for i in sorted(
            range(rule == "branches", len(args)), key=lambda i: not split_term(args[i])[1]
        ):
            args[i], unit = self._demand(args[i], unit, found)
        return Call(factor.operator, tuple(args)), unit

    def reduce(self, usable: list[int]) -> tuple[Expr, list[Expr]] | None:
        """A monomial with the target's dimension, and a basis of the dimensionless monomials.

        None if the inputs in `usable` cannot make the target's dimension (Buckingham's theorem).
        """
        import sympy

        usable = sorted(
            usable,
            key=lambda i: (self.schema.inputs[i].low <= 0, len(self._inputs[i].dimensionality)),
        )
        powers = [
            unit.dimensionality for unit in (*(self._inputs[i] for i in usable), self._target)
        ]
        bases = sorted({base for power in powers for base in power})
        if not bases:
            return None
        matrix = sympy.Matrix(
            [[sympy.Rational(str(p.get(base, 0))) for p in powers] for base in bases]
        )

        def monomial(exponents: Iterator[Any]) -> Expr:
            return mul(*(Var(i) ** float(e) for i, e in zip(usable, exponents, strict=False)))

        basis = matrix.nullspace()
        if not basis or basis[-1][-1] == 0:
            return None
        groups = [monomial(v * sympy.ilcm(1, *(e.q for e in v))) for v in basis[:-1]]
        return monomial(-basis[-1]), groups
