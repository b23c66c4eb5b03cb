"""Stepping gplearn a generation at a time, and reading its programs as expressions."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gplearn.genetic import SymbolicRegressor

from eqdisc import Problem, Proposal, Run, Scaling
from eqdisc.expr import Const, Expr, Var, call
from eqdisc.numerics import Array, evaluate

_ROWS = 2000  # enough to tell forms apart; the host refits on all
_MAX_LENGTH = 60  # nodes in a program that is proposed: longer ones are bloat, and slow to polish
_GUARD = 0.001  # gplearn's own: below it, a divisor or a logarithm's argument counts as zero
_PROGRESS = 0.99  # of the record at its length, under which a program is worth polishing
_UNLIMITED_GENERATIONS = 20  # gplearn's own default, for a run with no limit at all
_EXACT = 1e-12  # rounding error, on a target of size 1


def evolve(options: dict[str, Any], problem: Problem, run: Run) -> Iterator[Proposal]:
    raw = problem.sample(_ROWS, run.seed)
    scaling = Scaling.of(raw)
    X, y, weights = scaling.apply(raw)
    unlimited = run.deadline == math.inf and run.max_evaluations is None
    last = options["generations"] or (_UNLIMITED_GENERATIONS if unlimited else math.inf)
    model = SymbolicRegressor(
        **options, warm_start=True, low_memory=True, n_jobs=run.threads, random_state=run.seed
    )
    records = np.full(_MAX_LENGTH + 1, math.inf)  # the best fitness at each length or less
    for generation in itertools.count(1):
        with np.errstate(all="ignore"):
            model.set_params(generations=generation).fit(X, y, weights)
        run.spend(model.population_size)
        fresh = []
        for program in sorted(
            model._programs[-1], key=lambda p: np.nan_to_num(p.raw_fitness_, nan=math.inf)
        ):
            if (
                program.length_ <= _MAX_LENGTH
                and program.raw_fitness_ < _PROGRESS * records[program.length_]
            ):
                records[program.length_ :] = np.minimum(
                    records[program.length_ :], program.raw_fitness_
                )
                fresh.append(program.program)
        for nodes in fresh:
            yield from scaling.proposals(to_expr(iter(nodes), X), run)
        if run.expired or generation >= last or records[-1] < _EXACT:
            return


def to_expr(nodes: Iterator[Any], X: Array) -> Expr:
    """The next subtree of a prefix list. It equals gplearn's on `X`, guards included."""
    node = next(nodes)
    if isinstance(node, int | np.integer):
        return Var(node)
    if isinstance(node, float):
        return Const(node, free=True)
    args = [to_expr(nodes, X) for _ in range(node.arity)]
    if node.name == "sub":
        return args[0] - args[1]
    if node.name not in ("div", "log", "sqrt"):
        return call(node.name, *args)
    values = evaluate(args[-1], X)
    magnitude = args[-1] if (values >= 0).all() else call("abs", args[-1])
    if node.name == "sqrt":
        return call("sqrt", magnitude)
    fallback, clear = Const(node.name == "div"), np.abs(values) > _GUARD
    if not clear.any():
        return fallback
    plain = args[0] / args[1] if node.name == "div" else call("log", magnitude)
    return plain if clear.all() else call("where", magnitude - Const(_GUARD), plain, fallback)
