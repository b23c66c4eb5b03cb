"""The one rule that trades fit against size: the shortest description of the data wins.

A description sends a form, then its constants to the digits that matter, then the errors. Its
length is in nats, which are natural logarithms: one nat shorter is e times as probable.
"""

import math

import numpy as np

from eqdisc.expr import structure_nats
from eqdisc.numerics.fitting import Fit
from eqdisc.numerics.jit import Array

RESOLUTION = 1e-13
"""Residuals below this share of the target are rounding error, and all count alike."""

# Choosing a form fits the noise too. This much of it counts as one constant: the cost of a term.
_NATS_PER_FREEDOM = 7.0
_LEAST_SPARE_ROWS = 0.5  # keeps the cost finite for a form with as many freedoms as rows


def description_nats(misfit: float, structure: float, digits: Array, rows: float) -> float:
    """The length of a whole description.

    `misfit` is the errors' negative log likelihood, such as `gaussian_nats`; `structure` is the
    form's `structure_nats`; `digits` has each constant's `digit_nats`. Where errors are
    correlated, `rows` and the misfit should count the independent ones.
    """
    freedom = len(digits) + structure / _NATS_PER_FREEDOM
    # The correction of AICc: a residual means little once few rows are left over.
    few_rows = freedom * (freedom + 1) / max(rows - freedom - 1, _LEAST_SPARE_ROWS)
    return misfit + structure + float(np.sum(digits)) + few_rows


def gaussian_nats(rms: float, rows: float) -> float:
    """What it takes to send `rows` Gaussian errors with this root mean square."""
    return rows * (math.log(rms) + 0.5 * math.log(2 * math.pi * math.e))


def digit_nats(constants: Array, precisions: Array) -> Array:
    """What it takes to write each constant down to its standard error, which is 1/`precisions`."""
    return np.log1p(np.abs(constants) * precisions / math.sqrt(3))


def fit_nats(fit: Fit, rows: int, inputs: int, resolution: float = RESOLUTION) -> float:
    """`description_nats` for a least-squares fit. `resolution` is a share of the target."""
    sigma = math.hypot(fit.rms, resolution * fit.scale)
    if not sigma < math.inf:
        return math.inf
    digits = digit_nats(fit.constants, fit.precisions(sigma))
    structure = structure_nats(fit.expr, inputs)
    return description_nats(gaussian_nats(sigma, rows), structure, digits, rows)
