"""Least squares over a set of terms, with constants for each group, and the rule that picks."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
from scipy import fft, linalg

from eqdisc.numerics import (
    Array,
    ReducedSystem,
    description_nats,
    digit_nats,
    gaussian_nats,
    select_terms,
)
from eqdisc_fields.grids.recipes import Recipe, degree, is_a, size
from eqdisc_fields.search.sample import Sample
from eqdisc_fields.search.transfer import BANDS, LEAST_NET, Bands

EXACT = 1e-12  # unexplained variance that is only rounding, in single precision too
_SYMBOL_NATS = 2.0  # each variable or operator in a term is one of about e**2
_TRANSFER_PRICE = 0.3  # a wholly wrong transfer counts as this share more of unexplained variance
_TRANSFER_SLACK = 0.05  # the share by which matching the transfer may raise the squared error
# A product's transfer rests on phases, which a coarse run keeps only in part. This share of it was
# left in a two-layer ocean, on the coarse model's own states.
_KEPT_IN_A_RUN = 0.5
_SURE = 3.0  # standard errors at which a transfer is more than chance
# Terms far larger than the target cancel, and leave little but the error of their stencils.
_RIDGE = 1e-4  # so in selection, terms 100 times its size count as doubling the error
_LARGE, _LARGE_PRICE = 10.0, 0.1  # and in the pick, past this size, its square adds this share
_FEWEST_INDEPENDENT = 100  # rows; the count is too unsteady below this, on fields of a few waves

type Form = tuple[Recipe, ...]


class Fit(NamedTuple):
    form: Form
    constants: Array
    """A row for each group, and a column for each term."""


@attrs.frozen
class Rule:
    """What the user asked of the pick."""

    max_terms: int
    beam: int
    energy_weight: float
    good_enough: float
    """Unexplained variance below which a further term is worth having only if it is exact."""
    most_rows: float = math.inf
    """That count as independent."""

    def cuts_short(self, form: Form) -> bool:
        """Whether a pick is so long that it is no law, but the start of a series."""
        return len(form) >= max(self.max_terms - 1, 2)


@attrs.frozen(eq=False)
class _Group:
    """Its columns are the terms and then the target, each scaled to a norm of 1."""

    factor: Array
    norms: Array
    rows: int
    transfer: Array
    """In each band, as a share of the target's or of what chance would give."""
    chance: Array
    """The standard error of each of those."""

    def solve(
        self, columns: Sequence[int], weight: float = 0.0, shift: Array | None = None
    ) -> Array:
        """The constants, with the transfer's errors as further rows; or their change for a
        `shift` in the transfer that is wanted.
        """
        stacked = np.vstack([self.factor, math.sqrt(weight / BANDS) * self.transfer])
        wanted = stacked[:, -1]
        if shift is not None:
            wanted = wanted * np.concatenate([np.zeros(len(self.factor)), shift])
        return np.linalg.lstsq(stacked[:, columns], wanted)[0]

    def error(self, columns: Sequence[int], values: Array) -> float:
        return float(np.square(self.factor[:, columns] @ values - self.factor[:, -1]).sum())

    def miss(self, columns: Sequence[int], values: Array) -> Array:
        return np.abs(self.transfer[:, columns] @ values - self.transfer[:, -1])

    def system(self, rows: float, weight: float = 0.0, ridge: float = 0.0) -> ReducedSystem:
        width, factor = self.factor.shape[1] - 1, self.factor
        if weight or ridge:
            pulls = math.sqrt(ridge) * np.eye(width, width + 1)
            factor = _triangle(
                np.vstack([factor, math.sqrt(weight / BANDS) * self.transfer, pulls])
            )
        leftover = float(np.square(factor[width:, -1]).sum())
        return ReducedSystem(factor[:width, :-1], factor[:width, -1], leftover, round(rows))


