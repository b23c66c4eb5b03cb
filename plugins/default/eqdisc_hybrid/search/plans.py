"""What each epoch is to do: its recipe made definite, with rows, a vocabulary and limits."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from eqdisc.numerics import Array
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.search import recipes
from eqdisc_hybrid.search.archive import Aim, Ranked
from eqdisc_hybrid.search.colony import Setting
from eqdisc_hybrid.search.pool import POOL_ROWS, Pool
from eqdisc_hybrid.search.recipes import CYCLES, Mood, Recipe
from eqdisc_hybrid.search.regimes import Regimes
from eqdisc_hybrid.search.shares import Style, draw_left_out, vocabulary
from eqdisc_hybrid.search.starts import with_offsets

TELLING_ROWS = 100
"""With fewer, a residual that looks like noise may well hide a longer law."""
_NOISE_GAIN = 2.5  # in mean squares, for a unit of cost: a little more than noise would give
_LEAST_PRICE = 0.002  # a term must gain 0.7% of the loss to be worth printing, on any count of rows
_LEAST_CAP = 18  # a product of four powers
_CORRECTION_ROOM = (4, 12)  # cost over a form that leaves only noise: one to three terms
_GROWTH_ROOM = 16  # cost: a whole peak or wave, with a factor
_ROOM_BY_AGE = 3  # cost for each epoch so far: early on, a long form only approximates
_PREDICTOR_COST = 60  # a full pool nearly always supports this much, so growth starts there
_FIRST_SUM_COST = 60  # five peaks; longer sums are slow to fit, and must wait their turn
_COST_PER_NODE = 2.0  # at most, in a form with its constants free
_PEAKED_INPUTS = 2  # with more, a law is seldom a sum of peaks

# A colony's rows are one of these counts. Exact data need few, and fits are then quick.
_CLEAN_ROWS = 64, 64, 64, 64, 64, 96, 128
_NOISY_ROWS = 128, 128, 256, 512
_VERY_NOISY_ROWS = 256, 384, 512, 1000
_VERY_NOISY = 0.04  # noise as a share of the target, from which on the last are needed
_CORNER_ROWS = 32  # a few for each constant of a short law
_ROWS_PER_INPUT = 4  # at the least, or a plane would pass through them all
_PREDICTOR_SHARE = 0.125  # of the pool: on fewer, terms that the pool supports would not show
_MAX_ROWS = 1024  # a fit on more leaves the processor's cache
_CLEAN_REVIEW_ROWS, _NOISY_REVIEW_ROWS = 256, 1000  # a few times what a colony saw
_PLAIN_ROWS = 60  # with fewer, a coefficient is near 1 by chance
_INLIER_ODDS = 0.75  # that a colony leaves out the pick's outliers, which may yet be signal

_LOOSE_ODDS = 0.45  # fitted exponents find power laws at once, but elsewhere they hide the law
# Easy laws are found at once, so epochs start short, and lengthen as this power of their count.
_PATIENCE, _WORK, _LENGTHENING = 4, 500_000, 0.35
_OVERHEAD_ROWS = 40  # work is fits times rows, and each fit also costs about this many
_DONOR_ROOM = 6  # cost over a colony's cap: longer forms only approximate, and lend nothing of use
_DONORS = 12  # veterans that lend their parts to every colony
_STRUCTURE = 0.5  # neighbours' residuals that are this alike show more structure than noise
_FIRST_EPOCHS = 8  # a law with poles also leaves a rough residual, until it is found
_STUBBORN_EPOCHS = 14  # by then nearly every law has been fitted to 1% of the variance


@attrs.frozen(eq=False)
class Plan:
    recipe: Recipe
    setting: Setting
    review: Setting
    """The larger sample, on which the best forms of all epochs are compared."""
    aim: Aim
    starts: Array
    donors: Array
    patience: float
    """The epoch ends after this many generations with no progress."""
    effort: float
    """Or after this many fits, each counted by the length of its form."""
    budget: float
    """Or after this many fits, which are its share of the run's."""
    seed: int


