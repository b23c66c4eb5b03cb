"""The relevance vector machine over a library's columns."""

from collections.abc import Iterator
from typing import ClassVar

import attrs

import eqdisc
lazy from eqdisc.numerics import ReducedSystem
lazy from eqdisc_rvm.evidence import maximise_evidence

# From terms that are beyond doubt down to the usual RVM, which keeps many chance ones.
_EVIDENCE_SWEEP = (1000.0, 100.0, 30.0, 10.0, 3.0, 1.0)


@attrs.frozen(kw_only=True)
class RelevanceVectorMachine(eqdisc.SparseRegressor):
    """The relevance vector machine: sparse Bayesian regression, with error bars."""

    backend: ClassVar = "eqdisc_rvm.evidence"

    evidence: float | None = eqdisc.option(
        None, "the squared z-score that a term needs; 1 is the usual RVM; default: sweep it",
        kind=float, low=1,
    )  # fmt: skip

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        for bar in _EVIDENCE_SWEEP if self.evidence is None else [self.evidence]:
            yield eqdisc.Coefficients(*maximise_evidence(system, bar))


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"rvm": RelevanceVectorMachine}
