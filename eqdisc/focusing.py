"""Searching many rows: on a sample, and then again with the rows that the pick gets wrong."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain

import attrs
import numpy as np

from eqdisc.contract import Proposal, Regressor
from eqdisc.expr import Expr, Var
from eqdisc.numerics import Array, choose_noise, evaluate
from eqdisc.problem import Problem, Rows
from eqdisc.run import Run
from eqdisc.searching import search_within

MANY_ROWS = 20_000
_SAMPLE, _HARD, _HARD_PER_CHUNK = 3000, 1000, 500
_SURPRISE = 6.0  # in robust standard deviations
_SHARES = (0.45, 0.6, 1.0)


@attrs.frozen
class OnHardRows:
    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        inputs = [Var(i) for i in range(len(problem.schema.inputs))]
        rows = sample = problem.sample(_SAMPLE, run.seed)
        guesses = problem.knowledge.guesses
        for share in _SHARES:
            found = search_within(
                self.regressor, problem, inputs, rows, run, share, guesses, lambda pick: pick
            )
            yield from map(Proposal, found.front)
            if run.expired or run.best is None:
                return
            guesses = (run.best, *found.front[:8])
            with run.off_the_clock() if problem.in_parts else nullcontext():
                hard = _hard_rows(run.best, problem, sample)
            if len(hard.y) < 10 and found.finished:
                return
            rows = Rows.joined([sample, hard])


def _hard_rows(expr: Expr, problem: Problem, sample: Rows) -> Rows:
    """Some of the rows that the equation misses by far more than it does a typical row."""
    with np.errstate(all="ignore"):
        predicted = np.nan_to_num(evaluate(expr, sample.X))
        noise, misfit = choose_noise(sample.y, predicted, sample.weights)
        typical = max(
            np.median(_surprise(expr, noise.floor, sample)) / 0.455,
            min(misfit.sigma, 1e-12 * np.abs(sample.y).max()) ** 2,
        )
    found = problem.scan(partial(_surprising, expr, noise.floor, _SURPRISE**2 * typical))
    hard = Rows.joined([sample.take(slice(0)), *chain(*found)])
    return hard.take(np.random.default_rng(0).permutation(len(hard.y))[:_HARD])


def _surprising(expr: Expr, floor: float, bar: float, chunks: Iterator[Rows]) -> list[Rows]:
    found, count = [], 0
    with np.errstate(all="ignore"):
        for chunk in chunks:
            which = np.flatnonzero(~(_surprise(expr, floor, chunk) < bar))
            found.append(chunk.take(which[:: len(which) // _HARD_PER_CHUNK + 1]))
            if (count := count + len(found[-1].y)) >= _HARD:
                break
    return found


def _surprise(expr: Expr, floor: float, rows: Rows) -> Array:
    predicted = evaluate(expr, rows.X)
    squares = np.square(rows.y - predicted) * rows.weights
    return squares if floor == np.inf else squares / (1 + np.square(predicted / floor))
