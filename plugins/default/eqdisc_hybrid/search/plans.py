"""What each epoch is to do: its kind, its rows, its vocabulary and its limits."""

import enum
import math

import attrs
import numpy as np

from eqdisc.numerics import Array
from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.search.archive import CELL_WIDTH, CELLS, Aim, Ranked
from eqdisc_hybrid.search.colony import Setting
from eqdisc_hybrid.search.pool import POOL_ROWS, Pool
from eqdisc_hybrid.search.regimes import Regimes
from eqdisc_hybrid.search.shares import Style, draw_family, draw_left_out, vocabulary


class Kind(enum.Enum):
    FRESH = "from nothing, under a low cap: long forms approximate anything, and crowd out laws"
    NARROW = "as FRESH, but with few kinds of function, and so with room for a longer form"
    SUMS = "from nothing to a long sum of like terms, such as peaks"
    HEIR = "from the best forms so far, to shorten or correct them"
    GROWTH = "from the best forms so far, with room to grow"
    PREDICTOR = "as GROWTH, but on many rows and with tame terms, where no law may hold"
    LOCAL = "as FRESH, but on rows that may be of one regime"


class Mood(enum.Enum):
    """What the pick's residual says of the problem."""

    SEEKING = "a law may yet be found"
    PIECEWISE = "a law holds on some of the rows"
    STUBBORN = "much structure is left, after many epochs"
    ROUGH = "much is left, and it is mostly noise"
    SETTLED = "little is left, and it is noise"
    EXACT = "only rounding error is left"


_CYCLES = {
    Mood.SEEKING: "FRESH NARROW LOCAL NARROW HEIR FRESH NARROW LOCAL FRESH NARROW GROWTH",
    Mood.PIECEWISE: "LOCAL LOCAL NARROW LOCAL HEIR LOCAL FRESH GROWTH",
    Mood.STUBBORN: "PREDICTOR FRESH LOCAL NARROW GROWTH FRESH NARROW",
    Mood.ROUGH: "PREDICTOR NARROW PREDICTOR PREDICTOR FRESH PREDICTOR",
    Mood.SETTLED: "HEIR NARROW HEIR FRESH",
    Mood.EXACT: "HEIR NARROW HEIR LOCAL FRESH",
}

LAW_PRICE = 0.1
"""Of a unit of cost, in log loss: each part of a law gains far more."""
_GROWTH_PRICE = 0.04  # one of many like terms gains less
_NOISE_GAIN = 2.5  # in mean squares, for a unit of cost: a little more than noise would give
_LEAST_PRICE = 0.002  # a term must gain 0.7% of the loss to be worth printing, on any count of rows
_CAPS = (30, 26, 36, 30, 24, 44)  # on cost, in turn; most laws in print are under 30
_NARROW_CAPS = (30, 60)  # drawn between these: long laws repeat one kind of term
_PREDICTOR_COST = 60  # a full pool nearly always supports this much, so growth starts there
_LEAST_CAP = 18  # a product of four powers
_HEIR_ROOM, _GROWTH_ROOM = 8, 16  # cost: two more terms; a whole peak or wave with a factor
_ROOM_BY_AGE = (
    5  # cost that a growing form may gain in each epoch: soon after a start, it only approximates
)
_CLEAN_ROWS = 64, 64, 128, 64, 64, 64, 96  # in turn; exact data need few, and fits are then quick
_NOISY_ROWS = 128, 256, 128, 512
_VERY_NOISY_ROWS, _VERY_NOISY = (
    (256, 512, 384, 1000),
    0.04,
)  # where noise is this share of the target
_PREDICTOR_ROWS_PER_COST = 9  # about 30 for each constant: a term that gains 1% stands out
_SUMS_ROWS = 256  # enough to show each of a dozen peaks
_SUMS_ODDS = (
    0.5  # that a narrow epoch on one input seeks a sum; with more inputs, such laws are rarer
)
_MAX_ROWS = 1024  # a fit on more leaves the processor's cache
_ROWS_PER_INPUT, _ROWS_PER_COST = 4, 4  # at the least, or a form could pass through them all
_CLEAN_REVIEW_ROWS, _NOISY_REVIEW_ROWS = 256, 1000  # a few times what a colony saw
_PLAIN_ROWS = 60  # with fewer, a coefficient is near 1 by chance
_LOOSE_SHARE = 0.45  # fitted exponents find power laws at once, but elsewhere they hide the law
_PATIENCE, _PATIENCE_GROWTH = 5, 0.4  # idle generations; they grow as this power of the epoch
_AMBITION = 2.0  # then half of the parents are from the top fifth of the costs
_ROW_FITS = 1_500_000  # fits times rows in an epoch that grows: about half a second
_DONORS = 12  # veterans that lend their parts to every colony
_STRUCTURE = 0.5  # neighbours' residuals that are this alike show more structure than noise
_STUBBORN_EPOCHS = 12  # by then nearly every law has been fitted to 1% of the variance


