"""`hybrid`, the default regressor. `docs/engine.md` explains how it works."""

from collections.abc import Iterator
from typing import ClassVar

import attrs

import eqdisc
from eqdisc import Capability
lazy from eqdisc_hybrid.search import campaign, first_look


@attrs.frozen
class Hybrid:
    """Sparse regression at every node of an expression, with all constants fitted."""

    supports: ClassVar = frozenset(
        {Capability.WEIGHTS, Capability.OPERATORS, Capability.DEFINITIONS, Capability.GUESSES}
    )
    backend: ClassVar = "eqdisc_hybrid.search.campaign"

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:
        if not (yield from first_look.look(problem, run)):
            yield from campaign.search(problem, run)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"hybrid": Hybrid}
