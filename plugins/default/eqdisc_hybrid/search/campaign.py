"""The whole search: epochs are planned, run and merged, until nothing is left to find.

An epoch is planned from the results of those before it but the last few, which may still be
running. That lag depends only on the count of epochs, so threads change nothing but the speed.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property

import numpy as np

from eqdisc import Problem, Proposal, Rows, Run
from eqdisc.expr import Expr, complexity, free_constants, inputs_of, oddity_nats
from eqdisc.numerics import Array, evaluate, root_mean_square
from eqdisc_hybrid.search.archive import Ranked, admit_all, finest, leader
from eqdisc_hybrid.search.colony import Colony
from eqdisc_hybrid.search.epoch import Epoch, Harvest
from eqdisc_hybrid.search.pipeline import Pipeline
from eqdisc_hybrid.search.plans import TELLING_ROWS, Planner, fair_price
from eqdisc_hybrid.search.pool import Pool
from eqdisc_hybrid.search.quotients import quadratic_powers, ratios
from eqdisc_hybrid.search.recipes import Mood
from eqdisc_hybrid.search.regimes import Regimes
from eqdisc_hybrid.search.starts import bent_planes, planes
from eqdisc_hybrid.search.thresholds import continuous_variants, place_thresholds, with_jumps

_LEAST_LAG, _TURNS_PER_LAG = 2, 4  # a plan then knows of three quarters of the work before it
_RIVALS, _NOISY_RIVALS = 8, 32  # of the best form, that are kept as veterans
_PROMPT_REPORTS, _NOISY_REPORTS = 2, 20  # veterans that the host is shown before the end
_REPORT_SPACING = 1.5  # of the fits so far; between such reports, progress would cost more to show
_IDLE_COST = 8  # over the best form's: a longer one that does not halve its loss only fits noise
_OBEDIENT_REPORTS = 12  # from each epoch: enough for a front
_THRESHOLD_ROWS = 100_000  # more than the host judges on, so that it finds none on the wrong side
_NEAR = 3.0  # times the best error so far: a sum that leaves more cannot be the pick
_STRAY_SHARE = 0.1  # of the rows: the host may take so few for outliers, and the rest for the law
_SAME_WEIGHTS = 0.25  # weights within this share of the last would rank the forms alike
# A pick must stand for a count of fits before it is final. The longer it is, the likelier it is
# to approximate a shorter law, so the count grows as the square of its length.
_SHORT_COST, _EXACT_FITS = 18, 400
_EXACT_PRICE = 0.02  # of a unit of cost: so low that a shorter, nearly exact form cannot lead
_NATS_PER_TERM = 3.0  # of precision, that each constant adds to a series in one input
_LEAST_FITS, _NOISY_FITS = 8000, 170
_EFFORT_SHARE = 1.3  # and the search goes on for a share of what it took to find it
_MAX_DOUBT = 3.0  # it stands up to this much longer if the rows are too few to show structure
_LAW_COMPLEXITY, _FIRM_FITS = 25, 4000  # few laws are longer; and about two epochs of growth
_UNTIMED_FITS = 500_000  # for a pick that leaves more than noise, if there is no time limit


def search(problem: Problem, run: Run) -> Iterator[Proposal]:
    with closing(Pipeline[Harvest](run.threads)) as pipeline:
        yield from _Campaign(problem, run, pipeline).proposals()


class _Campaign:
    def __init__(self, problem: Problem, run: Run, pipeline: Pipeline[Harvest]) -> None:
        self.problem, self.run, self.pipeline = problem, run, pipeline
        rng = np.random.default_rng(run.seed)
        self.pool = Pool(problem, rng)
        self.regimes = Regimes(self.pool.raw, problem.knowledge)
        self.planner = Planner(self.pool, self.regimes, rng)
        self.review = self.planner.review()
        self.hall = Colony(self.review, run.seed)
        """The best forms of all epochs, fitted on the rows of `review`."""
        self.proposed: dict[int, float] = {}
        self.pick: Expr | None = None
        self.picked_at = 0
        self.followed: dict[bool, str] = {}

    def proposals(self) -> Iterator[Proposal]:
        try:
            yield from self._run_epochs()
        except KeyboardInterrupt:
            self.pipeline.drop()
            yield from self._report(_PROMPT_REPORTS)
            raise
        for harvest in self.pipeline.take_started() if self.run.seconds_left == 0 else ():
            self._merge(harvest)
        self.pipeline.drop()
        yield from self._report(None)

    def _run_epochs(self) -> Iterator[Proposal]:
        yield from self._report_joined()
        reported_at = 0
        for merged in itertools.count():
            self._plan_ahead(_LEAST_LAG + self.planner.turn // _TURNS_PER_LAG if merged else 1)
            self._merge(harvest := self.pipeline.take())
            yield from self._report_obedient(harvest.own)
            if self._find_regime(harvest.own):
                yield from self._report_joined()
            if not merged:
                yield from self._report_first()
            if self.run.expired:
                return
            if self.planner.is_seeking:
                self._follow(next(self._exprs(self._veterans.forms), None))
            if not self.planner.is_seeking:
                yield from self._report(
                    _NOISY_REPORTS if self.planner.mood is Mood.SETTLED else _PROMPT_REPORTS
                )
                self._follow(self.run.best, is_pick=True)
            elif self.run.evaluations > _REPORT_SPACING * reported_at:
                reported_at = self.run.evaluations
                yield from self._report(1)
            if self.run.evaluations >= self._enough():
                return

    def _report_first(self) -> Iterator[Proposal]:
        """The first epoch's best; and, if that is not exact, what linear fits can show."""
        if not (self._veterans.records["loss"] <= self.pool.sharpness**2).any():
            (X, y, weights), data = self.pool.raw, self.review.data
            with np.errstate(all="ignore"):
                rows = data.columns.T, data.target
                starts = [*ratios(*rows), *quadratic_powers(*rows)]
                sums = [*planes(X, y), *bent_planes(X, y, weights)]
                errors = [root_mean_square(y - evaluate(expr, X)) for expr in sums]
                leaders = self._exprs(self._veterans.forms[:1])
                bar = min((root_mean_square(y - evaluate(e, X)) for e in leaders), default=math.inf)
            self._settle_forms(self.pool.codec.unscaled.to_forms(starts))
            self._settle_forms(self.pool.codec.to_forms(sums))
            # Sums may be too long for a colony, and the host rates them higher than a colony does.
            close = (e for e, error in zip(sums, errors, strict=True) if not error > _NEAR * bar)
            yield from (Proposal(expr, keep_terms=True) for expr in close)
        yield from self._report(_PROMPT_REPORTS)

    @property
    def _veterans(self) -> Ranked:
        return self._best_under(math.inf)

    def _best_under(self, cap: float) -> Ranked:
        rivals = _NOISY_RIVALS if self.planner.mood is Mood.SETTLED else _RIVALS
        return finest(self.hall.archive, fair_price(len(self.review.data.target)), rivals, cap=cap)

    def _plan_ahead(self, lag: int) -> None:
        left = (self.run.max_evaluations or math.inf) - self.run.evaluations
        while len(self.pipeline) < lag:
            plan = self.planner.plan(self._best_under, self.review, left / lag)
            self.pipeline.put(Epoch(plan, self.pool, self.regimes.plateaus, self.run))

    def _merge(self, harvest: Harvest) -> None:
        self.run.spend(harvest.fits)
        if harvest.plan.review is self.review:
            admit_all(self.hall.archive, harvest.reviewed)
        else:
            self._settle_forms(harvest.reviewed.forms)

    def _find_regime(self, own: Ranked) -> bool:
        """Whether a colony's best form is the law of a new regime. If so, the plans are stale."""
        error = math.sqrt(own.records["loss"][0]) if len(own.records) else math.inf
        expr = self.pool.codec.to_expr(own.forms[0]) if error <= self.pool.sharpness else None
        with np.errstate(all="ignore"):
            if expr is None or not self.regimes.consider(expr, error):
                return False
        self.pipeline.drop()
        self.planner.turn = 0
        self._change_course(self.pool.noise_weights)
        return True

    def _report_joined(self) -> Iterator[Proposal]:
        """Propose the regimes' laws as one, since the hall's rows may miss a narrow regime."""
        with np.errstate(all="ignore"):
            joined = [place_thresholds(e, self._threshold_rows) for e in self.regimes.joined()]
            variants = [variant for e in joined for variant in (e, *continuous_variants(e))]
        self._settle_forms(self.pool.codec.to_forms(variants))
        strays = _STRAY_SHARE * len(self.pool)
        if joined and not (self.regimes.is_open and len(self.regimes.uncovered) > strays):
            yield from map(Proposal, variants)
            self._follow(self.run.best, is_pick=True)

    def _settle_forms(self, forms: Array) -> None:
        before = self.hall.fits
        self.hall.settle(forms)
        self.run.spend(self.hall.fits - before)

    def _follow(self, best: Expr | None, is_pick: bool = False) -> None:
        """Study the best formula if it is new, and change course if that is called for.

        While a law is sought, the best is the hall's own: the host is slow to polish long forms.
        """
        weights = self.pool.noise_weights
        if best is not None and best.shape != self.followed.get(is_pick):
            self.followed[is_pick], self.pick, self.picked_at = (
                best.shape,
                best,
                self.run.evaluations,
            )
            self.pool.study(best)
        self._change_course(weights)

    def _change_course(self, weights: Array) -> None:
        """Plan anew if the mood has changed, and review on other rows if it, `weights` or the
        outliers have.
        """
        is_short = self.pick is not None and complexity(self.pick) <= _LAW_COMPLEXITY
        is_firm = is_short and self.run.evaluations > self.picked_at + _FIRM_FITS
        if new_mood := self.planner.reconsider(is_firm):
            self.pipeline.drop()
        reweighed = np.median(np.abs(np.log(self.pool.noise_weights / weights))) > _SAME_WEIGHTS
        reweighed &= self.planner.mood in (Mood.ROUGH, Mood.SETTLED)
        if new_mood or reweighed or not np.isin(self.planner.reviewable, self.pool.inliers).all():
            forms, self.review = self._veterans.forms, self.planner.review()
            self.hall = Colony(self.review, self.run.seed)
            self._settle_forms(forms)

    def _enough(self) -> float:
        """The count of fits at which a pick that leaves only noise, or nothing, is final."""
        if self.pick is None:
            return math.inf
        per_input = len(free_constants(self.pick)) ** (1 / max(len(inputs_of(self.pick)), 1))
        may_imitate = self.pool.noise_share > math.exp(-_NATS_PER_TERM * per_input)
        if self.pool.exact and not may_imitate:
            cost = leader(self.hall.archive, _EXACT_PRICE)[1]["cost"] + oddity_nats(self.pick)
            return self.picked_at + _EXACT_FITS * max(cost - _SHORT_COST, 0) ** 2
        if not (self.pool.noisy or self.pool.exact):
            return math.inf if self.run.deadline < math.inf else self.picked_at + _UNTIMED_FITS
        doubt = np.clip(TELLING_ROWS / len(self.pool), 1, _MAX_DOUBT)
        standing = _LEAST_FITS + _NOISY_FITS * complexity(self.pick) ** 2
        return _EFFORT_SHARE * self.picked_at + doubt * standing

    def _report(self, most: int | None) -> Iterator[Proposal]:
        """Propose those of the first `most` veterans that the host has not seen."""
        records, forms = self._veterans
        for record, form in zip(records[:most], forms, strict=False):
            key, loss, best = int(record["key"]), record["loss"], records[0]
            fits_noise = record["cost"] > best["cost"] + _IDLE_COST and 2 * loss > best["loss"]
            if 2 * loss < self.proposed.get(key, math.inf) and not fits_noise:
                self.proposed[key] = loss
                yield from map(Proposal, self._exprs([form]))

    def _report_obedient(self, own: Ranked) -> Iterator[Proposal]:
        """Propose a colony's best forms that obey the constraints, though they be off its front."""
        if checks := self.problem.knowledge.constraints:  # the host moves a form onto a known point
            exprs = self._exprs(own.forms)
            obedient = (e for e in exprs if all(c.kind == "at" or c.holds(e) for c in checks))
            yield from map(Proposal, itertools.islice(obedient, _OBEDIENT_REPORTS))

    def _exprs(self, forms: Iterable[Array]) -> Iterator[Expr]:
        for expr in filter(None, map(self.pool.codec.to_expr, forms)):
            with np.errstate(all="ignore"):
                placed = place_thresholds(with_jumps(expr, self.pool.raw), self._threshold_rows)
            yield placed

    @cached_property
    def _threshold_rows(self) -> Rows:
        return self.problem.sample(_THRESHOLD_ROWS)
