"""One unit of the search: edit a parent a few times, then fit and prune the children."""

import math
from typing import Any, NamedTuple

import numpy as np

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid import growing, reshaping
from eqdisc_hybrid.admission import EXACT, RECORD, cell_of
from eqdisc_hybrid.bank import Bank, Vocabulary, is_allowed
from eqdisc_hybrid.chance import uniform, weighted
from eqdisc_hybrid.form import MAX_NODES, NODE, copy, cost, plain_coefficients
from eqdisc_hybrid.growing import Draft
from eqdisc_hybrid.lowering import Bench, fit, linearise
from eqdisc_hybrid.normalising import normalise
from eqdisc_hybrid.pruning import prune
from eqdisc_hybrid.screening import Screen

WIDEN, REPLACE, INVERT, WRAP, DROP, LOOSEN, MUTATE, GATHER, SPREAD = range(9)
EDIT_SHARES = np.array([24.0, 14.0, 3.0, 18.0, 14.0, 4.0, 9.0, 8.0, 6.0])
MAX_BROOD = 48
_PLAIN_BONUS = 2.0
_PASSES = 14
_LONG_PASSES = 60
_BOLD_ALLOWANCE = 0.4  # of the loss, for each unit of complexity that a second pruning saves


class Broods(NamedTuple):
    """What a generation's parents gave, by parent. A record with no cost ends a parent's list."""

    forms: Array
    records: Array


def new_broods(parents: int) -> Broods:
    shape = (parents, MAX_BROOD + 1)
    return Broods(np.zeros((*shape, MAX_NODES), NODE), np.zeros(shape, RECORD))


@helper
def _settle(
    minimise: Any,
    child: Array,
    bar: float,
    words: Vocabulary,
    data: Data,
    bench: Bench,
    forms: Array,
    records: Array,
    count: int,
) -> int:
    """Fit a normalised child, and prune it if it passes the bar. Returns the new brood size."""
    rows, stage = len(data.target), 0
    while count < MAX_BROOD:
        loss = fit(minimise, child, data, bench, _PASSES, bar * rows) / rows
        if loss < 0.2 * bar and loss > EXACT:
            loss = fit(minimise, child, data, bench, _LONG_PASSES, loss * rows) / rows
        record = records[count]
        record["loss"], record["cost"], record["key"] = (
            max(loss, EXACT),
            cost(child),
            child[0]["key"],
        )
        if len(words.log_scales):
            record["cost"] -= _PLAIN_BONUS * plain_coefficients(
                child, words.log_scales, bench.constants
            )
        count += 1
        if not loss < bar:
            record["loss"] = math.inf
            break
        copy(forms[count - 1], child)
        snapped = False
        while stage < 2 and not snapped:
            allowance = min(_BOLD_ALLOWANCE, 30 / rows) if stage else 2.5 / rows
            snapped = prune(child, bench, allowance * record["loss"] * rows)
            stage += 1
        if not is_allowed(forms[count - 1], words):
            record["loss"] = math.inf
        if not (snapped and normalise(child)):
            break
        bar = max(bar, 30 * loss)
    return count


@kernel
def breed(
    minimise: Any,
    parents: Array,
    seeds: Array,
    edits: int,
    bars: Array,
    tried: Array,
    bank: Bank,
    words: Vocabulary,
    data: Data,
    bench: Bench,
    draft: Draft,
    screen: Screen,
    broods: Broods,
) -> None:
    """Fill a brood for each parent. With no `edits`, settle the parents themselves.

    `bars` has the loss that a child must beat, by cell. `tried` counts past fits, by key.
    """
    rng, first = draft.rng, draft.children[0]
    for index in range(len(parents)):
        parent, forms, records = parents[index], broods.forms[index], broods.records[index]
        rng[0], count = seeds[index], 0
        usable = edits == 0 or linearise(minimise, parent, data, bench, draft.planes[0])
        for _ in range(max(edits, 1) if usable else 0):
            edit, made = weighted(rng, words.edit_shares), 1
            if edits == 0:
                copy(first, parent)
            elif edit == WIDEN:
                made = growing.widen(parent, bank, words, draft, screen)
            elif edit == REPLACE:
                made = growing.replace(parent, bank, words, draft, screen)
            elif edit == INVERT:
                made = growing.invert(minimise, parent, bank, words, data, bench, draft, screen)
            elif edit == WRAP:
                made = reshaping.wrap(first, parent, words, draft)
            elif edit == DROP:
                made = reshaping.drop(first, parent, draft)
            elif edit == LOOSEN:
                made = reshaping.loosen(first, parent, words, rng)
            elif edit == MUTATE:
                made = reshaping.mutate(first, parent, words, rng)
            elif edit == GATHER:
                made = reshaping.gather(first, parent, draft)
            else:
                made = reshaping.spread(first, parent, draft)
            for made_index in range(made):
                child = draft.children[made_index]
                if not normalise(child):
                    continue
                if (
                    edits
                    and tried[child[0]["key"] % np.uint64(len(tried))] > 1
                    and uniform(rng) > 0.15
                ):
                    continue
                bar = bars[cell_of(cost(child))] if edits else math.inf
                if bar > 0:
                    count = _settle(minimise, child, bar, words, data, bench, forms, records, count)
        records[count]["cost"] = 0
