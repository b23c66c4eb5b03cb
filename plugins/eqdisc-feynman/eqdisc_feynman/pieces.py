"""Testing a surrogate's gradients for the ways in which a law comes apart."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import attrs
import numpy as np
from scipy.sparse.csgraph import connected_components

from eqdisc.expr import Expr, inputs_of, to_text
from eqdisc.numerics import Array, evaluate
from eqdisc_feynman.surrogate import Surrogate

_PROBES = 300  # rows on which slopes are compared: enough to steady a quantile
_QUANTILE = 0.6  # of the rows' gaps; the highest ones lie at the edges, where the networks are poor
_DOUBTS = 2.5  # times the twins' difference, within which an effect is taken as none
_LARGEST_NONE = 0.12  # of the slopes: an effect this large is real, however the twins differ
_SURELY_NONE = 0.002  # of the slopes: twins may agree this closely on an error
_LARGEST_IRRELEVANT, _SURELY_IRRELEVANT = 0.05, 1e-7  # the same two, of the values' spread
_NUDGE, _NUDGE_AT_ZERO = 1e-6, 1e-9  # of a value and of its range, for a slope by differences
_UNDEFINED_DOUBT = 9.0  # where a slope is undefined: clearly above 1, so that nothing is split
_TINY = np.finfo(float).tiny
# The powers in a sum of two inputs, with 0 for a product; and the usual exponents in a product.
_ORDERS = ((0, 0), *itertools.product((1, 2, -1), repeat=2))
_EXPONENTS = (1, 2, 0.5, 3, 1 / 3, 1.5, 2 / 3, 4, 0.25, 5, 0.2)


@attrs.frozen(eq=False)
class Piece:
    """A part of the law: a leaf, or the sum or the product of smaller pieces, plus a constant."""

    variables: tuple[Expr, ...]
    """Formulas in the inputs. No two share an input."""
    values: Array
    """On each row, by twin: the surrogate with all other inputs held."""
    kind: Literal["leaf", "sum", "product"] = "leaf"
    parts: tuple[Piece, ...] = ()
    offset: float = 0.0
    """What must be taken from the values to leave a product."""

    def describe(self, names: Sequence[str], numbers: Iterator[int] | None = None) -> str:
        numbers = numbers or itertools.count(1)
        if not self.parts:
            return f"f{next(numbers)}({', '.join(to_text(v, names) for v in self.variables)})"
        texts = [(part.describe(names, numbers), part) for part in self.parts]
        if self.kind == "sum":
            return " + ".join(text for text, _ in texts)
        factors = (f"({t})" if part.kind == "sum" or part.offset else t for t, part in texts)
        return "*".join(factors) + " + c" * bool(self.offset)


@attrs.frozen(eq=False)
class Splitter:
    surrogate: Surrogate
    X: Array

    def split(self, variables: Sequence[Expr], held: Array, offset: float = 0.0) -> Piece:
        """The surrogate less `offset`, in some variables, with the other inputs as in `held`."""
        X = np.tile(held, (len(self.X), 1))
        own = [i for variable in variables for i in inputs_of(variable)]
        X[:, own] = self.X[:, own]
        probe = _Probe(self.surrogate, X[:_PROBES], tuple(variables), offset).relevant()
        while merged := probe.merged():
            probe = merged
        piece = Piece(probe.variables, self.surrogate(X)[0] - offset)
        for kind, extra in (("product", 0.0), ("sum", 0.0), ("product", probe.product_offset())):
            groups = probe.groups(probe.logarithmic(extra) if kind == "product" else probe.slopes)
            if len(groups) > 1:
                centre = _central_row(X, piece.values.mean(axis=0) - extra, kind == "product")
                parts = tuple(self.split(group, centre, offset + extra) for group in groups)
                return attrs.evolve(piece, kind=kind, parts=parts, offset=extra)  # type: ignore[arg-type]
        return piece


def _central_row(X: Array, values: Array, clear_of_zero: bool) -> Array:
    distances = np.square((X - np.median(X, axis=0)) / (np.ptp(X, axis=0) + _TINY)).sum(axis=1)
    small = np.abs(values) < np.median(np.abs(values))
    return X[np.argmin(np.where(small & clear_of_zero, np.inf, distances))]


def _doubt(first: Array, second: Array) -> float:
    """Below 1 if two quantities, by twin and row, are equal as far as the twins can tell."""
    size = np.abs(first).mean(axis=0) + np.abs(second).mean(axis=0) + _TINY
    gaps = (first - second) / size
    effect, error = (np.quantile(np.abs(gaps[0] + sign * gaps[1]), _QUANTILE) for sign in (1, -1))
    return float(
        np.nan_to_num(
            effect / min(_DOUBTS * error + _SURELY_NONE, _LARGEST_NONE), nan=_UNDEFINED_DOUBT
        )
    )


@attrs.frozen(eq=False)
class _Probe:
    surrogate: Surrogate
    X: Array
    variables: tuple[Expr, ...]
    offset: float

    def measure(self, X: Array) -> tuple[Array, Array]:
        """Values, and the slope in each variable, by twin and row."""
        values, gradients = self.surrogate(X)
        slopes = []
        for variable in self.variables:
            moved, i = X.copy(), inputs_of(variable)[0]
            moved[:, i] += (step := _NUDGE * np.abs(X[:, i]) + _NUDGE_AT_ZERO * np.ptp(X[:, i]))
            slopes.append(
                gradients[..., i] * step / (evaluate(variable, moved) - evaluate(variable, X))
            )
        return values - self.offset, np.array(slopes)

    def slopes(self, X: Array) -> Array:
        return self.measure(X)[1]

    def logarithmic(self, offset: float) -> Callable[[Array], Array]:
        def slopes(X: Array) -> Array:
            values, plain = self.measure(X)
            return plain / (values - offset)

        return slopes

    def redrawn(self, variable: Expr) -> Array:
        """The rows, with one variable's inputs taken from the next row."""
        X, own = self.X.copy(), inputs_of(variable)
        X[:, own] = np.roll(X[:, own], 1, axis=0)
        return X

    def relevant(self) -> _Probe:
        """Less the variables that move the value by no more than the twins differ."""
        values, kept = self.surrogate(self.X)[0], []
        for variable in self.variables:
            change = self.surrogate(self.redrawn(variable))[0] - values
            effect, error = (np.abs(change[0] + sign * change[1]).mean() for sign in (1, -1))
            doubted = _DOUBTS * error + _SURELY_IRRELEVANT * values.std()
            if effect > min(doubted, _LARGEST_IRRELEVANT * values.std()):
                kept.append(variable)
        return attrs.evolve(self, variables=tuple(kept) or self.variables)

    def groups(self, slopes_of: Callable[[Array], Array]) -> list[list[Expr]]:
        """The sets of variables such that no slope in one set depends on another set."""
        here = slopes_of(self.X)
        doubts = np.array(
            [
                list(map(_doubt, here, slopes_of(self.redrawn(v)), strict=False))
                for v in self.variables
            ]
        )
        count, labels = connected_components(doubts * doubts.T > 1)
        return [list(itertools.compress(self.variables, labels == k)) for k in range(count)]

    def product_offset(self) -> float:
        """The constant whose removal would best make the first variable a factor apart."""
        (values, slopes), (others, moved) = map(
            self.measure, (self.X, self.redrawn(self.variables[-1]))
        )
        estimates = (slopes[0] * others - moved[0] * values) / (slopes[0] - moved[0])
        return float(np.nan_to_num(np.median(np.nan_to_num(estimates))))

    def merged(self) -> _Probe | None:
        """With two variables replaced by the one combination through which they enter, if any."""
        (heights, slopes), found = self.measure(self.X), []
        values = [evaluate(variable, self.X) for variable in self.variables]
        for (i, j), (p, q) in itertools.product(
            itertools.combinations(range(len(values)), 2), _ORDERS
        ):
            # If they enter as r*a**p + b**q, or as a**r*b, these two differ by a constant factor.
            first, second = slopes[i] * values[i] ** (1 - p), slopes[j] * values[j] ** (1 - q)
            ratio = float(np.median(first / second))
            if not p:
                choices = [e for e in _EXPONENTS if values[i].min() > 0 or e % 1 == 0]
                ratio = float(
                    np.sign(ratio) * min(choices, key=lambda e: abs(np.log(abs(ratio) / e)))
                )
            if (doubt := _doubt(first, ratio * second)) < 1:
                found.append((abs(p) + abs(q), doubt, i, j, p, q, ratio))
        if not found:
            return None
        *_, i, j, p, q, ratio = min(found)
        a, b = self.variables[i], self.variables[j]
        if p:
            ratio *= q / p
            combined = (round(ratio) if abs(abs(ratio) - 1) < _SURELY_NONE else ratio) * a**p + b**q
        else:
            lead, combined = (
                (i, a * b ** (1 / ratio)) if (1 / ratio) % 1 == 0 else (j, a**ratio * b)
            )
            # Of a quotient and its inverse, take the one that the law grows with: it is simpler.
            if ratio < 0 and np.median(slopes[lead] * values[lead] / heights) < 0:
                combined = combined**-1
        rest = (v for k, v in enumerate(self.variables) if k not in (i, j))
        return attrs.evolve(self, variables=(combined, *rest))
