"""Rounding as noise of a known size: from the digits that a file kept, or from float32."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from eqdisc import Rows
from eqdisc.expr import Expr, inputs_of
from eqdisc.numerics import RESOLUTION, Array, evaluate, root_mean_square

_PROBES = 60  # values whose digits are counted: all end in a zero once in 1e60 columns
_MAX_DIGITS = 12  # more than this is a double's own rounding
_SINGLE_DIGITS = 7
_SINGLE_STEPS = 4  # of float32, since such data were mostly computed in it too
# An input such as a year or a dial's setting is short but exact. It counts as rounded only if it
# has nearly as many digits as the target, or so many that nobody chose it.
_LEAST_DIGITS, _FEWER_DIGITS, _UNCHOSEN_DIGITS = 4, 2, 6


class Rounding(NamedTuple):
    target: Array
    """The step between the values that each row's target could have taken."""
    inputs: dict[int, Array]

    @classmethod
    def of(cls, rows: Rows) -> Rounding | None:
        """None if no column has lost any digits."""
        digits, target = _steps(rows.y)
        inputs = {}
        for i, x in enumerate(rows.X.T):
            own, steps = _steps(x)
            is_unchosen = own >= _UNCHOSEN_DIGITS and steps.min() < 1
            if steps.any() and (is_unchosen or own >= max(digits - _FEWER_DIGITS, _LEAST_DIGITS)):
                inputs[i] = steps
        if not (inputs or target.any()):
            return None
        return cls(np.hypot(target, RESOLUTION * root_mean_square(rows.y)), inputs)

    def spreads(self, expr: Expr, X: Array, predicted: Array) -> Array:
        """The standard deviation that rounding gives each row's residual."""
        total = self.target
        for i in self.inputs.keys() & set(inputs_of(expr)):
            nudged = X.copy(order="F")
            nudged[:, i] += self.inputs[i]
            total = np.hypot(total, np.nan_to_num(evaluate(expr, nudged) - predicted))
        return total / math.sqrt(12)


def _steps(column: Array) -> tuple[int, Array]:
    """A column's significant digits, and the step of each value; 0 if it is not rounded."""
    digits, last_place, stride = 1, math.inf, max(len(column) // _PROBES, 1)
    for value in filter(None, column[::stride].tolist()):
        _, own, place = Decimal(repr(value)).normalize().as_tuple()
        digits, last_place = max(digits, len(own)), min(last_place, int(place))
        if digits > _MAX_DIGITS:
            break
    with np.errstate(all="ignore"):
        if digits > _SINGLE_DIGITS + 2 and (column.astype(np.float32) == column).all():
            return _SINGLE_DIGITS, _SINGLE_STEPS * np.spacing(
                np.abs(column, dtype=np.float32)
            ).astype(float)
        if digits > _MAX_DIGITS or last_place == math.inf:
            return digits, np.zeros(1)
        return digits, 10 ** np.maximum(np.floor(np.log10(np.abs(column))) + 1 - digits, last_place)
