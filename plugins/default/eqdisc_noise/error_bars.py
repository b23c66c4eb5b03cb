"""The covariance of a fit's constants under its noise model.

A fit sets the sum of each row's score to zero. The constants' covariance is then the sandwich
`inv(A) @ B @ inv(A)`, where `A` is how that sum moves with them, and `B` is its own covariance.
"""

import math

import numpy as np

from eqdisc import Misfit, Rows, Uncertainty
from eqdisc.numerics import Array, Fit, evaluate, jacobian, root_mean_square
from eqdisc_noise.details import Details
from eqdisc_noise.deviance import Variance
from eqdisc_noise.families import Student
from eqdisc_noise.input_errors import shifted
from eqdisc_noise.series import MAX_MEMORY, Memory

_DOUBTED = 3.0  # standard errors by which the rows' own scatter must exceed the model's
_SHIFT = 1.5  # times the typical residual over the fifth root of the rows, to measure `A`
_MOST_CHECKED = 2e8  # constants squared, times rows: a tenth of a second. Only groups have more.
_LEAST_FREEDOM = 2  # below it, Student's t has no variance
_MAX_LEVERAGE = 0.9  # a row that a fit must meet shows nothing of its own error


def error_bars(
    fit: Fit, misfit: Misfit, sample: Rows, rows: int, sigma: float | None, checked: bool
) -> Uncertainty:
    """`fit` is to so many `rows`. `sigma` is the target's error, if it is known.

    Unless `checked`, the model is taken at its word.
    """
    details: Details = misfit.details
    (X, y), slots, model = misfit.working or sample[:2], len(fit.constants), details.choice.model
    kept = len(y) - (
        0 if misfit.outliers is None or not details.is_linear else int(misfit.outliers.sum())
    )
    roots, freedom = np.sqrt(misfit.weights), max(round(rows * kept / len(y)) - slots, 1)
    residual = roots * (y - evaluate(fit.expr, X))
    if misfit.support == "binary" or sigma or not details.is_linear:
        scale = misfit.sigma
    else:  # Pearson's estimate, which unlike the deviance's holds whatever the distribution
        scale = math.hypot(
            root_mean_square(residual), misfit.sigma * misfit.is_exact / math.sqrt(rows)
        )
        scale = fit.rms if rows > len(y) and misfit.weights is sample.weights else scale
        scale = (scale or misfit.sigma) * math.sqrt(rows / freedom)
    if misfit.support == "zero or more":  # a zero says little of the noise's size
        freedom = max(round(freedom * float(np.mean(y > 0))), _LEAST_FREEDOM)
    covariance = fit.covariance(scale)

    checked &= slots**2 * len(y) < _MOST_CHECKED
    if checked and slots and not misfit.is_exact and np.isfinite(covariance).all():
        # In these axes the model's own covariance is the identity.
        spectrum, axes = np.linalg.eigh(
            covariance / np.outer(*[sizes := np.sqrt(np.diag(covariance))] * 2)
        )
        unit = sizes[:, None] * axes * np.sqrt(spectrum.clip(0))
        slopes = jacobian(fit.expr, X) @ unit * (roots / scale * math.sqrt(rows / len(y)))[:, None]
        if np.isfinite(slopes).all():
            spread, excess = _score_spread(slopes, residual / scale, details, bool(sigma)), 1.0
            if details.memory:
                spread, excess, freedom = _correlated(spread, slopes, details.memory, rows)
            inverse = np.linalg.pinv(
                _response(fit, misfit, sample, slopes, unit / scale * math.sqrt(rows / len(y)))
            )
            covariance, scale = (
                unit @ inverse @ spread @ inverse.T @ unit.T,
                scale * math.sqrt(excess),
            )

    variance = model.variance(sample.y) if hasattr(model, "variance") else Variance()
    if misfit.working or not hasattr(model, "variance"):  # the weights say nothing of a new row
        scale = root_mean_square(np.sqrt(sample.weights) * (sample.y - details.predicted))
    matrix = tuple(map(tuple, covariance.tolist()))
    heavy, known = isinstance(model, Student), bool(sigma) or misfit.support == "binary"
    return Uncertainty(
        matrix, scale, freedom, variance.floor, heavy, known, variance.power, misfit.support
    )


def _score_spread(slopes: Array, residual: Array, details: Details, known: bool) -> Array:
    """`B`: the model's own, unless the rows show that it is too small."""
    modelled, leverage = slopes.T @ slopes, np.square(slopes).sum(axis=1).clip(0, _MAX_LEVERAGE)
    scores = slopes * (residual / np.sqrt(1 - leverage))[:, None]
    seen = scores.T @ scores
    if not details.is_linear or details.doubts:
        return seen
    # The spread that the ratio of the two would have, were the errors Gaussian.
    chance = np.sqrt(2 * np.sum(slopes**4, axis=0)) / np.diag(modelled)
    is_doubted = np.diag(seen) > np.diag(modelled) * (1 + _DOUBTED * chance)
    return seen if is_doubted.any() and not known else modelled


def _correlated(
    spread: Array, slopes: Array, memory: Memory, rows: int
) -> tuple[Array, float, int]:
    """`B` for correlated errors; how much the residual understates them; and the freedom left."""
    count, slots = slopes.shape
    # A fit takes some of the memory out of its residual (Kendall's correction, for each constant).
    # Only slow terms do: a level or a trend counts as 1, and a quick cycle as nearly 0.
    slow = np.clip(np.vdot(slopes, memory.correlated(slopes)) / memory.inflation, 1, slots)
    share = min(memory.share + (1 + slow + (2 + slow) * memory.share) / count, MAX_MEMORY)
    shared = slopes.T @ memory._replace(share=share).correlated(slopes)
    excess = (count - slots) / max(count - np.trace(shared), count / 2)
    sampled = count / rows  # neighbours in the table are more alike than those in a sample of it
    whole = share / (sampled + share * (1 - sampled))
    inflation, seen = (memory._replace(share=own).inflation for own in (whole, share))
    gain = excess * inflation / seen * np.trace(spread) / slots
    return shared * gain, excess, max(round(rows / inflation - slow), _LEAST_FREEDOM)


def _response(fit: Fit, misfit: Misfit, sample: Rows, slopes: Array, unit: Array) -> Array:
    """`A`. It is the identity, less what weights that follow the residual or noisy inputs take."""
    details: Details = misfit.details
    response = np.eye(slopes.shape[1])
    if not details.is_linear:
        residual, model = sample.y - details.predicted, details.choice.model
        spreads = (
            np.sqrt(model.variance(sample.y)(details.predicted) / sample.weights)
            if hasattr(model, "variance")
            else 1.0
        )
        shift = _SHIFT * np.median(np.abs(residual / spreads)) * spreads / len(residual) ** (1 / 5)
        up, down = (
            model.misfit(sample.y, details.predicted - s, sample.weights).weights * (residual + s)
            for s in (shift, -shift)
        )
        steepness = (up - down) / (2 * shift) / misfit.weights
        response -= slopes.T @ (slopes * (1 - steepness)[:, None])
    for i, doubt in details.doubts.items():
        assert misfit.working
        up, down = (jacobian(fit.expr, shifted(misfit.working[0], i, s)) for s in (doubt, -doubt))
        blur = np.nan_to_num((up - down) / 2) @ unit * np.sqrt(misfit.weights)[:, None]
        response -= blur.T @ blur
    return response
