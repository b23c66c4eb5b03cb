"""What a search finds. `Equation` and `Result` add the methods that users call."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import attrs

from eqdisc import expr as ex
from eqdisc.records.schema import Schema
from eqdisc.records.uncertainty import Uncertainty

INTERRUPTED = "The search was interrupted; this is the best so far."


class Verdict(StrEnum):
    """What an equation leaves unexplained."""

    EXACT = "exact"
    WITHIN_NOISE = "within noise"
    APPROXIMATE = "approximate"
    NO_RELATION = "no relation"

    @property
    def advice(self) -> str:
        """One sentence on what it means, and on what to try next."""
        return _ADVICE[self]


_ADVICE = frozendict(
    {
        Verdict.EXACT: "It matches the data to their own rounding; try it on a wider range.",
        Verdict.WITHIN_NOISE: "Only noise is left; more rows or a wider range would test the form.",
        Verdict.APPROXIMATE: "Structure is left, so this is a fit and not the law; "
        "try a longer time limit, or say what you know of the form.",
        Verdict.NO_RELATION: "No input explains the target; try other inputs, or more rows.",
    }
)


@attrs.frozen
class Estimate:
    """A formula for the target of `schema`, and how well it does."""

    expr: ex.Expr
    schema: Schema
    loss: float = math.nan
    """The weighted mean squared error on the rows that were fitted."""
    score: float = 0.0
    """The drop in log loss per unit of complexity from the equation before it on the front."""
    details: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """What the method said about it."""
    uncertainty: Uncertainty | None = None
    reduced_chi_squared: float | None = None
    """Chi-squared per degree of freedom, if the errors on the target were given."""
    holdout_loss: float | None = None
    verdict: Verdict | None = None
    noise: str | None = None
    """The noise model that it was fitted under, as `noise=` takes it."""

    @property
    def complexity(self) -> int:
        return ex.complexity(self.expr)

    @property
    def numeric(self) -> ex.Expr:
        """The expression with numbers in place of named constants."""
        return ex.unname_constants(self.expr)

    def __str__(self) -> str:
        return ex.to_text(self.numeric, self.schema.names)


@attrs.frozen
class Findings[Entry: Estimate]:
    """A Pareto front, simplest first, and the pick among it."""

    front: tuple[Entry, ...]
    best: Entry
    notes: tuple[str, ...] = ()
    origin: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """The method, its settings, the versions, and what the search used."""
    plugins: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """JSON values that plugins keep in the model file, each under its own name."""
    outliers: tuple[int, ...] = ()
    """The rows that the fit gave little or no weight, by their place in the table, from 0."""
    alternatives: tuple[Entry, ...] = ()
    """Other forms that describe the data about as well as the pick."""

    @property
    def interrupted(self) -> bool:
        return INTERRUPTED in self.notes

    @property
    def verdict(self) -> Verdict | None:
        return self.best.verdict

    @property
    def noise(self) -> str | None:
        return self.best.noise
