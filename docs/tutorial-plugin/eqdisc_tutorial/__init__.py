"""A regressor, a library and a renderer."""

from collections.abc import Iterator

import attrs

import eqdisc
from eqdisc.expr import Const, Expr, Printer, Var


@attrs.frozen
class OnePower:
    """Tries a power of each input in turn."""

    exponent: float = eqdisc.option(1.5, "where each exponent starts")

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:
        for index in range(len(problem.schema.inputs)):
            yield eqdisc.Proposal(1.0 * Var(index) ** Const(self.exponent, free=True))
            run.spend(1)
            if run.expired:
                return


@attrs.frozen
class Ratios:
    """Each input over each other one."""

    def count(self, schema: eqdisc.Schema) -> int:
        return len(schema.inputs) * (len(schema.inputs) - 1)

    def terms(self, schema: eqdisc.Schema) -> list[Expr]:
        inputs = [Var(index) for index in range(len(schema.inputs))]
        return [a / b for a in inputs for b in inputs if a != b]


class CaretPrinter(Printer):
    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.atom(base)}^{self.atom(exponent)}"


@attrs.frozen
class Carets:
    """Text with ^ for powers."""

    def render(self, model: eqdisc.Model) -> str:
        printer = CaretPrinter(model.schema.names)
        return "\n".join(printer.print(equation.numeric) for equation in model.equations)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"onepower": OnePower}


@eqdisc.hookimpl
def eqdisc_feature_libraries() -> dict[str, type]:
    return {"ratios": Ratios}


@eqdisc.hookimpl
def eqdisc_renderers() -> dict[str, type]:
    return {"carets": Carets}
