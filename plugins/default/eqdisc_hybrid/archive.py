"""The best few forms at each complexity, and the choice of parents among them."""

import math

import numpy as np

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc_hybrid.form import MAX_NODES, NODE, copy

EXACT = 1e-26
"""The loss, as a share of the target's mean square, below which all is rounding error."""
RECORD = np.dtype(
    [("loss", np.float64), ("cost", np.float64), ("key", np.uint64), ("visits", np.float64)]
)
CELLS, PLACES = 40, 12
_CELL_WIDTH = 2.0
_TRIED_SLOTS = 1 << 20
_VISIT_PENALTY = 0.12  # in log loss


@helper
def cell_of(cost: float) -> int:
    return min(int(cost / _CELL_WIDTH), CELLS - 1)


@kernel
def _admit(forms: Array, records: Array, tried: Array, new_forms: Array, new_records: Array) -> int:
    fits = 0
    for parent in range(len(new_records)):
        for index in range(new_records.shape[1]):
            new = new_records[parent, index]
            if new["cost"] == 0:
                break
            fits += 1
            slot = new["key"] % np.uint64(len(tried))
            tried[slot] = min(tried[slot] + 1, 100)
            cell, place, twin = cell_of(new["cost"]), 0, False
            for other in range(PLACES):
                old = records[cell, other]
                # An equal loss marks the same function written another way.
                twin = old["key"] == new["key"] or (
                    new["loss"] > EXACT and abs(old["loss"] / new["loss"] - 1) < 1e-3
                )
                worst = records[cell, place]
                if twin or (old["loss"], old["cost"]) > (worst["loss"], worst["cost"]):
                    place = other
                if twin:
                    break
            old = records[cell, place]
            shorter = new["loss"] < 1.001 * old["loss"] and new["cost"] < old["cost"]
            if new["loss"] < 0.99 * old["loss"] or shorter:
                visits = old["visits"] if twin and new["loss"] > 0.7 * old["loss"] else 0.0
                records[cell, place] = new
                records[cell, place]["visits"] = visits
                copy(forms[cell, place], new_forms[parent, index])
    return fits


class Archive:
    def __init__(self) -> None:
        self.forms = np.zeros((CELLS, PLACES, MAX_NODES), NODE)
        self.records = np.zeros((CELLS, PLACES), RECORD)
        self.records["loss"] = math.inf
        self.tried = np.zeros(_TRIED_SLOTS, np.uint8)

    def admit(self, forms: Array, records: Array) -> int:
        """Take in broods, in order. Returns the number of fits that they stand for."""
        return _admit(self.forms, self.records, self.tried, forms, records)

    def bars(self) -> Array:
        """For each cell, the loss that a new form must beat to be worth keeping."""
        losses = self.records["loss"]
        front = np.minimum.accumulate(losses.min(axis=1))
        return np.maximum(np.minimum(losses.max(axis=1), np.maximum(30 * front, 0)), 2 * EXACT)

    def scores(self, price: float) -> Array:
        """Log loss plus `price` per unit of complexity, by cell and place."""
        return np.log(self.records["loss"]) + price * self.records["cost"]

    def choose(self, count: int, rng: np.random.Generator) -> Array:
        """Parents: mostly from cells where the front drops, and there the least explored."""
        logs = np.log(self.records["loss"])
        best = logs.min(axis=1)
        cells = np.flatnonzero(best < math.inf)
        best = best[cells]
        before = np.minimum.accumulate(np.append(best[0] + 0.5, best[:-1]))
        drop = before - best
        weights = np.where(drop > 0.15, 1 + np.minimum(drop, 3), 0.25)
        weights *= np.where(cells < 18, 1.0, 0.4) * np.where(before <= math.log(EXACT), 0.02, 1)
        visits = self.records["visits"]
        drawn = np.searchsorted(np.cumsum(weights), rng.random(count) * weights.sum())
        chosen = cells[drawn]
        ranks = logs[chosen] + _VISIT_PENALTY * (visits[chosen] + 3 * rng.random((count, PLACES)))
        places = ranks.argmin(axis=1)
        np.add.at(visits, (chosen, places), 1)
        return self.forms[chosen, places]