@attrs.frozen(eq=False, slots=False)
class Regression:
    sample: Sample
    terms: Sequence[Recipe]
    """The first is 1."""
    groups: Sequence[_Group]
    rule: Rule

    @classmethod
    def of(
        cls, sample: Sample, terms: Sequence[Recipe], rule: Rule, bands: Sequence[Bands] = ()
    ) -> Regression:
        """A term that is not finite on every row is given a column of zeros."""
        terms, groups = list(dict.fromkeys([1, *terms])), []
        for code in sorted({patch.group for patch in sample}):
            factor, rows = np.empty((0, len(terms) + 1)), 0
            transfer, (variances, gross) = np.zeros((BANDS, len(terms) + 1)), np.zeros((2, BANDS))
            finite = np.ones(len(terms) + 1, bool)
            for place, patch in enumerate(sample):
                if patch.group == code:
                    table = patch.table(terms)
                    finite &= np.isfinite(table.sum(axis=0))
                    table[:, ~finite] = 0
                    if bands:
                        transfer += patch.weight * bands[place].parts @ table
                        variances += patch.weight**2 * bands[place].variances
                        gross += patch.weight * bands[place].gross
                    factor = _triangle(np.vstack([factor, patch.weight**0.5 * _triangle(table)]))
                    rows += len(table)
            norms = np.linalg.norm(factor, axis=0)
            norms = np.where(finite & (norms > 0), norms, np.inf)
            small = np.minimum(_SURE * np.sqrt(variances), LEAST_NET * gross)
            scales = np.hypot(transfer[:, -1], small) + np.finfo(float).tiny
            transfer = transfer / norms / scales[:, None] * np.nan_to_num(norms[-1], posinf=0)
            groups.append(_Group(factor / norms, norms, rows, transfer, variances**0.5 / scales))
        return cls(sample, terms, groups, rule)

    def path(self, intercept: bool) -> Iterator[Form]:
        """The best form of each length, until one is exact."""
        costs = np.array([term_nats(term) for term in self.terms])
        costs[0] = costs[0] if intercept else np.inf
        longest = self._longest
        rows, weight = self.independent_rows / len(self.groups), self._transfer_weight
        systems = [
            group.system(rows, weight * error, _RIDGE * error)
            for group, error in zip(self.groups, self._errors(longest), strict=True)
        ]
        rule, length = self.rule, 0
        for support, _ in select_terms(
            systems, rule.max_terms, rule.beam, costs=costs, exchange=True
        ):
            if len(support) > length and (intercept or 0 not in support):
                length = len(support)
                yield (form := tuple(self.terms[j] for j in sorted(support)))
                if self.unexplained(self.least_squares(form)) < EXACT:
                    return

    def least_squares(self, form: Form) -> Fit:
        return self._fit(form, [group.solve(self._columns(form)) for group in self.groups])

    def fit(self, form: Form) -> Fit:
        """Least squares, drawn toward the true transfer as far as that costs little."""
        columns, values = self._columns(form), []
        for group in self.groups:
            least = group.error(columns, own := group.solve(columns))
            is_off = (group.miss(columns, own) > group.chance * math.sqrt(least)).any()
            allowed = least * (1 + _TRANSFER_SLACK * self.rule.energy_weight)
            weights = self._transfer_weight * least / 2.0 ** np.arange(20)
            drawn = (group.solve(columns, weight) for weight in weights if weight and is_off)
            values.append(next((v for v in drawn if group.error(columns, v) <= allowed), own))
        return self._fit(form, values)

    def in_a_run(self) -> Regression:
        """With the transfer that each term would have in a coarse run, and not in the data."""
        kept = np.ones((BANDS, len(self.terms) + 1))
        kept[:-1, :-1] = [_KEPT_IN_A_RUN if degree(term) > 1 else 1 for term in self.terms]
        groups = [attrs.evolve(group, transfer=kept * group.transfer) for group in self.groups]
        return attrs.evolve(self, groups=groups)

    def transfer_changes(self, form: Form) -> list[Array]:
        """The cheapest changes of the constants that double the transfer in the bands that the
        model resolves, and that double only its losses. Neither outgrows the target.
        """
        columns, changes = self._columns(form), []
        resolved = np.arange(BANDS) < BANDS - 1
        for losses_only in (False, True):
            values = []
            for group in self.groups:
                shift = resolved * ((group.transfer[:, -1] < 0) | (not losses_only))
                own = group.solve(columns, 1.0, shift)
                values.append(own / max(np.linalg.norm(group.factor[:, columns] @ own), 1))
            changes.append(self._fit(form, values).constants)
        return changes

    def unexplained(self, fit: Fit) -> float:
        """The share of the target's variance: over groups, the geometric mean."""
        shares = np.array(self._errors(fit)) / self._variances
        return float(np.exp(np.log(shares + EXACT**2).mean()))

    def nats(self, fit: Fit, structure: float | None = None, constants: int = 0) -> float:
        """The length of its description, in which a wrong transfer counts as more error."""
        unexplained, rows = self.unexplained(fit), self.independent_rows
        floor = EXACT if unexplained < EXACT else self.rule.good_enough
        columns, wrong, shares = self._columns(fit.form), [], []
        for group, values in zip(self.groups, self._scaled(fit), strict=True):
            miss = group.miss(columns, values)
            wrong.append(np.clip(miss - _SURE * group.chance * math.sqrt(unexplained), 0, 1))
            shares += [1.0] * constants if structure is not None else list(values)
        variance = max(unexplained, floor) * (1 + self._transfer_weight * np.mean(np.square(wrong)))
        precision = math.sqrt(rows / len(self.groups) / max(unexplained, floor))
        digits = digit_nats(np.array(shares), np.full(len(shares), precision))
        structure = sum(map(term_nats, fit.form)) if structure is None else structure
        return description_nats(gaussian_nats(math.sqrt(variance), rows), structure, digits, rows)

    def cancelling_nats(self, fit: Fit) -> float:
        """What its large terms add to that, in a pick. On the way to one they do no harm."""
        excess = np.maximum(np.square(self._scaled(fit) / _LARGE) - 1, 0).sum(axis=1).mean()
        return self.independent_rows / 2 * math.log1p(_LARGE_PRICE * excess)

    @cached_property
    def independent_rows(self) -> float:
        """Errors that are alike from point to point count as fewer: as many as they have waves."""
        fit, rows = self._longest, 0.0
        for patch in self.sample:
            table = patch.table(fit.form)
            residual = table[:, -1] - np.nan_to_num(table[:, :-1]) @ fit.constants[patch.group]
            power = np.abs(fft.fftn(patch.spread(residual / (np.abs(residual).max() or 1)))) ** 2
            waves = 2 * power.sum() ** 2 / np.square(power).sum() if power.any() else power.size
            rows += len(table) * min(waves / power.size, 1)
        least = min(_FEWEST_INDEPENDENT * len(self.groups), sum(g.rows for g in self.groups))
        return min(max(rows, least), self.rule.most_rows * len(self.groups))

    @cached_property
    def _longest(self) -> Fit:
        """A quick fit with every term that is allowed, whose errors stand for the noise."""
        systems = [group.system(group.rows) for group in self.groups]
        supports = [support for support, _ in select_terms(systems, self.rule.max_terms)]
        return self.least_squares(tuple(self.terms[j] for j in [{0}, *supports][-1]))

    @cached_property
    def _variances(self) -> Array:
        """Each target's, as a share of its mean square; a constant target has no other scale."""
        errors = np.array([group.error([0], group.solve([0])) for group in self.groups])
        return np.where(errors > EXACT**2, errors, 1.0)

    @property
    def _transfer_weight(self) -> float:
        return _TRANSFER_PRICE * self.rule.energy_weight

    def _columns(self, form: Form) -> list[int]:
        return [self.terms.index(term) for term in form]

    def _fit(self, form: Form, values: Sequence[Array]) -> Fit:
        columns = self._columns(form)
        units = [np.nan_to_num(g.norms[-1], posinf=0) / g.norms[columns] for g in self.groups]
        return Fit(form, np.array(values) * units)

    def _scaled(self, fit: Fit) -> Array:
        norms = np.array([group.norms for group in self.groups])
        return (
            fit.constants
            * np.nan_to_num(norms[:, self._columns(fit.form)], posinf=0)
            / norms[:, -1:]
        )

    def _errors(self, fit: Fit) -> list[float]:
        columns, scaled = self._columns(fit.form), self._scaled(fit)
        return [group.error(columns, own) for group, own in zip(self.groups, scaled, strict=True)]


def term_nats(term: Recipe) -> float:
    """A tied term is one choice from a short list."""
    return _SYMBOL_NATS * (2 if is_a(term, "tied", "formula") else size(term))


def _triangle(table: Array) -> Array:
    """The R of a QR. The table is used up."""
    return linalg.qr(table, overwrite_a=True, mode="raw", check_finite=False)[1]
