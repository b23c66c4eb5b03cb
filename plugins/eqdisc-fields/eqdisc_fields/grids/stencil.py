"""A derivative or an interpolation along one axis, from one line of points to another."""

import math
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy import fft, sparse

from eqdisc import DataError
from eqdisc.numerics import Array

SPECTRAL = "spectral"
_DENSE_POINTS = 192  # on a shorter axis, a matrix product is faster than a pair of FFTs
_EVEN_CELLS = 0.01  # how far, in cells, single precision may move the points of an even line


def is_even(line: Array) -> bool:
    ruled = np.linspace(line[0], line[-1], len(line))
    return bool(np.abs(line - ruled).max() <= _EVEN_CELLS * abs(ruled[1] - ruled[0]))


def span(line: Array) -> float:
    """The length of a periodic axis, whose last point is one step short of its first."""
    return float(abs(line[-1] - line[0] + (line[1] - line[0] + line[-1] - line[-2]) / 2))


def points_in(line: Array, period: float) -> int:
    """How many points there are before a periodic line starts to repeat itself."""
    return int((np.abs(line - line[0]) < period - abs(line[1] - line[0]) / 4).sum())


def along(matrix: Any, values: Array, axis: int) -> Array:
    """A dense or sparse matrix applied along an axis, which is counted from the last."""
    if isinstance(matrix, np.ndarray) and axis == -1:
        return (values.reshape(-1, values.shape[-1]) @ matrix.T).reshape(*values.shape[:-1], -1)
    if isinstance(matrix, np.ndarray) and axis == -2:
        return matrix @ values
    turned = values.swapaxes(0, axis)
    result = matrix @ turned.reshape(len(turned), -1)
    return result.reshape(-1, *turned.shape[1:]).swapaxes(0, axis)


@attrs.frozen(eq=False, slots=False)
class Stencil:
    """Centred, and NaN wherever it would reach land or pass an open edge."""

    source: Array
    target: Array
    """The same object as `source`, unless the lines are staggered."""
    axis: int
    order: int
    """Of the derivative; 0 interpolates."""
    accuracy: int | str
    period: float | None
    one_sided: bool = False
    """Shift the stencil at an edge, in place of giving NaN."""

    def __call__(self, values: Array) -> Array:
        if self.accuracy != SPECTRAL or len(self.source) <= _DENSE_POINTS:
            return along(self._matrix, values, self.axis)
        return self._by_fft(values.swapaxes(self.axis, -1)).swapaxes(self.axis, -1)

    @cached_property
    def count(self) -> int:
        """Of the source's distinct points."""
        return points_in(self.source, self.period) if self.period else len(self.source)

    @cached_property
    def response(self) -> Array:
        """What a spectral derivative multiplies each wave of `rfft` by."""
        assert self.period
        step = math.copysign(self.period / self.count, self.source[1] - self.source[0])
        waves = 2j * np.pi * fft.rfftfreq(self.count, step)
        return waves**self.order * np.exp(waves * (self.target[0] - self.source[0]))

    @cached_property
    def band(self) -> tuple[Array, Array]:
        """For each point of the target, its first point of the source, and its weights."""
        count, width, source = self.count, self._width, self.source
        rising = math.copysign(1, source[1] - source[0])
        nearest = np.searchsorted(source * rising, self.target * rising)
        centred = nearest - width // 2
        first = centred if self.period else np.clip(centred, 0, count - width)
        turns, places = np.divmod(first[:, None] + np.arange(width), count)
        offsets = source[places] + turns * rising * (self.period or 0) - self.target[:, None]
        reach = np.abs(offsets).max(axis=1, keepdims=True)
        moments = (offsets / reach)[:, None, :] ** np.arange(width)[:, None]
        wanted = math.factorial(self.order) * np.eye(width)[self.order, :, None]
        weights = np.linalg.solve(moments, wanted)[..., 0] / reach**self.order
        if not self.one_sided:
            weights[first != centred] = np.nan
        return first, weights

    @property
    def _width(self) -> int:
        staggered = self.target is not self.source
        wanted = int(self.accuracy) + 2 * ((self.order - (not staggered)) // 2) + (not staggered)
        # On a short axis, half of the points are left with a whole stencil.
        room = self.count if self.one_sided or self.period else max(self.count // 2, 3)
        width = min(wanted, room - (room - wanted) % 2)
        if width <= self.order:
            raise DataError(
                f"an axis of {self.count} points is too short for a derivative of order "
                f"{self.order}"
            )
        return width

    @cached_property
    def _matrix(self) -> Any:
        if self.accuracy == SPECTRAL:
            return np.asfortranarray(self._by_fft(np.eye(len(self.source))).T)
        first, weights = self.band
        rows, width = weights.shape
        places = (first[:, None] + np.arange(width)) % self.count
        entries = weights.ravel(), places.ravel(), np.arange(rows + 1) * width
        return sparse.csr_array(entries, (rows, len(self.source)))

    def _by_fft(self, values: Array) -> Array:
        result = fft.irfft(fft.rfft(values[..., : self.count]) * self.response, self.count)
        return result.take(np.arange(len(self.target)), axis=-1, mode="wrap")