def fair_price(rows: int) -> float:
    """Of a unit of cost, in log loss: about what the host's pick will ask."""
    return max(_NOISE_GAIN / rows, _LEAST_PRICE)


class Planner:
    def __init__(self, pool: Pool, regimes: Regimes, rng: np.random.Generator) -> None:
        self._pool, self._regimes, self._rng = pool, regimes, rng
        self._guesses = pool.codec.to_forms(with_offsets(pool.codec.known.guesses, pool.raw))
        self.mood, self.epoch, self.turn = Mood.SEEKING, 0, 0
        """`turn` counts the epochs that have been planned in this mood."""
        self.reviewable = pool.inliers
        """The rows that were not outliers at the last review."""

    @property
    def is_seeking(self) -> bool:
        return self.mood in (Mood.SEEKING, Mood.PIECEWISE, Mood.STUBBORN)

    @property
    def _has_noise(self) -> bool:
        return self.mood in (Mood.ROUGH, Mood.SETTLED)

    def reconsider(self, is_firm: bool) -> bool:
        """Set the mood from the pool's latest study. Returns whether it has changed.

        A pick `is_firm` if it is short and has long resisted growth, as a noisy law would.
        """
        pool, regimes, before = self._pool, self._regimes, self.mood
        if pool.exact or (pool.noisy and pool.noise_share < pool.sharpness):  # but for a few rows
            self.mood = Mood.EXACT
        elif regimes.is_promising and not pool.noisy:
            self.mood = Mood.PIECEWISE
        elif pool.noisy and is_firm:
            self.mood = Mood.SETTLED
        elif pool.rough and (
            pool.noisy or (pool.likeness < _STRUCTURE and self.epoch > _FIRST_EPOCHS)
        ):
            self.mood = Mood.ROUGH
        elif pool.noisy:
            self.mood = Mood.SETTLED
        elif pool.rough and self.epoch > _STUBBORN_EPOCHS:
            self.mood = Mood.STUBBORN
        else:
            self.mood = Mood.PIECEWISE if regimes.laws and regimes.is_open else Mood.SEEKING
        self.turn *= self.mood is before
        return self.mood is not before

    def review(self) -> Setting:
        pool = self._pool
        if self.mood in (Mood.ROUGH, Mood.STUBBORN):
            data = pool.draw(pool.everything, POOL_ROWS, pool.noise_weights)
        elif self.mood is Mood.SETTLED:
            data = pool.draw(pool.inliers, _NOISY_REVIEW_ROWS, pool.noise_weights)
        else:
            data = pool.draw(pool.inliers, _CLEAN_REVIEW_ROWS, pool.relative_weights)
        self.reviewable = pool.inliers
        return self._setting(data, Style(), audited=True)

    def plan(self, best_under: Callable[[float], Ranked], review: Setting, budget: float) -> Plan:
        """`best_under` gives the best forms so far, up to a cost."""
        veterans = best_under(math.inf)
        recipe = self._next_recipe() if len(veterans.records) else recipes.FRESH
        cap = self._cap(recipe, veterans)
        veterans = best_under(cap + _DONOR_ROOM)
        data = self._data(recipe, cap)
        setting = self._setting(data, self._style(recipe), audited=recipe.style.tame)
        rows, length = len(data.target), (1 + self.epoch) ** _LENGTHENING
        self.epoch += 1
        return Plan(
            recipe,
            setting,
            review,
            Aim(cap, recipe.price or fair_price(rows), float(recipe.ambition)),
            starts=np.concatenate(
                [self._guesses, veterans.forms[: None if recipe.inherits else 0]]
            ),
            donors=veterans.forms[:_DONORS],
            patience=_PATIENCE * length * min(recipe.effort, 1) ** 0.5,
            effort=_WORK * length * recipe.effort / (rows + _OVERHEAD_ROWS),
            budget=budget,
            seed=int(self._rng.integers(2**63)),
        )

    def _next_recipe(self) -> Recipe:
        """The next in the mood's cycle that has anything to do."""
        cycle, pool = CYCLES[self.mood], self._pool
        while True:
            recipe, self.turn = cycle[self.turn % len(cycle)], self.turn + 1
            has_peaks = len(pool.inputs) <= _PEAKED_INPUTS and pool.codec.known.allows("exp")
            has_rows = self._regimes.is_open and (recipe.source == "corner" or self._regimes.laws)
            if (recipe is not recipes.PEAKS or has_peaks) and (recipe.source == "all" or has_rows):
                return recipe

    def _cap(self, recipe: Recipe, veterans: Ranked) -> float:
        best = veterans.records["cost"][0] if len(veterans.records) else 0.0
        cap = self._rng.uniform(*recipe.caps)
        if recipe.grows:
            start = _PREDICTOR_COST * len(self._pool) / POOL_ROWS
            start *= recipe.style.tame and not self._pool.noisy
            limit = math.inf if recipe.style.tame else recipe.caps[0] + _ROOM_BY_AGE * self.epoch
            cap = np.clip(min(max(best, start) + _GROWTH_ROOM, limit), *recipe.caps)
        elif recipe.style.family and self.is_seeking:
            cap = min(cap, _FIRST_SUM_COST + _GROWTH_ROOM * self.epoch / 2)
        elif self.mood is Mood.EXACT:  # all that is left to find is a shorter form
            cap = min(cap, best) if recipe.source != "all" else best
        elif self.mood is Mood.SETTLED and len(self._pool) >= TELLING_ROWS:
            cap = max(best + self._rng.uniform(*_CORRECTION_ROOM), _LEAST_CAP)
        if len(self._guesses) and recipe is recipes.FRESH:
            cap = max(
                cap, _COST_PER_NODE * self._guesses["index"][:, 0].max() + _CORRECTION_ROOM[0]
            )
        most = max(len(self._pool), _LEAST_CAP + _GROWTH_ROOM)  # a constant for every few rows
        return float(min(cap, most, self._pool.codec.known.max_complexity or math.inf))

    def _data(self, recipe: Recipe, cap: float) -> Data:
        """Until the noise is known, absolute and relative error take turns."""
        pool, rng = self._pool, self._rng
        noisy_counts = _VERY_NOISY_ROWS if pool.noise_share > _VERY_NOISY else _NOISY_ROWS
        count = int(rng.choice(noisy_counts if self._has_noise else _CLEAN_ROWS))
        if recipe.source == "corner" or recipe.style.tame or not self.epoch:
            count = _CORNER_ROWS if recipe.source == "corner" else _CLEAN_ROWS[0]
        count = max(count, _ROWS_PER_INPUT * len(pool.inputs), int(recipe.rows_per_cost * cap))
        count = max(count, int(_PREDICTOR_SHARE * len(pool))) if recipe.style.tame else count
        weights = pool.rows.weights if self.epoch and rng.integers(2) else pool.relative_weights
        weights = pool.noise_weights if self._has_noise or recipe.style.tame else weights
        if recipe.source == "all":
            among = pool.inliers if rng.random() < _INLIER_ODDS else pool.everything
        else:
            is_rest = recipe.source == "rest"
            among = self._regimes.uncovered if is_rest else self._regimes.draw_corner(count, rng)
        return pool.draw(among, min(count, _MAX_ROWS), weights)

    def _style(self, recipe: Recipe) -> Style:
        style, rng = recipe.style, self._rng
        loosening = style.loosening and (self.epoch == 0 or rng.random() < _LOOSE_ODDS)
        if rng.random() < recipe.narrowing:
            without = style.without | draw_left_out(rng)
            style = style._replace(without=without, nests=bool(rng.integers(2)))
        return style._replace(loosening=loosening)

    def _setting(self, data: Data, style: Style, audited: bool) -> Setting:
        # Within the noise many forms fit alike, and the host favours those with fewer digits.
        plain = self.mood is Mood.SETTLED and len(self._pool) >= _PLAIN_ROWS
        words = vocabulary(self._pool, data, style._replace(plain=plain))
        return Setting(data, words, self._pool.audit(data, audited), self._pool.codec.routines)
