"""The best few forms at each complexity, and the choice of parents among them."""

import math

import numpy as np

from eqdisc.numerics import Array
from eqdisc_hybrid.admission import CELL_WIDTH, CELLS, EXACT, PLACES, RECORD, admit
from eqdisc_hybrid.form import MAX_NODES, NODE

_PRUNABLE = 4  # cost over the cap that a child may yet lose
_TRIED_SLOTS = 1 << 20
_VISIT_PENALTY = 0.25  # in log loss
_SLACK = 100  # how far above the front's loss a form is still kept


class Archive:
    """Forms that cost more than `cap` are neither sought nor bred from."""

    def __init__(self, cap: float) -> None:
        self.forms = np.zeros((CELLS, PLACES, MAX_NODES), NODE)
        self.records = np.zeros((CELLS, PLACES), RECORD)
        self.records["loss"] = math.inf
        self.tried = np.zeros(_TRIED_SLOTS, np.uint8)
        self.cap = cap

    def admit(self, forms: Array, records: Array) -> int:
        """Take in broods, in order. Returns the number of fits that they stand for."""
        return admit(self.forms, self.records, self.tried, forms, records)

    def bars(self) -> Array:
        """For each cell, the loss that a new form must beat to be worth keeping."""
        losses = self.records["loss"]
        front = np.minimum.accumulate(losses.min(axis=1))
        bars = np.maximum(np.minimum(losses.max(axis=1), _SLACK * front), 2 * EXACT)
        return np.where(CELL_WIDTH * np.arange(CELLS) <= self.cap + _PRUNABLE, bars, 0.0)

    def leader(self, price: float) -> tuple[float, Array, Array]:
        """The least log loss plus `price` per unit of cost, with its record and form."""
        scores = np.log(self.records["loss"]) + price * self.records["cost"]
        at = np.unravel_index(scores.argmin(), scores.shape)
        return scores[at], self.records[at], self.forms[at]

    def finest(self, price: float, rivals: int, window: float = 1.0) -> tuple[Array, Array]:
        """The records and forms of the front and of the leader's rivals, the best score first."""
        records, forms = self.records.ravel(), self.forms.reshape(-1, MAX_NODES)
        scores = np.log(records["loss"]) + price * records["cost"]
        by_cost = np.lexsort((records["loss"], records["cost"]))
        losses = records["loss"][by_cost]
        simpler = np.minimum.accumulate(np.append(math.inf, losses[:-1]))
        close = np.argsort(scores, kind="stable")[:rivals]
        chosen = np.union1d(
            by_cost[losses < 0.99 * simpler], close[scores[close] < scores.min() + window]
        )
        chosen = chosen[np.argsort(scores[chosen], kind="stable")]
        return records[chosen], forms[chosen]

    def choose(self, count: int, rng: np.random.Generator) -> Array:
        """Parents: mostly from cells where the front drops, and there the least explored."""
        logs = np.log(self.records["loss"][: int(min(self.cap / CELL_WIDTH + 1, CELLS))])
        best = logs.min(axis=1)
        cells = np.flatnonzero(best < math.inf)
        best = best[cells]
        before = np.minimum.accumulate(np.append(best[0] + 0.5, best[:-1]))
        drop = before - best
        weights = np.where(drop > 0.15, 1 + np.minimum(drop, 3), 0.7)
        weights *= np.where(before <= math.log(EXACT), 0.02, 1)
        visits = self.records["visits"]
        drawn = np.searchsorted(np.cumsum(weights), rng.random(count) * weights.sum())
        chosen = cells[drawn]
        ranks = logs[chosen] + _VISIT_PENALTY * (visits[chosen] + 3 * rng.random((count, PLACES)))
        places = ranks.argmin(axis=1)
        np.add.at(visits, (chosen, places), 1)
        return self.forms[chosen, places]
