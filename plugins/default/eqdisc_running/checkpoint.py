"""Keeping a search's best equations in a model file, from which the same search can carry on."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import attrs

from eqdisc import Capability, ModelFileError, OptionError, Run, modelfile
from eqdisc.expr import Const, Expr, inputs_of
from eqdisc.result import INTERRUPTED
from eqdisc.search import Estimate, Findings, Job, Proceed, solve
from eqdisc_running.replay import Replay

_KEY = "checkpoint"
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0  # seconds between writes
_PAUSE_SHARE = 0.1  # of the time so far, which is the most that a kill then loses
_JUDGED_ROWS, _DIGESTED_ROWS = 5000, 1000  # few, since the search is running meanwhile
_KEPT_PICKS = 20  # the latest, which a snapshot scores
_LEAST_RESUMED_SECONDS = 0.5  # to score what was saved
_BUDGET = ("time_limit", "max_evaluations", "random_state")
_MAY_CHANGE = {*_BUDGET, "n_jobs", "versions"}  # between a checkpoint and the search that resumes


class Progress(NamedTuple):
    """How far a search has come. It is kept in the result's `origin`."""

    search: str
    """A digest of the rows and of the settings that must not change."""
    seconds: float = 0.0
    evaluations: int = 0

    def after(self, run: Run) -> Progress:
        seconds = time.monotonic() - run.started - run.start_up_seconds
        return Progress(self.search, self.seconds + seconds, self.evaluations + run.evaluations)


class Checkpoint:
    """A model file with a result for each target that has been started."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._is_first = path, True
        try:
            saved = modelfile.read(path) if Path(path).exists() else []
        except ModelFileError as error:
            raise self._refusal() from error
        self._saved = {found.best.schema.target.name: found for found in saved}

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        saved, before = self._resume(job.schema.target.name, _digest(job))
        if (
            saved
            and not saved.interrupted
            and all(saved.origin.get(k) == job.origin[k] for k in _BUDGET)
        ):
            return saved
        job = _resumed(job, saved, before) if saved else job
        with self._keeping(job, before):
            found = proceed(job)
        now = before.after(job.run)
        spent = {
            "seconds": round(now.seconds + job.run.start_up_seconds, 3),
            "evaluations": now.evaluations,
        }
        found = attrs.evolve(found, origin={**found.origin, **spent})
        self._save(found, now, job.run)
        return attrs.evolve(found, notes=tuple(dict.fromkeys([*found.notes, *job.run.notes])))

    def _resume(self, target: str, search: str) -> tuple[Findings[Estimate] | None, Progress]:
        """What was saved for a target. The file must belong to this search."""
        is_foreign, self._is_first = self._is_first and self._saved, False
        if target not in self._saved and not is_foreign:
            return None, Progress(search)
        try:
            own = self._saved[target].origin[_KEY]
            progress = Progress(own["search"], float(own["seconds"]), int(own["evaluations"]))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise self._refusal() from error
        if progress.search != search:
            raise self._refusal()
        return self._saved[target], progress

    @contextmanager
    def _keeping(self, job: Job, before: Progress) -> Iterator[None]:
        """Write the run's picks, from a thread, for as long as the block lasts."""
        run, done, show = job.run, threading.Event(), job.run.on_pick
        rows = job.problem.take(
            slice(None, None, job.problem.sample(job.problem.n_rows).y.size // _JUDGED_ROWS + 1)
        )
        picks: list[Expr] = [Const(rows.sample(_JUDGED_ROWS).y.mean(), True)]

        def snapshot() -> tuple[Findings[Estimate], Progress]:
            replay, quick = Replay(picks[-_KEPT_PICKS:]), Run(run.registry, polish=False)
            found = solve(
                attrs.evolve(job, method=replay, regressor=replay, problem=rows, run=quick)
            )
            return attrs.evolve(found, notes=(INTERRUPTED,)), before.after(run)

        def keep() -> None:
            written, count = time.monotonic(), len(picks)
            while not done.wait(_SHORTEST_PAUSE):
                pause = min(_PAUSE_SHARE * (time.monotonic() - run.started), _LONGEST_PAUSE)
                if len(picks) > count or time.monotonic() - written > pause:
                    written, count = time.monotonic(), len(picks)
                    self._save(*snapshot(), run)

        def on_pick(pick: Expr) -> None:
            picks.append(pick)
            show(pick)

        with run.off_the_clock():
            self._write(*snapshot())  # a path that cannot be written fails before the search
        keeper, run.on_pick = threading.Thread(target=keep, daemon=True), on_pick
        keeper.start()
        try:
            yield
        except BaseException:
            done.set()
            keeper.join()
            self._save(*snapshot(), run)
            raise
        done.set()
        keeper.join()

    def _save(self, found: Findings[Estimate], progress: Progress, run: Run) -> None:
        """A failure is noted, and costs neither the search nor the last checkpoint."""
        try:
            self._write(found, progress)
        except OSError as error:
            run.note(f"A checkpoint could not be written to {self._path}: {error.strerror}.")

    def _write(self, found: Findings[Estimate], progress: Progress) -> None:
        origin = {**found.origin, _KEY: progress._asdict()}
        self._saved[found.best.schema.target.name] = attrs.evolve(found, origin=origin)
        modelfile.write_atomically(self._path, modelfile.dumps(list(self._saved.values())))

    def _refusal(self) -> OptionError:
        return OptionError(
            f"{self._path} is not a checkpoint of this search, with these rows and this method: "
            "choose another path, or remove it"
        )


def _digest(job: Job) -> str:
    problem = job.problem.canonical(job.supports(Capability.WEIGHTS))
    settings = {key: job.origin[key] for key in job.origin.keys() - _MAY_CHANGE}
    described = json.dumps([repr(problem.schema), problem.n_rows, settings], sort_keys=True)
    rows = b"".join(array.tobytes() for array in problem.sample(_DIGESTED_ROWS))
    return hashlib.sha256(described.encode() + rows).hexdigest()[:16]


def _resumed(job: Job, saved: Findings[Estimate], before: Progress) -> Job:
    """Take what was spent off the run, and give the search what was found."""
    run, problem = job.run, job.problem
    least = min(run.seconds_left, _LEAST_RESUMED_SECONDS)
    run.deadline = time.monotonic() + max(run.seconds_left - before.seconds, least)
    run.max_evaluations = run.max_evaluations and max(run.max_evaluations - before.evaluations, 1)
    run.seed = (run.seed + before.evaluations + round(1e3 * before.seconds)) % 2**32
    run.note(f"Resumed from a checkpoint, {before.seconds:.0f} s into the search.")
    found = [e.schema.reindex(e.expr, problem.schema) for e in saved.front if inputs_of(e.expr)]
    return attrs.evolve(job, problem=problem.knowing(guesses=(*problem.knowledge.guesses, *found)))
