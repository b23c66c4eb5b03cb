"""The pipeline: prepare, propose, score, pick. These names are for plugins that add a stage."""

lazy from eqdisc.data.likelihood import Likelihood
lazy from eqdisc.data.parts import Part, Parts
lazy from eqdisc.records.findings import Estimate, Findings, Verdict
lazy from eqdisc.search.judge import Candidate, Judge
lazy from eqdisc.search.pipeline import solve
lazy from eqdisc.search.regressor import collect_proposals, load_backend
lazy from eqdisc.search.stage import Job, Proceed, Stage

__all__ = [
    "Candidate", "Estimate", "Findings", "Job", "Judge", "Likelihood", "Part", "Parts", "Proceed",
    "Stage", "Verdict", "collect_proposals", "load_backend", "solve",
]  # fmt: skip
