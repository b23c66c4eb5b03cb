"""One epoch: a colony runs its course, and its best forms are reviewed on more rows.

An epoch changes nothing that it shares, so any number can run side by side.
"""

import math
from collections.abc import Callable, Iterator
from threading import Event
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc import Run
from eqdisc.expr import Expr
from eqdisc.numerics import Array, evaluate
from eqdisc_hybrid.search.archive import EXACT, Ranked, admit_all, finest, leader
from eqdisc_hybrid.search.colony import Colony
from eqdisc_hybrid.search.plans import Plan, fair_price
from eqdisc_hybrid.search.pool import Pool
from eqdisc_hybrid.search.recipes import LAW_PRICE
from eqdisc_hybrid.search.starts import clipped, cycles, simple_laws, undisguised
from eqdisc_hybrid.search.thresholds import (
    continuous_variants,
    place_thresholds,
    with_jumps,
    with_simpler_tests,
)

_FLAT_COST = 16  # an exact sum of monomials that costs less has no shorter form
_COST_PER_GENERATION = 5  # an exact form gets a generation for each such cost, to be shortened in
_EXACT_ROOM = 4  # over an exact form's cost: a shorter one may be reached by a longer
_REVIEW_PRICE = 0.02  # low, since a colony's few rows underrate small terms
_RIVALS, _NOISY_RIVALS = 8, 32  # of the leader, that are reviewed: noise leaves many in doubt
_MAX_SUCCESSIONS, _SUCCESS = 12, 0.85  # successors have theirs, while each leaves this much loss
_OBEDIENT_TRIALS = 120  # forms that are checked against constraints; each check takes 0.2 ms


class Harvest(NamedTuple):
    plan: Plan
    reviewed: Ranked
    """Fitted on the plan's `review`."""
    own: Ranked
    """The colony's best, fitted on its own rows; many of them if there are constraints."""
    fits: int


@attrs.frozen(eq=False)
class Epoch:
    plan: Plan
    pool: Pool
    plateaus: list[float]
    run: Run

    def __call__(self, dropped: Event) -> Harvest:
        def is_over() -> bool:
            return dropped.is_set() or self.run.interrupted or self.run.seconds_left == 0

        with np.errstate(all="ignore"):
            colony = self._evolved(is_over)
            noisy = len(self.plan.review.words.log_scales) > 0
            rivals = _NOISY_RIVALS if noisy else _RIVALS
            price = min(_REVIEW_PRICE, self.plan.aim.price)
            hall = Colony(self.plan.review, self.plan.seed)
            if self.plan.recipe.source != "corner":  # its forms are of use only if they are laws
                hall.settle(finest(colony.archive, price, rivals).forms)
            if not is_over():
                self._add_successors(hall)
            reviewed = finest(hall.archive, fair_price(len(self.plan.review.data.target)), rivals)
            count = _OBEDIENT_TRIALS if self.pool.codec.known.constraints else 1
            own = finest(colony.archive, LAW_PRICE / 2, count, math.inf)
        return Harvest(self.plan, reviewed, own, colony.fits + hall.fits)

    def _evolved(self, is_over: Callable[[], bool]) -> Colony:
        """A colony in which the best trade of loss against cost has stood for a while."""
        plan, colony = self.plan, Colony(self.plan.setting, self.plan.seed)
        colony.settle(
            self.pool.codec.unscaled.to_forms(simple_laws(plan.setting.data, plan.setting.words))
        )
        colony.settle(plan.starts)
        aim, patience, best, idle = plan.aim, float(plan.patience), math.inf, 0
        exact = max(EXACT, self.pool.resolution**2)
        while True:
            score, record, form = leader(colony.archive, aim.price)
            best, idle = (score, 0) if score < best - aim.price else (best, idle + 1)
            if record["loss"] <= exact:  # only a shorter form can do better
                aim = aim._replace(cap=float(record["cost"] + _EXACT_ROOM))
                is_flat = (
                    form[: form[0]["index"]]["depth"].max() <= 2 and record["cost"] < _FLAT_COST
                )
                patience = -1 if is_flat else (record["cost"] + colony.age) / _COST_PER_GENERATION
            is_spent = colony.effort >= plan.effort or colony.fits >= plan.budget
            if idle > patience or is_spent or is_over():
                return colony
            colony.advance(aim, plan.donors)

    def _add_successors(self, hall: Colony) -> None:
        """Follow a short form and the leader through their successors, while those gain."""
        prices = (3 * LAW_PRICE, min(self.plan.aim.price, LAW_PRICE))
        leaders = {
            int(r["key"]): (r["loss"], form.copy())
            for _, r, form in (leader(hall.archive, p) for p in prices)
        }
        for loss, form in leaders.values():
            for _ in range(_MAX_SUCCESSIONS if loss < math.inf else 0):
                if not len(forms := self.pool.codec.to_forms(self._successors(form, float(loss)))):
                    break
                trial = Colony(self.plan.review, self.plan.seed)
                trial.settle(forms)
                admit_all(hall.archive, finest(trial.archive, _REVIEW_PRICE, _RIVALS, math.inf))
                hall.fits += trial.fits
                _, record, form = leader(trial.archive, _REVIEW_PRICE)
                if not record["loss"] < _SUCCESS * loss:
                    break
                loss = record["loss"]

    def _successors(self, form: Array, loss: float) -> Iterator[Expr]:
        """What edits seldom make of a form: exact thresholds, bounds, steep rates and cycles."""
        rows, expr = self.pool.raw, self.pool.codec.to_expr(form)
        if expr is None:
            return
        if (
            placed := place_thresholds(with_simpler_tests(with_jumps(expr, rows), rows.X), rows)
        ) is not expr:
            yield from (placed, *continuous_variants(placed))
        if loss > self.pool.sharpness**2 and np.isfinite(predicted := evaluate(expr, rows.X)).all():
            yield from undisguised(expr, rows.X)
            yield from clipped(expr, predicted, rows, self.plateaus)
            if self.pool.codec.known.allows("cos") and self.plan.recipe.source == "all":
                yield from (expr + wave for wave in cycles(rows.X, rows.y - predicted))
