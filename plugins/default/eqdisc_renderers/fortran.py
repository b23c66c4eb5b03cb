"""A Fortran 2008 module of pure elemental functions."""

import re
from collections.abc import Sequence
from typing import ClassVar

import attrs

import eqdisc
from eqdisc.expr import Expr
from eqdisc_renderers.code import CodePrinter, CodeRenderer, Function, operators_in

_WIDTH = 96
_RESULT = "output"
# A function may not share a name with an intrinsic without a warning.
_INTRINSICS = """
    abs achar acosh aimag aint all anint any asinh associated atan2 atanh bit_size btest ceiling
    char cmplx conjg count cshift dble digits dim dot_product dprod epsilon erfc exponent floor
    fraction gamma huge hypot index int kind lbound len logical matmul maxloc maxval merge minloc
    minval mod modulo nearest nint norm2 not null pack parity precision present product radix range
    rank real repeat reshape scale scan shape sign size spacing spread sum tiny transfer transpose
    trim ubound unpack verify time rand second signal link loc access and or xor free float
""".split()  # noqa: SIM905
# The intrinsics may drop a NaN. These take their place, as `eqdisc_min` and so on.
_SWITCHES = {
    "min": (["a", "b"], "merge(a, b, a < b .or. ieee_is_nan(a))"),
    "max": (["a", "b"], "merge(a, b, a > b .or. ieee_is_nan(a))"),
    "where": (["test", "a", "b"], "merge(test, merge(a, b, test > 0), ieee_is_nan(test))"),
}


@attrs.frozen
class _Printer(CodePrinter):
    def literal(self, value: float) -> str:
        return f"{value!r}_real64"

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.atom(base)}**{self.exponent(exponent)}"

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        return self.function("where", [test, positive, otherwise])

    def function(self, name: str, args: Sequence[Expr]) -> str:
        return super().function(f"eqdisc_{name}" if name in _SWITCHES else name, args)


def _continued(statement: str, indent: str) -> list[str]:
    """Break a long statement between tokens."""
    lines = [indent]
    for token in re.findall(r"[\d.]+e[-+]\w+|[\w.]+|\*\*|::|.", statement):
        if len(lines[-1]) + len(token) > _WIDTH and token != " ":
            lines[-1] = lines[-1].rstrip() + " &"
            lines.append(indent + "    ")
        lines[-1] += token
    return lines


@attrs.frozen(kw_only=True)
class Fortran(CodeRenderer):
    """A Fortran module with a pure elemental function."""

    reserved: ClassVar = (
        *_INTRINSICS,
        "real64",
        "iso_fortran_env",
        "ieee_arithmetic",
        "ieee_is_nan",
        _RESULT,
        *(f"eqdisc_{name}" for name in _SWITCHES),
    )
    ignore_case: ClassVar = True
    positional_constants: ClassVar = True

    module: str = eqdisc.option("eqdisc_equations", "the module's name")

    @module.validator
    def _check_module(self, _: object, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
            raise eqdisc.OptionError(f"module must be a Fortran name, not {name!r}")

    def taken(self) -> list[str]:
        return [*self.reserved, self.module]

    def printer(self, names: list[str]) -> _Printer:
        return _Printer(names)

    def render(self, model: eqdisc.Model) -> str:
        switches = [
            Function(f"eqdisc_{name}", [], arguments, {}, [], value, [], is_operator=True)
            for name, (arguments, value) in _SWITCHES.items()
            if name in operators_in(model)
        ]
        functions = [*switches, *self.functions(model)]
        body = [line for function in functions for line in self._function(function)]
        for system in self.system_functions(model, functions, "{}({})", 1):
            arrays = ", ".join(f"{array}(:)" for array in system.arrays)
            statements = [f"real(real64), intent(in) :: {arrays}"]
            statements += ["real(real64) :: rate(size(state))"]
            statements += [f"rate({i}) = {call}" for i, call in enumerate(system.calls, start=1)]
            body += ["", f"  pure function {system.name}({', '.join(system.arrays)}) result(rate)"]
            body += [line for statement in statements for line in _continued(statement, "    ")]
            body += [f"  end function {system.name}"]
        head = ["  use, intrinsic :: iso_fortran_env, only: real64"]
        head += ["  use, intrinsic :: ieee_arithmetic, only: ieee_is_nan"] * bool(switches)
        head += ["  implicit none", *(f"  private :: {f.name}" for f in switches), "contains"]
        return "\n".join(
            [f"module {self.module}", *head, *body, "", f"end module {self.module}", ""]
        )

    def _function(self, function: Function) -> list[str]:
        arguments = ", ".join(function.arguments)
        statements = [f"real(real64), intent(in) :: {arguments}"] * bool(arguments)
        statements += [f"real(real64) :: {', '.join([_RESULT, *dict(function.steps)])}"]
        statements += [
            f"{name} = {text}" for name, text in [*function.steps, (_RESULT, function.value)]
        ]
        return [
            "",
            *(f"  ! {line}" for line in function.comment),
            *_continued(
                f"pure elemental function {function.name}({arguments}) result({_RESULT})", "  "
            ),
            *(line for statement in statements for line in _continued(statement, "    ")),
            f"  end function {function.name}",
        ]
