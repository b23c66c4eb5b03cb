"""Genetic programming, on gplearn."""

from collections.abc import Iterator
from typing import ClassVar

import attrs

import eqdisc
lazy from eqdisc_gplearn.evolution import evolve

OPERATORS = ("add", "sub", "mul", "div", "sqrt", "log", "abs", "min", "max", "sin", "cos", "tan")


@attrs.frozen(kw_only=True)
class Gplearn:
    """Genetic programming, by gplearn."""

    supports: ClassVar = frozenset({"weights", "operators"})
    backend: ClassVar = "gplearn.genetic"

    function_set: tuple[str, ...] = eqdisc.option(
        ("add", "sub", "mul", "div", "sin", "cos", "log", "sqrt"),
        "the operators",
        choices=OPERATORS,
    )
    population_size: int = eqdisc.option(500, "programs in each generation", low=2)
    generations: int | None = eqdisc.option(
        None, "default: until a limit is reached", kind=int, low=1
    )
    tournament_size: int = eqdisc.option(20, "programs that compete to be a parent", low=1)
    parsimony_coefficient: float = eqdisc.option(0.002, "the penalty on length", low=0)
    p_crossover: float = eqdisc.option(0.7, "the chance of crossover", low=0, high=1)
    p_subtree_mutation: float = eqdisc.option(0.1, "the chance of a new subtree", low=0, high=1)
    p_hoist_mutation: float = eqdisc.option(0.05, "the chance of hoisting a subtree", low=0, high=1)
    p_point_mutation: float = eqdisc.option(0.1, "the chance of changing nodes", low=0, high=1)
    max_samples: float = eqdisc.option(
        1.0, "the share of rows that score a program", low=0.01, high=1
    )
    metric: str = eqdisc.option("rmse", "the loss", choices=("mean absolute error", "mse", "rmse"))

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:

        allowed = problem.knowledge.choose_operators(self.function_set, OPERATORS)
        return evolve(attrs.asdict(self) | {"function_set": allowed}, problem, run)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"gplearn": Gplearn}
