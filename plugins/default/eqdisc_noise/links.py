"""Searches under a noise model, for regressors that know only least squares.

As in a generalised linear model, the regressor is given a working target and weights, on which a
least-squares step raises the likelihood.
"""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
from eqdisc.expr import Const, Expr, Var, add, call, loosen, terms
from eqdisc.search import Judge, Likelihood

_ROWS = 20_000  # enough to choose terms; the host then fits them on all rows
_DIRECT_SHARE = 0.2  # of the time, for a sharp rule, which no logistic function is
_LOGISTIC_SHARES = (0.25, 0.5, 1.0)  # of what is left, for each round
_FORMS = 6  # of each round's front, that are fitted under the noise model
_FIRST_SHARE, _LINK_SHARE = 0.25, 0.15  # of the budget: before the pick is looked at; for a link
_OFTEN = 0.02  # the share of zeros from which they may mark a threshold
_ROUGH = 0.2  # a mean relative error; under it, least squares tells forms apart well enough
_LEAST_MEAN = 0.1  # of the lowest tenth of the values: a pick that dips below it has no logarithm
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
class Linked:
    """Lets a regressor search as usual and, once its pick shows the noise, in ways that suit it.

    A target that cannot be negative is also sought as `exp(u)`, and one that is often zero as
    `max(u, 0)`. A sparse method, which does not follow the pick, is run again with its weights.
    """

    regressor: Regressor
    is_sparse: bool

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        seconds, is_due = (1 - _FIRST_SHARE) * run.seconds_left, True
        evaluations = _FIRST_SHARE * (run.max_evaluations or math.inf)
        for proposal in self.regressor.propose(problem, run):
            yield proposal
            if (
                is_due
                and (run.seconds_left < seconds or run.evaluations > evaluations)
                and not self.is_sparse
            ):
                is_due = False
                yield from self._suited(problem, run)
        if is_due:
            yield from self._suited(problem, run)

    def _suited(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        if (
            run.best is None
            or run.expired
            or not (self.is_sparse or problem.schema.target.low >= 0)
        ):
            return
        judge, known = Judge.of(problem, _ROWS), problem.knowledge
        (X, y, weights), pick = judge.rows, judge.measure(run.best)
        if pick is None or pick.is_exact:
            return

        def search(rows: Rows, share: float) -> list[Expr]:
            found = search_within(
                self.regressor, problem, _inputs(problem), rows, run, share, likelihood=Likelihood()
            )
            return [loosen(form, inside=not self.is_sparse) for form in found.front[:_FORMS]]

        if self.is_sparse and not judge.is_plain(pick.misfit):
            yield from (
                Proposal(form, True) for form in search(Rows(X, y, pick.misfit.weights), 0.5)
            )
        if y.min() == 0 and np.mean(y == 0) > _OFTEN and known.allows("max"):
            forms = search(Rows(X, y, weights * (y > 0)), _LINK_SHARE)
            yield from (Proposal(call("max", form, Const(0)), self.is_sparse) for form in forms)
        mean = (
            np.maximum(pick.predicted, _LEAST_MEAN * np.quantile(y[y > 0], _LEAST_MEAN))
            if y.max() > 0
            else y
        )
        is_rough = np.mean(np.abs(y / mean - 1)) > _ROUGH
        if pick.misfit.support != "real" and is_rough and known.allows("exp"):
            own = judge.likelihood.holding(pick.misfit).misfit(run.best, mean).weights
            rows = Rows(X, np.log(mean) + y / mean - 1, own * (mean / mean.max()) ** 2)
            yield from (
                Proposal(call("exp", form), self.is_sparse) for form in search(rows, _LINK_SHARE)
            )
