"""Fast marginal likelihood maximisation (Tipping and Faul 2003) on a reduced system.

Each coefficient has a Gaussian prior with its own precision, which is infinite for a term that is
out. Each step makes the one change of precision that raises the evidence most.
"""

import numpy as np

from eqdisc.numerics import Array, ReducedSystem

_MIN_VARIANCE = 1e-20  # the target has a mean square of 1
_FIRST_VARIANCE = 0.1  # of the noise, as Tipping and Faul start it
_MAX_STEPS = 1000  # ends a cycle of adding and dropping one term
_MIN_GAIN = 1e-4  # in log evidence; a smaller step changes no term's place
_SETTLED = 1e-3  # the relative change of the noise, far inside its own uncertainty


def maximise_evidence(system: ReducedSystem, bar: float) -> tuple[Array, Array]:
    """Posterior means and standard deviations. A term needs a squared z-score of `bar`."""
    matrix, target = system.matrix, system.target
    precisions, variance = np.full(matrix.shape[1], np.inf), _FIRST_VARIANCE / bar
    for _ in range(_MAX_STEPS):
        means, variances, sparsity, quality = _posterior(matrix, target, precisions, variance)
        active = np.isfinite(precisions)
        with np.errstate(all="ignore"):
            relevant = (quality**2 > bar * sparsity) & (sparsity > 0)
            wanted = np.where(relevant, sparsity**2 / (quality**2 - sparsity), np.inf)
            gains = _evidence(wanted, sparsity, quality) - _evidence(precisions, sparsity, quality)
        gains = np.where(active & ~relevant, np.inf, np.nan_to_num(gains))

        determined = float(np.sum(1 - precisions[active] * variances[active]))
        estimate = max(
            system.squared_error(means) / max(system.rows - determined, 1), _MIN_VARIANCE
        )
        if gains.max() < _MIN_GAIN and abs(estimate / variance - 1) < _SETTLED:
            break
        precisions[gains.argmax()] = wanted[gains.argmax()]
        variance = estimate if active.any() or not relevant.any() else variance
    return means, np.sqrt(variances)


def _evidence(precisions: Array, sparsity: Array, quality: Array) -> Array:
    """Each term's share of the log evidence."""
    return 0.5 * (quality**2 / (precisions + sparsity) - np.log1p(sparsity / precisions))


def _posterior(
    matrix: Array, target: Array, precisions: Array, variance: float
) -> tuple[Array, Array, Array, Array]:
    """Means, variances, and each term's sparsity and quality factors with that term left out.

    The prior is stacked under the data and factored by QR, which stays accurate with little noise.
    """
    active, width = np.flatnonzero(np.isfinite(precisions)), matrix.shape[1]
    stacked = np.zeros((len(matrix) + len(active), width + 1))
    stacked[: len(matrix)] = np.column_stack([matrix, target]) / np.sqrt(variance)
    design = stacked[:, active].copy()
    design[len(matrix) :] = np.diag(np.sqrt(precisions[active]))
    basis, triangle = np.linalg.qr(design)
    projected = basis.T @ stacked
    unexplained = stacked - basis @ projected
    inverse = np.linalg.inv(triangle)

    means, variances = np.zeros(width), np.zeros(width)
    means[active], variances[active] = inverse @ projected[:, -1], np.square(inverse).sum(axis=1)
    sparsity = np.square(unexplained[:, :-1]).sum(axis=0)
    quality = unexplained[:, :-1].T @ unexplained[:, -1]
    sparsity[active] = 1 / variances[active] - precisions[active]
    quality[active] = means[active] / variances[active]
    return means, variances, sparsity, quality