@attrs.frozen(eq=False)
class Plan:
    kind: Kind
    setting: Setting
    review: Setting
    """The larger sample, on which the best forms of all epochs are compared."""
    aim: Aim
    starts: Array
    donors: Array
    patience: int
    """The epoch ends after this many generations with no progress."""
    budget: float
    """Or after this many fits."""
    seed: int


def fair_price(rows: int) -> float:
    """Of a unit of cost, in log loss: about what the host's pick will ask."""
    return max(_NOISE_GAIN / rows, _LEAST_PRICE)


class Planner:
    def __init__(self, pool: Pool, regimes: Regimes, rng: np.random.Generator) -> None:
        self._pool, self._regimes, self._rng = pool, regimes, rng
        self._guesses = pool.codec.to_forms(pool.codec.known.guesses)
        self.mood, self.epoch, self.turn = Mood.SEEKING, 0, 0
        """`turn` counts the epochs that have been planned in this mood."""

    def reconsider(self) -> bool:
        """Set the mood from the pool's latest study. Returns whether it has changed."""
        pool, before = self._pool, self.mood
        if pool.exact:
            self.mood = Mood.EXACT
        elif pool.rough and (pool.noisy or pool.likeness < _STRUCTURE):
            self.mood = Mood.ROUGH
        elif pool.noisy:
            self.mood = Mood.SETTLED
        elif pool.rough and self.epoch > _STUBBORN_EPOCHS and not self._regimes.laws:
            self.mood = Mood.STUBBORN
        else:
            self.mood = Mood.PIECEWISE if self._regimes.laws else Mood.SEEKING
        self.turn *= self.mood is before
        return self.mood is not before

    @property
    def is_seeking(self) -> bool:
        return self.mood in (Mood.SEEKING, Mood.PIECEWISE, Mood.STUBBORN)

    @property
    def _has_noise(self) -> bool:
        return self.mood in (Mood.ROUGH, Mood.SETTLED)

    def review(self) -> Setting:
        pool = self._pool
        count = _NOISY_REVIEW_ROWS if self._has_noise else _CLEAN_REVIEW_ROWS
        count = POOL_ROWS if self.mood in (Mood.ROUGH, Mood.STUBBORN) else count
        among = pool.inliers if self.mood is Mood.SETTLED else pool.everything
        weights = pool.relative_weights if count == _CLEAN_REVIEW_ROWS else pool.noise_weights
        return self._setting(pool.draw(among, count, weights), True, Style())

    def plan(self, veterans: Ranked, review: Setting, budget: float) -> Plan:
        cycle, epoch = _CYCLES[self.mood].split(), self.epoch
        kind = Kind[cycle[self.turn % len(cycle)]]
        if kind is Kind.NARROW and self._rng.random() < _SUMS_ODDS / len(self._pool.inputs):
            kind = Kind.SUMS
        is_local = self._regimes.is_possible and len(self._regimes.uncovered) > _ROWS_PER_INPUT
        if (kind is Kind.LOCAL and not is_local) or not len(veterans.records):
            kind = Kind.FRESH
        cap, grows = self._cap(kind, veterans), kind in (Kind.GROWTH, Kind.PREDICTOR)
        data = self._data(kind, cap)
        setting = self._setting(data, kind is Kind.PREDICTOR, self._style(kind))
        rows, inherits = len(data.target), grows or kind is Kind.HEIR
        price = _GROWTH_PRICE if grows or cap > max(_CAPS) else LAW_PRICE
        price = fair_price(rows) if kind is Kind.PREDICTOR else price
        self.epoch, self.turn = epoch + 1, self.turn + 1
        return Plan(
            kind,
            setting,
            review,
            Aim(cap, price, _AMBITION * grows),
            starts=np.concatenate([self._guesses, veterans.forms[: None if inherits else 0]]),
            donors=veterans.forms[:_DONORS],
            patience=int(_PATIENCE * (1 + epoch) ** _PATIENCE_GROWTH),
            budget=min(budget, _ROW_FITS / rows if grows or kind is Kind.SUMS else math.inf),
            seed=int(self._rng.integers(2**63)),
        )

    def _cap(self, kind: Kind, veterans: Ranked) -> float:
        best = veterans.records["cost"][0] if len(veterans.records) else 0.0
        cap: float = _CAPS[self.epoch % len(_CAPS)]
        if self.mood is Mood.EXACT:  # all that is left to find is a shorter form
            cap = best
        elif kind is Kind.PREDICTOR:
            cap = max(best, _PREDICTOR_COST * len(self._pool) / POOL_ROWS) + _GROWTH_ROOM
        elif kind is Kind.SUMS:
            cap = min(CELLS * CELL_WIDTH, len(self._pool))
        elif kind is Kind.GROWTH:
            cap = min(best + _GROWTH_ROOM, _CAPS[0] + _ROOM_BY_AGE * self.epoch)
        elif self.mood is Mood.SETTLED:
            cap = max(best + _HEIR_ROOM * self._rng.uniform(0.5, 1.5), _LEAST_CAP)
        elif kind is Kind.NARROW and self.mood is not Mood.ROUGH:
            cap = self._rng.uniform(*_NARROW_CAPS)
        elif kind is Kind.HEIR:
            cap += _HEIR_ROOM
        return float(min(cap, self._pool.codec.known.max_complexity or math.inf))

    def _data(self, kind: Kind, cap: float) -> Data:
        """Until the noise is known, absolute and relative error take turns."""
        pool, rng = self._pool, self._rng
        noisy_counts = _VERY_NOISY_ROWS if pool.noise_share > _VERY_NOISY else _NOISY_ROWS
        counts = noisy_counts if self._has_noise else _CLEAN_ROWS
        count = max(counts[self.epoch % len(counts)], _ROWS_PER_INPUT * len(pool.inputs))
        count = max(count, int(_ROWS_PER_COST * cap)) if kind is Kind.GROWTH else count
        count = max(count, _SUMS_ROWS) if kind is Kind.SUMS else count
        count = int(_PREDICTOR_ROWS_PER_COST * cap) if kind is Kind.PREDICTOR else count
        count = min(count, _MAX_ROWS)
        weights = pool.rows.weights if self.epoch and rng.integers(2) else pool.relative_weights
        weights = pool.noise_weights if self._has_noise or kind is Kind.PREDICTOR else weights
        among = (
            pool.inliers
            if kind in (Kind.FRESH, Kind.NARROW, Kind.HEIR) and rng.integers(4)
            else pool.everything
        )
        if kind is Kind.LOCAL:
            is_rest = self._regimes.laws and rng.integers(2)
            among = (
                self._regimes.uncovered if is_rest else self._regimes.draw_corner(count // 2, rng)
            )
        return pool.draw(among, count, weights)

    def _style(self, kind: Kind) -> Style:
        loosening = self.epoch == 0 or self._rng.random() < _LOOSE_SHARE
        if kind is Kind.NARROW or (kind is Kind.LOCAL and self._rng.integers(2)):
            return Style(
                False,
                loosening,
                without=draw_left_out(self._rng),
                nests=bool(self._rng.integers(2)),
            )
        if kind is Kind.SUMS:
            family = draw_family(self._pool.codec.known, self._rng)
            return Style(loosening=False, nests=False, family=family)
        if kind is Kind.PREDICTOR:
            return Style(True, loosening, without=frozenset({"sin", "cos", "asin"}), nests=False)
        return Style(False, loosening)

    def _setting(self, data: Data, audited: bool, style: Style) -> Setting:
        # Within the noise many forms fit alike, and the host favours those with fewer digits.
        plain = self.mood is Mood.SETTLED and len(self._pool) >= _PLAIN_ROWS
        words = vocabulary(self._pool, data, style._replace(plain=plain))
        return Setting(data, words, self._pool.audit(data, audited), self._pool.codec.routines)
