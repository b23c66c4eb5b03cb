"""The search: a series of colonies on fresh rows and weights, until nothing is left to find."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from eqdisc import Problem, Proposal, Run
from eqdisc.expr import inputs_of
from eqdisc.numerics import Array, choose_noise, evaluate, root_mean_square
from eqdisc.numerics.least_squares import Data, aligned_zeros
from eqdisc_hybrid.archive import EXACT, Archive
from eqdisc_hybrid.bank import INPUT_FACTS, Vocabulary
from eqdisc_hybrid.colony import Colony
from eqdisc_hybrid.crew import Crew
from eqdisc_hybrid.form import MAX_NODES, NODE
from eqdisc_hybrid.residuals import looks_like_noise
from eqdisc_hybrid.starts import starting_forms
from eqdisc_hybrid.units import Scales
from eqdisc_hybrid.wrapping import FUNCTION_SHARES
import os

P = lambda k, d: float(os.environ.get(k, d))

_POOL_ROWS = 4000
_FEW_ROWS, _MANY_ROWS = int(P("ROWS", 128)), 512
_MAX_THREADS = 8


def search(problem: Problem, run: Run) -> Iterator[Proposal]:
    with closing(Crew(min(run.threads, _MAX_THREADS))) as crew:
        yield from _Search(problem, run, crew).proposals()


class _Search:
    def __init__(self, problem: Problem, run: Run, crew: Crew) -> None:
        self.run, self.crew, self.rng = run, crew, np.random.default_rng(run.seed)
        self.raw = problem.sample(_POOL_ROWS, run.seed)
        self.scales = Scales.of(self.raw)
        self.pool = self.scales.apply(self.raw)
        self.inputs = np.zeros(len(problem.schema.inputs), INPUT_FACTS)
        self.inputs["positive"] = [v.low > 0 or v.high < 0 for v in problem.schema.inputs]
        self.inputs["nonzero"] = (self.pool.X != 0).all(axis=0)
        self.veterans = np.zeros((0, MAX_NODES), NODE)
        self.proposed: dict[int, float] = {}
        # What the host's pick says about the noise.
        self.noisy, self.weights, self.inliers = (
            False,
            self.pool.weights,
            np.arange(len(self.pool.y)),
        )

    def proposals(self) -> Iterator[Proposal]:
        pick, found_at = "", 0
        for epoch in itertools.count():
            data = self._sample(epoch)
            colony = Colony(data, self._vocabulary(data), self.crew, self.rng)
            self.run.spend(colony.settle(starting_forms(data, self._vocabulary(data))))
            inherits = epoch % 3 == 2 or (self.noisy and epoch % 2 == 1)
            if inherits:
                self.run.spend(colony.settle(self.veterans))
            rows = len(data.target)
            self._evolve(
                colony, patience=int(P("PAT", 6) * (1 + epoch) ** P("GROW", 0.5)), rows=rows
            )
            yield from self._report(colony.archive, rows, inherits)
            if self.run.expired or self.run.best is None:
                if self.run.expired:
                    return
                continue
            if self.run.best.shape != pick:
                pick, found_at = self.run.best.shape, self.run.evaluations
                if self._study_pick():
                    return
            stood = self.run.evaluations - found_at
            if self.noisy and stood > max(0.7 * found_at, 1000 * pick.count("(") + 12000):
                return

    def _sample(self, epoch: int) -> Data:
        """Rows and weights. Clean data alternates absolute and relative error."""
        X, y, weights = self.pool
        among = self.inliers if epoch % 4 else np.arange(len(y))
        count = _MANY_ROWS if self.noisy else _FEW_ROWS
        chosen = self.rng.permutation(among)[:count]
        if self.noisy:
            weights = self.weights
        elif epoch % 2 == 0:
            weights = weights / (1 + y * y)
        scales = np.sqrt(weights[chosen])
        columns = aligned_zeros(X.shape[1], len(chosen))
        columns[:] = X[chosen].T
        return Data(columns, y[chosen], scales / (root_mean_square(scales * y[chosen]) or 1.0))

    def _vocabulary(self, data: Data) -> Vocabulary:
        shares = np.zeros(max(FUNCTION_SHARES) + 1)
        shares[list(FUNCTION_SHARES)] = list(FUNCTION_SHARES.values())
        logs = np.log(np.maximum(np.abs(data.columns), 1e-300))
        return Vocabulary(self.inputs, np.ones(len(self.inputs)), shares, logs)

    def _evolve(self, colony: Colony, patience: int, rows: int) -> None:
        """Advance until the best trade of loss against complexity has stood for a while."""
        best, idle, age = math.inf, 0, 0
        while not self.run.expired:
            scores = colony.archive.scores(P("PRICE", 0.1))
            leader = colony.archive.records.flat[scores.argmin()]
            idle = 0 if scores.min() < best - 0.1 else idle + 1
            best = scores.min() if idle == 0 else best
            if leader["loss"] <= EXACT:
                single_term = colony.archive.forms.reshape(-1, MAX_NODES)[scores.argmin()]
                if (
                    single_term[: single_term[0]["index"]]["depth"].max() <= 2
                    and leader["cost"] < 16
                ):
                    return
                if idle > leader["cost"] / 5 + 0.2 * age:
                    return
            elif idle > patience:
                return
            self.run.spend(colony.advance())
            age += 1

    def _report(self, archive: Archive, rows: int, inherits: bool) -> Iterator[Proposal]:
        """Propose the front and the nearest rivals of its best, the most promising first."""
        records, forms = archive.records.ravel(), archive.forms.reshape(-1, MAX_NODES)
        scores = archive.scores(max(4 / rows, 0.01)).ravel()
        by_cost = np.lexsort((records["loss"], records["cost"]))
        losses = records["loss"][by_cost]
        front = by_cost[losses < 0.9 * np.minimum.accumulate(np.append(math.inf, losses[:-1]))]
        rivals = np.argsort(scores)[:4]
        chosen = sorted(
            {*front, *rivals[scores[rivals] < scores.min() + 0.5]}, key=lambda i: scores[i]
        )
        kept = self.veterans[:0] if inherits else self.veterans[:100]
        self.veterans = np.concatenate([forms[chosen], kept])
        for i in chosen:
            key, loss = int(records["key"][i]), records["loss"][i]
            if loss < 0.5 * self.proposed.get(key, math.inf):
                self.proposed[key] = loss
                if (expr := self.scales.to_expr(forms[i])) is not None:
                    yield Proposal(expr)

    def _study_pick(self) -> bool:
        """Learn the noise from the host's pick. Returns whether the pick is exact."""
        assert self.run.best is not None
        X, y, weights = self.raw
        with np.errstate(all="ignore"):
            predicted = np.nan_to_num(evaluate(self.run.best, X))
            noise, misfit = choose_noise(y, predicted, weights)
            residual = (y - predicted) * np.sqrt(weights) / np.hypot(1, predicted / noise.floor)
        self.weights = misfit.weights
        inlying = np.abs(residual) < (8 * misfit.sigma if noise.heavy_tailed else math.inf)
        self.inliers = np.flatnonzero(inlying)
        if misfit.sigma < 1e-12 * root_mean_square(np.sqrt(misfit.weights) * y) and inlying.all():
            return True
        self.noisy = looks_like_noise(X, residual, inputs_of(self.run.best))
        return False
