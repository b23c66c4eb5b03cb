"""Searching many rows: on a sample, and then again with the rows that the pick gets wrong."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
from eqdisc.expr import Expr, Var
from eqdisc.numerics import RESOLUTION, Array, evaluate

MANY_ROWS = 20_000  # up to here, a regressor's own sample is a fair part of the table
_SAMPLE, _HARD, _HARD_PER_CHUNK = 3000, 1000, 500  # rows: together, as many as `hybrid` draws on
_FEW_HARD = 10  # fewer rows than this are no regime
_SURPRISE = 6.0  # in robust standard deviations
_MEDIAN_SQUARE = 0.455  # of a standard Gaussian
_SHARES = (0.45, 0.6, 1.0)  # of the time that is left, for each round
_BANDS = 60  # of 50 rows each
_GUESSES = 8  # of one round's front, that start the next


@attrs.frozen
class OnHardRows:
    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        inputs = [Var(i) for i in range(len(problem.schema.inputs))]
        rows = sample = problem.sample(_SAMPLE, run.seed)
        guesses = problem.knowledge.guesses
        for share in _SHARES:
            found = search_within(
                self.regressor,
                problem,
                inputs,
                rows,
                run,
                share,
                guesses,
                lambda pick: pick,
                problem.likelihood.within(same_target=True),
            )
            yield from map(Proposal, found.front)
            if run.expired or run.best is None:
                return
            guesses = (run.best, *found.front[:_GUESSES])
            with run.off_the_clock() if problem.in_parts else nullcontext():
                hard = _hard_rows(run.best, problem, sample)
            if len(hard.y) < _FEW_HARD and found.finished:
                return
            rows = Rows.joined([sample, hard])


def _hard_rows(expr: Expr, problem: Problem, sample: Rows) -> Rows:
    """Some of the rows that the equation misses by far more than it does a typical row."""
    misfit = problem.likelihood.on(sample).misfit(expr)
    if misfit.support not in ("real", "positive"):  # there, a large error is no surprise
        return sample.take(slice(0))
    # The noise may grow with the prediction, so each band of predictions has its usual weight.
    levels, weights = np.abs(evaluate(expr, sample.X)), misfit.weights / sample.weights
    bands = np.array_split(levels.argsort(), _BANDS)
    growth = tuple(np.array([np.median(own[band]) for band in bands]) for own in (levels, weights))
    with np.errstate(all="ignore"):
        typical = np.median(_surprise(expr, growth, sample)) / _MEDIAN_SQUARE
    typical = max(typical, (10 * RESOLUTION * np.abs(sample.y).max()) ** 2 * growth[1].max())
    found = problem.scan(partial(_surprising, expr, growth, _SURPRISE**2 * typical))
    hard = Rows.joined([sample.take(slice(0)), *chain(*found)])
    return hard.take(np.random.default_rng(0).permutation(len(hard.y))[:_HARD])


def _surprising(
    expr: Expr, growth: tuple[Array, ...], bar: float, chunks: Iterator[Rows]
) -> list[Rows]:
    found, count = [], 0
    with np.errstate(all="ignore"):
        for chunk in chunks:
            which = np.flatnonzero(~(_surprise(expr, growth, chunk) < bar))
            found.append(chunk.take(which[:: len(which) // _HARD_PER_CHUNK + 1]))
            if (count := count + len(found[-1].y)) >= _HARD:
                break
    return found


def _surprise(expr: Expr, growth: tuple[Array, ...], rows: Rows) -> Array:
    """`growth` has sizes of the prediction, and the weight of a row at each."""
    predicted, (levels, weights) = evaluate(expr, rows.X), growth
    squares = np.square(rows.y - predicted) * rows.weights
    return squares * (
        np.interp(np.abs(predicted), levels, weights) if np.ptp(weights) else weights[0]
    )
