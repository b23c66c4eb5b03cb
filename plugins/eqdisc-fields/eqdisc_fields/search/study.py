"""One search, for one target or for tied components: its forms, their fits, and its results."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc.expr import free_constants, inputs_of, is_number, structure_nats, terms
from eqdisc.result import INTERRUPTED
from eqdisc_fields.grids.recipes import Recipe, is_a, name_of
from eqdisc_fields.search.growth import Budget, grow
from eqdisc_fields.search.regression import Fit, Form, Regression, Rule
from eqdisc_fields.search.sample import Sample, Source, draw
from eqdisc_fields.search.transfer import bands, likeliest_forced, power_factor
from eqdisc_fields.search.vocabulary import Vocabulary

_SEARCH_POINTS = 65_536  # on which terms are tried: fewer let the search fit their accidents
_SEARCH_GROUPS = 4  # that are enough to find the terms which all the groups need
_FINAL_POINTS = 200_000  # on which the constants are fitted, and the pick is made
_LIBRARY_ROWS = 16_000  # for the whole library at once
_NO_DIVERGENCE = 1e-3  # beside its parts: what good stencils leave of an exact zero
_SEARCH_SHARE = 0.8  # of the time, which leaves enough for the last round and the final fit


@attrs.frozen(eq=False)
class Study:
    sources: Sequence[Source]
    inputs: Sequence[str]
    """All that the user named, whether or not they vary."""
    vocabulary: Vocabulary
    rule: Rule
    tie: bool
    nested: bool | None
    """None grows terms only if the library falls short."""
    forces: str | None
    regressor: Any
    """None for the search of this package."""
    seed: int
    is_coupled: bool

    @property
    def is_linear(self) -> bool:
        return self.regressor is None or isinstance(self.regressor, eqdisc.SparseRegressor)

    @property
    def members(self) -> range:
        return range(self.sources[-1].member + 1)

    def search(self, seconds: float | None, limits: Mapping[str, Any]) -> Findings:
        """`limits` has the `max_evaluations` and `n_jobs` of `discover`."""
        deadline = time.monotonic() + _SEARCH_SHARE * (seconds or math.inf)
        budget = Budget(deadline, limits["max_evaluations"] or math.inf)
        vocabulary, notes = self.vocabulary, []
        sample = self._draw(self._library(vocabulary), _SEARCH_POINTS, _SEARCH_GROUPS)
        if not (self.tie or vocabulary.flux_form) and _has_no_divergence(sample, vocabulary):
            vocabulary = attrs.evolve(vocabulary, divergence_free=True)
            if merged := list(filter(vocabulary.is_redundant, self.vocabulary.features())):
                names = ", ".join(map(name_of, merged))
                notes.append(
                    f"Merged into other derivatives, which they equal on this flow: {names}."
                )
        library = self._library(vocabulary)
        regression = Regression.of(_thinned(sample), library, self.rule)
        forms = list(regression.path(vocabulary.intercept))
        pool = [term for form in forms for term in form]
        fits = map(regression.least_squares, forms)
        falls_short = min(map(regression.unexplained, fits), default=0) > self.rule.good_enough
        if self.nested or (self.nested is None and falls_short):
            try:
                for grown in grow(sample, vocabulary, self.rule, forms, budget):
                    pool = grown
            except KeyboardInterrupt:
                notes.append(INTERRUPTED)
            if budget.is_spent:
                notes.append("The search over operators stopped at its limit; more may help.")
        if self.regressor is None:
            return self.findings(pool, None, notes)
        left = seconds and max(deadline - time.monotonic(), (1 - _SEARCH_SHARE) * seconds)
        return self._ask_the_method(sample, [*library, *pool], left, limits, notes)

    def findings(
        self, pool: Sequence[Recipe], forms: Sequence[Form] | None, notes: Sequence[str]
    ) -> Findings:
        """The forms fitted on the larger sample; by default the best of the pool."""
        intercept = self.vocabulary.intercept
        sample = self._draw([*pool, *self.vocabulary.fields], _FINAL_POINTS)
        forces = self.forces or likeliest_forced(sample, self.vocabulary.fields)
        banded = [
            bands(patch, power_factor(patch, forces)) for patch in sample if not self._is_rate
        ]
        dials = self._diffusions(sample, forces) if self.is_coupled else []
        regression = Regression.of(sample, [*pool, *dials], self.rule, banded)
        fits, pick = _fitted(regression, forms, intercept)
        is_series = forms is None and self.rule.cuts_short(fits[pick].form)
        if is_series and banded and not (self.is_coupled or self.sources[0].target.component):
            fits, pick = _fitted(regression.in_a_run(), None, intercept)
        return Findings(self, regression, fits, pick, notes, dials)

    def _library(self, vocabulary: Vocabulary) -> list[Recipe]:
        target = self.sources[0].target
        if self.tie:
            members = {source.member: source.target.component for source in self.sources}
            return vocabulary.tensors(list(members.values()))
        if not self.is_linear:
            return [*vocabulary.features(), *vocabulary.extras, *vocabulary.scalars]
        # A rate is Galilean invariant only with its own advection.
        is_carried = vocabulary.galilean and target.is_rate
        carried = ("divflux" if vocabulary.flux_form else "adv", target.like)
        return [*vocabulary.library(), *[carried] * is_carried]

    def _draw(self, needed: Sequence[Recipe], points: int, groups: int | None = None) -> Sample:
        weak = self.is_linear and self._is_rate
        return draw(self.sources, needed, points, weak, self.seed, groups)

    def _diffusions(self, sample: Sample, forces: str) -> list[Recipe]:
        """A diffusion and a steeper one, by which a forcing's transfer can be set at will."""
        if self._is_rate or self.nested is False or self.sources[0].target.component:
            return []
        terms = [("lap", forces), ("lap", ("lap", ("lap", forces)))]
        return [t for t in terms if all(p.within([t]).count == p.count for p in sample)]

    @property
    def _is_rate(self) -> bool:
        return self.sources[0].target.is_rate

    def _ask_the_method(
        self,
        sample: Sample,
        columns: Sequence[Recipe],
        seconds: float | None,
        limits: Mapping[str, Any],
        notes: Sequence[str],
    ) -> Findings:
        """A sparse method chooses the forms. Any other gives whole formulas."""
        columns = tuple(term for term in dict.fromkeys(columns) if term != 1)
        sample = _thinned([patch.within(columns) for patch in sample])
        table = np.vstack([patch.table(columns) for patch in sample])
        weights = np.concatenate([np.full(patch.count, patch.weight) for patch in sample])
        is_weighted = np.ptp(weights) > 0 and eqdisc.Capability.WEIGHTS in eqdisc.capabilities(
            self.regressor
        )
        found = eqdisc.discover(
            table[:, :-1],
            table[:, -1],
            method=self.regressor,
            sample_weight=weights if is_weighted else None,
            noise="gaussian",
            time_limit=seconds,
            random_state=self.seed,
            **limits,
        )
        forms: list[Form] = []
        for expr in (equation.expr for equation in found.front if inputs_of(equation.expr)):
            form = tuple(columns[i] for i in inputs_of(expr))
            forms += [form] if self.is_linear else [(("formula", expr, columns),)]
            forms += [(1, *form)] * (self.is_linear and is_number(terms(expr)[-1]))
        told = [*notes, *(note for note in found.notes if "a column" not in note)]
        findings = self.findings([term for form in forms for term in form], forms, told)
        return attrs.evolve(findings, origin=found.origin)


