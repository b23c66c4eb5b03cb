"""Searches under a noise model, for regressors that know only least squares.

As in a generalised linear model, the regressor is given a working target and weights, on which a
least-squares step raises the likelihood.
"""

from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
from eqdisc.expr import Const, Expr, Var, add, call, loosen, terms
from eqdisc.numerics import evaluate
from eqdisc.search import Judge, Likelihood

_ROWS = 20_000  # enough to choose terms; the host then fits them on all rows
_DIRECT_SHARE = 0.2  # of the time, for a sharp rule, which no logistic function is
_LOGISTIC_SHARES = (0.25, 0.5, 1.0)  # of what is left, for each round
_FORMS = 6  # of each round's front, that are fitted under the noise model
_LEAST_MEAN = (
    0.05  # of the average: a sum of terms that dips below it says nothing of the logarithm
)
_MAX_LOGIT = 7.0  # beyond it a row has next to no weight, and a wild working target


def _inputs(problem: Problem) -> list[Expr]:
    return [Var(i) for i in range(len(problem.schema.inputs))]


def _negated(expr: Expr) -> Expr:
    return add(*(-term for term in terms(expr)))


@attrs.frozen
class ThroughLogistic:
    """Seeks a probability as `1/(1 + exp(-u))`, which cannot leave the range from 0 to 1."""

    regressor: Regressor
    takes_weights: bool

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        judge, inputs = Judge.of(problem, _ROWS), _inputs(problem)
        X, y, weights = judge.rows
        direct = search_within(
            self.regressor, problem, inputs, judge.rows, run, _DIRECT_SHARE, likelihood=Likelihood()
        )
        yield from map(Proposal, direct.front)
        best = judge.fit(Const(np.average(y, weights=weights), True))
        for share in _LOGISTIC_SHARES if self.takes_weights else (1.0,):
            if direct.exact or best is None or run.expired:
                return
            logit = np.log(best.predicted / (1 - best.predicted)).clip(-_MAX_LOGIT, _MAX_LOGIT)
            chance = 1 / (1 + np.exp(-logit))
            slope = chance * (1 - chance)
            rows = Rows(X, logit + (y - chance) / slope, weights * slope)
            found = search_within(
                self.regressor, problem, inputs, rows, run, share, likelihood=Likelihood()
            )
            before = best
            for form in found.front[:_FORMS]:
                if trial := judge.fit(1 / (1 + call("exp", _negated(loosen(form, inside=True))))):
                    best = min(best, trial, key=lambda candidate: candidate.nats)
                    yield Proposal(trial.expr, keep_terms=True)
            if best.expr.shape == before.expr.shape:
                return


@attrs.frozen
class Reweighted:
    """Runs a sparse method again with the weights of its pick's noise model.

    For a target that cannot be negative, it also seeks the exponential of a sum of its terms.
    """

    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        yield from self.regressor.propose(problem, run)
        if run.best is None or run.expired:
            return
        judge, inputs = Judge.of(problem, _ROWS), _inputs(problem)
        (X, y, weights), pick = judge.rows, judge.measure(run.best)
        if pick is None or pick.is_exact or judge.is_plain(pick.misfit):
            return

        def search(rows: Rows) -> list[Expr]:
            return search_within(
                self.regressor, problem, inputs, rows, run, 0.5, likelihood=Likelihood()
            ).front[:_FORMS]

        yield from (
            Proposal(form, keep_terms=True) for form in search(Rows(X, y, pick.misfit.weights))
        )
        if pick.misfit.support != "real" and problem.knowledge.allows("exp"):
            mean = np.maximum(evaluate(run.best, X), _LEAST_MEAN * np.average(y, weights=weights))
            own = judge.likelihood.holding(pick.misfit).misfit(run.best, mean).weights
            forms = search(Rows(X, np.log(mean) + y / mean - 1, own * (mean / mean.max()) ** 2))
            yield from (Proposal(call("exp", loosen(form)), keep_terms=True) for form in forms)
