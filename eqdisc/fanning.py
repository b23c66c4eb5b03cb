"""One search on each worker of a Dask client, each with a seed of its own."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import attrs

from eqdisc.contract import Proposal, Regressor
from eqdisc.numerics import watch_compilation
from eqdisc.problem import Problem
from eqdisc.run import Run
from eqdisc.searching import load_backend, search
from eqdisc.spreading import spread

_LEAST_SHARE = 0.3  # of the time, for a job that starts late, as after a worker's loss


class _Report(NamedTuple):
    proposals: list[Proposal]
    exact: bool
    evaluations: int
    notes: list[str]
    start_up_seconds: float


@attrs.frozen(eq=False)
class OnWorkers:
    regressor: Regressor
    client: Any

    @property
    def supports(self) -> Any:
        return getattr(self.regressor, "supports", ())

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        count, ticket = max(len(self.client.nthreads()), 1), run.portable()
        each = ticket.max_evaluations and max(ticket.max_evaluations // count, 1)
        runs = [
            attrs.evolve(ticket, seed=(run.seed + 7919 * i) % 2**32, max_evaluations=each)
            for i in range(count)
        ]
        work, reports = partial(_search, self.regressor, problem, time.time()), []
        with closing(spread(work, runs, self.client)) as outcomes:
            for report in outcomes:
                reports.append(report)
                if report.exact:
                    break
        run.excuse(max(report.start_up_seconds for report in reports))
        for report in reports:
            run.spend(report.evaluations)
            for note in report.notes:
                run.note(note)
        for rank in range(max(len(report.proposals) for report in reports)):
            yield from (r.proposals[rank] for r in reports if rank < len(r.proposals))


def _search(regressor: Regressor, problem: Problem, sent_at: float, ticket: Run) -> _Report:
    waited = min(max(time.time() - sent_at, 0), (1 - _LEAST_SHARE) * ticket.deadline)
    run = attrs.evolve(ticket, deadline=time.monotonic() + 0.95 * ticket.deadline - waited)
    load_backend(regressor, run)
    with watch_compilation(run.excuse):
        contest = search(regressor, problem, run)
    proposals = [attrs.evolve(e.proposal, expr=e.candidate.expr) for e in contest.contenders()]
    exact = contest.best is not None and contest.best.is_exact
    return _Report(proposals, exact, run.evaluations, run.notes, run.start_up_seconds)
