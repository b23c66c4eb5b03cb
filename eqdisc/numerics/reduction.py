"""Streaming a tall linear problem into one small triangular factor."""

from collections.abc import Collection, Iterable, Sequence

import attrs
import numpy as np

from eqdisc.expr import Expr
from eqdisc.numerics.fitting import evaluate
from eqdisc.numerics.jit import Array

_LEAST_NOVELTY = 1e-20  # of a column's sum of squares; what is left below it is rounding error
_LARGEST_VALUE = 1e150  # whose square is finite


@attrs.frozen(eq=False)
class ReducedSystem:
    """A least-squares problem with at most as many rows as columns, and no intercept.

    For any coefficients `c`, the sum of squared errors over the user's rows is
    `sum((matrix @ c - target)**2) + leftover`.
    """

    matrix: Array
    target: Array
    leftover: float
    rows: int
    """The count of the user's rows."""

    def squared_error(self, coefficients: Array) -> float:
        return float(np.square(self.matrix @ coefficients - self.target).sum()) + self.leftover

    def refit(self, support: Array) -> Array:
        """The least-squares coefficients that are zero outside a boolean mask."""
        columns = self.matrix[:, support]
        norms = np.linalg.norm(columns, axis=0)
        coefficients = np.zeros(len(support))
        coefficients[support] = np.linalg.lstsq(columns / norms, self.target)[0] / norms
        return coefficients

    def additions(self, support: Collection[int]) -> tuple[float, Array]:
        """The least squared error with these columns, and with each other column added.

        The second is infinite for a column that adds nothing new.
        """
        basis = np.linalg.qr(self.matrix[:, sorted(support)])[0]
        left, residual = (a - basis @ (basis.T @ a) for a in (self.matrix, self.target))
        novelty = np.square(left).sum(axis=0)
        is_new = novelty > _LEAST_NOVELTY * np.square(self.matrix).sum(axis=0)
        is_new[list(support)] = False
        left *= residual @ left / np.where(is_new, novelty, np.inf)
        errors = np.square(left - residual[:, None]).sum(axis=0) + self.leftover
        return float(residual @ residual) + self.leftover, np.where(is_new, errors, np.inf)


def reduce_columns(
    terms: Sequence[Expr], chunks: Iterable[tuple[Array, Array, Array]]
) -> tuple[Array, Array, int]:
    """The R of a QR of the weighted matrix `[terms, y]`, from chunks of `(X, y, weights)`.

    Also returns which terms are finite throughout (the other columns mean nothing), and the rows.
    """
    width = len(terms) + 1
    factor, finite, rows = np.empty((0, width)), np.ones(len(terms), bool), 0
    for X, y, weights in chunks:
        X, rows = np.asfortranarray(X), rows + len(y)
        stack = np.empty((len(factor) + len(y), width), order="F")
        stack[: len(factor)] = factor
        block = stack[len(factor) :]
        for j, term in enumerate(terms):
            block[:, j] = evaluate(term, X)
            finite[j] &= bool(np.abs(block[:, j]).max() < _LARGEST_VALUE)
        block[:, -1] = y
        block[:, np.flatnonzero(~finite)] = 0
        block *= np.sqrt(weights)[:, None]
        factor = np.asarray(np.linalg.qr(stack, mode="r"))
    return factor, finite, rows


def merge_reductions(parts: Sequence[tuple[Array, Array, int]]) -> tuple[Array, Array, int]:
    """What `reduce_columns` gives for all the rows, from what it gave for some at a time."""
    if len(parts) == 1:
        return parts[0]
    factors, finite, rows = zip(*parts, strict=True)
    return np.asarray(np.linalg.qr(np.vstack(factors), mode="r")), np.all(finite, axis=0), sum(rows)
