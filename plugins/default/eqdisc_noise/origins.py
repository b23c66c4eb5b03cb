"""An input's origin is as arbitrary as its unit, so years are also counted from nearby."""

import math
from collections.abc import Iterator, Mapping

import attrs
import numpy as np

from eqdisc import FormulaError, Problem, Proposal, Regressor, Run, Schema, search_within
from eqdisc.expr import (
    ONE,
    Call,
    Const,
    Expr,
    Var,
    add,
    call,
    is_call,
    split_power,
    split_term,
    straighten,
    structure_nats,
    terms,
    walk,
)
from eqdisc.numerics import evaluate

_FAR = 4.0  # ranges from zero, past which powers of an input are hard to tell from each other
_PLAIN_SHARE = 0.55  # of the time, for the inputs as they are: exact laws count from zero
_ROWS = 20_000  # enough to choose a form; the host then fits it on all rows
_SHIFT_NATS = 0.5  # for each use: the data's range sets the origin, so it has no digits to send


def round_origins(schema: Schema) -> dict[int, float]:
    """For each input that lies far from zero, the roundest number near the middle of its range."""
    origins = {}
    for i, variable in enumerate(schema.inputs):
        span, middle = variable.high - variable.low, (variable.high + variable.low) / 2
        if abs(middle) > _FAR * span > 0 and not variable.labels:
            near = (round(middle, places - math.ceil(math.log10(span))) for places in (-1, 0, 1))
            origins[i] = next(origin for origin in near if abs(origin - middle) <= span / 2)
    return origins


def origin_nats(origins: Mapping[int, float], inputs: int, expr: Expr) -> float:
    """What to add to a formula's description, so that it pays little for counting from them."""
    shifts = {Var(i) - Const(origin): Var(i) for i, origin in origins.items()}
    if not (uses := sum(node in shifts for node in walk(expr))):
        return 0.0

    def unshifted(node: Expr) -> Expr:
        if node in shifts or not isinstance(node, Call):
            return shifts.get(node, node)
        return Call(node.operator, tuple(map(unshifted, node.args)))

    return (
        structure_nats(unshifted(expr), inputs) - structure_nats(expr, inputs) + _SHIFT_NATS * uses
    )


def _recentred(expr: Expr, origins: Mapping[int, float]) -> Expr:
    """With each power of a far input, alone or in a wave, as its tangent line at the origin.

    Counted from zero, a steep power saves a trend its offset, and an odd frequency saves a phase.
    """
    parts = []
    for term in terms(expr):
        coefficient, factors = split_term(term)
        base, exponent = split_power(factors[0]) if len(factors) == 1 else (term, ONE)
        if isinstance(base, Var) and (origin := origins.get(base.index)):
            level = float(evaluate(term, np.full((1, base.index + 1), origin))[0])
            parts += [level * exponent.value / origin * (base - Const(origin)), Const(level, True)]
        elif is_call(base, "sin", "cos"):
            wave = call(base.operator, _recentred(base.args[0], origins))
            parts.append(coefficient * wave**exponent)
        else:
            parts.append(term)
    return straighten(add(*parts))


@attrs.frozen
class AboutTheMiddle:
    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        with run.reserving(1 - _PLAIN_SHARE):
            yield from self.regressor.propose(problem, run)
        rows, origins = problem.sample(_ROWS, run.seed), round_origins(problem.schema)
        if run.best and problem.likelihood.on(rows).misfit(run.best).is_exact:
            return
        if run.best:
            yield Proposal(_recentred(run.best, origins), keep_terms=True)
        if run.expired:
            return
        inputs = [Var(i) - Const(origins.get(i, 0)) for i in range(len(problem.schema.inputs))]
        likelihood = problem.likelihood.within(same_target=True)
        try:
            found = search_within(
                self.regressor, problem, inputs, rows, run, 1.0, likelihood=likelihood
            )
        except FormulaError:  # the method has formulas of the user's, in the inputs as they are
            return
        yield from (Proposal(form, keep_terms=True) for form in found.front)
