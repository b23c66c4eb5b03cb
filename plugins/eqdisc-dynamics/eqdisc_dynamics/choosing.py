"""Choosing among whole systems: change some terms or an equation, and keep what does better."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from eqdisc import MethodError, Run
from eqdisc.expr import Const, Expr, add, complexity, terms
from eqdisc_dynamics.consensus import TIE_NATS, most_central
from eqdisc_dynamics.integrating import integrate
from eqdisc_dynamics.mixing import mixtures
from eqdisc_dynamics.series import Series
from eqdisc_dynamics.shooting import RESOLUTION, Fitted, Segments
from eqdisc_dynamics.smoothing import Smoothed, noise_spreads

_SHORTEST, _SHORT = 3, 8  # points in a segment, for a first fit
_MAX_GROWTH = 30.0  # of an error along a segment; chaos sets in beyond it
_FINAL_GROWTH = 3000.0  # for the last fit: the longer the segments, the closer the constants
_MAX_SEGMENTS = 150
_MAX_SUBSTEPS = 64
_COARSE_PACE = 0.7  # standard deviations of a state in one step
_MIXTURES = 14  # tried around each best system
_CHECKED_POINTS = 200
_FIT_COST = 100  # a simulated fit, in evaluations

System = tuple[Expr, ...]


class Chooser:
    """Holds the best system so far. It starts from one that stands still, which cannot blow up."""

    def __init__(self, series: Series, smoothed: Smoothed, spare_terms: Sequence[Expr]) -> None:
        self._spare_terms = spare_terms
        self._series, self._smoothed, self._spreads = series, smoothed, smoothed.spreads
        self._raw = np.vstack([values[:, : series.n_states] for _, values in series.stretches])
        self._longest = max(len(t) for t, _ in series.stretches)
        steps = np.concatenate([np.gradient(t) for t, _ in series.stretches])[:, None]
        self._pace = np.abs(smoothed.rates * steps / (self._raw.std(axis=0) + 1e-300)).max()
        self._substeps = int(np.clip(self._pace * (8 if smoothed.noise < 1e-3 else 2) + 1, 1, 24))
        self._short = self._length = max(_SHORT, len(self._raw) // _MAX_SEGMENTS)
        self._built: dict[tuple[int, int], Segments] = {}
        self._tried: set[tuple[str, ...]] = set()
        self._rivals: list[Fitted] = []
        self._earlier: list[Fitted] = []
        still = self._scoring.fit((Const(0),) * series.n_states, smoothed.states, 3)
        assert still is not None
        self.best: Fitted = still
        self.safe: Fitted = still
        """The best that also stays bounded over the whole of each run."""

    @property
    def exact(self) -> bool:
        """Whether the best is so close that it cannot be a mere approximation."""
        return self.best is self.safe and bool((self.best.misfits < 1.002 * RESOLUTION).all())

    @property
    def _scoring(self) -> Segments:
        return self._segments(self._length, self._substeps)

    def _segments(self, length: int, substeps: int) -> Segments:
        if (key := (length, substeps)) not in self._built:
            noisy = self._smoothed.noise > 1e-3
            self._built[key] = Segments.of(self._series, self._spreads, noisy, *key)
        return self._built[key]

    def thin_out(self, dense: System, run: Run) -> None:
        """Fit a system with every term over a step or two, and try what is left of it when thinned.

        Where the states turn within a few steps, smoothing takes the motion for noise, and its
        rates mislead. This needs no rates.
        """
        if self._pace < _COARSE_PACE or len(self._raw) > _SHORTEST * _MAX_SEGMENTS:
            return
        segments = self._segments(_SHORTEST, max(self._substeps, 8))
        fitted = segments.fit(dense, self._raw, 25)
        while fitted and not run.expired:
            run.spend(3 * _FIT_COST)
            thinner = itertools.islice(mixtures(segments, fitted, [[e] for e in dense]), 2)
            rivals = [f for exprs in thinner if (f := segments.fit(exprs, fitted.states, 10))]
            rival = min(rivals, key=lambda f: f.nats, default=fitted)
            if rival.nats > fitted.nats - 1:
                self._try(fitted.exprs, run, fitted.states)
                return
            fitted = rival

    def improve(self, candidates: Sequence[Sequence[Expr]], run: Run) -> None:
        """Try each state's candidates, their terms mixed, and fewer terms, until none helps."""
        pairs = zip(candidates, self.best.exprs, strict=True)
        self._try(tuple(own[0] if own else now for own, now in pairs), run)
        before = None
        while self.best is not before:
            before = self.best
            for exprs in self._moves(candidates):
                if run.expired:
                    return
                self._try(exprs, run)

    def _moves(self, candidates: Sequence[Sequence[Expr]]) -> Iterator[System]:
        mixed, offered = None, [[*own, *self._spare_terms] for own in candidates]
        for rank, row in enumerate([*itertools.zip_longest(*candidates), (), ()]):
            if (rank % 3 == 1 or not row) and mixed is not self.best:
                mixed = self.best
                yield from itertools.islice(mixtures(self._scoring, mixed, offered), _MIXTURES)
                yield from _less_a_term(self.best.exprs)
            for state, expr in enumerate(row):
                settled = self.best.misfits.max() < 3 * RESOLUTION
                if expr and not (
                    settled and complexity(expr) >= complexity(self.best.exprs[state])
                ):
                    yield _replaced(self.best.exprs, state, expr)

    def _try(self, exprs: System, run: Run, guide: np.ndarray | None = None) -> None:
        if (key := tuple(expr.shape for expr in exprs)) in self._tried and guide is None:
            return
        self._tried.add(key)
        run.spend(_FIT_COST)
        if guide is None:
            closer = self.best.misfits.max() < 1.2 * self._smoothed.noise
            guide = self.best.states if closer else self._smoothed.states
        if self._length > self._short:
            rough = self._segments(self._short, self._substeps).fit(exprs, guide, 4)
            if rough is None or (rough.misfits > 1.5 * self.best.misfits).any():
                return
            exprs, guide = rough.exprs, self.best.states
        fitted = self._scoring.fit(exprs, guide, 20, self.safe.nats + TIE_NATS)
        if fitted and fitted.nats < self.safe.nats + TIE_NATS:
            self._rivals.append(fitted)
        self._admit(fitted)

    def _admit(self, fitted: Fitted | None) -> None:
        """Keep a system that wins, once finer steps show that it owes nothing to their length."""
        substeps = self._substeps
        while fitted is not None and fitted.nats < self.safe.nats:
            finer = self._segments(self._length, 2 * substeps)
            check = finer.fit(fitted.exprs, fitted.states, 1)
            settled = check is not None and abs(check.nats - fitted.nats) < 1
            if settled or (check is not None and substeps >= _MAX_SUBSTEPS):
                if self._segments(self._longest, 2 * substeps).stays_bounded(fitted):
                    self.safe = fitted
                    self._earlier.append(fitted)
                if fitted.nats < self.best.nats:
                    self.best, self._substeps = fitted, substeps
                return
            fitted, substeps = finer.fit(fitted.exprs, fitted.states, 10), 2 * substeps

    def pick(self) -> Fitted:
        """The final choice, fitted with finer steps, which chaos needs to replay its run."""
        whole, tied = self._segments(self._longest, 4 * self._substeps), [self.safe]
        noisy = self.safe.misfits.max() > 1e-3
        if noisy and self._length == self._longest:
            others = (f for f in self._rivals if f.nats > self.safe.nats + 0.01)
            tied = most_central([self.safe, *others], whole)
            tied[0] = min(self._thinner(tied[0]), key=lambda fitted: fitted.nats)
        for fitted in (*tied[:3], *self._earlier[:: -max(len(self._earlier) // 4, 1)]):
            fitted, length = self._followed(fitted, _FINAL_GROWTH if noisy else 0)
            refined = self._segments(length, 4 * self._substeps).fit(fitted.exprs, fitted.states, 6)
            if refined and whole.stays_bounded(refined) and self._integrates(refined):
                return refined
        return self.safe

    def _followed(self, fitted: Fitted, max_growth: float) -> tuple[Fitted, int]:
        """The system fitted on ever longer segments, while they magnify errors little enough."""
        length = self._length
        while length < self._longest and max_growth:
            doubled = min(2 * length, self._longest)
            longer = self._segments(doubled, self._substeps).fit(fitted.exprs, fitted.states, 20)
            if longer is None or longer.growth > max_growth * (
                10 if doubled == self._longest else 1
            ):
                break
            if longer.growth > _MAX_GROWTH and (longer.misfits > 1.15 * fitted.misfits).any():
                break
            fitted, length = longer, doubled
        return fitted, length

    def _thinner(self, fitted: Fitted) -> list[Fitted]:
        fits = (self._scoring.fit(e, fitted.states, 4) for e in _less_a_term(fitted.exprs))
        return [fitted, *filter(None, fits)]

    def _integrates(self, fitted: Fitted) -> bool:
        """Whether an adaptive solver gets through too: fixed steps can leap over a pole."""
        t, values = (array[:_CHECKED_POINTS] for array in self._series.stretches[0])
        count = self._series.n_states
        forcing = CubicSpline(t, values[:, count:]) if values.shape[1] > count else None
        try:
            sizes = np.abs(values).max(axis=0)
            integrate(fitted.exprs, values[0, :count], t, forcing, sizes, 5000 + 150 * len(t))
        except MethodError:
            return False
        return True

    def lengthen(self) -> None:
        """Score on the longest segments that the best system can follow, up to whole runs.

        Its simulation also shows better than the smoothing how the noise grows with the states.
        """
        followed = self.best
        if 1e-3 < followed.misfits.max() < 1.5 * self._smoothed.noise:
            self._spreads, self._built = noise_spreads(self._raw, followed.states, 0.003), {}
        followed, self._length = self._followed(followed, _MAX_GROWTH)
        rivals = (followed, self.safe) if self.safe is not self.best else (followed,)
        self.best = self.safe = self.safe._replace(nats=math.inf)
        self._tried, self._rivals = set(), []
        for rival in rivals:
            self._admit(self._scoring.fit(rival.exprs, rival.states, 10))


def _replaced(exprs: System, state: int, expr: Expr) -> System:
    return (*exprs[:state], expr, *exprs[state + 1 :])


def _less_a_term(exprs: System) -> Iterator[System]:
    for state, parts in enumerate(map(terms, exprs)):
        for i in range(len(parts)):
            yield _replaced(exprs, state, add(*parts[:i], *parts[i + 1 :]))
