"""`hybrid`, the default regressor. `docs/engine.md` explains how it works."""

from collections.abc import Iterator
from typing import ClassVar

import attrs

import eqdisc
lazy from eqdisc_hybrid.search import search as run_search


@attrs.frozen
class Hybrid:
    """Sparse regression at every node of an expression, with all constants fitted."""

    supports: ClassVar = frozenset({"weights", "operators", "guesses"})
    backend: ClassVar = "eqdisc_hybrid.search"

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:

        return run_search(problem, run)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"hybrid": Hybrid}
