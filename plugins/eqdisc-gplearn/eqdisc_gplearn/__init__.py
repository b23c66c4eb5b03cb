"""Genetic programming, on gplearn."""

from collections.abc import Iterator
from typing import Any, ClassVar

import attrs

import eqdisc
lazy from eqdisc_gplearn.evolution import evolve

OPERATORS = ("add", "sub", "mul", "div", "sqrt", "log", "abs", "min", "max", "sin", "cos", "tan")
# More mutation than gplearn's own defaults, under which a population soon loses its variety.
_CHANCES = frozendict(
    p_crossover=0.7, p_subtree_mutation=0.1, p_hoist_mutation=0.05, p_point_mutation=0.1
)
_ROUNDING = 1e-12  # by which chances that should add up to 1 may exceed it


def _chance(name: str, change: str) -> Any:
    text = f"the chance of {change}; default: {_CHANCES[name]}, or less if the others leave less"
    return eqdisc.option(None, text, kind=float, low=0, high=1)


@attrs.frozen(kw_only=True)
class Gplearn:
    """Genetic programming, by gplearn."""

    supports: ClassVar = frozenset({eqdisc.Capability.WEIGHTS, eqdisc.Capability.OPERATORS})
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
    p_crossover: float | None = _chance("p_crossover", "crossover")
    p_subtree_mutation: float | None = _chance("p_subtree_mutation", "a new subtree")
    p_hoist_mutation: float | None = _chance("p_hoist_mutation", "hoisting a subtree")
    p_point_mutation: float | None = _chance("p_point_mutation", "changing nodes")
    max_samples: float = eqdisc.option(
        1.0, "the share of rows that score a program", low=0.01, high=1
    )
    metric: str = eqdisc.option("rmse", "the loss", choices=("mean absolute error", "mse", "rmse"))

    def __attrs_post_init__(self) -> None:
        if sum(getattr(self, name) or 0 for name in _CHANCES) > 1 + _ROUNDING:
            raise eqdisc.OptionError(f"{', '.join(_CHANCES)} must add up to at most 1")

    @property
    def chances(self) -> dict[str, float]:
        """Those that are given, and the others shrunk to fit in what is left."""
        given = {name: p for name in _CHANCES if (p := getattr(self, name)) is not None}
        others = {name: p for name, p in _CHANCES.items() if name not in given}
        room = min(max(1 - sum(given.values()), 0) / (sum(others.values()) or 1), 1)
        chances = given | {name: room * p for name, p in others.items()}
        return {name: p * (1 - 2 * _ROUNDING) for name, p in chances.items()}

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:
        allowed = problem.knowledge.choose_operators(self.function_set, OPERATORS)
        return evolve(attrs.asdict(self) | self.chances | {"function_set": allowed}, problem, run)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"gplearn": Gplearn}
