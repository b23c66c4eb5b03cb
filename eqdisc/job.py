"""The steps of one search for one target: read, inform, resume, search, finish."""

import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc.checkpoints import Checkpoint, Progress, digest
from eqdisc.columns import Table
from eqdisc.contest import Contest
from eqdisc.contract import Regressor
from eqdisc.equation import Equation
from eqdisc.errors import MethodError, OptionError
from eqdisc.expr import inputs_of, to_text
from eqdisc.fanning import OnWorkers
from eqdisc.finishing import finish
from eqdisc.holdout import held_out, pick_by_holdout, read_holdout
from eqdisc.intake import Intake, Roles, read_data
from eqdisc.isolation import Sandbox
from eqdisc.knowledge.prior import Prior
from eqdisc.numerics import watch_compilation
from eqdisc.options import describe_options, option, option_fields
from eqdisc.problem import Problem, Rows
from eqdisc.registry import Registry
from eqdisc.result import INTERRUPTED, Result
from eqdisc.run import Run
from eqdisc.schema import Schema
from eqdisc.searching import load_backend, search
from eqdisc.surveying import read_anywhere

_FINISHING_SECONDS, _FINISHING_SECONDS_PER_ROW = 0.12, 2e-7
_LEAST_RESUMED_SECONDS = 0.5
_BUDGET = ("time_limit", "max_evaluations", "random_state")
_MAY_CHANGE = {
    *_BUDGET,
    "n_jobs",
    "versions",
}  # between a checkpoint and the search that resumes it


@attrs.frozen
class Settings:
    time_limit: float | None = option(None, "seconds", kind=float, low=1e-3)
    max_evaluations: int | None = option(None, "candidates to try", kind=int, low=1)
    n_jobs: int = option(1, "threads; -1 for all", low=-1)
    random_state: int = option(0, "the seed", low=0, high=2**32 - 1)
    polish: bool = option(True, "refit and tidy what is proposed")
    holdout: float | str | None = None

    def start(self, registry: Registry) -> Run:
        threads = (os.cpu_count() or 1) if self.n_jobs < 0 else max(self.n_jobs, 1)
        deadline = time.monotonic() + (self.time_limit or math.inf)
        return Run(
            registry, deadline, self.max_evaluations, self.random_state, threads, self.polish
        )


