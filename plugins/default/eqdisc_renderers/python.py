"""A Python function on numpy or JAX arrays."""

import keyword
from collections.abc import Sequence
from typing import ClassVar

import attrs

import eqdisc
from eqdisc.expr import Expr
from eqdisc_renderers.code import CodePrinter, CodeRenderer, operators_in

_NUMPY = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "min": "minimum", "max": "maximum"}
_WHERE = """

def _where(test, positive, otherwise):
    return {0}.where({0}.isnan(test), {0}.nan, {0}.where(test > 0, positive, otherwise))"""


@attrs.frozen
class _Printer(CodePrinter):
    module: str

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.atom(base)}**{self.exponent(exponent)}"

    def function(self, name: str, args: Sequence[Expr]) -> str:
        prefix = "special" if name == "erf" else self.module
        return super().function(f"{prefix}.{_NUMPY.get(name, name)}", args)

    def conditional(self, test: Expr, positive: Expr, otherwise: Expr) -> str:
        return super().function("_where", [test, positive, otherwise])


@attrs.frozen(kw_only=True)
class Python(CodeRenderer):
    """A Python function, on numpy or JAX."""

    reserved: ClassVar = (*keyword.kwlist, "np", "jnp", "special", "float")

    jax: bool = eqdisc.option(False, "use jax.numpy")

    def printer(self, names: list[str]) -> _Printer:
        return _Printer(names, "jnp" if self.jax else "np")

    def render(self, model: eqdisc.Model) -> str:
        module, operators = self.printer([]).module, operators_in(model)
        lines = [_WHERE.format(module)] * ("where" in operators)
        for function in (functions := list(self.functions(model))):
            defaults = [f"{name}={value!r}" for name, value in function.constants.items()]
            lines += ["", "", *(f"# {line}" for line in function.comment)]
            lines.append(f"def {function.name}({', '.join([*function.inputs, *defaults])}):")
            lines += [f"    {x} = {module}.asarray({x}, dtype=float)" for x in function.inputs]
            lines += [f"    {local} = {text}" for local, text in function.steps]
            lines.append(f"    return {function.value}")
        for system in self.system_functions(model, functions, "{}[{}]", 0):
            lines += ["", "", f"def {system.name}({', '.join(system.arrays)}):"]
            lines.append(f"    return {module}.array([{', '.join(system.calls)}])")
        imports = ["import jax.numpy as jnp" if self.jax else "import numpy as np"]
        if "erf" in operators:
            imports.append(f"from {'jax.' * self.jax}scipy import special")
        return "\n".join([*imports, *lines, ""])
