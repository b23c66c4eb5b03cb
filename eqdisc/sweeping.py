"""Fitting and scoring on every row, a block at a time and wherever the rows lie."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import attrs
import numpy as np

from eqdisc.expr import Expr, with_constants
from eqdisc.judging import Candidate
from eqdisc.numerics import RESOLUTION, Array, Fit, NoiseModel, evaluate, fit_constants
from eqdisc.problem import Problem, Rows

_MAX_PASSES = 5
_SETTLED = 0.02  # a step's gain in chi-squared


def mean_squared_errors(exprs: Sequence[Expr], problem: Problem) -> list[float]:
    totals = np.sum(problem.scan(partial(_squared_errors, exprs)), axis=0)
    return (totals / problem.n_rows).tolist()


def _squared_errors(exprs: Sequence[Expr], chunks: Iterator[Rows]) -> Array:
    totals = np.zeros(len(exprs))
    with np.errstate(all="ignore"):
        for X, y, weights in chunks:
            for i, expr in enumerate(exprs):
                residual = evaluate(expr, X)
                residual -= y
                totals[i] += (residual * weights) @ residual
    return totals


def fit_on_all_rows(candidate: Candidate, problem: Problem) -> Candidate | None:
    """Gauss-Newton steps from a fit to a sample. None if it is undefined on a row."""
    noise, sigma, scale = candidate.noise, candidate.misfit.sigma, candidate.fit.scale
    anchors = problem.knowledge.anchor_rows(candidate.misfit.weights.mean() * problem.n_rows)
    expr, constants, best = candidate.expr, candidate.fit.constants, None
    for _ in range(_MAX_PASSES):
        anchored = _gram(expr, NoiseModel(), sigma, scale, (Rows(*own) for own in anchors))
        gram = sum(problem.scan(partial(_gram, expr, noise, sigma, scale)), anchored)
        variance, information, gradient = (
            gram[-1, -1] / problem.n_rows,
            gram[:-1, :-1],
            gram[-1, :-1],
        )
        rms = scale * math.sqrt(variance)
        if not rms < (1.01 * best.rms if best else math.inf):
            break
        best = Fit(expr, constants, information, scale, rms, gradient)
        norms = np.sqrt(np.diag(information)) + 1e-300
        step = (
            np.linalg.lstsq(information / norms / norms[:, None], gradient / norms, 1e-13)[0]
            / norms
        )
        if not step @ gradient > _SETTLED * variance + problem.n_rows * RESOLUTION**2 / 100:
            break
        constants = constants + step
        expr = with_constants(expr, constants.tolist())
    if best is None:
        return None
    if not (noise.heavy_tailed or noise.sigma):
        sigma = math.hypot(best.rms, RESOLUTION * scale)
    misfit = attrs.evolve(candidate.misfit, sigma=sigma)
    return attrs.evolve(candidate, fit=best, misfit=misfit, rows=problem.n_rows)


def _gram(
    expr: Expr, noise: NoiseModel, sigma: float, scale: float, chunks: Iterator[Rows]
) -> Array:
    """The products of the slopes and the residual, in units of `scale`; 0 if there are no rows."""
    total = np.zeros((1, 1))
    with np.errstate(all="ignore"):
        for X, y, weights in chunks:
            if noise.heavy_tailed or noise.floor < math.inf:
                weights = noise.reweigh(y, evaluate(expr, X), weights, sigma)
            fit = fit_constants(expr, X, y, weights, max_passes=1)
            corner = len(y) * (fit.rms / fit.scale) ** 2
            gram = np.block([[fit.information, fit.gradient[:, None]], [fit.gradient, corner]])
            total = total + gram * (fit.scale / scale) ** 2
    return total
