"""MathML, which browsers typeset with no script and no download."""

from collections.abc import Sequence
from html import escape

import attrs

import eqdisc
from eqdisc.expr import PI, Const, Definition, Expr, Printer

_MINUS = "<mo>&minus;</mo>"


@attrs.frozen
class _Printer(Printer):
    def sum(self, signed: Sequence[tuple[bool, str]]) -> str:
        signs = [
            _MINUS if negative else "<mo>+</mo>" * bool(i) for i, (negative, _) in enumerate(signed)
        ]
        signs[0] = signs[0].replace("<mo>", '<mo form="prefix">')
        return "".join(
            f"{sign}<mrow>{text}</mrow>" for sign, (_, text) in zip(signs, signed, strict=True)
        )

    def number(self, constant: Const) -> str:
        if constant == PI:
            return "<mi>&pi;</mi>"
        digits, _, exponent = super().number(constant).partition("e")
        power = f"<mo>&times;</mo><msup><mn>10</mn><mn>{int(exponent or 0)}</mn></msup>"
        return f"<mn>{digits}</mn>{power * bool(exponent)}"

    def group(self, text: str) -> str:
        return f"<mrow><mo>(</mo>{text}<mo>)</mo></mrow>"

    def product(self, factors: Sequence[Expr]) -> str:
        return '<mspace width="0.22em"/>'.join(map(self.factor, factors))

    def fraction(self, above: Sequence[Expr], below: Sequence[Expr]) -> str:
        sides = self.stacked(above), self.stacked(below)
        return f"<mfrac>{''.join(f'<mrow>{side}</mrow>' for side in sides)}</mfrac>"

    def power(self, base: Expr, exponent: Expr) -> str:
        text = self.raised(base)
        return f"<msup><mrow>{text}</mrow><mrow>{self.print(exponent)}</mrow></msup>"

    def function(self, name: str, args: Sequence[Expr]) -> str:
        inside = "<mo>,</mo>".join(map(self.print, args))
        return (
            f"<msqrt>{inside}</msqrt>" if name == "sqrt" else f"<mi>{name}</mi>{self.group(inside)}"
        )

    def defined(self, definition: Definition, args: Sequence[Expr]) -> str:
        return self.function(escape(definition.name), args)

    def relation(self, left: str, sign: str, right: str) -> str:
        return f"{left}<mo>{escape(sign)}</mo>{right}"

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        parts = [self.condition(test), self.print(positive), self.print(otherwise)]
        return f"<mi>where</mi>{self.group('<mo>,</mo>'.join(parts))}"


def to_mathml(equation: eqdisc.Equation) -> str:
    target, *names = (
        f"<mi>{escape(n)}</mi>" for n in (equation.schema.target.name, *equation.schema.names)
    )
    return (
        f'<math display="block">{target}<mo>=</mo>{_Printer(names).print(equation.numeric)}</math>'
    )
