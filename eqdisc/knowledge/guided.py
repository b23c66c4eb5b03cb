"""Regressors that wrap another, and hand it the smaller problems that knowledge leaves."""

from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc.contract import Proposal, Regressor
from eqdisc.expr import Expr, Var, add, loosen, terms
from eqdisc.grouping import share_across_groups
from eqdisc.judging import Judge
from eqdisc.numerics import evaluate
from eqdisc.problem import Problem, Rows
from eqdisc.run import Run
from eqdisc.searching import search_within

_ROWS = 4000
_SEARCHED_GROUPS = 4
_FORMS_PER_GROUP = 4


@attrs.frozen
class InDimensionlessGroups:
    """First seeks a law with no dimensional constant, then any law."""

    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        assert problem.knowledge.units
        with run.off_the_clock():
            reduced = problem.knowledge.units.reduce(list(range(len(problem.schema.inputs))))
        if reduced:
            (scale, groups), (X, y, weights) = reduced, problem.sample(_ROWS)
            size = evaluate(scale, X)
            with np.errstate(all="ignore"):
                rows = Rows(X, y / size, weights * np.square(size / np.abs(size).max()))
            found = search_within(
                self.regressor, problem, groups, rows, run, 0.45, lift=lambda pick: scale * pick
            )
            yield from (Proposal(add(*(scale * t for t in terms(e)))) for e in found.front)
            yield from (Proposal(scale * expr) for expr in found.front[:1])
            if found.exact or run.expired:
                return
        yield from self.regressor.propose(problem, run)


@attrs.frozen
class AcrossGroups:
    """Seeks forms in all rows and in single groups, and fits each form to every group."""

    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        group, judge = problem.knowledge.group, Judge.of(problem, _ROWS)
        assert group is not None
        inputs: list[Expr] = [Var(i) for i in range(len(problem.schema.inputs)) if i != group]
        codes, counts = np.unique(judge.rows.X[:, group], return_counts=True)
        largest = codes[np.argsort(-counts, kind="stable")][:_SEARCHED_GROUPS]
        samples = [judge.rows.take(judge.rows.X[:, group] == code) for code in largest]
        samples.insert(1, judge.rows)
        seen: set[str] = set()
        for turn, rows in enumerate(samples):
            found = search_within(
                self.regressor, problem, inputs, rows, run, 0.8 / (len(samples) - turn)
            )
            for form in found.front[:_FORMS_PER_GROUP]:
                if (form := loosen(form, inside=True)).shape not in seen and not (
                    seen and run.expired
                ):
                    seen.add(form.shape)
                    if shared := share_across_groups(form, judge, effort=0.05):
                        yield Proposal(shared.expr)
                        if shared.is_exact:
                            return
            if run.expired:
                return
