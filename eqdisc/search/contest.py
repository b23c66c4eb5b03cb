"""Collecting proposals, polished and scored the same way for every method."""

import math
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc.data.likelihood import Likelihood
from eqdisc.data.problem import Problem
from eqdisc.errors import MethodError
from eqdisc.expr import Expr, complexity, inputs_of, simplify
from eqdisc.plugin.protocols import Proposal
from eqdisc.search.judge import Candidate, Judge
from eqdisc.search.polish import shorten, snapping_prospect, without_chance_offset

SAMPLE_ROWS = 50_000
"""Proposals compete on this many rows. The front is then fitted and scored on all of them."""
_SPRAWLING = 11  # constants: a longer formula that is not exact has no short form to find
_PROMPTLY_TIDIED = 26  # in complexity: up to here, tidying takes no longer than a fit
_EFFORTS = {True: 8, False: 2}  # of tidying, by exactness: an exact form is worth the best spelling
_TIDYING_HOPES = {True: 0.5, False: 0.15}  # the share of a form's nats that tidying might save
_RIVAL_NATS = 4.0  # a description this much longer is still a fiftieth as probable


class Entry(NamedTuple):
    candidate: Candidate
    proposal: Proposal


class Contest:
    """Holds the shortest description seen at each complexity."""

    def __init__(self, problem: Problem, polish: bool, verbatim: bool) -> None:
        self.problem, self.polish, self.shortens = problem, polish, polish and not verbatim
        self.judge = Judge.of(problem, SAMPLE_ROWS)
        self._scorer = self.judge
        """Once a formula leaves nothing, there is no noise to model: least squares is quicker."""
        self.positive = [i for i, v in enumerate(problem.schema.inputs) if v.low >= 0]
        self.best: Candidate | None = None
        self._entries: dict[int, Entry] = {}
        self._rivals: dict[str, Entry] = {}
        self._shortened: dict[str, float] = {}

    def offer(self, proposal: Proposal) -> None:
        if not isinstance(proposal, Proposal) or not isinstance(proposal.expr, Expr):
            raise MethodError(f"a regressor must yield Proposals of expressions, not {proposal!r}")
        if any(not 0 <= i < len(self.problem.schema.inputs) for i in inputs_of(proposal.expr)):
            raise MethodError("the regressor proposed an equation in an input that does not exist")
        expr = simplify(proposal.expr)
        with np.errstate(all="ignore"):
            candidate = self._scorer.fit(expr) if self.polish else self._scorer.measure(expr)
            if candidate is None:
                return
            self._keep(Entry(candidate, proposal))
            if self.shortens and self._may_win(candidate, proposal.keep_terms):
                self._shorten(Entry(candidate, proposal), tidied=not _waits(candidate))

    def settle(self, count: int) -> None:
        """Now that the search is over, tidy the likeliest long forms, and test the pick's terms."""
        for entry in self.contenders()[:count] if self.shortens else ():
            candidate = entry.candidate
            hopeful = self.best and candidate.nats - _tidying_hope(candidate) < self.best.nats
            if hopeful and _waits(candidate) and len(candidate.digits) <= _SPRAWLING:
                with np.errstate(all="ignore"):
                    self._shorten(entry, tidied=True)
        while self.shortens and self.best and not self.problem.knowledge.templated:
            candidate, proposal = self.contenders()[0]
            with np.errstate(all="ignore"):
                plainer = without_chance_offset(candidate, self._scorer)
            if plainer is None or not self.problem.knowledge.admits(plainer.expr):
                return
            self._keep(Entry(plainer, proposal), instead_of=candidate)

    def _shorten(self, entry: Entry, tidied: bool) -> None:
        candidate, proposal = entry
        effort = _EFFORTS[candidate.is_exact] if tidied and not proposal.keep_terms else 0
        short = shorten(candidate, self._scorer, self.positive, effort)
        for seen in (candidate, short):
            shape = seen.expr.shape
            self._shortened[shape] = min(seen.nats, self._shortened.get(shape, math.inf))
        if short is not candidate:
            self._keep(Entry(short, proposal), instead_of=candidate)

    def contenders(self) -> list[Entry]:
        """The entries that no simpler one beats, the pick first."""
        kept: list[Entry] = []
        lowest = math.inf
        for _, entry in sorted(self._entries.items()):
            if entry.candidate.misfit.nats < lowest or entry.candidate is self.best:
                kept.append(entry)
                lowest = lowest if entry.candidate.is_forbidden else entry.candidate.misfit.nats
        return sorted(kept, key=lambda entry: entry.candidate.nats)

    def rivals(self) -> list[Entry]:
        """The entries whose descriptions are about as short as the pick's, the shortest first."""
        return sorted(self._rivals.values(), key=lambda entry: entry.candidate.nats)

    def _may_win(self, candidate: Candidate, keep_terms: bool) -> bool:
        """Whether shortening, which is slow, could make this the pick."""
        if candidate.nats > self._shortened.get(candidate.expr.shape, math.inf) - 1:
            return False
        if len(candidate.digits) > _SPRAWLING and not (candidate.is_exact or keep_terms):
            return False
        if self.best is None or (keep_terms and len(candidate.digits) <= _SPRAWLING):
            return True  # with no tidying it is quick, and rids the front of idle intercepts
        snapped, gain = snapping_prospect(candidate)
        if candidate.nats - gain > self._shortened.get(snapped.shape, math.inf) - 1:
            return False  # a known form with idle extras
        hope = gain + _tidying_hope(candidate) + max(candidate.penalty, 0)
        return bool(candidate.nats - hope < self.best.nats)

    def _keep(self, entry: Entry, instead_of: Candidate | None = None) -> None:
        if not self.problem.knowledge.admits(entry.candidate.expr):
            return
        entries = {k: e for k, e in self._entries.items() if e.candidate is not instead_of}
        size = complexity(entry.candidate.expr)
        if size not in entries or entry.candidate.nats < entries[size].candidate.nats:
            entries[size] = entry
        self._entries = entries  # in one step, since Ctrl-C may come at any point
        before = self.best
        self.best = min((entry.candidate for entry in entries.values()), key=lambda c: c.nats)
        if self.best is not before and self.best.is_exact and self._scorer is self.judge:
            self._scorer = self._quickest_judge(self.best)
        bar, rivals = (
            self.best.nats + _RIVAL_NATS,
            self._rivals | {entry.candidate.expr.shape: entry},
        )
        self._rivals = {
            shape: rival
            for shape, rival in rivals.items()
            if rival.candidate.nats < bar and rival.candidate is not instead_of
        }

    def _quickest_judge(self, exact: Candidate) -> Judge:
        """Least squares, if that rates this formula as highly as its noise model does."""
        plain = attrs.evolve(self.judge, likelihood=Likelihood(rows=self.judge.rows))
        misfit = plain.likelihood.misfit(exact.expr, exact.predicted)
        return plain if misfit.is_exact and misfit.nats <= exact.misfit.nats else self.judge


def _waits(candidate: Candidate) -> bool:
    """Tidying a long form is slow, and most are soon outdone, so it waits for the search's end."""
    return not candidate.is_exact and complexity(candidate.expr) > _PROMPTLY_TIDIED


def _tidying_hope(candidate: Candidate) -> float:
    return _TIDYING_HOPES[candidate.is_exact] * (candidate.digits.sum() + candidate.structure)
