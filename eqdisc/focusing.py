"""Searching many rows: on a sample, and then again with the rows that the pick gets wrong."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc.contract import Proposal, Regressor
from eqdisc.expr import Expr, Var
from eqdisc.numerics import choose_noise, evaluate
from eqdisc.problem import Problem, Rows
from eqdisc.run import Run
from eqdisc.searching import search_within

MANY_ROWS = 20_000
_SAMPLE, _HARD = 3000, 1000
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
            found = search_within(self.regressor, problem, inputs, rows, run, share, guesses)
            yield from map(Proposal, found.front)
            if run.expired or run.best is None:
                return
            guesses = (run.best, *found.front[:8])
            hard = _hard_rows(run.best, problem, sample)
            if len(hard.y) < 10 and found.finished:
                return
            rows = Rows(*(np.concatenate(pair) for pair in zip(sample, hard, strict=True)))


def _hard_rows(expr: Expr, problem: Problem, sample: Rows) -> Rows:
    """Some of the rows that the equation misses by far more than it does a typical row."""
    with np.errstate(all="ignore"):
        noise, misfit = choose_noise(
            sample.y, np.nan_to_num(evaluate(expr, sample.X)), sample.weights
        )

        def surprise(rows: Rows) -> np.ndarray:
            predicted = evaluate(expr, rows.X)
            squares = np.square(rows.y - predicted) * rows.weights
            return (
                squares
                if noise.floor == np.inf
                else squares / (1 + np.square(predicted / noise.floor))
            )

        typical = max(
            np.median(surprise(sample)) / 0.455,
            min(misfit.sigma, 1e-12 * np.abs(sample.y).max()) ** 2,
        )
        found, count = [], 0
        for chunk in problem.chunks():
            found.append(chunk.take(~(surprise(chunk) < _SURPRISE**2 * typical)))
            if (count := count + len(found[-1].y)) >= _HARD:
                break
    return Rows(*(np.concatenate(parts)[:_HARD] for parts in zip(*found, strict=True)))
