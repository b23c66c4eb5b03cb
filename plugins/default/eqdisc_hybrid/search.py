"""The search: a series of colonies on fresh rows and weights, until nothing is left to find."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from eqdisc import Problem, Proposal, Run
from eqdisc.expr import Expr, complexity
from eqdisc.numerics import Array, evaluate
from eqdisc_hybrid.admission import EXACT, RECORD
from eqdisc_hybrid.archive import Archive
from eqdisc_hybrid.colony import Colony
from eqdisc_hybrid.crew import Crew
from eqdisc_hybrid.form import MAX_NODES, NODE
from eqdisc_hybrid.pool import Pool
from eqdisc_hybrid.starts import cycles, planes, simple_laws, to_forms
from eqdisc_hybrid.vocabulary import draw_vocabulary

_MAX_THREADS = 8
_CAPS = (30, 26, 36, 30, 24, 44)  # on cost, by epoch: long forms approximate, and crowd out laws
_HEIR_EVERY = 4  # epochs
_SHORT_COST = 18  # an exact form up to this cost is not worth another epoch
_LOOSE_SHARE = 0.45  # of epochs
_DONORS = 12  # veterans that lend their parts to every colony
_PRICE = 0.1  # of a unit of cost, in log loss, when judging a colony's progress
_REVIEW_ROWS = 256, 1000  # for clean data, and for noisy


def search(problem: Problem, run: Run) -> Iterator[Proposal]:
    with closing(Crew(min(run.threads, _MAX_THREADS))) as crew:
        yield from _Search(problem, run, crew).proposals()


class _Search:
    def __init__(self, problem: Problem, run: Run, crew: Crew) -> None:
        self.run, self.crew, self.rng = run, crew, np.random.default_rng(run.seed)
        self.known, self.pool = problem.knowledge, Pool(problem, self.rng)
        self.guesses = [self.pool.scales.scale_down(guess) for guess in self.known.guesses]
        self.veterans, self.records = np.zeros((0, MAX_NODES), NODE), np.zeros(0, RECORD)
        """The best forms of all epochs, the most promising first."""
        self.proposed: dict[int, float] = {}

    def proposals(self) -> Iterator[Proposal]:
        pick, found_at = None, 0
        for epoch in itertools.count():
            archive = self._run_epoch(epoch)
            self._review(archive)
            yield from self._report(None if epoch == 0 else 20 if self.pool.noisy else 2)
            yield from self._report_obedient(archive)
            if epoch == 0 and len(self.records) and self.records[0]["loss"] > EXACT:
                # With no neat law a plane may do best, though it is too long for a colony.
                for plane in planes(*self.pool.rows[:2]):
                    yield Proposal(self.pool.scales.restore(plane), keep_terms=True)
            if self.run.expired:
                break
            if self.run.best is not None and (pick is None or self.run.best.shape != pick.shape):
                pick, found_at = self.run.best, self.run.evaluations
                self.pool.study(pick)
            if pick and self.run.evaluations >= self._enough(pick, found_at):
                break
        yield from self._report(None)

    def _enough(self, pick: Expr, found_at: int) -> float:
        """The evaluations after which a pick that leaves only noise, or nothing, is taken as final.

        The longer it is, the likelier it is to approximate a shorter law.
        """
        if self.pool.exact:
            return found_at + 400 * max(self.records[0]["cost"] - _SHORT_COST, 0) ** 2
        if not self.pool.noisy:
            return math.inf if self.run.deadline < math.inf else found_at + 500_000
        evidence = min(len(self.pool.rows.y) / 200, 1) ** 0.7  # few rows tell few forms apart
        return 1.3 * found_at + evidence * (8000 + 170 * complexity(pick) ** 2)

    def _run_epoch(self, epoch: int) -> Archive:
        noisy, cap = self.pool.noisy, float(_CAPS[epoch % len(_CAPS)])
        if noisy:  # all that is left to find is a shorter form, or a slight correction
            cap = max(self.records[0]["cost"] + (10 if epoch % 3 == 0 else 5), 18)
        elif self.pool.exact:
            cap = self.records[0]["cost"]
        cap = min(cap, self.known.max_complexity or math.inf)
        data = self.pool.draw(epoch)
        solved = noisy or self.pool.exact
        heir = (epoch + 1) % (2 if solved else _HEIR_EVERY) == 0
        # Fitted exponents find power laws at once, but elsewhere they approximate and hide the law.
        loosening = epoch == 0 or self.rng.random() < _LOOSE_SHARE
        words = draw_vocabulary(self.pool, data, self.known, loosening)
        colony = Colony(data, words, self.crew, self.rng, cap + 8 * (heir and not solved))
        self.run.spend(colony.settle(to_forms([*simple_laws(data, words), *self.guesses])))
        if heir:
            self.run.spend(colony.settle(self.veterans))
        self._evolve(colony, patience=int(5 * (1 + epoch) ** 0.4))
        return colony.archive

    def _evolve(self, colony: Colony, patience: int) -> None:
        """Advance until the best trade of loss against cost has stood for a while."""
        best, idle = math.inf, 0
        for age in itertools.count():
            score, record, form = colony.archive.leader(_PRICE)
            best, idle = (score, 0) if score < best - 0.1 else (best, idle + 1)
            if record["loss"] <= EXACT:  # only a shorter form can do better
                colony.archive.cap = record["cost"] + 4
                flat = form[: form[0]["index"]]["depth"].max() <= 2 and record["cost"] < 16
                patience = -1 if flat else record["cost"] / 5 + 0.2 * age
            if idle > patience or self.run.expired:
                return
            self.run.spend(colony.advance(self.veterans[:_DONORS]))

    def _review(self, archive: Archive) -> None:
        """Refit a colony's best beside the veterans, on more rows, and keep the best of both."""
        noisy = self.pool.noisy
        data = self.pool.draw_for_review(_REVIEW_ROWS[noisy])
        price, rivals = max(2.5 / len(data.target), 0.002), 32 if noisy else 8
        words = draw_vocabulary(self.pool, data, self.known, True)
        hall = Colony(data, words, self.crew, self.rng, math.inf)
        self.run.spend(
            hall.settle(np.concatenate([self.veterans, archive.finest(0.02, rivals)[1]]))
        )
        _, record, leader = hall.archive.leader(_PRICE)
        if record["loss"] > EXACT and self.known.allows("cos"):
            self.run.spend(hall.settle(to_forms(self._with_cycles(hall.archive, leader))))
        self.records, self.veterans = hall.archive.finest(price, rivals)

    def _with_cycles(self, archive: Archive, leader: Array) -> Iterator[Expr]:
        """Some good forms, each plus any cycle that it leaves in the residual."""
        X, y, _ = self.pool.rows
        for form in (leader, *archive.finest(3 * _PRICE, 0)[1][:2]):
            if (expr := self.pool.scales.to_expr(form)) is not None:
                expr = self.pool.scales.scale_down(expr)
                if np.isfinite(residual := y - evaluate(expr, X)).all():
                    yield from (expr + wave for wave in cycles(X, residual))

    def _report(self, most: int | None) -> Iterator[Proposal]:
        """Propose those of the first `most` veterans that the host has not seen."""
        for record, form in zip(self.records[:most], self.veterans, strict=False):
            key, loss, leader = int(record["key"]), record["loss"], self.records[0]
            fits_noise = record["cost"] > leader["cost"] + 8 and loss > 0.5 * leader["loss"]
            if loss < 0.5 * self.proposed.get(key, math.inf) and not fits_noise:
                self.proposed[key] = loss
                if (expr := self.pool.scales.to_expr(form)) is not None:
                    yield Proposal(expr)

    def _report_obedient(self, archive: Archive) -> Iterator[Proposal]:
        """Propose a colony's best forms that obey the constraints, though they be off its front."""
        if checks := self.known.constraints:  # the host itself moves a form onto a known point
            exprs = filter(
                None, map(self.pool.scales.to_expr, archive.finest(0.05, 120, math.inf)[1])
            )
            obedient = (e for e in exprs if all(c.kind == "at" or c.holds(e) for c in checks))
            yield from map(Proposal, itertools.islice(obedient, 12))
