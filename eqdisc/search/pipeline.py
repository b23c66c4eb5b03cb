"""One search for one target: read the table, pass through the stages, propose, and conclude."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import attrs
import numpy as np

from eqdisc.columns import Table
from eqdisc.data.intake import read_problem
from eqdisc.errors import MethodError, OptionError
from eqdisc.expr import to_text, with_digits
from eqdisc.numerics import watch_compilation
from eqdisc.options import describe_options, option, option_fields
from eqdisc.plugin.protocols import Capability
from eqdisc.plugin.registry import Registry, default_registry
from eqdisc.plugin.run import SEEDS, Run
from eqdisc.records.findings import INTERRUPTED, Estimate, Findings
from eqdisc.search.front import conclude
from eqdisc.search.regressor import Regressor, collect_proposals, load_backend
from eqdisc.search.stage import Job, Proceed, Stage
from eqdisc.version import VERSION

# The time kept back from a search for its conclusion, and the most that this may be of the whole.
_CONCLUDING_SECONDS, _CONCLUDING_SECONDS_PER_ROW, _CONCLUDING_SHARE = 0.12, 2e-7, 0.4
_SHOWN_DIGITS = 6  # of a pick that is not final, and so not yet rounded
_ROLES = ("sample_weight", "y_error", "groups")


@attrs.frozen
class Settings:
    time_limit: float | None = option(None, "seconds", kind=float, low=1e-3)
    max_evaluations: int | None = option(None, "candidates to try", kind=int, low=1)
    n_jobs: int = option(1, "threads; -1 for all", low=-1)
    random_state: int = option(0, "the seed", low=0, high=SEEDS - 1)
    polish: bool = option(True, "refit and tidy what is proposed")

    def start(self, registry: Registry) -> Run:
        threads = (os.process_cpu_count() or 1) if self.n_jobs < 0 else max(self.n_jobs, 1)
        deadline = time.monotonic() + (self.time_limit or math.inf)
        return Run(
            registry, deadline, self.max_evaluations, self.random_state, threads, self.polish
        )


class Pipeline:
    """A registry's stages in order. Close it after use."""

    def __init__(self, registry: Registry | None) -> None:
        self.registry = registry.completed() if registry else default_registry()
        stages = map(self.registry.stages.build, self.registry.stages)
        self._stages: list[Stage] = sorted(stages, key=lambda stage: stage.rank)

    def run(
        self,
        method: Regressor,
        table: Table,
        y: Any,
        settings: Settings,
        arguments: Mapping[str, Any],
        only: Sequence[str] | None = None,
    ) -> Findings[Estimate]:
        """`arguments` are the other ones of `discover`. `only` names the inputs."""
        run, chosen = settings.start(self.registry), table
        arguments = self._honoured(arguments)
        for stage in self._stages:
            chosen = stage.select(chosen, arguments)
        problem, schema, run.notes = read_problem(chosen, y, arguments, only)
        run.excuse((time.monotonic() - run.started) * problem.in_parts)
        origin = self._origin(method, settings, arguments)
        job = Job(method, method, problem, schema, table, run, arguments, origin)
        if "sample_weight" in arguments or "y_error" in arguments:
            job.require(Capability.WEIGHTS, "sample weights")
        if show := arguments.get("progress"):
            run.on_pick = lambda pick: show(
                to_text(with_digits(pick, _SHOWN_DIGITS), problem.schema.names)
            )
        proceed: Proceed = solve
        for stage in reversed(self._stages):
            proceed = partial(stage.run, proceed=proceed)
        return proceed(job)

    def close(self) -> None:
        for stage in self._stages:
            stage.close()

    def _honoured(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Those that were given. One that no stage would honour is refused."""
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None
            and value is not False
            and not (isinstance(value, tuple | list | str) and not value and name != "operators")
        }
        claimed = {name for stage in self._stages for name in stage.arguments}
        if unclaimed := given.keys() - claimed - {*_ROLES, "progress"}:
            raise OptionError(
                f"no plugin honours {min(unclaimed)}: see what `eqdisc plugins` lists as broken"
            )
        return given

    def _origin(
        self, method: Regressor, settings: Settings, arguments: Mapping[str, Any]
    ) -> dict[str, Any]:
        name = (regressors := self.registry.regressors).name_of(method)
        owners = [regressors.owner(name)] if name in regressors else []
        roles = {role: arguments[role] for role in _ROLES if role in arguments}
        return {
            "method": name,
            "options": describe_options(method) if option_fields(type(method)) else {},
            **describe_options(settings),
            **{k: v if isinstance(v, str | float) else "an array" for k, v in roles.items()},
            "versions": {"eqdisc": VERSION, "numpy": np.__version__}
            | {o.name: o.version for o in owners},
        }


def solve(job: Job) -> Findings[Estimate]:
    """What the last stage proceeds to: the regressor proposes, and the host scores and picks."""
    run, merges = (
        job.run,
        job.supports(Capability.WEIGHTS) and not job.supports(Capability.VERBATIM),
    )
    problem = job.problem.canonical(merges)
    needed = _CONCLUDING_SECONDS + _CONCLUDING_SECONDS_PER_ROW * problem.n_rows * (
        not problem.in_parts
    )
    reserve = min(needed, _CONCLUDING_SHARE * run.seconds_left)
    run.deadline -= reserve
    with watch_compilation(run.excuse, run.on_pause):
        load_backend(job.method, run)
        contest = collect_proposals(job.regressor, problem, run)
        if contest.best is None:
            raise MethodError(
                f"{job.origin['method']} proposed no equation that is allowed, and finite "
                "on every row"
            )
        findings = None
        try:
            if not (run.interrupted and problem.in_parts):
                with run.off_the_clock() if problem.in_parts else nullcontext():
                    findings = conclude(contest, job.schema, run.deadline + reserve / 2)
        except KeyboardInterrupt:
            run.interrupted = True
        if findings is None and problem.in_parts:  # a kill may follow: there is no time
            contest.problem = problem.take(slice(None))
            run.note(f"The constants and losses are those of {contest.problem.n_rows:,} rows.")
        findings = findings or conclude(contest, job.schema, run.deadline + reserve / 2)
    if run.interrupted:
        run.note(INTERRUPTED)
    spent = {"start_up_seconds": run.start_up_seconds, "seconds": time.monotonic() - run.started}
    used = {"rows": job.problem.n_rows, "noise": findings.noise, "evaluations": run.evaluations}
    origin = {**job.origin, **used, **{key: round(seconds, 3) for key, seconds in spent.items()}}
    return attrs.evolve(findings, notes=tuple(run.notes), origin=origin)
