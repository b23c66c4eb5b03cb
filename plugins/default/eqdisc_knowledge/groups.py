"""One form across groups of rows, with a constant for each group only where the data demand it.

Which constants the groups share is settled on a few of them, since each trial is a whole fit.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc import Problem, Proposal, Regressor, Rows, Run, search_within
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
from eqdisc.numerics import Array, fit_constants, fit_from_anywhere
from eqdisc.search import Candidate, Judge

_ROWS, _GIVEN_ROWS = 4000, 50_000  # on which the forms of a search, and the user's own, are shared
_ROWS_PER_GROUP = 100  # at the least, if it has them: enough to start its own constants
_PANEL = 12  # groups on which forms compete; a fit's cost grows as the square of this
_SEARCHED_GROUPS = 4  # the largest; each takes a share of the time
_FORMS_PER_GROUP = 4  # that are fitted to the panel
_SEARCH_SHARE = 0.8  # of the time; the rest is for those fits
_EXTENDED_FORMS = 2  # of the panel's best, that are fitted to every group
# Kept back for that, and for the host's fit to all rows; but at most this share of the time.
_SECONDS_PER_GROUP, _SECONDS_PER_ROW, _EXTENSION_SHARE = 0.004, 8e-7, 0.6
_STARTS = 0.1  # of the usual count, for each group: the form's constants are near already
_STRAY = 2.0  # times the error of a well-fitted group: such a one needs starts of its own
_WELL_FITTED = 0.25  # the quantile of the groups' errors that stands for one
_EXACT = 1e-10  # rounding error, as a share of the target
_EFFORT = (40, 8, 0.02)  # twice the usual passes, since there are many constants


class _Sharing(NamedTuple):
    """A form fitted to some groups."""

    form: Expr
    values: Array
    """Of its constants, by group, each fitted to that group alone."""
    shared: frozenset[int]
    candidate: Candidate


def _fitted(form: Expr, values: Array, shared: frozenset[int], judge: Judge) -> _Sharing | None:
    slots, group = free_constants(form), judge.knowledge.group
    assert group is not None

    def spread(leaf: Expr) -> Expr:
        if not (isinstance(leaf, Const) and leaf.free):
            return leaf
        name = slots[i := int(leaf.value)].name
        if i in shared:
            return Const(np.median(values[:, i]), True, name)
        own = (Const(value, True, name and f"{name}_{k}") for k, value in enumerate(values[:, i]))
        return Call("select", (Var(group), *own))

    numbered = with_constants(form, range(len(slots)))
    candidate = judge.fit(simplify(map_leaves(numbered, spread, normalise=False)), _EFFORT)
    return _Sharing(form, values, shared, candidate) if candidate else None


def _fitted_alone(form: Expr, groups: Sequence[Rows], run: Run) -> Array:
    """The form's constants, by group."""
    values = np.tile([slot.value for slot in free_constants(form)], (len(groups), 1))
    fits = {i: fit_constants(form, *rows) for i, rows in enumerate(groups) if len(rows.y)}
    usual = np.quantile([fit.rms for fit in fits.values()], _WELL_FITTED, method="lower")
    for i, fit in fits.items():
        if not fit.rms < _STRAY * usual + _EXACT * fit.scale and run.seconds_left:
            fit = fit_from_anywhere(form, *groups[i], effort=_STARTS)
        values[i] = fit.constants
    return values


def _nats(sharing: _Sharing | None) -> float:
    return sharing.candidate.nats if sharing else math.inf


