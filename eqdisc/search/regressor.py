"""Running a regressor: on the user's problem, or on a smaller one within a search."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib import import_module
from typing import NamedTuple, Protocol

import attrs
lazy import numpy as np

from eqdisc.errors import EqdiscError, MethodError
from eqdisc.expr import Const, Expr, Var, substitute, to_text
from eqdisc.knowledge import Knowledge
from eqdisc.plugin.protocols import Capability, Proposal, capabilities
from eqdisc.plugin.run import Run
lazy from eqdisc.columns import Table
lazy from eqdisc.data.intake import read_problem
lazy from eqdisc.data.likelihood import Likelihood
lazy from eqdisc.data.problem import Problem
lazy from eqdisc.data.rows import Rows
lazy from eqdisc.numerics import evaluate
lazy from eqdisc.search.contest import Contest

_GRACE = 0.1  # seconds in which a regressor that is out of time may hand over what it has
_LEAST_ROWS = 3  # a line goes through any two
_EXACT_SHARE = 0.9  # of the rows that must be usable, for an exact fit to them to count


class Regressor(Protocol):
    """A method. These class attributes are optional.

    `supports`: each `Capability` that it has.
    `backend`: a module that the host imports first, off the clock.
    `missing()`: a class method that says why the method cannot run here, or returns None.
    """

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        """Yield equations as they are found, until done or `run.expired`."""


def load_backend(regressor: Regressor, run: Run) -> None:
    if backend := getattr(regressor, "backend", None):
        try:
            with run.off_the_clock():
                import_module(backend)
        except ImportError as error:
            raise MethodError(
                f"{run.registry.regressors.name_of(regressor)} cannot load its backend: {error}"
            ) from error


def collect_proposals(regressor: Regressor, problem: Problem, run: Run) -> Contest:
    """The contest among a regressor's proposals. Ctrl-C ends it early, and marks the run."""
    verbatim, target = Capability.VERBATIM in capabilities(regressor), problem.schema.target
    contest, cutoff = Contest(problem, run.polish, verbatim), math.inf
    if (target.low == target.high or not problem.schema.inputs) and not verbatim:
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
                if run.is_overdue:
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
    likelihood: Likelihood | None = None,
) -> Found:
    """Seek `rows.y` as a function of `inputs`, which are formulas in the outer problem's inputs.

    Uses a `share` of what is left of the run, and skips rows that are not finite or have no weight.
    With `guesses`, the inputs must be the outer problem's own, and all its knowledge holds. `lift`
    makes an outer equation of a pick, so that progress and checkpoints need not wait for the end.
    """
    X = np.reshape([evaluate(expr, rows.X) for expr in inputs], (len(inputs), len(rows.y))).T
    usable = np.isfinite(X).all(axis=1) & np.isfinite(rows.y * rows.weights) & (rows.weights > 0)
    if usable.sum() < _LEAST_ROWS:
        return Found([], False, True)
    X, y, weights = Rows(X, rows.y, rows.weights).take(usable)
    names, known = outer.schema.names, outer.knowledge
    own = {names[e.index] if isinstance(e, Var) else f"({to_text(e, names)})": e for e in inputs}
    table = Table({name: X[:, inputs.index(e)] for name, e in own.items()}, {}, named=True)
    problem = read_problem(table, y, {"sample_weight": weights}, None if own else []).problem
    used = [own[name] for name in problem.schema.names]
    if len(used) < len(inputs):  # an input is constant on these rows, and the rest have moved up
        guesses = ()
    problem = attrs.evolve(
        problem,
        knowledge=attrs.evolve(known, guesses=tuple(guesses))
        if guesses
        else Knowledge(known.operators, known.max_complexity),
        likelihood=likelihood or outer.likelihood.within(same_target=False),
    )
    load_backend(regressor, run)
    with run.share(share) as inner:
        if lift:
            inner.on_pick = lambda pick: run.on_pick(lift(substitute(pick, used)))
        contest = collect_proposals(regressor, problem, inner)
        finished = not inner.expired
    front = [substitute(entry.candidate.expr, used) for entry in contest.contenders()]
    exact = bool(contest.best and contest.best.is_exact and usable.mean() > _EXACT_SHARE)
    return Found(front, exact, finished)
