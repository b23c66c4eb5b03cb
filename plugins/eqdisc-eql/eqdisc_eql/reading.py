"""Reading a trained network out as a formula, and thinning that to a front."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from eqdisc import Rows
from eqdisc import expr as ex
from eqdisc.expr import Const, Expr
from eqdisc.numerics import Array, Fit, evaluate, fit_constants, root_mean_square
from eqdisc_eql.network import activate

_MAX_TERMS = 12  # in any one sum
_MAX_CONSTANTS = 60
_FITTED_ROWS = 300
_WORSENING = 6.0  # of the error, at which thinning stops


def read_out(layers: Sequence[Array], divides: bool, X: Array, slight: float) -> Expr:
    """The network with its products multiplied out, less terms that are slight on the rows `X`."""

    def kept(expr: Expr) -> Expr:
        sizes = {term: root_mean_square(evaluate(term, X)) for term in ex.terms(ex.expand(expr))}
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MAX_TERMS]
        return ex.add(*(term for term in largest if sizes[term] > slight))

    def sums(matrix: Array, values: Sequence[Expr]) -> Array:
        pairs = (zip(column, [*values, ex.ONE], strict=True) for column in matrix.T.tolist())
        return np.array([kept(ex.add(*(w * value for w, value in own if w))) for own in pairs])

    values: list[Expr] = [ex.Var(i) for i in range(X.shape[1])]
    for matrix in layers[:-1]:
        sine, cosine = (np.frompyfunc(lambda a, q=q: _wave(a, q), 1, 1) for q in (0, 1))
        values = [*np.concatenate(activate(sums(matrix, values), sine, cosine))]
    numerator, denominator = sums(layers[-1], values)
    return numerator / denominator if divides and ex.inputs_of(denominator) else numerator


def _wave(angle: Expr, quarter_turns: int) -> Expr:
    """The sine of the angle plus some quarter turns, with the least phase that will do."""
    phase = sum(term.value for term in ex.terms(angle) if ex.is_number(term))
    turns = round(2 * phase / math.pi)
    total = turns + quarter_turns
    wave = ex.call("cos" if total % 2 else "sin", angle - turns * math.pi / 2)
    return -wave if total % 4 >= 2 else wave


def thinned(expr: Expr, rows: Rows) -> Iterator[Fit]:
    """The formula refitted, and again after each loss of the constant that matters least."""
    X, y, weights = rows.take(slice(_FITTED_ROWS))
    closest = math.inf
    while 0 < len(ex.free_constants(expr)) <= _MAX_CONSTANTS:
        fit = fit_constants(expr, X, y, weights, max_passes=12)
        if not fit.rms < _WORSENING * max(closest, 1e-3):
            return
        yield fit
        closest = min(closest, fit.rms)
        with np.errstate(all="ignore"):
            z_scores = np.abs(fit.constants) / np.sqrt(np.diag(fit.covariance(1.0)))
        trials = (_without(fit, i) for i in np.argsort(z_scores)[:3].tolist())
        expr = min(trials, key=lambda e: fit_constants(e, X, y, weights, max_passes=3).rms)


def _without(fit: Fit, slot: int) -> Expr:
    constants = [Const(0) if i == slot else value for i, value in enumerate(fit.constants.tolist())]
    return ex.simplify(ex.with_constants(fit.expr, constants))
