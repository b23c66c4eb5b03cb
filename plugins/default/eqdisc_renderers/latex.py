"""LaTeX for maths mode, with no package needed beyond amsmath."""

import re
import unicodedata
from collections.abc import Sequence

import attrs

import eqdisc
from eqdisc.expr import PI, Const, Definition, Expr, Printer, Var, definitions_of

_GREEK = re.compile(
    "alpha|beta|[gG]amma|[dD]elta|epsilon|zeta|eta|[tT]heta|iota|kappa|[lL]ambda|mu|nu|[xX]i|Pi"
    "|rho|[sS]igma|tau|[uU]psilon|[pP]hi|chi|[pP]si|[oO]mega"
)
_ESCAPES = {c: f"\\{c}" for c in "%&#$_{} "} | {
    "\\": r"\backslash{}", "^": r"\wedge{}", "~": r"\sim{}", "|": r"\vert{}", "`": "'",
    "<": "{<}", ">": "{>}",
}  # fmt: skip
_FUNCTIONS = {
    "asin": r"\arcsin",
    "acos": r"\arccos",
    "atan": r"\arctan",
    "erf": r"\mathrm{erf}",
    "select": r"\mathrm{select}",
}


def _literal(name: str) -> str:
    return rf"\mathrm{{{''.join(_ESCAPES.get(c, c if c.isprintable() else '?') for c in name)}}}"


def _letter(word: str) -> str | None:
    if len(word) == 1 and (title := unicodedata.name(word, "")).startswith("GREEK"):
        word = title.split()[-1].lower().replace("lamda", "lambda")
        word = word.title() if "CAPITAL" in title else word
    if _GREEK.fullmatch(word):
        return f"{{\\{word}}}"
    return word if re.fullmatch("[A-Za-z]", word) else None


def _symbol(name: str) -> str:
    """`x0` and `theta_max` as a letter with a subscript; any other name upright, as it is."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_([A-Za-z0-9]+))?", name)
    if not match or not (letter := _letter(match[1])):
        return _literal(name)
    subscript = match[2] or (match[3] and (_letter(match[3]) or _literal(match[3])))
    return f"{letter}_{{{subscript}}}" if subscript else letter


def symbols(names: Sequence[str]) -> list[str]:
    styled = [_symbol(name) for name in names]
    return [s if styled.count(s) == 1 else _literal(n) for n, s in zip(names, styled, strict=True)]


@attrs.frozen
class _Printer(Printer):
    def number(self, constant: Const) -> str:
        if constant.name:
            return r"\pi" if constant == PI else _symbol(constant.name)
        digits, _, exponent = super().number(constant).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def group(self, text: str) -> str:
        return rf"\left({text}\right)"

    def product(self, factors: Sequence[Expr]) -> str:
        return r" \, ".join(map(self.factor, factors))

    def fraction(self, above: Sequence[Expr], below: Sequence[Expr]) -> str:
        top, bottom = self.stacked(above), self.stacked(below)
        return rf"\frac{{{top}}}{{{bottom}}}"

    def power(self, base: Expr, exponent: Expr) -> str:
        text = self.raised(base)
        return f"{{{text}}}^{{{self.print(exponent)}}}"

    def function(self, name: str, args: Sequence[Expr]) -> str:
        inside = ", ".join(map(self.print, args))
        if name in ("sqrt", "abs"):
            return rf"\sqrt{{{inside}}}" if name == "sqrt" else rf"\left\vert {inside}\right\vert "
        return _FUNCTIONS.get(name, f"\\{name}") + self.group(inside)

    def defined(self, definition: Definition, args: Sequence[Expr]) -> str:
        return _symbol(definition.name) + self.group(", ".join(map(self.print, args)))

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        first = rf"{self.print(positive)} & \text{{if }} {self.condition(test)}"
        second = rf"{self.print(otherwise)} & \text{{otherwise}}"
        return rf"\begin{{cases}} {first} \\ {second} \end{{cases}}"


@attrs.frozen
class Latex:
    """LaTeX, for maths mode."""

    def render(self, model: eqdisc.Model) -> str:
        lines = []
        for equation in model.equations:
            *names, target = symbols([*equation.schema.names, equation.schema.target.name])
            lines.append(f"{target} = {_Printer(names).print(equation.numeric)}")
        for definition in definitions_of(*(equation.expr for equation in model.equations)):
            printer = _Printer(symbols(definition.parameters))
            head = printer.defined(definition, [Var(i) for i in range(len(printer.names))])
            lines.append(f"{head} = {printer.print(definition.body)}")
        return " \\\\\n".join(lines)
