"""PySR, run in a worker process so that Julia never enters the user's."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from typing import ClassVar

import attrs

import eqdisc
lazy from eqdisc_pysr.request import search

BINARY = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "^"}
UNARY = ("sin", "cos", "tan", "exp", "log", "sqrt", "tanh", "sinh", "cosh", "atan", "abs")
PYTHON_VARIABLE = "EQDISC_PYSR_PYTHON"


@attrs.frozen(kw_only=True)
class Pysr:
    """Evolutionary search, by PySR and Julia."""

    supports: ClassVar = frozenset(
        {eqdisc.Capability.ISOLATED, eqdisc.Capability.WEIGHTS, eqdisc.Capability.OPERATORS}
    )

    # Operator names reach Julia's evaluator, so only those listed are accepted.
    function_set: tuple[str, ...] = eqdisc.option(
        ("add", "sub", "mul", "div", "sin", "cos", "exp", "log", "sqrt"),
        "the operators",
        choices=(*BINARY, *UNARY),
    )
    niterations: int | None = eqdisc.option(
        None, "default: until a limit is reached", kind=int, low=1
    )
    maxsize: int = eqdisc.option(30, "the most nodes in an expression", low=7)
    populations: int = eqdisc.option(15, "the number of populations", low=1)
    ncycles_per_iteration: int = eqdisc.option(380, "mutation rounds between migrations", low=1)
    python: str | None = eqdisc.option(
        None, f"the Python that has PySR; default: ${PYTHON_VARIABLE}, or this one", kind=str
    )

    @classmethod
    def missing(cls) -> str | None:
        if os.environ.get(PYTHON_VARIABLE) or find_spec("pysr"):
            return None
        return f"PySR is not installed: pip install pysr, or set {PYTHON_VARIABLE}"

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:
        if not self.python and (reason := self.missing()):
            raise eqdisc.PluginError(reason)
        allowed = problem.knowledge.choose_operators(self.function_set, (*BINARY, *UNARY))
        return search(attrs.evolve(self, function_set=allowed), problem, run)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"pysr": Pysr}