@attrs.frozen(eq=False)
class _Groups:
    """Some rows of every group, and the panel of groups on which forms compete."""

    problem: Problem
    rows: Sequence[Rows]
    """By group."""
    panel: Sequence[int]
    """The largest first."""
    judge: Judge
    """Of the panel, whose groups are numbered afresh if there are others."""

    @classmethod
    def of(cls, problem: Problem, count: int) -> _Groups:
        known, every = problem.knowledge, problem.sample(problem.n_rows)
        codes = every.X[:, known.group].astype(np.int16)
        sizes = np.bincount(codes, minlength=len(known.group_labels))
        members = np.split(codes.argsort(kind="stable"), sizes.cumsum()[:-1])
        each = max(count // min(len(sizes), _PANEL), _ROWS_PER_GROUP)
        rows = [every.take(own[:: math.ceil(len(own) / each) or 1]) for own in members]
        panel = np.argsort(-sizes, kind="stable")[: min(_PANEL, np.count_nonzero(sizes))].tolist()
        if len(sizes) <= _PANEL:
            return cls(problem, rows, panel, Judge.of(problem, count))
        joined = Rows.joined(rows[group] for group in panel)
        joined.X[:, known.group] = np.repeat(range(len(panel)), [len(rows[g].y) for g in panel])
        known = attrs.evolve(known, constraints=(), constrain=None)
        return cls(problem, rows, panel, Judge(joined, problem.likelihood.on(joined), known))

    @property
    def is_whole(self) -> bool:
        """Whether the panel is every group."""
        return len(self.rows) <= _PANEL

    def shared(self, form: Expr, run: Run) -> _Sharing | None:
        """Fit each group of the panel alone, then share each constant if that is shorter."""
        slots, shared = free_constants(form), frozenset[int]()
        form = fit_from_anywhere(form, *self.rows[self.panel[0]], effort=_STARTS).expr
        values = _fitted_alone(
            form, self.rows if self.is_whole else [self.rows[g] for g in self.panel], run
        )
        best = _fitted(form, values, shared, self.judge)
        while others := [i for i in range(len(slots)) if i not in shared]:
            trial = min(
                (_fitted(form, values, shared | {i}, self.judge) for i in others), key=_nats
            )
            if trial is None or _nats(trial) > _nats(best):
                break
            best, shared = trial, trial.shared
        return best

    def extended(self, sharing: _Sharing, run: Run) -> Expr | None:
        """The form on every group. One beyond the panel may need a shared constant to itself."""
        if self.is_whole:
            return sharing.candidate.expr
        middle = np.median(sharing.values, axis=0)
        slots = [Const(v, i not in sharing.shared) for i, v in enumerate(middle.tolist())]
        start, own = with_constants(sharing.form, slots), [slot.free for slot in slots]
        values = np.tile(middle, (len(self.rows), 1))
        values[:, own] = _fitted_alone(start, self.rows, run)
        rows = Rows.joined(own.take(slice(_ROWS_PER_GROUP)) for own in self.rows)
        judge = Judge(rows, self.problem.likelihood.on(rows), self.problem.knowledge)
        best = _fitted(sharing.form, values, sharing.shared, judge)
        for i in sharing.shared:
            if best and not best.candidate.is_exact and run.seconds_left:
                best = min(best, _fitted(best.form, values, best.shared - {i}, judge), key=_nats)
        return best.candidate.expr if best else None


@attrs.frozen
class AcrossGroups:
    """Seeks forms in all rows and in single groups, and fits each form to every group."""

    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        groups = _Groups.of(problem, _ROWS)
        if groups.is_whole:
            yield from (Proposal(found.candidate.expr) for found in self._sharings(groups, run))
            return
        concluding = _SECONDS_PER_ROW * problem.n_rows * (not problem.in_parts)
        needed = _SECONDS_PER_GROUP * len(groups.rows) + concluding
        with run.reserving(min(needed / (run.seconds_left or 1), _EXTENSION_SHARE)):
            found = sorted(self._sharings(groups, run), key=_nats)
        for rank, sharing in enumerate(found[:_EXTENDED_FORMS]):
            if rank and (run.seconds_left < needed or found[0].candidate.is_exact):
                break
            if expr := groups.extended(sharing, run):
                yield Proposal(expr)

    def _sharings(self, groups: _Groups, run: Run) -> Iterator[_Sharing]:
        problem, seen = groups.problem, set[str]()
        inputs = [Var(i) for i in range(len(problem.schema.inputs)) if i != problem.knowledge.group]
        samples = [groups.rows[group] for group in groups.panel[:_SEARCHED_GROUPS]]
        samples.insert(1, groups.judge.rows)
        likelihood = problem.likelihood.within(same_target=True)
        for turn, rows in enumerate(samples):
            share = _SEARCH_SHARE / (len(samples) - turn)
            found = search_within(
                self.regressor, problem, inputs, rows, run, share, likelihood=likelihood
            )
            for form in (loosen(form, inside=True) for form in found.front[:_FORMS_PER_GROUP]):
                if form.shape not in seen and not (seen and run.expired):
                    seen.add(form.shape)
                    if sharing := groups.shared(form, run):
                        yield sharing
                        if sharing.candidate.is_exact:
                            return
            if run.expired:
                return


@attrs.frozen
class GivenAcrossGroups:
    """Fits the user's own form to every group."""

    regressor: Regressor

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        groups = _Groups.of(problem, _GIVEN_ROWS)
        for proposal in self.regressor.propose(problem, run):
            sharing = groups.shared(proposal.expr, run)
            if sharing and (expr := groups.extended(sharing, run)):
                yield attrs.evolve(proposal, expr=expr)
