"""Solving the pieces with another regressor, and putting them together again."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

import eqdisc
from eqdisc import Problem, Proposal, Regressor, Rows, Run
from eqdisc import expr as ex
from eqdisc.expr import Expr
from eqdisc.numerics import evaluate, fit_constants, fit_nats
from eqdisc_feynman.pieces import Piece, Splitter
from eqdisc_feynman.surrogate import Surrogate

_ROWS = 1000  # about three for each weight of a network
_MIN_ROWS, _MAX_INPUTS = 60, 16  # beyond these, the networks' slopes are too rough to test
_SURROGATE_SHARE = 0.35  # of the budget, at most; training usually ends sooner
_SHARES = (0.25, 0.65)  # of the budget that is left: a quick attempt on the pieces, then a long one
_PARTS_SHARE = 0.6  # of a piece's budget; the rest is for its hardest part, once others are known
_RIVALS = 5  # formulas kept for each piece: the surrogate's errors may hide which is right
_NOISE_PER_GAP = 6  # times the twins' median gap, which covers their worst rows too
_LEAST_NOISE = 1e-6  # of the values: no network is closer than this
_PASSES = 30  # of a fit that starts close
_EXACT = 1e-10  # rounding error, as a share of the target


class _Solution(NamedTuple):
    nats: float
    error: float
    """As a share of the target."""
    expr: Expr


def solve(regressor: Regressor, problem: Problem, run: Run) -> Iterator[Proposal]:
    rows, inputs = (
        problem.sample(_ROWS, run.seed),
        list(map(ex.Var, range(len(problem.schema.inputs)))),
    )
    if eqdisc.Capability.WEIGHTS not in eqdisc.capabilities(regressor) and np.ptp(rows.weights) > 0:
        raise eqdisc.OptionError("the regressor for the leaves does not support sample weights")
    piece = Piece(tuple(inputs), rows.y[None])
    if len(rows.y) >= _MIN_ROWS and 1 < len(inputs) <= _MAX_INPUTS:
        with run.share(_SURROGATE_SHARE) as part, np.errstate(all="ignore"):
            piece = Splitter(Surrogate.fit(rows, part), rows.X).split(inputs, rows.X[0])
    if piece.parts or piece.variables != tuple(inputs):
        details = {"decomposition": piece.describe(problem.schema.names)}
        run.note(f"Decomposition: {problem.schema.target.name} = {details['decomposition']}")
        for share in _SHARES:
            with run.share(share) as part, np.errstate(all="ignore"):
                solutions = _Solver(regressor, problem).solve(piece, rows, part)
            yield from (Proposal(solution.expr, details=details) for solution in solutions)
            if solutions and (solutions[0].error < _EXACT or run.expired):
                return
    else:
        run.note("No decomposition was found.")
    # The surrogate may have misled, so the whole problem has the rest of the budget.
    yield from map(Proposal, eqdisc.search_within(regressor, problem, inputs, rows, run, 1.0).front)


@attrs.frozen
class _Solver:
    regressor: Regressor
    problem: Problem

    def solve(self, piece: Piece, rows: Rows, run: Run) -> list[_Solution]:
        """Formulas for `rows.y` in the form of the piece, the likeliest first."""
        if not piece.parts:
            found = eqdisc.search_within(
                self.regressor, self.problem, piece.variables, rows, run, 1.0
            )
            return _ranked(found.front[: 2 * _RIVALS], rows)
        fronts = []
        for k, part in enumerate(piece.parts):
            with run.share(_PARTS_SHARE / (len(piece.parts) - _PARTS_SHARE * k)) as own:
                fronts.append(self.solve(part, _surrogate_rows(part, rows, run.seed), own))
        if not all(fronts):
            return []
        solutions = _joined(piece, fronts, rows)
        # With the others known, the rows themselves say what the hardest part must be.
        k = max(range(len(fronts)), key=lambda k: ex.complexity(fronts[k][0].expr))
        if solutions and solutions[0].error > _EXACT and not run.expired:
            others = [front[0].expr for j, front in enumerate(fronts) if j != k]
            fronts[k] = (
                self.solve(piece.parts[k], _remainder(piece, others, rows), run) or fronts[k]
            )
            solutions = sorted([*solutions, *_joined(piece, fronts, rows)], key=lambda s: s.nats)
        return solutions[:_RIVALS]


def _surrogate_rows(piece: Piece, rows: Rows, seed: int) -> Rows:
    """The piece's values, with enough noise that no leaf will chase the surrogate's errors."""
    mean, gaps = piece.values.mean(axis=0), np.abs(piece.values[0] - piece.values[1])
    sizes = np.abs(mean) if np.ptp(np.sign(mean)) == 0 else np.full(len(mean), mean.std())
    sigmas = sizes * (_NOISE_PER_GAP * np.median(gaps / sizes) + _LEAST_NOISE)
    return Rows(rows.X, np.random.default_rng(seed).normal(mean, sigmas), np.ones(len(mean)))


def _remainder(piece: Piece, others: Sequence[Expr], rows: Rows) -> Rows:
    if piece.kind == "sum":
        return rows._replace(y=rows.y - evaluate(ex.add(*others), rows.X))
    factor = evaluate(ex.mul(*others), rows.X)
    weights = rows.weights * np.minimum(np.square(factor / np.median(np.abs(factor))), 1)
    return Rows(rows.X, (rows.y - piece.offset) / factor, weights)


def _joined(piece: Piece, fronts: Sequence[Sequence[_Solution]], rows: Rows) -> list[_Solution]:
    """The best of each front together; then each other one in turn, kept if it does better."""

    def together(exprs: Sequence[Expr]) -> list[Expr]:
        joined = ex.add(*exprs) if piece.kind == "sum" else ex.mul(*exprs)
        values = evaluate(joined, rows.X)
        if piece.kind == "sum":
            return [joined + float(np.nanmedian(rows.y - values))]
        scaled = joined * float(np.nanmedian((rows.y - piece.offset) / values))
        return [scaled + piece.offset if piece.offset else scaled]

    chosen = [front[0].expr for front in fronts]
    found = _ranked(together(chosen), rows)
    for k, front in enumerate(fronts):
        for rival in front[1:]:
            trial = [*chosen[:k], rival.expr, *chosen[k + 1 :]]
            ranked = _ranked(together(trial), rows)
            chosen = trial if ranked and (not found or ranked[0].nats < found[0].nats) else chosen
            found = sorted([*found, *ranked], key=lambda solution: solution.nats)
    return found


def _ranked(exprs: Sequence[Expr], rows: Rows) -> list[_Solution]:
    """The formulas refitted, by description length."""
    X, y, weights = rows.take(np.isfinite(rows.y * rows.weights))
    solutions = []
    for expr in exprs:
        fit = fit_constants(ex.loosen(expr, inside=True), X, y, weights, max_passes=_PASSES)
        if math.isfinite(nats := fit_nats(fit, len(y), X.shape[1], resolution=_EXACT / 10)):
            solutions.append(_Solution(nats, fit.rms / fit.scale, fit.expr))
    return sorted(solutions, key=lambda solution: solution.nats)[:_RIVALS]
