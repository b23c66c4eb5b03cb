"""The Kalman filter and smoother, a measurement at a time (Durbin and Koopman's univariate form).

Step `i` ends at node `i`. It carries the states by `carry[:, :, i]`, and adds independent jolts
of variance `jolts[stage, state, i]` along `responses[:, stage, state, i]`. A variance of NaN marks
a state that was not measured.
"""

import math

from eqdisc.numerics.jit import Array, helper, kernel


@helper
def _sandwich(carry: Array, matrix: Array, work: Array) -> None:
    """Replace the symmetric `matrix` with `carry @ matrix @ carry.T`."""
    size = len(matrix)
    for a in range(size):
        for b in range(size):
            total = 0.0
            for k in range(size):
                total += carry[a, k] * matrix[k, b]
            work[a, b] = total
    for a in range(size):
        for b in range(a + 1):
            total = 0.0
            for k in range(size):
                total += work[a, k] * carry[b, k]
            matrix[a, b] = matrix[b, a] = total


@kernel
def find_gains(
    carry: Array,
    responses: Array,
    jolts: Array,
    noise: Array,
    restarts: Array,
    prior: Array,
    work: Array,
    gains: Array,
    variances: Array,
    covariances: Array,
) -> None:
    """Each measurement's gain and predicted variance; each node's covariance before and after."""
    size, now, step = len(prior), work[0], work[1]
    for i in range(len(restarts)):
        for a in range(size):
            for b in range(size):
                step[a, b] = carry[a, b, i]
                now[a, b] = prior[a] * (a == b) if restarts[i] else now[a, b]
        if not restarts[i]:
            _sandwich(step, now, work[2])
            for stage in range(len(jolts)):
                for j in range(size):
                    for a in range(size if jolts[stage, j, i] > 0 else 0):
                        weight = jolts[stage, j, i] * responses[a, stage, j, i]
                        for b in range(size):
                            now[a, b] += weight * responses[b, stage, j, i]
        for a in range(size):
            for b in range(size):
                covariances[0, i, a, b] = now[a, b]
        for j in range(size):
            variances[i, j] = variance = max(now[j, j], 0.0) + noise[i, j]
            if variance == variance:
                for a in range(size):
                    gains[i, j, a], step[0, a] = now[a, j] / variance, now[a, j]
                for a in range(size):
                    for b in range(a + 1):
                        now[a, b] = now[b, a] = now[a, b] - gains[i, j, a] * step[0, b]
                for a in range(size):  # the same, without the cancellation
                    now[a, j] = now[j, a] = gains[i, j, a] * noise[i, j]
        for a in range(size):
            for b in range(size):
                covariances[1, i, a, b] = now[a, b]


@kernel
def whiten(
    carry: Array,
    gains: Array,
    variances: Array,
    restarts: Array,
    data: Array,
    work: Array,
    columns: Array,
    filtered: Array,
) -> None:
    """Turn columns of pushes into the standardised errors of prediction that they leave.

    The last column is filtered with the data, and its estimates are kept; the others with zeros.
    """
    size, width, now = columns.shape[1], columns.shape[2], work
    for i in range(len(restarts)):
        for a in range(size):
            for b in range(0 if restarts[i] else size):
                weight = carry[a, b, i]
                for k in range(width):
                    columns[i, a, k] += weight * now[b, k]
        for a in range(size):
            for k in range(width):
                now[a, k] = 0.0 if restarts[i] else columns[i, a, k]
        for j in range(size):
            measured = variances[i, j] == variances[i, j]
            for k in range(width):
                columns[i, j, k] = -now[j, k] if measured else 0.0
            if measured:
                columns[i, j, width - 1] += data[i, j]
                for a in range(size):
                    gain = gains[i, j, a]
                    for k in range(width):
                        now[a, k] += gain * columns[i, j, k]
                scale = 1 / math.sqrt(variances[i, j])
                for k in range(width):
                    columns[i, j, k] *= scale
        for a in range(size):
            filtered[i, a] = now[a, width - 1]


@kernel
def look_back(
    carry: Array,
    responses: Array,
    jolts: Array,
    noise: Array,
    restarts: Array,
    gains: Array,
    variances: Array,
    errors: Array,
    work: Array,
    pulls: Array,
    shares: Array,
) -> None:
    """The smoother's backward pass. A node's covariance times its pull corrects its estimate.

    If `shares` is not empty, it takes for each measurement (0) and each step's jolts (1) the share
    of their variance that later data found (0), and the share expected (1). Half the second less
    the first is the slope of the misfit in the log of that variance.
    """
    size, scored = pulls.shape[1], len(shares) > 0
    curvature, step, pull, spare = work[0], work[1], work[3, 0], work[4, 0]
    for i in range(len(restarts) - 1, -1, -1):
        if i == len(restarts) - 1 or restarts[i + 1]:
            for a in range(size):
                pull[a] = 0.0
                for b in range(size):
                    curvature[a, b] = 0.0
        for a in range(size):
            pulls[i, a] = pull[a]
        for j in range(size - 1, -1, -1):
            if variances[i, j] == variances[i, j]:
                found, expected = errors[i, j] / math.sqrt(variances[i, j]), 1 / variances[i, j]
                for a in range(size):
                    found -= gains[i, j, a] * pull[a]
                pull[j] += found
                if scored:
                    for a in range(size):
                        spare[a] = 0.0
                        for b in range(size):
                            spare[a] += curvature[a, b] * gains[i, j, b]
                        expected += spare[a] * gains[i, j, a]
                    for a in range(size):
                        curvature[a, j] -= spare[a]
                        curvature[j, a] -= spare[a]
                    curvature[j, j] += expected
                    shares[0, 0, i, j] = noise[i, j] * found * found
                    shares[0, 1, i, j] = noise[i, j] * expected
        for stage in range(len(jolts) if scored else 0):
            for j in range(size):
                found = expected = 0.0
                for a in range(size if jolts[stage, j, i] > 0 else 0):
                    found += responses[a, stage, j, i] * pull[a]
                    for b in range(size):
                        both = responses[a, stage, j, i] * responses[b, stage, j, i]
                        expected += both * curvature[a, b]
                shares[1, 0, i, j] += jolts[stage, j, i] * found * found
                shares[1, 1, i, j] += jolts[stage, j, i] * expected
        for a in range(size):
            spare[a] = 0.0
            for b in range(size):
                step[a, b] = carry[b, a, i]
                spare[a] += step[a, b] * pull[b]
        for a in range(size):
            pull[a] = spare[a]
        if scored:
            _sandwich(step, curvature, work[2])
