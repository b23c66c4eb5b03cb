"""Running a regressor: on the user's problem, or on a smaller one within a search."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib import import_module
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.contest import Contest
from eqdisc.contract import Proposal, Regressor
from eqdisc.errors import EqdiscError, MethodError
from eqdisc.expr import Const, Expr, Var, substitute
from eqdisc.intake import problem_of
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import evaluate
from eqdisc.problem import Problem, Rows
from eqdisc.run import Run

_GRACE = 0.1  # seconds in which a regressor that is out of time may hand over what it has


def load_backend(regressor: Regressor, run: Run) -> None:
    if backend := getattr(regressor, "backend", None):
        try:
            with run.off_the_clock():
                import_module(backend)
        except ImportError as error:
            raise MethodError(
                f"{run.registry.regressors.name_of(regressor)} cannot load its backend: {error}"
            ) from error


def search(regressor: Regressor, problem: Problem, run: Run) -> Contest:
    """The contest among a regressor's proposals. Ctrl-C ends it early, and marks the run."""
    contest, cutoff = Contest(problem, run.polish), math.inf
    if problem.schema.target.low == problem.schema.target.high or not problem.schema.inputs:
        _, y, weights = problem.sample(problem.n_rows)
        contest.offer(Proposal(Const(y[0] + np.average(y - y[0], weights=weights), free=True)))
        return contest
    try:
        for guess in problem.knowledge.guesses:
            contest.offer(Proposal(guess))
        with closing(proposal for proposal in regressor.propose(problem, run)) as proposals:
            for proposal in proposals:
                contest.offer(proposal)
                if contest.best is not None and contest.best.expr is not run.best:
                    run.best = contest.best.expr
                    run.on_pick(run.best)
                if run.seconds_left == 0:
                    cutoff = min(cutoff, time.monotonic() + _GRACE)
                if contest.best is not None and time.monotonic() > cutoff:
                    break
    except KeyboardInterrupt:
        if contest.best is None:
            raise
        run.interrupted = True
    except EqdiscError, MemoryError:
        raise
    except Exception as error:
        name = run.registry.regressors.name_of(regressor)
        raise MethodError(f"{name} failed: {type(error).__name__}: {error}") from error
    contest.settle(2 if run.seconds_left else 1)
    return contest


class Found(NamedTuple):
    front: list[Expr]
    """Over the outer problem's inputs, the likeliest first."""
    exact: bool
    finished: bool
    """Whether the regressor stopped by itself."""


def search_within(
    regressor: Regressor,
    outer: Problem,
    inputs: Sequence[Expr],
    rows: Rows,
    run: Run,
    share: float,
    guesses: Sequence[Expr] = (),
    lift: Callable[[Expr], Expr] | None = None,
) -> Found:
    """Seek `rows.y` as a function of `inputs`, which are formulas in the outer problem's inputs.

    Uses a `share` of what is left of the run. Rows that are not finite or have no weight
    are skipped.
    `guesses` may be given only if the inputs are the outer problem's own. `lift` makes an outer
    equation of a pick, so that progress and checkpoints need not wait for the end.
    """
    X = np.array([evaluate(expr, rows.X) for expr in inputs]).reshape(len(inputs), len(rows.y)).T
    usable = np.isfinite(X).all(axis=1) & np.isfinite(rows.y * rows.weights) & (rows.weights > 0)
    if usable.sum() < 3:
        return Found([], False, True)
    rows = Rows(X, rows.y, rows.weights).take(usable)
    names = [
        outer.schema.names[e.index] if isinstance(e, Var) else f"u{i}" for i, e in enumerate(inputs)
    ]
    problem, kept = problem_of(
        rows, names, Knowledge(outer.knowledge.operators, outer.knowledge.max_complexity)
    )
    if guesses and len(kept) == len(inputs):
        problem = attrs.evolve(
            problem, knowledge=attrs.evolve(outer.knowledge, guesses=tuple(guesses))
        )
    load_backend(regressor, run)
    used = [inputs[i] for i in kept]
    with run.share(share) as inner:
        if lift:
            inner.on_pick = lambda pick: run.on_pick(lift(substitute(pick, used)))
        contest = search(regressor, problem, inner)
        finished = not inner.expired
    front = [substitute(entry.candidate.expr, used) for entry in contest.contenders()]
    return Found(
        front, bool(contest.best and contest.best.is_exact and usable.mean() > 0.9), finished
    )
