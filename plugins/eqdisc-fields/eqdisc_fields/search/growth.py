"""The search over nested operators: terms are grown from the best so far, an edit at a time."""

import time
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from eqdisc.numerics import Array
from eqdisc_fields.grids.recipes import Recipe
from eqdisc_fields.search.regression import EXACT, Form, Regression, Rule, term_nats
from eqdisc_fields.search.sample import Sample
from eqdisc_fields.search.vocabulary import Vocabulary

_NEWCOMERS = 40  # offspring that join the pool in each round
_RESERVES = 40  # terms outside the best forms that stay in it, since some help only in pairs
_PROMISING = 4  # offspring that are parents in the next round, though no form uses them yet
_PATIENCE = 4  # rounds with no shorter description, after which growth ends
_LEAST_NOVELTY = 1e-6  # share of a term's variance that must be new, beside the form's terms
_LEAST_KEPT = 0.4  # share of the rows that must stay clear of land and edges as terms deepen


@attrs.define
class Budget:
    deadline: float
    """On the monotonic clock."""
    evaluations: float
    """Terms that may still be tried."""

    @property
    def is_spent(self) -> bool:
        return self.evaluations <= 0 or time.monotonic() > self.deadline


def grow(
    sample: Sample, vocabulary: Vocabulary, rule: Rule, start: Sequence[Form], budget: Budget
) -> Iterator[list[Recipe]]:
    """After each round, a pool of the best forms' terms, and of some that nearly made them."""
    sample = _inland(sample, vocabulary)
    pool = list(dict.fromkeys(term for form in start for term in form))
    form: Form = ()
    parents, best, stale = [*vocabulary.seeds(), *pool[: rule.max_terms]], None, 0
    while stale < _PATIENCE and not budget.is_spent:
        families = [list(vocabulary.offspring(parent)) for parent in parents]
        ranked = _ranked(sample, form, families, {*pool}, budget)
        regression = Regression.of(sample, [*pool, *ranked[:_NEWCOMERS]], rule)
        fits = [regression.least_squares(own) for own in regression.path(vocabulary.intercept)]
        if not fits:
            break
        rivals = [*fits, *([regression.least_squares(best)] if best else [])]
        lengths = [regression.nats(fit) for fit in rivals]
        pick = rivals[int(np.argmin(lengths))]
        gained = not best or min(lengths) < lengths[-1] - term_nats(pick.form[0])
        best = form = pick.form
        stale = 0 if gained else stale + 1
        used = [term for fit in (pick, *fits) for term in fit.form]
        others = [term for term in regression.terms if term not in used]
        reserves = _ranked(sample, form[: len(form) // 2], [others], set(), None)[:_RESERVES]
        pool = list(dict.fromkeys([*used, *reserves]))
        yield pool
        if regression.unexplained(pick) < EXACT:
            break
        # When a round gains nothing, the next looks further from the pick.
        parents = list(dict.fromkeys([*form, *ranked[: _PROMISING * (1 + stale)]]))


def _inland(sample: Sample, vocabulary: Vocabulary) -> Sample:
    """Only the rows on which deep terms have values, so that all terms compete on the same."""
    probe: Recipe = ("add", *vocabulary.fields)
    groups = [patch.group for patch in sample]
    before, kept = np.bincount(groups, [patch.count for patch in sample]), sample
    if all(patch.valid is True for patch in sample):
        return sample
    for _ in range(vocabulary.depth):
        deeper = [patch.within([probe := ("lap", probe)]) for patch in sample]
        if (np.bincount(groups, [patch.count for patch in deeper]) < _LEAST_KEPT * before).any():
            break
        kept = deeper
    return [patch for patch in kept if patch.count]


def _ranked(
    sample: Sample,
    form: Form,
    families: Iterable[Sequence[Recipe]],
    seen: set[Recipe],
    budget: Budget | None,
) -> list[Recipe]:
    """The terms that have values on every row, by how much each would add to the form."""
    bases, left = _bases(sample, form)
    gains: dict[Recipe, float] = {}
    for family in families:
        kept: list[dict[int, Array]] = [{} for _ in sample]  # relatives share most of their parts
        for term in family:
            if term in seen or (budget and budget.is_spent):
                continue
            seen.add(term)
            sums = np.zeros((len(left), len(form) + 2))
            for patch, basis, own in zip(sample, bases, kept, strict=True):
                column = patch.rows(patch.value(term, own))
                sums[patch.group] += [*basis @ column, patch.weight * (column @ column)]
            novelty = sums[:, -1] - np.square(sums[:, :-2]).sum(axis=1)
            if np.isfinite(sums).all():
                novelty = np.where(novelty > _LEAST_NOVELTY * sums[:, -1], novelty, np.inf)
                gains[term] = float(np.sum(np.square(sums[:, -2]) / novelty / left))
            if budget:
                budget.evaluations -= 1
    return sorted(gains, key=lambda term: (-round(gains[term], 9), term_nats(term)))


def _bases(sample: Sample, form: Form) -> tuple[list[Array], Array]:
    """For each patch, an orthonormal basis of the form and then the residual, with the rows'
    weights; and each group's squared error.
    """
    bases, left = {}, []
    for code in sorted({patch.group for patch in sample}):
        own = [patch for patch in sample if patch.group == code]
        table = np.vstack([patch.table(form) * patch.weight**0.5 for patch in own])
        basis, factor = np.linalg.qr(table)
        basis[:, -1] *= factor[-1, -1]
        left.append(factor[-1, -1] ** 2 or 1.0)
        ends = np.cumsum([patch.count for patch in own])
        for patch, part in zip(own, np.split(basis, ends[:-1]), strict=True):
            bases[patch] = np.ascontiguousarray(part.T) * patch.weight**0.5
    return [bases[patch] for patch in sample], np.array(left)