@attrs.frozen(eq=False)
class Job:
    """Everything that `discover` was given but the table and the target."""

    regressor: Regressor
    settings: Settings
    prior: Prior
    data: dict[str, Any]
    registry: Registry
    progress: Callable[[str], None] | None
    checkpoint: Checkpoint | None
    sandbox: Sandbox | None
    client: Any

    @property
    def name(self) -> str:
        return self.registry.regressors.name_of(self.regressor)

    def _supports(self, feature: str) -> bool:
        return feature in getattr(self.regressor, "supports", ())

    def run(self, table: Table, y: Any, is_first: bool = True) -> Result:
        started, run, origin = time.monotonic(), self.settings.start(self.registry), self._origin()
        weighted = self.data["sample_weight"] is not None or self.data["y_error"] is not None
        self.prior.check_support(self.regressor, self.name, weighted)
        (problem, schema, _, run.notes), unseen = self._read(table, y, run)
        rows, problem = problem.n_rows, problem.canonical(self._supports("weights"))
        if show := self.progress:
            run.on_pick = lambda pick: show(to_text(pick, problem.schema.names))

        before = Progress("")
        if self.checkpoint:
            search_digest = digest(problem, {k: origin[k] for k in origin.keys() - _MAY_CHANGE})
            saved, before = self.checkpoint.resume(schema.target.name, search_digest, is_first)
            same_budget = saved and all(saved.origin.get(key) == origin[key] for key in _BUDGET)
            if saved and same_budget and not saved.interrupted:
                return saved
            problem = self._resumed(problem, saved, before, run) if saved else problem

        in_memory = 0 if problem.in_parts else rows
        reserve = min(
            _FINISHING_SECONDS + _FINISHING_SECONDS_PER_ROW * in_memory, 0.4 * run.seconds_left
        )
        run.deadline -= reserve
        with ExitStack() as stack:
            stack.enter_context(watch_compilation(run.excuse))
            if self.checkpoint:
                stack.enter_context(self.checkpoint.keeping(problem, schema, run, origin, before))
            contest = self._search(problem, run)
            front, best, noise = self._finish(contest, schema, unseen, run, 0.8 * reserve)
        if run.interrupted:
            run.note(INTERRUPTED)
        seconds = before.seconds + time.monotonic() - started
        evaluations = before.evaluations + run.evaluations
        origin |= {"rows": rows, "noise": noise, "evaluations": evaluations}
        origin |= {"start_up_seconds": round(run.start_up_seconds, 3), "seconds": round(seconds, 3)}
        result = Result(tuple(front), best, tuple(run.notes), origin)
        if self.checkpoint:
            now = Progress(before.search, seconds - run.start_up_seconds, evaluations)
            self.checkpoint.save(result, now, run)
        return attrs.evolve(result, notes=tuple(run.notes))

    def _read(self, table: Table, y: Any, run: Run) -> tuple[Intake, Rows | None]:
        """The problem with what the user knows, and the rows that are held out of it."""
        holdout, started, unseen = self.settings.holdout, time.monotonic(), None
        roles = Roles.of(table.without(self._held_groups(table)), y, **self.data)
        if holdout is None:
            intake = read_anywhere(roles, table.units, self.client)
        else:
            intake = read_data(roles, table.units)
        run.excuse((time.monotonic() - started) * intake.problem.in_parts)
        with run.off_the_clock():
            problem = self.prior.inform(intake.problem, self.regressor)
        if holdout is not None:
            mask = held_out(holdout, table.columns, np.flatnonzero(intake.kept), run.seed)
            problem, unseen = problem.take(~mask), problem.sample(problem.n_rows).take(mask)
        return intake._replace(problem=problem), unseen

    def _resumed(self, problem: Problem, saved: Result, before: Progress, run: Run) -> Problem:
        """Take what was spent off the run, and give the search what was found."""
        least = min(run.seconds_left, _LEAST_RESUMED_SECONDS)
        run.deadline = time.monotonic() + max(run.seconds_left - before.seconds, least)
        run.max_evaluations = run.max_evaluations and max(
            run.max_evaluations - before.evaluations, 1
        )
        run.seed = (run.seed + before.evaluations + round(1e3 * before.seconds)) % 2**32
        run.note(f"Resumed from a checkpoint, {before.seconds:.0f} s into the search.")
        found = [e.schema.reindex(e.expr, problem.schema) for e in saved.front if inputs_of(e.expr)]
        guesses = (*problem.knowledge.guesses, *found)
        return attrs.evolve(problem, knowledge=attrs.evolve(problem.knowledge, guesses=guesses))

    def _search(self, problem: Problem, run: Run) -> Contest:
        spreads = self.client is not None and not self._supports("streaming")
        method = OnWorkers(self.regressor, self.client) if spreads else self.regressor
        guided = self.prior.guide(method, problem)
        if self.sandbox and self.client is None and not self._supports("isolated"):
            contest = self.sandbox.search(self.regressor, guided, problem, run)
        else:
            load_backend(self.regressor, run)
            contest = search(guided, problem, run)
        if contest.best is None:
            raise MethodError(
                f"{self.name} proposed no equation that is allowed and finite on every row"
            )
        return contest

    def _finish(
        self, contest: Contest, schema: Schema, unseen: Rows | None, run: Run, seconds: float
    ) -> tuple[list[Equation], Equation, str]:
        """The front, the pick and the name of its noise model."""
        finished = None
        try:
            if not (run.interrupted and contest.problem.in_parts):
                finished = finish(contest, schema, run.deadline + seconds)
        except KeyboardInterrupt:
            run.interrupted = True
        if finished is None and contest.problem.in_parts:  # a kill may follow: there is no time
            contest.problem = contest.problem.take(slice(None))
            run.note(f"The constants and losses are those of {contest.problem.n_rows:,} rows.")
        finalists, pick = finished or finish(contest, schema, run.deadline + seconds)
        front, best = [finalist.equation for finalist in finalists], pick.equation
        if unseen is not None:
            front, best = pick_by_holdout(front, contest.problem.schema, unseen)
        if broken := contest.problem.knowledge.broken(pick.candidate.expr):
            run.note(
                "No equation that was found obeys every constraint; the pick "
                f"breaks: {'; '.join(broken)}."
            )
        return front, best, pick.candidate.noise.name

    def _held_groups(self, table: Table) -> list[str]:
        """The column whose groups are held out, which is then no input."""
        if self.settings.holdout is None:
            return []
        kind, column, _ = read_holdout(self.settings.holdout)
        if (
            kind == "groups"
            and isinstance(own := self.data["groups"], str)
            and table.find(own) == table.find(column)
        ):
            raise OptionError(
                "a held-out group would have no constants of its own: leave out groups"
            )
        return [table.find(column)] if kind == "groups" else []

    def _origin(self) -> dict[str, Any]:
        regressors = self.registry.regressors
        owners = [regressors.owner(self.name)] if self.name in regressors else []
        roles = {
            k: v if isinstance(v, str | float) else "an array"
            for k, v in self.data.items()
            if v is not None
        }
        return {
            "method": self.name,
            "options": describe_options(self.regressor)
            if option_fields(type(self.regressor))
            else {},
            **describe_options(self.settings),
            **{key: value for key, value in describe_options(self.prior).items() if value},
            **roles,
            "versions": {"eqdisc": eqdisc.__version__, "numpy": np.__version__}
            | {o.name: o.version for o in owners},
        }