@attrs.frozen(eq=False)
class Findings:
    study: Study
    regression: Regression
    fits: Sequence[Fit]
    pick: int
    notes: Sequence[str]
    diffusions: Sequence[Recipe]
    """Terms that online runs may add to a form."""
    origin: Mapping[str, Any] = attrs.field(factory=dict)
    details: Mapping[int, Mapping[str, Any]] = attrs.field(factory=dict)
    """More to say of some of the fits."""


def _fitted(
    regression: Regression, forms: Sequence[Form] | None, intercept: bool
) -> tuple[list[Fit], int]:
    """A fit of a constant and of each form, and which has the shortest description."""
    forms = list(regression.path(intercept)) if forms is None else forms
    fits, lengths = [], []
    for form in dict.fromkeys([(1,) if intercept else (), *forms]):
        if form and is_a(form[0], "formula"):
            _, expr, features = form[0]
            fit = Fit(form, np.ones((1, 1)))
            nats = regression.nats(
                fit, structure_nats(expr, len(features)), len(free_constants(expr))
            )
        else:
            fit = regression.fit(form)
            nats = regression.nats(fit) + regression.cancelling_nats(fit)
        fits.append(fit)
        lengths.append(nats)
    return fits, int(np.argmin(lengths))


def _thinned(sample: Sample) -> Sample:
    stride = math.ceil(sum(patch.count for patch in sample) / _LIBRARY_ROWS)
    return [own for patch in sample if patch.count and (own := patch.thinned(stride)).count]


def _has_no_divergence(sample: Sample, vocabulary: Vocabulary) -> bool:
    shares = [("grad", speed, letter) for letter, speed in vocabulary.grid.velocity.items()]
    if len(shares) < 2:
        return False
    table = np.nan_to_num(np.vstack([patch.table(shares)[:, :-1] for patch in sample]))
    return bool(np.linalg.norm(table.sum(axis=1)) < _NO_DIVERGENCE * np.linalg.norm(table[:, -1]))
