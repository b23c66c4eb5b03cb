"""A scalar Julia function; call it with a dot on arrays."""

from typing import ClassVar

import attrs

import eqdisc
from eqdisc.expr import Expr
from eqdisc_renderers.code import CodePrinter, CodeRenderer, operators_in

_WORDS = """
    baremodule begin break catch const continue do else elseif end export false finally for function
    global if import in isa let local macro module quote return struct true try using where while
    float ccall Base Core Main Float64 isnan NaN
""".split()  # noqa: SIM905
_ERF = "erf(x) = ccall((:erf, Base.Math.libm), Float64, (Float64,), x)"


@attrs.frozen
class _Printer(CodePrinter):
    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.atom(base)}^{self.exponent(exponent)}"

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        choice = f"{self.condition(test)} ? {self.print(positive)} : {self.print(otherwise)}"
        return f"(isnan({self.print(test)}) ? NaN : {choice})"


@attrs.frozen(kw_only=True)
class Julia(CodeRenderer):
    """A Julia function."""

    reserved: ClassVar = _WORDS

    def printer(self, names: list[str]) -> _Printer:
        return _Printer(names)

    def render(self, model: eqdisc.Model) -> str:
        lines = []
        for function in (functions := list(self.functions(model))):
            keywords = ", ".join(f"{name}={value!r}" for name, value in function.constants.items())
            arguments = ", ".join(function.inputs) + f"; {keywords}" * bool(keywords)
            lines += [
                *(f"# {line}" for line in function.comment),
                f"function {function.name}({arguments})",
            ]
            lines += [f"    {name} = float({name})" for name in function.inputs]
            lines += [f"    {local} = {text}" for local, text in function.steps]
            lines += [f"    return {function.value}", "end", ""]
        for system in self.system_functions(model, functions, "{}[{}]", 1):
            arrays, calls = ", ".join(system.arrays), ", ".join(system.calls)
            lines += [f"{system.name}({arrays}) = [{calls}]", ""]
        return "\n".join([_ERF, ""] * ("erf" in operators_in(model)) + lines)
