"""Fitting and scoring on every row, a block at a time and wherever the rows lie."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from eqdisc.data.likelihood import Likelihood
from eqdisc.data.problem import CHUNK_ROWS, Problem
from eqdisc.data.rows import Rows
from eqdisc.expr import Expr, free_constants, with_constants
from eqdisc.numerics import RESOLUTION, Array, Fit, evaluator, fit_constants, fit_within, minimise
from eqdisc.search.judge import Candidate, Judge

_PASSES, _REWEIGHTINGS = 5, 3  # few are needed, since a sample has brought the constants close
_ROWS_PER_CONSTANT = 2000  # in a chunk, or the work on its Gram matrix outweighs that on its rows
_SETTLED = 0.02  # a step's gain in chi-squared, below which it is within a seventh of an error


def mean_squared_errors(exprs: Sequence[Expr], problem: Problem) -> list[float]:
    def squared_errors(chunks: Iterator[Rows]) -> Array:
        totals, functions = np.zeros(len(exprs)), list(map(evaluator, exprs))
        with np.errstate(all="ignore"):
            for X, y, weights in chunks:
                residuals = (function(X) - y for function in functions)
                totals += [(residual * weights) @ residual for residual in residuals]
        return totals

    return (np.sum(problem.scan(squared_errors), axis=0) / problem.n_rows).tolist()


def fit_on_all_rows(candidate: Candidate, judge: Judge, problem: Problem) -> Candidate | None:
    """Carry on from a fit to the judge's sample. None if it is undefined on a row."""
    fit, scale, rows = candidate.fit, candidate.fit.scale, problem.n_rows
    noise = (
        None if judge.is_plain(candidate.misfit) else problem.likelihood.holding(candidate.misfit)
    )
    chunk = max(CHUNK_ROWS, _ROWS_PER_CONSTANT * len(fit.constants))
    least_gain = _SETTLED * (candidate.misfit.sigma / scale) ** 2 + rows * (RESOLUTION / 10) ** 2

    def refit(expr: Expr, passes: int = _PASSES) -> Fit:
        def linearise(values: Array) -> Array:
            gram = partial(_gram, with_constants(expr, values.tolist()), scale)
            return sum(
                problem.scan(lambda c: gram(_weighed(expr, noise, c)), chunk), np.zeros((1, 1))
            )

        start = np.array([slot.value for slot in free_constants(expr)])
        values, loss, information, gradient = minimise(
            linearise, start, max_passes=passes, least_gain=least_gain
        )
        rms = scale * math.sqrt(loss / rows)
        return Fit(with_constants(expr, values.tolist()), values, information, scale, rms, gradient)

    for _ in range(_REWEIGHTINGS if noise else 1):
        fit = fit_within(refit, fit.expr, problem.knowledge.bounds)
    if constrain := problem.knowledge.constrain:
        fit = constrain(fit, partial(refit, passes=1))
    return attrs.evolve(candidate, fit=fit, rows=rows) if fit.rms < math.inf else None


def _weighed(expr: Expr, noise: Likelihood | None, chunks: Iterator[Rows]) -> Iterator[Rows]:
    for rows in chunks:
        misfit = noise and noise.on(rows).misfit(expr)
        yield Rows(*(misfit.working or rows[:2]), misfit.weights) if misfit else rows


def _gram(expr: Expr, scale: float, chunks: Iterable[Rows]) -> Array:
    """The products of the slopes and the residual, in units of `scale`; 0 if there are no rows."""
    total = np.zeros((1, 1))
    with np.errstate(all="ignore"):
        for X, y, weights in chunks:
            fit = fit_constants(expr, X, y, weights, max_passes=1)
            corner = len(y) * (fit.rms / fit.scale) ** 2
            gram = np.block([[fit.information, fit.gradient[:, None]], [fit.gradient, corner]])
            total = total + gram * (fit.scale / scale) ** 2
    return total
