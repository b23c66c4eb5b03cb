"""One form across groups of rows, with a constant for each group only where the data demands it."""

import math

import numpy as np

from eqdisc.expr import Call, Const, Expr, Var, free_constants, map_leaves, simplify, with_constants
from eqdisc.judging import Candidate, Judge
from eqdisc.numerics import fit_from_anywhere


def share_across_groups(form: Expr, judge: Judge, effort: float) -> Candidate | None:
    """Fit the form to each group alone, then share each constant if that
    shortens the description.
    """
    group, slots = judge.knowledge.group, free_constants(form)
    assert group is not None
    codes = judge.rows.X[:, group]
    values = np.tile([slot.value for slot in slots], (len(judge.knowledge.group_labels), 1))
    for code in np.unique(codes).astype(int):
        fit = fit_from_anywhere(form, *judge.rows.take(codes == code), effort=effort)
        if math.isfinite(fit.rms):
            values[code] = fit.constants

    def fitted(shared: set[int]) -> Candidate | None:
        def spread(leaf: Expr) -> Expr:
            if not (isinstance(leaf, Const) and leaf.free):
                return leaf
            i = int(leaf.value)
            if i in shared:
                return Const(np.median(values[:, i]), True, slots[i].name)
            names = (slots[i].name and f"{slots[i].name}_{k}" for k in range(len(values)))
            own = map(Const, values[:, i], [True] * len(values), names, strict=False)
            return Call("select", (Var(group), *own))

        numbered = with_constants(form, range(len(slots)))
        return judge.fit(simplify(map_leaves(numbered, spread, normalise=False)), 40)

    shared: set[int] = set()
    best = fitted(shared)
    while len(shared) < len(slots):
        trials = [
            (c, i) for i in range(len(slots)) if i not in shared and (c := fitted(shared | {i}))
        ]
        trial, i = min(trials, key=lambda pair: pair[0].nats, default=(None, 0))
        if trial is None or (best is not None and trial.nats > best.nats):
            break
        best, shared = trial, shared | {i}
    return best
