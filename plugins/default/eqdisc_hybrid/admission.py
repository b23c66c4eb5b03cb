"""The archive's layout, and the rule by which a form takes a place in it."""

import numpy as np

from eqdisc.numerics.jit import Array, helper, kernel
from eqdisc_hybrid.form import copy

EXACT = 1e-26
"""The loss, as a share of the target's mean square, below which all is rounding error."""
RECORD = np.dtype(
    [("loss", np.float64), ("cost", np.float64), ("key", np.uint64), ("visits", np.float64)]
)
CELLS, PLACES = 40, 12
CELL_WIDTH = 2.0


@helper
def cell_of(cost: float) -> int:
    return int(min(cost / CELL_WIDTH, CELLS - 1)) if cost > 0 else 0


@kernel
def admit(forms: Array, records: Array, tried: Array, new_forms: Array, new_records: Array) -> int:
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
                    new["loss"] > EXACT and abs(old["loss"] / new["loss"] - 1) < 1e-4
                )
                worst = records[cell, place]
                if twin or (old["loss"], old["cost"]) > (worst["loss"], worst["cost"]):
                    place = other
                if twin:
                    break
            old = records[cell, place]
            shorter = new["loss"] < 1.0001 * old["loss"] and new["cost"] < old["cost"]
            if new["loss"] < 0.999 * old["loss"] or shorter:
                visits = old["visits"] if twin and new["loss"] > 0.7 * old["loss"] else 0.0
                records[cell, place] = new
                records[cell, place]["visits"] = visits
                copy(forms[cell, place], new_forms[parent, index])
    return fits
