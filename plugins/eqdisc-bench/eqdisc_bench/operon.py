"""Operon (Burlacu, Kronberger and Kommenda 2020), as a peer to measure against."""

import math
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import ClassVar

import attrs
lazy import numpy
lazy from pyoperon.sklearn import SymbolicRegressor

import eqdisc
from eqdisc.expr import loosen, parse


@attrs.frozen
class Operon:
    """Genetic programming with fitted constants, by Operon."""

    backend: ClassVar = "pyoperon.sklearn"

    max_length: int = eqdisc.option(30, "the most nodes in a tree", low=3)

    @classmethod
    def missing(cls) -> str | None:
        return None if find_spec("pyoperon") else "pyoperon is not installed"

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:

        raw = problem.sample(2000, run.seed)
        scaling = eqdisc.Scaling.of(raw)
        X, y, _ = scaling.apply(raw)
        timed = run.deadline < math.inf
        model = SymbolicRegressor(
            allowed_symbols="add,sub,mul,div,constant,variable,sin,cos,exp,log,sqrt,square,tanh",
            objectives=["r2", "length"],
            optimizer_iterations=8,
            max_length=self.max_length,
            population_size=500,
            generations=10**6,
            max_evaluations=run.max_evaluations or (10**9 if timed else 10**6),
            max_time=max(round(run.seconds_left), 1) if timed else None,
            n_threads=run.threads,
            random_state=run.seed,
        ).fit(numpy.asfortranarray(X), y)
        names = [f"x{i}" for i in range(X.shape[1])]
        for member in sorted(model.pareto_front_, key=lambda member: member["mean_squared_error"]):
            with suppress(eqdisc.FormulaError):  # an infinite constant
                expr = parse(model.get_model_string(member["tree"], 12, names), names)
                yield eqdisc.Proposal(scaling.restore(loosen(expr, inside=True)))
