"""One search on each worker of a Dask client, each with a seed of its own.

The budget is spent in rounds. Each starts every worker from the best forms of them all.
"""

import pickle
import time
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import attrs
from distributed import get_worker

from eqdisc import Capability, Problem, Proposal, Regressor, Run, capabilities
from eqdisc.expr import Expr
from eqdisc.numerics import watch_compilation
from eqdisc.search import collect_proposals, load_backend
from eqdisc.spreading import spread

_SEEDS = 2**32
_LEAST_SHARE = 0.3  # of the time, for a job that starts late, as after a worker's loss
_SEARCH_SHARE = 0.95  # of the time; the rest is for sending the answer back
_ROUND_SHARES = (0.4, 0.5, 1.0)  # of the budget that is left; few, since each restarts the searches
_LEAST_ROUND_SECONDS = 2.0  # a shorter one goes mostly on starting and reporting
_SHARED_FORMS = 24  # the best few of every worker
_SEED_STRIDE = 7919  # between workers, so that nearby seeds share no search


class _Report(NamedTuple):
    proposals: list[Proposal]
    exact: bool
    finished: bool
    """Whether the regressor stopped by itself."""
    evaluations: int
    notes: list[str]
    start_up_seconds: float


@attrs.frozen(eq=False)
class OnWorkers:
    """Workers also publish each pick as they go, for progress, checkpoints and Ctrl-C."""

    regressor: Regressor
    client: Any

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        guesses = problem.knowledge.guesses
        is_long = _ROUND_SHARES[0] * run.seconds_left > _LEAST_ROUND_SECONDS
        takes_guesses = Capability.GUESSES in capabilities(self.regressor)
        for share in _ROUND_SHARES if takes_guesses and is_long else (1.0,):
            with run.share(share) as part:
                part.on_pick = run.on_pick
                reports = yield from self._round(problem, part)
            if run.expired or any(r.exact for r in reports) or all(r.finished for r in reports):
                return
            forms = {proposal.expr.shape: proposal.expr for proposal in _by_rank(reports)}
            problem = problem.knowing(guesses=(*guesses, *islice(forms.values(), _SHARED_FORMS)))

    def _round(self, problem: Problem, run: Run) -> Generator[Proposal, None, list[_Report]]:
        topic, picks = f"eqdisc-{uuid.uuid4().hex}", list[Expr]()

        def receive(event: tuple[float, bytes]) -> None:
            picks.append(pickle.loads(event[1]))
            run.on_pick(picks[-1])

        self.client.subscribe_topic(topic, receive)
        try:
            reports = self._gather(
                partial(_search, self.regressor, problem, topic, time.time()), run
            )
        except KeyboardInterrupt:
            yield from map(Proposal, picks[::-1])
            raise
        finally:
            self.client.unsubscribe_topic(topic)
        run.excuse(max(report.start_up_seconds for report in reports))
        for report in reports:
            run.spend(report.evaluations)
            for note in report.notes:
                run.note(note)
        yield from _by_rank(reports)
        return reports

    def _gather(self, work: partial[_Report], run: Run) -> list[_Report]:
        count, ticket, reports = max(len(self.client.nthreads()), 1), run.portable(), []
        each = ticket.max_evaluations and max(ticket.max_evaluations // count, 1)
        seeds = ((run.seed + _SEED_STRIDE * i) % _SEEDS for i in range(count))
        tickets = [attrs.evolve(ticket, seed=seed, max_evaluations=each) for seed in seeds]
        with closing(spread(work, tickets, self.client)) as outcomes:
            for report in outcomes:
                reports.append(report)
                if report.exact:
                    break
        return reports


def _by_rank(reports: list[_Report]) -> Iterator[Proposal]:
    """Every worker's pick, then every worker's second best, and so on."""
    ranks = zip_longest(*(report.proposals for report in reports))
    return (proposal for rank in ranks for proposal in rank if proposal is not None)


def _search(
    regressor: Regressor, problem: Problem, topic: str, sent_at: float, ticket: Run
) -> _Report:
    waited = min(max(time.time() - sent_at, 0), (1 - _LEAST_SHARE) * ticket.deadline)
    run = attrs.evolve(
        ticket,
        deadline=time.monotonic() + _SEARCH_SHARE * ticket.deadline - waited,
        on_pick=lambda pick: get_worker().log_event(topic, pickle.dumps(pick)),
    )
    load_backend(regressor, run)
    with watch_compilation(run.excuse):
        contest = collect_proposals(regressor, problem, run)
    proposals = [attrs.evolve(e.proposal, expr=e.candidate.expr) for e in contest.contenders()]
    exact = contest.best is not None and contest.best.is_exact
    return _Report(
        proposals, exact, not run.expired, run.evaluations, run.notes, run.start_up_seconds
    )
