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
from eqdisc.numerics.tape import FUNCTION_CODES
from eqdisc_hybrid.admission import EXACT
from eqdisc_hybrid.breeding import EDIT_SHARES, LOOSEN
from eqdisc_hybrid.bank import DIVISION, INPUT_FACTS, REAL_POWER, ROOT, Vocabulary
from eqdisc_hybrid.colony import Colony
from eqdisc_hybrid.crew import Crew
from eqdisc_hybrid.form import COS, MAX_NODES, NODE, SIN, SUM
from eqdisc_hybrid.residuals import looks_like_noise
from eqdisc_hybrid.starts import cycles, simple_laws, to_forms
from eqdisc_hybrid.units import Scales
from eqdisc_hybrid.wrapping import FUNCTION_SHARES
import os

P = lambda k, d: float(os.environ.get(k, d))

_POOL_ROWS = 4000
_FEW_ROWS, _MANY_ROWS = int(P("ROWS", 64)), 512
_REVIEW_ROWS = 1000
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
        self.knowledge = problem.knowledge
        self.guesses = [self.scales.scale_down(guess) for guess in problem.knowledge.guesses]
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
            caps = eval(os.environ.get("CAPS", "(30, 26, 36, 30, 24, 44)"))
            data = self._sample(epoch)
            words = self._vocabulary(data, narrow=epoch > 0 and self.rng.random() < P("NARROW", 0))
            colony = Colony(data, words, self.crew, self.rng, caps[epoch % len(caps)])
            self.run.spend(colony.settle(to_forms([*simple_laws(data, words), *self.guesses])))
            if epoch % P("INH", 4) == P("INH", 4) - 1 or (self.noisy and epoch % 2 == 1):
                self.run.spend(colony.settle(self.veterans))
            self._evolve(colony, patience=int(P("PAT", 6) * (1 + epoch) ** P("GROW", 0.5)))
            self._review(colony.archive.finest(max(4 / len(data.target), 0.01), 8)[1])
            yield from self._report(None if epoch == 0 else 6 if self.noisy else 2)
            if self.run.expired:
                break
            if self.run.best is None:
                continue
            if self.run.best.shape != pick:
                pick, found_at = self.run.best.shape, self.run.evaluations
                if self._study_pick():
                    break
            stood = self.run.evaluations - found_at
            if self.noisy and stood > max(0.7 * found_at, 1000 * pick.count("(") + 12000):
                break
        yield from self._report(None)

    def _sample(self, epoch: int) -> Data:
        """Rows and weights. Clean data alternates absolute and relative error."""
        _, y, weights = self.pool
        among = self.inliers if epoch % 4 else np.arange(len(y))
        chosen = self.rng.permutation(among)[: _MANY_ROWS if self.noisy else _FEW_ROWS]
        if self.noisy:
            return self._data(chosen, self.weights)
        return self._data(chosen, weights if epoch % 2 else weights / (1 + y * y))

    def _data(self, chosen: Array, weights: Array) -> Data:
        X, y, _ = self.pool
        scales = np.sqrt(weights[chosen])
        columns = aligned_zeros(X.shape[1], len(chosen))
        columns[:] = X[chosen].T
        return Data(columns, y[chosen], scales / (root_mean_square(scales * y[chosen]) or 1.0))

    def _vocabulary(self, data: Data, narrow: bool = False) -> Vocabulary:
        allows = self.knowledge.allows
        shares = np.zeros(max(FUNCTION_SHARES) + 1)
        for name, code in FUNCTION_CODES.items():
            if code in FUNCTION_SHARES and allows(name):
                shares[code] = FUNCTION_SHARES[code]
        if narrow:
            kept = self.rng.random(len(shares)) < P("KEEP", 0.6)
            kept[COS] = kept[SIN]
            shares *= kept
        shares[SUM] = FUNCTION_SHARES[SUM]
        logs = np.log(np.maximum(np.abs(data.columns), 1e-300))
        edits = (
            np.array(eval(os.environ["ES"]), float) if "ES" in os.environ else EDIT_SHARES.copy()
        )
        loosening = float(not self.veterans.size or self.rng.random() > P("RIGID", 0))
        edits[LOOSEN] *= loosening
        powers = DIVISION * allows("div") | ROOT * allows("sqrt") | REAL_POWER * allows("pow")
        return Vocabulary(
            self.inputs, np.ones(len(self.inputs)), shares, edits, loosening, powers, logs
        )

    def _evolve(self, colony: Colony, patience: int) -> None:
        """Advance until the best trade of loss against complexity has stood for a while."""
        best, idle, age, cap = math.inf, 0, 0, colony.archive.cap
        while not self.run.expired:
            colony.archive.cap = min(cap, P("C0", 100) + P("CR", 1) * age)
            score, record, form = colony.archive.leader(P("PRICE", 0.1))
            idle = 0 if score < best - P("STEP", 0.1) else idle + 1
            best = score if idle == 0 else best
            if record["loss"] <= EXACT:
                colony.archive.cap = record["cost"] + 4
                if form[: form[0]["index"]]["depth"].max() <= 2 and record["cost"] < 16:
                    return
                if idle > record["cost"] / 5 + 0.2 * age:
                    return
            elif idle > patience and colony.archive.cap >= cap:
                return
            self.run.spend(colony.advance(self.veterans[: int(P("VET", 0))]))
            age += 1

    def _review(self, forms: Array) -> None:
        """Refit a colony's best beside the veterans, on more rows, and keep the best of both."""
        rows = self.rng.permutation(self.inliers)[: _REVIEW_ROWS if self.noisy else 256]
        weights = self.weights if self.noisy else self.pool.weights / (1 + self.pool.y**2)
        data = self._data(rows, weights)
        hall = Colony(data, self._vocabulary(data), self.crew, self.rng, math.inf)
        self.run.spend(hall.settle(np.concatenate([self.veterans, forms])))
        self.records, self.veterans = hall.archive.finest(max(2.5 / len(rows), 0.002), 8)

    def _report(self, most: int | None) -> Iterator[Proposal]:
        """Propose those of the first `most` veterans that the host has not seen."""
        for record, form in zip(self.records[:most], self.veterans, strict=False):
            key, loss = int(record["key"]), record["loss"]
            if loss < 0.5 * self.proposed.get(key, math.inf):
                self.proposed[key] = loss
                if (expr := self.scales.to_expr(form)) is not None:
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
