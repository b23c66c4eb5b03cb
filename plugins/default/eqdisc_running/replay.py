"""A result from the picks that a search had reached, where the search itself cannot give one."""

from collections.abc import Iterator, Sequence

import attrs

from eqdisc import Problem, Proposal, Run
from eqdisc.expr import Expr


@attrs.frozen
class Replay:
    picks: Sequence[Expr]

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        return map(Proposal, reversed(self.picks))
