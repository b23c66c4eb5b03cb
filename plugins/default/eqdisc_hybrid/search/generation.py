"""One generation of a colony: each parent is edited a few times, and the children are fitted."""

import math
from typing import Any, NamedTuple

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.edits import growth, rearrangements, switches
from eqdisc_hybrid.edits.bank import Bank
from eqdisc_hybrid.edits.chance import SELDOM, happens, weighted
from eqdisc_hybrid.edits.parts import Draft
from eqdisc_hybrid.edits.screen import Screen
from eqdisc_hybrid.edits.vocabulary import Vocabulary, is_allowed
from eqdisc_hybrid.forms.bench import Bench, fit, linearise
from eqdisc_hybrid.forms.cost import cost, doubt, nested_functions, plainness
from eqdisc_hybrid.forms.nodes import copy
from eqdisc_hybrid.forms.normal_form import normalise
from eqdisc_hybrid.forms.snaps import prune
from eqdisc_hybrid.search.archive import (
    EXACT,
    Aim,
    Archive,
    admit,
    cell_of,
    choose,
    count_try,
    survey,
)
from eqdisc_hybrid.search.audit import Audit, audited_loss

WIDEN, REPLACE, INVERT, WRAP, DROP, LOOSEN, MUTATE, GATHER, SPREAD, BOUND, SPLIT = range(11)
_PASSES, _LONG_PASSES = 14, 60  # of the fitter: most fits that will converge have by the first
_BREAKTHROUGH = 0.2  # of the bar: a child this far under it gets the long fit
# A child is pruned twice. The loss that may be given up for a unit of cost, in mean squares, is
# first what noise would gain, and then far more, in case the extras hide a shorter law.
_ALLOWANCE, _BOLD_ALLOWANCE = 2.5, 30.0
_MAX_BOLD_SHARE = 0.4  # of the loss, which few rows would otherwise exceed
_PRUNED_SLACK = 30.0  # times the unpruned loss: a pruned child within this is always fitted out
_FREE_TRIES = 2  # fits of one form from different starts; after them it is seldom fitted again


class Site(NamedTuple):
    """All that a colony's kernels work with."""

    archive: Archive
    words: Vocabulary
    data: Data
    audit: Audit
    bench: Bench
    draft: Draft
    screen: Screen


@helper
def _settle(minimise: Any, child: Array, bar: float, site: Site) -> int:
    """Fit a normalised child and, while it passes the bar, admit and prune it. Counts the fits."""
    data, bench, words = site.data, site.bench, site.words
    rows, prunings, fits = len(data.target), 0, 0
    while True:
        fits += 1
        count_try(site.archive, child[0]["key"], 1)
        loss = fit(minimise, child, data, bench, _PASSES, bar)
        if EXACT < loss < _BREAKTHROUGH * bar:
            loss = fit(minimise, child, data, bench, _LONG_PASSES, loss)
        if not loss < bar:
            return fits
        loss = judged = max(loss, EXACT)
        if is_allowed(child, words):
            length = cost(child)
            if loss > site.audit.rough_loss:
                judged = audited_loss(minimise, child, site.audit, data, bench, site.draft.rows)
                length += doubt(child)
            if len(words.log_scales):
                length -= plainness(child, words.log_scales, bench.constants)
            admit(site.archive, child, judged, length)
        snapped = False
        while prunings < 2 and not snapped:
            allowance = min(_BOLD_ALLOWANCE, _MAX_BOLD_SHARE * rows) if prunings else _ALLOWANCE
            snapped = prune(child, bench, allowance * loss)
            prunings += 1
        if not (snapped and normalise(child)):
            return fits
        bar = max(bar, _PRUNED_SLACK * loss)


@helper
def _edit(minimise: Any, parent: Array, bank: Bank, site: Site) -> int:
    """Write the children of one random edit in the draft, and return how many there are."""
    words, draft, screen = site.words, site.draft, site.screen
    edit, child = weighted(draft.rng, words.edit_shares), draft.children[0]
    if edit == WIDEN:
        return growth.widen(parent, bank, words, draft, screen)
    if edit == REPLACE:
        return growth.replace(parent, bank, words, draft, screen)
    if edit == INVERT:
        return growth.invert(minimise, parent, bank, words, site.data, site.bench, draft, screen)
    if edit == WRAP:
        return rearrangements.wrap(child, parent, words, draft)
    if edit == DROP:
        return rearrangements.drop(child, parent, draft)
    if edit == LOOSEN:
        return rearrangements.loosen(child, parent, words, draft.rng)
    if edit == MUTATE:
        return rearrangements.mutate(child, parent, words, draft.rng)
    if edit == GATHER:
        return rearrangements.gather(child, parent, draft)
    if edit == SPREAD:
        return rearrangements.spread(child, parent, draft)
    if edit == BOUND:
        return switches.bound(child, parent, bank, words, draft)
    return switches.split(child, parent, bank, words, draft)


@kernel
def breed(minimise: Any, parents: Array, edits: int, aim: Aim, bank: Bank, site: Site) -> int:
    """Choose `parents` from the archive, and give each its `edits`. Returns the count of fits.

    With no edits, the forms that are in `parents` already are themselves fitted and admitted.
    """
    archive, draft, fits = site.archive, site.draft, 0
    for index in range(len(parents)):
        parent, usable = parents[index], True
        if edits:
            survey(archive, aim)
            usable = choose(archive, aim, parent, draft.rng)
            usable = usable and linearise(minimise, parent, site.data, site.bench, draft.planes[0])
        else:
            copy(draft.children[0], parent)
        for _ in range(max(edits, 1) if usable else 0):
            for made in range(_edit(minimise, parent, bank, site) if edits else 1):
                child, bar = draft.children[made], math.inf
                if not normalise(child):
                    continue
                if edits:
                    worn = count_try(archive, child[0]["key"], 0) >= _FREE_TRIES
                    skipped = worn and not happens(draft.rng, SELDOM)
                    skipped |= not site.words.nests and nested_functions(child) > 0
                    bar = 0.0 if skipped else archive.cells[0, cell_of(cost(child))]
                if bar > 0:
                    fits += _settle(minimise, child, bar, site)
    return fits
