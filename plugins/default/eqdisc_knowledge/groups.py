"""One form across groups of rows, with a constant for each group only where the data demands it."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Run, search_within
from eqdisc.expr import (
    Call,
    Const,
    Expr,
    Var,
    free_constants,
    loosen,
    map_leaves,
    simplify,
    with_constants,
)
from eqdisc.numerics import fit_from_anywhere
from eqdisc.search import Candidate, Judge

_ROWS, _GIVEN_ROWS = 4000, 50_000  # on which the forms of a search, and the user's own, are shared
_SEARCHED_GROUPS = 4  # the largest; each takes a share of the time
_FORMS_PER_GROUP = 4  # that are fitted to all groups
_SEARCH_SHARE = 0.8  # of the time; the rest is for those fits
_STARTS = 0.05  # of the usual count, for each group: the form's constants are near already
_EFFORT = (40, 8, 0.02)  # twice the usual passes, since there are many constants


def share_across_groups(form: Expr, judge: Judge, effort: float) -> Candidate | None:
    """Fit the form to each group alone, then share each constant if that
    shortens the description.
    """
    group, slots = judge.knowledge.group, free_constants(form)
    assert group is not None
    codes = judge.rows.X[:, group]
    values = np.tile([slot.value for slot in slots], (len(judge.knowledge.group_labels), 1))
    for code in np.unique(codes).astype(int):
        fit = fit_from_anywhere(form, *judge.rows.take(codes == code), effort=effort)
        if math.isfinite(fit.rms):
            values[code] = fit.constants

    def fitted(shared: set[int]) -> Candidate | None:
        def spread(leaf: Expr) -> Expr:
            if not (isinstance(leaf, Const) and leaf.free):
                return leaf
            i = int(leaf.value)
            if i in shared:
                return Const(np.median(values[:, i]), True, slots[i].name)
            names = (slots[i].name and f"{slots[i].name}_{k}" for k in range(len(values)))
            own = map(Const, values[:, i], [True] * len(values), names, strict=False)
            return Call("select", (Var(group), *own))

        numbered = with_constants(form, range(len(slots)))
        return judge.fit(simplify(map_leaves(numbered, spread, normalise=False)), _EFFORT)

    shared: set[int] = set()
    best = fitted(shared)
    while len(shared) < len(slots):
        trials = [
            (c, i) for i in range(len(slots)) if i not in shared and (c := fitted(shared | {i}))
        ]
        trial, i = min(trials, key=lambda pair: pair[0].nats, default=(None, 0))
        if trial is None or (best is not None and trial.nats > best.nats):
            break
        best, shared = trial, shared | {i}
    return best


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
                self.regressor,
                problem,
                inputs,
                rows,
                run,
                likelihood=problem.likelihood.within(same_target=True),
                share=_SEARCH_SHARE / (len(samples) - turn),
            )
            for form in found.front[:_FORMS_PER_GROUP]:
                if (form := loosen(form, inside=True)).shape not in seen and not (
                    seen and run.expired
                ):
                    seen.add(form.shape)
                    if shared := share_across_groups(form, judge, _STARTS):
                        yield Proposal(shared.expr)
                        if shared.is_exact:
                            return
            if run.expired:
                return


@attrs.frozen
class GivenAcrossGroups:
    """Fits the user's own form to every group."""

    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        judge = Judge.of(problem, _GIVEN_ROWS)
        for proposal in self.regressor.propose(problem, run):
            if shared := share_across_groups(proposal.expr, judge, 2 * _STARTS):
                yield attrs.evolve(proposal, expr=shared.expr)
