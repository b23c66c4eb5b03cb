"""A C99 function."""

from collections.abc import Sequence
from typing import ClassVar

import attrs

import eqdisc
from eqdisc.expr import Expr
from eqdisc_renderers.code import CodePrinter, CodeRenderer, operators_in

_FUNCTIONS = {"abs": "fabs", "min": "eqdisc_min", "max": "eqdisc_max"}
# `fmin` and `fmax` would drop a NaN. The guard lets one file include several exports.
_EXTREMES = """
#ifndef EQDISC_EXTREMES
#define EQDISC_EXTREMES
static inline double eqdisc_min(double a, double b) { return a < b || isnan(a) ? a : b; }
static inline double eqdisc_max(double a, double b) { return a > b || isnan(a) ? a : b; }
#endif"""
_WORDS = """
    auto bool break case char const continue default do double else enum extern false float for goto
    if inline int long register restrict return short signed sizeof static struct switch true
    typedef typeof union unsigned void volatile while asm main linux unix errno pow fabs fmin fmax
    y0 y1 yn j0 j1 jn gamma lgamma tgamma round floor ceil trunc nan index time div free exit signal
    cbrt hypot erfc exp2 log2 fmod remainder rint significand finite signgam NAN INFINITY HUGE_VAL
    M_E M_PI isnan eqdisc_min eqdisc_max EQDISC_EXTREMES
""".split()  # noqa: SIM905


@attrs.frozen
class _Printer(CodePrinter):
    def power(self, base: Expr, exponent: Expr) -> str:
        return self.function("pow", [base, exponent])

    def function(self, name: str, args: Sequence[Expr]) -> str:
        return super().function(_FUNCTIONS.get(name, name), args)

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        choice = f"{self.condition(test)} ? {self.print(positive)} : {self.print(otherwise)}"
        return f"(isnan({self.print(test)}) ? NAN : {choice})"


@attrs.frozen(kw_only=True)
class C(CodeRenderer):
    """A C function."""

    reserved: ClassVar = _WORDS
    positional_constants: ClassVar = True

    def printer(self, names: list[str]) -> _Printer:
        return _Printer(names)

    def render(self, model: eqdisc.Model) -> str:
        lines = ["#include <math.h>", *[_EXTREMES] * bool(operators_in(model) & {"min", "max"})]
        for function in (functions := list(self.functions(model))):
            arguments = ", ".join(f"double {name}" for name in function.arguments) or "void"
            lines += ["", *(f"// {line}" for line in function.comment)]
            lines += [f"{'static ' * function.is_operator}double {function.name}({arguments})", "{"]
            lines += [f"    const double {local} = {text};" for local, text in function.steps]
            lines += [f"    return {function.value};", "}"]
        for system in self.system_functions(model, functions, "{}[{}]", 0):
            arrays = "".join(f"const double {array}[], " for array in system.arrays)
            lines += ["", f"void {system.name}({arrays}double rate[])", "{"]
            lines += [*(f"    rate[{i}] = {call};" for i, call in enumerate(system.calls)), "}"]
        return "\n".join([*lines, ""])
