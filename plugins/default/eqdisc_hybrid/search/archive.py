"""The archive: the best few forms at each cost, and the choice of parents among them."""

import math
from typing import NamedTuple

import numpy as np

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc_hybrid.edits.chance import uniform, weighted
from eqdisc_hybrid.forms.nodes import MAX_NODES, NODE, copy

EXACT = 1e-26
"""The loss, as a share of the target's mean square, below which all is rounding error."""
RECORD = np.dtype(
    [("loss", np.float64), ("cost", np.float64), ("key", np.uint64), ("visits", np.float64)]
)
CELLS, CELL_WIDTH = 80, 2.0
"""A cell spans less than a constant's cost, and the cells reach the cost of the longest forms."""
_PLACES = 12  # in a cell: enough that rivals of its best survive to be edited
_TRIED_SLOTS = 1 << 19  # many more than the forms that a colony fits, so that few collide
_MAX_TRIES = 100  # the count stops here, inside its byte
_SAME_LOSS = 1e-4  # a loss this close marks the same function, written another way
_PROGRESS = 0.999  # of a loss: what a form must reach to take a place with no saving in cost
_FRESH_START = 0.7  # of its twin's loss: a form this much better has not been explored
_PRUNABLE = 4.0  # cost over the cap that a child may yet lose
_SLACK = 100.0  # times the front's loss: a form that is worse is not worth a place
_FRONT_STEP = 0.99  # of a shorter form's loss: what a form must reach to be on the front
# Cells are drawn in proportion to 1 plus the drop in log loss there, if the drop pays for a cell.
_MAX_DROP, _FLAT_WEIGHT = 3.0, 0.7
_SOLVED_WEIGHT = 0.02  # of cells beyond an exact form, which can only yield a shorter one
_VISIT_COST, _VISIT_JITTER = (
    2.5,
    3.0,
)  # a parent yields to its rivals as if each visit were a constant


class Archive(NamedTuple):
    forms: Array
    records: Array
    tried: Array
    """How many times a form has been fitted, by key."""
    cells: Array
    """Scratch: the bar, and then the weight, of each cell."""


class Aim(NamedTuple):
    """Which forms a colony wants."""

    cap: float
    """Forms that cost more are neither sought nor bred from."""
    price: float
    """Of a unit of cost, in log loss."""
    ambition: float
    """Parents are drawn in proportion to this power of their cost."""


class Ranked(NamedTuple):
    """Some forms and their records, the most promising first."""

    records: Array
    forms: Array


def new_archive() -> Archive:
    records = np.zeros((CELLS, _PLACES), RECORD)
    records["loss"] = math.inf
    forms = np.zeros((CELLS, _PLACES, MAX_NODES), NODE)
    return Archive(forms, records, np.zeros(_TRIED_SLOTS, np.uint8), np.zeros((2, CELLS)))


def leader(archive: Archive, price: float) -> tuple[float, Array, Array]:
    """The least log loss plus `price` for each unit of cost, with its record and form."""
    scores = np.log(archive.records["loss"]) + price * archive.records["cost"]
    at = divmod(int(scores.argmin()), _PLACES)
    return scores[at], archive.records[at], archive.forms[at]


def finest(
    archive: Archive, price: float, rivals: int, window: float = 1.0, cap: float = math.inf
) -> Ranked:
    """The front up to a `cap` on cost, and its leader's closest rivals within a `window`."""
    cells = int(min(cap / CELL_WIDTH + 1, CELLS))
    records, forms = archive.records[:cells].ravel(), archive.forms[:cells].reshape(-1, MAX_NODES)
    scores = np.log(records["loss"]) + price * records["cost"]
    by_cost = np.lexsort((records["loss"], records["cost"]))
    losses = records["loss"][by_cost]
    simpler = np.minimum.accumulate(np.append(math.inf, losses[:-1]))
    close = np.argsort(scores, kind="stable")[:rivals]
    front = by_cost[losses < _FRONT_STEP * simpler]
    chosen = np.union1d(front, close[scores[close] < scores.min() + window])
    chosen = chosen[np.argsort(scores[chosen], kind="stable")]
    return Ranked(records[chosen], forms[chosen])


@helper
def cell_of(cost: float) -> int:
    return int(min(cost / CELL_WIDTH, CELLS - 1)) if cost > 0 else 0


@helper
def count_try(archive: Archive, key: np.uint64, more: int) -> int:
    """Add to a form's count of fits, and return it."""
    slot = key % np.uint64(len(archive.tried))
    archive.tried[slot] = min(archive.tried[slot] + more, _MAX_TRIES)
    return int(archive.tried[slot])


@helper
def admit(archive: Archive, form: Array, loss: float, cost: float) -> None:
    """Put a form in the place of its twin, or of its cell's worst, if it is better."""
    cell, key, place, twin = cell_of(cost), form[0]["key"], 0, False
    for other in range(_PLACES):
        old, worst = archive.records[cell, other], archive.records[cell, place]
        twin = old["key"] == key or (loss > EXACT and abs(old["loss"] / loss - 1) < _SAME_LOSS)
        if twin or (old["loss"], old["cost"]) > (worst["loss"], worst["cost"]):
            place = other
        if twin:
            break
    old = archive.records[cell, place]
    if loss < _PROGRESS * old["loss"] or (
        loss < (1 + _SAME_LOSS) * old["loss"] and cost < old["cost"]
    ):
        old["visits"] = old["visits"] if twin and loss > _FRESH_START * old["loss"] else 0.0
        old["loss"], old["cost"], old["key"] = loss, cost, key
        copy(archive.forms[cell, place], form)


@kernel
def admit_all(archive: Archive, ranked: Ranked) -> None:
    """Take in forms that were fitted elsewhere, on the same rows."""
    for k in range(len(ranked.records)):
        admit(archive, ranked.forms[k], ranked.records[k]["loss"], ranked.records[k]["cost"])


@helper
def survey(archive: Archive, aim: Aim) -> None:
    """Set each cell's bar, which a new loss must beat, and its weight as a source of parents."""
    bars, weights, front = archive.cells[0], archive.cells[1], math.inf
    for cell in range(CELLS):
        best, worst, cost = math.inf, 0.0, cell * CELL_WIDTH
        for place in range(_PLACES):
            loss = archive.records[cell, place]["loss"]
            best, worst = min(best, loss), max(worst, loss)
        drop = math.log(front / best) if front < math.inf else 0.0
        weight = 1 + min(drop, _MAX_DROP) if drop > aim.price * CELL_WIDTH else _FLAT_WEIGHT
        weight *= (_SOLVED_WEIGHT if front <= EXACT else 1.0) * math.pow(cell + 1.0, aim.ambition)
        weights[cell] = weight if best < math.inf and cost <= aim.cap else 0.0
        front = min(front, best)
        bar = max(min(worst, _SLACK * front), 2 * EXACT)
        bars[cell] = bar if cost <= aim.cap + _PRUNABLE else 0.0


@helper
def choose(archive: Archive, aim: Aim, parent: Array, rng: Array) -> bool:
    """Copy out a parent: mostly from a cell where the front drops, and there the least explored."""
    cell, chosen, best = weighted(rng, archive.cells[1]), -1, math.inf
    for place in range(_PLACES):
        record = archive.records[cell, place]
        visits = record["visits"] + _VISIT_JITTER * uniform(rng)
        rank = math.log(record["loss"]) + _VISIT_COST * aim.price * visits
        if rank < best:
            chosen, best = place, rank
    if chosen >= 0:
        archive.records[cell, chosen]["visits"] += 1
        copy(parent, archive.forms[cell, chosen])
    return chosen >= 0
