"""Trained networks read out as formulas, and those thinned to a front."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eqdisc import Rows, Run
from eqdisc import expr as ex
from eqdisc.expr import Const, Expr
from eqdisc.numerics import (
    Array,
    Fit,
    ReducedSystem,
    evaluate,
    fit_constants,
    fit_nats,
    select_terms,
)
from eqdisc_eql.network import activate

_SLIGHT = 0.01  # the spread of a term that is left out, on a target whose spread is 1
_MAX_TERMS = 12  # in any one sum: multiplying out more takes longer than training
_MAX_CONSTANTS = 60  # in a formula that is thinned, which takes a fit for each
_SHARED_TERMS, _BEAM = 8, 8  # in a sum of several networks' terms, and sums kept at each size
_RECOMBINED = 2  # such sums that are thinned
_PASSES, _TRIAL_PASSES = 30, 4  # of a fit, and of a glance at one
_TRIED_CONSTANTS = 3  # for removal: the z-score is only a linear guess at the cost
_WORSENING = 6.0  # times the least error, at which thinning stops
_CLOSE = 1e-3  # an error, on a target of size 1, below which thinning always goes on
_SLOW = 0.5  # radians over all the rows; a parabola then matches a wave to a thousandth
_EXACT = 1e-10  # rounding error, on a target of size 1


class Quotient(NamedTuple):
    numerator: Expr
    denominator: Expr

    def rescaled(self, spread: float, mean: float) -> Expr:
        return ex.expand(spread * self.numerator + mean * self.denominator) / self.denominator


def read_out(layers: Sequence[Array], divides: bool, inputs: Sequence[Expr], X: Array) -> Quotient:
    """The network with its products multiplied out, less terms that barely vary on the rows `X`."""

    def kept(expr: Expr) -> Expr:
        values = {term: evaluate(term, X) for term in ex.terms(ex.expand(expr))}
        ranked = sorted(values, key=lambda term: -values[term].std())
        large = [term for term in ranked[:_MAX_TERMS] if values[term].std() > _SLIGHT]
        return ex.add(*large) + sum(float(values[term].mean()) for term in ranked[len(large) :])

    def sums(matrix: Array, values: Sequence[Expr]) -> Array:
        pairs = (zip(column, [*values, ex.ONE], strict=True) for column in matrix.T.tolist())
        return np.array([kept(ex.add(*(w * value for w, value in own if w))) for own in pairs])

    values = list(inputs)
    for matrix in layers[:-1]:
        sine, cosine = (np.frompyfunc(lambda a, q=q: _wave(a, q), 1, 1) for q in (0, 1))
        values = [*np.concatenate(activate(sums(matrix, values), sine, cosine))]
    numerator, denominator = sums(layers[-1], values)
    if divides and ex.inputs_of(denominator):
        return Quotient(numerator, denominator)
    return Quotient(ex.expand(numerator / denominator) if divides else numerator, ex.ONE)


def _wave(angle: Expr, quarter_turns: int) -> Expr:
    """The sine of the angle plus some quarter turns, with a rising angle and the least phase."""
    if ex.split_term(ex.terms(angle)[0])[0].value < 0:
        return -_wave(ex.expand(-angle), -quarter_turns)
    phase = sum(term.value for term in ex.terms(angle) if ex.is_number(term))
    turns = round(2 * phase / math.pi)
    total = turns + quarter_turns
    wave = ex.call("cos" if total % 2 else "sin", angle - turns * math.pi / 2)
    return -wave if total % 4 >= 2 else wave


def _plain_waves(expr: Expr, X: Array) -> Expr:
    """The formula with each wave as `_wave` writes it, and each that barely turns as a parabola."""
    if not isinstance(expr, ex.Call):
        return expr
    args = [_plain_waves(arg, X) for arg in expr.args]
    if not ex.is_call(expr, "sin", "cos"):
        return ex.expand(rebuilt) if _is_sum(rebuilt := ex.call(expr.operator, *args)) else rebuilt
    angles, quarter_turns = evaluate(args[0], X), int(expr.operator == "cos")
    if not np.ptp(angles) < _SLOW:
        return _wave(args[0], quarter_turns)
    middle = float(angles.mean())
    away, there = args[0] - middle, middle + quarter_turns * math.pi / 2
    square = ex.add(*(a * b for a in ex.terms(away) for b in ex.terms(away)))
    return ex.expand(math.sin(there) * (1 - 0.5 * square) + math.cos(there) * away)


def _is_sum(expr: Expr) -> bool:
    """Whether it has no denominator, which multiplying out would repeat in every term."""
    return not any(ex.split_power(f)[1].value < 0 for f in ex.split_term(expr)[1])


def recombined(formulas: Sequence[Expr], rows: Rows, run: Run) -> list[Expr]:
    """The best short sums of terms from any of the networks, since each may have found a part."""
    pool = (term for formula in filter(_is_sum, formulas) for term in ex.terms(formula))
    terms = list(dict.fromkeys([ex.ONE, *(ex.mul(*ex.split_term(term)[1]) for term in pool)]))
    roots = np.sqrt(rows.weights)
    matrix = np.column_stack([roots * evaluate(term, rows.X) for term in terms])
    system, fits = ReducedSystem(matrix, roots * rows.y, 0.0, len(rows.y)), []
    for support, _ in select_terms(system, _SHARED_TERMS, _BEAM, start=[0]):
        weights = system.refit(np.isin(np.arange(len(terms)), list(support))).tolist()
        total = ex.add(*(weights[j] * terms[j] for j in support))
        fits.append(fit_constants(total, *rows, max_passes=_PASSES))
        if run.seconds_left == 0:
            break
    fits.sort(key=lambda fit: fit_nats(fit, len(rows.y), rows.X.shape[1], _EXACT))
    return [fit.expr for fit in fits[:_RECOMBINED]]


def thinned(expr: Expr, rows: Rows, run: Run) -> Iterator[Fit]:
    """The formula refitted, and again after each loss of the constant that matters least."""
    closest = math.inf
    for _ in range(_MAX_CONSTANTS):
        if not 0 < len(ex.free_constants(expr)) <= _MAX_CONSTANTS:
            return
        fit = fit_constants(expr, *rows, max_passes=_PASSES)
        if (plain := _plain_waves(fit.expr, rows.X)).shape != fit.expr.shape:
            fit = fit_constants(plain, *rows, max_passes=_TRIAL_PASSES)
        if not fit.rms < _WORSENING * max(closest, _CLOSE):
            return
        yield fit
        if run.seconds_left == 0 or not len(fit.constants):
            return
        closest = min(closest, fit.rms)
        with np.errstate(all="ignore"):
            z_scores = np.abs(fit.constants) / np.sqrt(np.diag(fit.covariance(1.0)))
        trials = (_without(fit, i) for i in np.argsort(z_scores)[:_TRIED_CONSTANTS].tolist())
        expr = min(trials, key=lambda e: fit_constants(e, *rows, max_passes=_TRIAL_PASSES).rms)


def _without(fit: Fit, slot: int) -> Expr:
    constants = [Const(0) if i == slot else value for i, value in enumerate(fit.constants.tolist())]
    return ex.simplify(ex.with_constants(fit.expr, constants))
