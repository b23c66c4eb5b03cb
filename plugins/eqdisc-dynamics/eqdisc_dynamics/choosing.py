"""Choosing among whole systems: swap one equation at a time, and keep what simulates better."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from eqdisc import Run
from eqdisc.expr import Const, Expr, add, complexity, terms
from eqdisc.numerics import evaluate, root_mean_square
from eqdisc_dynamics.series import Series
from eqdisc_dynamics.shooting import RESOLUTION, Fitted, Segments
from eqdisc_dynamics.smoothing import Smoothed

_SHORT = 8  # points in a segment, for a first fit
_MAX_GROWTH = 30.0  # of an error along a segment; chaos sets in beyond it
_MAX_SEGMENTS = 150
_SLIGHT = 0.03  # of a rate's size
_FIT_COST = 100  # a simulated fit, in evaluations


class Chooser:
    """Holds the best system so far. It starts from one that stands still, which cannot blow up."""

    def __init__(self, series: Series, smoothed: Smoothed) -> None:
        self._series, self._smoothed = series, smoothed
        points = len(smoothed.states)
        self._longest = max(len(t) for t, _ in series.stretches)
        steps = np.concatenate([np.gradient(t) for t, _ in series.stretches])
        pace = np.abs(
            smoothed.rates * steps[:, None] / (smoothed.states.std(axis=0) + 1e-300)
        ).max()
        self._substeps = int(np.clip(pace * (8 if smoothed.noise < 1e-3 else 2) + 1, 1, 24))
        self._length = max(_SHORT, points // _MAX_SEGMENTS)
        self._short = self._scoring = self._segments(self._length)
        self._whole = self._segments(self._longest)
        self._tried: set[tuple[str, ...]] = set()
        still = self._scoring.fit((Const(0),) * series.n_states, smoothed.states, 3)
        assert still is not None
        self.best: Fitted = still
        self.safe: Fitted = still
        """The best that also stays bounded over the whole of each run."""

    @property
    def exact(self) -> bool:
        """Whether the best is so close that it cannot be a mere approximation."""
        return self.best is self.safe and bool((self.best.misfits < 1.002 * RESOLUTION).all())

    def _segments(self, length: int) -> Segments:
        return Segments.of(self._series, self._smoothed, length, self._substeps)

    def improve(self, candidates: Sequence[Sequence[Expr]], run: Run) -> None:
        """Try each state's candidates, and each equation less a term, until none helps."""
        self._try(
            tuple(
                own[0] if own else now for own, now in zip(candidates, self.best.exprs, strict=True)
            ),
            run,
        )
        improved = True
        while improved:
            improved = False
            for state, expr in self._moves(candidates):
                if run.expired:
                    return
                improved |= self._try(self._without_slight_terms(), run)
                settled = self.best.misfits.max() < 3 * RESOLUTION
                if not (settled and complexity(expr) >= complexity(self.best.exprs[state])):
                    improved |= self._try(
                        (*self.best.exprs[:state], expr, *self.best.exprs[state + 1 :]), run
                    )

    def _moves(self, candidates: Sequence[Sequence[Expr]]) -> Iterator[tuple[int, Expr]]:
        for rank, row in enumerate(itertools.zip_longest(*candidates)):
            for state, expr in enumerate(row):
                if rank % 4 == 0:
                    parts = terms(self.best.exprs[state])
                    yield from (
                        (state, add(*parts[:i], *parts[i + 1 :])) for i in range(len(parts))
                    )
                if expr is not None:
                    yield state, expr

    def _try(self, exprs: tuple[Expr, ...], run: Run) -> bool:
        if (key := tuple(expr.shape for expr in exprs)) in self._tried:
            return False
        self._tried.add(key)
        run.spend(_FIT_COST)
        guide = self._smoothed.states
        if self._scoring is not self._short:
            if not (rough := self._short.fit(exprs, guide, 4)):
                return False
            if (rough.misfits > 1.5 * self.best.misfits).any():
                return False
            exprs, guide = rough.exprs, self.best.states
        fitted = self._scoring.fit(exprs, guide, 20, self.safe.nats)
        return fitted is not None and self._admit(fitted)

    def _admit(self, fitted: Fitted) -> bool:
        if fitted.nats < self.safe.nats and self._whole.stays_bounded(fitted.exprs, fitted.states):
            self.safe = fitted
        if improved := fitted.nats < self.best.nats:
            self.best = fitted
        return improved

    def _without_slight_terms(self) -> tuple[Expr, ...]:
        """The best system less every term that hardly moves it. Such terms can
        prop each other up.
        """
        given = np.vstack(
            [values[:, self._series.n_states :] for _, values in self._series.stretches]
        )
        points, exprs = np.hstack([self.best.states, given]), []
        for expr in self.best.exprs:
            bar = _SLIGHT * root_mean_square(evaluate(expr, points))
            exprs.append(
                add(*(t for t in terms(expr) if root_mean_square(evaluate(t, points)) > bar))
            )
        return tuple(exprs)

    def refined(self) -> Fitted:
        """The pick, fitted again with finer steps, which a chaotic system needs
        to replay its run.
        """
        fine = Segments.of(self._series, self._smoothed, self._length, 4 * self._substeps)
        return fine.fit(self.safe.exprs, self.safe.states, 6) or self.safe

    def lengthen(self) -> None:
        """Score on the longest segments that the best system can follow, up to whole runs."""
        followed, scoring, length = self.best, self._scoring, self._length
        while length < self._longest:
            longer = self._segments(min(2 * length, self._longest))
            fitted = longer.fit(followed.exprs, followed.states, 20)
            if (
                fitted is None
                or (fitted.growth > _MAX_GROWTH and 2 * length < self._longest)
                or fitted.growth > 10 * _MAX_GROWTH
            ):
                break
            followed, scoring, length = fitted, longer, min(2 * length, self._longest)
        if scoring is not self._scoring:
            safe = scoring.fit(self.safe.exprs, self.safe.states, 10)
            bounded = safe is not None and self._whole.stays_bounded(safe.exprs, safe.states)
            self.safe = safe if safe and bounded else self.safe._replace(nats=math.inf)
            self.best, self._scoring, self._length = self.safe, scoring, length
            self._tried.clear()
            self._admit(followed)
