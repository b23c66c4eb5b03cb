"""Errors that are correlated from row to row, each remembering a share of the one before."""

import math
from typing import NamedTuple

import numpy as np

from eqdisc.numerics import Array

MIN_ROWS = 20  # fewer show no correlation that can be told from a trend
MAX_MEMORY = 0.98  # at 1, a poor formula would lose nothing by its smooth residual
_LEAST_PAIRS = 2.0  # in standard errors, which one pair alone cannot take past 1
_EVEN_STEPS = 0.12  # how far a step of a clock may differ from the usual one: February does by 10%
_MAX_CLOCKS = 4  # more inputs than this do not order a table


class Memory(NamedTuple):
    order: Array
    """The rows, in the order along which errors are correlated."""
    share: float
    """The correlation of neighbours."""

    @property
    def inflation(self) -> float:
        """How many rows it takes to tell as much as one independent row does."""
        return (1 + self.share) / (1 - self.share)

    def gain(self) -> float:
        """The nats saved by sending each error given the one before."""
        return -0.5 * (len(self.order) - 1) * math.log1p(-self.share * self.share)

    def innovations(self, residual: Array) -> Array:
        """What is new in each error, in the rows' own order."""
        series, new = residual[self.order], np.empty_like(residual)
        new[self.order] = series - self.share * np.append(series[0], series[:-1])
        return new

    def correlated(self, columns: Array) -> Array:
        """The errors' correlation matrix times these columns."""
        rows, product = len(self.order), np.empty_like(columns)
        lags = np.minimum(np.arange(2 * rows), np.arange(2 * rows, 0, -1))
        spectrum = np.fft.rfft(columns[self.order], 2 * rows, axis=0)
        spectrum *= np.fft.rfft(self.share**lags)[:, None]
        product[self.order] = np.fft.irfft(spectrum, axis=0)[:rows]
        return product


def orders(X: Array, positions: Array | None) -> list[Array]:
    """The table's own order, and that of each input that is a clock, or the only input."""
    if len(X) < MIN_ROWS:
        return []
    found = [] if positions is None else [positions.argsort()]
    steps = np.diff(np.sort(X, axis=0), axis=0)
    usual = np.median(steps, axis=0)
    is_clock = np.mean(np.abs(steps - usual) < _EVEN_STEPS * usual, axis=0) > 0.5
    for x in X.T[is_clock | (X.shape[1] == 1)][:_MAX_CLOCKS]:
        order = x.argsort(kind="stable")
        found += [order] * (not any(np.array_equal(order, own) for own in found))
    return found


def strongest_memory(residual: Array, candidates: list[Array]) -> Memory | None:
    if not candidates or not 0 < (total := float(residual @ residual)) < math.inf:
        return None
    residual = residual - residual.mean()  # or a bias would pass for memory, and gain by it
    shares = [float((series := residual[order])[1:] @ series[:-1]) / total for order in candidates]
    order, share = candidates[int(np.argmax(shares))], max(shares)
    # Two large errors side by side are no memory: many pairs must be alike.
    pairs = residual[order[1:]] * residual[order[:-1]]
    is_shown = pairs.sum() > _LEAST_PAIRS * np.linalg.norm(pairs)
    return Memory(order, min(share, MAX_MEMORY) * bool(is_shown))
