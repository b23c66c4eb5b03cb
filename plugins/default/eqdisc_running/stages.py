"""The stages that decide where a search runs, and on which rows."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar

import attrs

from eqdisc import Capability
from eqdisc.cli.shared import TERMINATED, sigterm_as_interrupt
from eqdisc.search import Estimate, Findings, Job, Proceed, Stage
lazy from eqdisc_running.checkpoint import Checkpoint
lazy from eqdisc_running.dask_table import dask_table
lazy from eqdisc_running.hard_rows import MANY_ROWS, OnHardRows
lazy from eqdisc_running.sandbox import Sandbox
lazy from eqdisc_running.workers import OnWorkers


class Checkpoints(Stage):
    """Saves a search as it goes, and carries on from what was saved."""

    rank: ClassVar = 40
    arguments: ClassVar = ("checkpoint",)

    def __init__(self) -> None:
        self._checkpoint: Checkpoint | None = None

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if "checkpoint" not in job.arguments:
            return proceed(job)
        self._checkpoint = self._checkpoint or Checkpoint(job.arguments["checkpoint"])
        with sigterm_as_interrupt() as terminated:
            try:
                return self._checkpoint.run(job, proceed)
            finally:
                if terminated.is_set():  # the checkpoint is saved: now do as was asked
                    raise SystemExit(TERMINATED)


class Workers(Stage):
    """Runs one search on each worker of a Dask client."""

    rank: ClassVar = 50
    arguments: ClassVar = ("client",)

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if "client" not in job.arguments or job.supports(Capability.STREAMING):
            return proceed(job)
        return proceed(job.wrapped(OnWorkers(job.regressor, job.arguments["client"])))


class HardRows(Stage):
    """Searches a sample of many rows, and then again with those that the pick gets wrong."""

    rank: ClassVar = 85

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        known = job.problem.knowledge
        is_sampled_already = known.templated or known.group is not None
        if (
            is_sampled_already
            or job.supports(Capability.STREAMING)
            or job.problem.n_rows <= MANY_ROWS
        ):
            return proceed(job)
        return proceed(job.wrapped(OnHardRows(job.regressor)))


class Isolation(Stage):
    """Runs a search in a process of its own, which may crash or hang."""

    rank: ClassVar = 100
    arguments: ClassVar = ("isolate",)

    def __init__(self) -> None:
        self._sandbox: Sandbox | None = None

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if (
            "isolate" not in job.arguments
            or "client" in job.arguments
            or job.supports(Capability.ISOLATED)
        ):
            return proceed(job)
        self._sandbox = self._sandbox or Sandbox()
        return self._sandbox.run(job, proceed)

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()


@attrs.frozen
class Dask:
    """Dask's data frames and arrays, which are reduced where their parts lie."""

    suffixes: ClassVar[Collection[str]] = ()

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        return iter(())  # it has no files of its own

    @staticmethod
    def adopt(data: Any, expected: Collection[str] = ()) -> Any:
        return dask_table(data) if type(data).__module__.startswith("dask") else None
