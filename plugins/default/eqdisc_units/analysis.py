"""The unit of each constant, and the dimensionless groups of a problem."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs
lazy import sympy

from eqdisc import Schema
from eqdisc.expr import (
    Call,
    Const,
    Expr,
    Var,
    is_call,
    mul,
    named_constants,
    operator_of,
    split_term,
    terms,
)
from eqdisc_units.unit import Unit, parse_unit

type Needs = list[tuple[list[str], Unit]]
"""For each constant, its name or its groups' names, and the unit that it must have."""


@attrs.frozen(eq=False, slots=False)
class Units:
    """The units of a schema. A column with none is taken as dimensionless."""

    schema: Schema

    @cached_property
    def _inputs(self) -> list[Unit]:
        return [parse_unit(variable.unit) for variable in self.schema.inputs]

    @cached_property
    def _target(self) -> Unit:
        return parse_unit(self.schema.target.unit)

    @property
    def notes(self) -> list[str]:
        variables = (*self.schema.inputs, self.schema.target)
        return [
            f"The unit {variable.unit!r} of {variable.name!r} is unknown, so it may be anything."
            for variable, unit in zip(variables, (*self._inputs, self._target), strict=True)
            if unit.unknown_names
        ]

    def make_sound(self, expr: Expr) -> Expr:
        """The formula with a constant, worth 1, wherever one is needed to carry a dimension."""
        return self._demand(expr, self._target, [])[0]

    def count_dimensional(self, expr: Expr) -> int:
        """The constants that surely have a dimension. An unknown unit may be anything."""
        found: Needs = []
        self._demand(expr, self._target, found)
        return sum(not (unit.dimensionless or unit.unknown_names) for _, unit in found)

    def of_constants(self, expr: Expr) -> dict[str, str]:
        """The unit of each named constant that has one."""
        found: Needs = []
        self._demand(expr, self._target, found)
        return {name: str(unit) for names, unit in reversed(found) for name in names if str(unit)}

    def _demand(self, total: Expr, unit: Unit | None, found: Needs) -> tuple[Expr, Unit]:
        """Give each term of a sum this unit; or, for None, that of a term with no constant."""
        measured = [self._measure(term, found) for term in terms(total)]
        if unit is None:
            unit = min(measured, key=lambda entry: entry[1] is not None)[2]
        sound = []
        for term, carrier, natural in measured:
            needed = unit / natural
            if carrier is None and not (needed.dimensionless or needed.unknown_names):
                term = mul(Const(1, free=True), term)
            found.append((list(named_constants(carrier)) if carrier else [], needed))
            sound.append(term)
        return (sound[0] if len(sound) == 1 else Call("add", tuple(sound))), unit

    def _measure(self, term: Expr, found: Needs) -> tuple[Expr, Expr | None, Unit]:
        """A term made sound inside, the constant that can carry a unit, and the rest's unit."""
        carrier: Expr | None = None
        unit, sound = Unit(), []
        for factor in term.args if is_call(term, "mul") else (term,):
            if isinstance(factor, Const):
                bare_sign = (
                    factor.value == -1 and not (factor.free or factor.name) and factor is not term
                )
                carrier = carrier if bare_sign else carrier or factor
            elif is_call(factor, "select"):
                carrier = carrier or factor
            else:
                factor, own = self._factor(factor, found)
                unit *= own
            sound.append(factor)
        return (sound[0] if len(sound) == 1 else Call("mul", tuple(sound))), carrier, unit

    def _factor(self, factor: Expr, found: Needs) -> tuple[Expr, Unit]:
        if isinstance(factor, Var):
            return factor, self._inputs[factor.index]
        assert isinstance(factor, Call)
        rule, none, last = (
            operator_of(factor.operator).units,
            Unit(),
            factor.args[-1],
        )
        if factor.operator == "add":
            return self._demand(factor, None, found)
        if rule == "power" and isinstance(last, Const):
            base, unit = self._demand(factor.args[0], None, found)
            return Call("pow", (base, last)), unit ** round(last.value, 9)
        if rule == "defined":  # it takes any units, and gives one that only its author knows
            own = tuple(self._demand(arg, None, found)[0] for arg in factor.args)
            unknown = frozendict({f"unit_of_{operator_of(factor.operator).name}": 1.0})
            return Call(factor.operator, own), Unit(unknown)
        args = list(factor.args)
        shared = none if rule in ("dimensionless", "power") else None
        if rule == "branches":
            args[0] = self._demand(args[0], None, found)[0]
        for i in sorted(
            range(rule == "branches", len(args)), key=lambda i: not split_term(args[i])[1]
        ):
            args[i], shared = self._demand(args[i], shared, found)
        return Call(factor.operator, tuple(args)), shared or none

    def reduce(self, usable: list[int]) -> tuple[Expr, list[Expr]] | None:
        """A monomial with the target's dimension, and a basis of the dimensionless monomials.

        None if the inputs in `usable` cannot make the target's dimension (Buckingham's theorem),
        or if a unit is unknown: its input would be in no group.
        """
        if self.notes:
            return None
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
