"""The audit of a rough fit: how it would do on a row that it had not seen, or just outside them.

Where a form leaves much unexplained, a gain in its loss is as likely to come from a term that bends
to a few rows, or that runs away beside them. A form that fits closely is taken at its word.
"""

import math
from typing import Any, NamedTuple

from eqdisc.numerics.jit import Array, helper
from eqdisc.numerics.least_squares import Data, dot
from eqdisc_hybrid.forms.bench import Bench, fit, output_register
from eqdisc_hybrid.forms.snaps import invert_gram

_MAX_LEVERAGE = 0.95  # nearer to 1, a row's error is lost in the fit's own tolerance
_MAX_WILDNESS = 0.25  # of the loss: a form that runs away must fit this much better than tame ones


class Audit(NamedTuple):
    rough_loss: float
    """Forms with a greater loss are audited. It is infinite if none is."""
    probes: Data
    """Points a little outside the data."""
    middle: float
    reach: float
    """A tame form stays within `reach` of `middle` at the probes."""


@helper
def _wildness(minimise: Any, form: Array, audit: Audit, bench: Bench) -> float:
    """From 0 for a tame form, to 1 for one that goes twice the reach or is undefined."""
    fit(minimise, form, audit.probes, bench, 0, math.inf)
    values, farthest = bench.work.values[output_register(bench)], 1.0
    for i in range(len(audit.probes.target)):
        distance = abs(values[i] - audit.middle) / audit.reach
        farthest = max(farthest, distance) if distance < 2 else 2.0
    return farthest - 1


@helper
def audited_loss(
    minimise: Any, form: Array, audit: Audit, data: Data, bench: Bench, scratch: Array
) -> float:
    """The loss with each row left out of the fit in turn (PRESS), raised if the form is wild.

    The bench is left as after a fit of the form.
    """
    wildness = _wildness(minimise, form, audit, bench)
    loss = fit(minimise, form, data, bench, 1, math.inf)
    slots, rows = invert_gram(form, bench), len(data.target)
    covariance, jacobian = bench.work.grams[1], bench.work.jacobian
    leverage, partial = scratch[0], scratch[1]
    for i in range(rows):
        leverage[i] = 0.0
    for j in range(slots):
        slope = jacobian[j]
        for i in range(rows):
            partial[i] = covariance[j, j] * slope[i]
        for k in range(j):
            weight, other = 2 * covariance[j, k], jacobian[k]
            for i in range(rows):
                partial[i] += weight * other[i]
        for i in range(rows):
            leverage[i] += partial[i] * slope[i]
    for i in range(rows):
        partial[i] = jacobian[slots, i] / (1 - min(max(leverage[i], 0.0), _MAX_LEVERAGE))
    left_out = dot(partial, partial, rows) / rows
    return (left_out if left_out > loss else loss) * (1 + _MAX_WILDNESS * wildness)
