"""Keeping a search's best equations in a model file, from which the same search can carry on."""

import hashlib
import json
import os
import queue
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from eqdisc import modelfile
from eqdisc.contest import Contest
from eqdisc.contract import Proposal
from eqdisc.errors import ModelFileError, OptionError
from eqdisc.expr import Const, Expr
from eqdisc.finishing import describe
from eqdisc.problem import Problem
from eqdisc.result import INTERRUPTED, Result, Results
from eqdisc.run import Run
from eqdisc.schema import Schema

_KEY = "checkpoint"
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0  # seconds between writes
_JUDGED_ROWS = 5000


class Progress(NamedTuple):
    """How far a search has come. It is kept in the result's `origin`."""

    search: str
    """A digest of the rows and of the settings that must not change."""
    seconds: float = 0.0
    evaluations: int = 0


def digest(problem: Problem, settings: Mapping[str, Any]) -> str:
    described = json.dumps([repr(problem.schema), problem.n_rows, settings], sort_keys=True)
    rows = b"".join(array.tobytes() for array in problem.sample(1000))
    return hashlib.sha256(described.encode() + rows).hexdigest()[:16]


class Checkpoint:
    """A model file with a result for each target that has been started."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._results = path, dict[str, Result]()
        if Path(path).exists():
            try:
                saved = [Result(**fields) for fields in modelfile.read(path)]
            except ModelFileError as error:
                raise self._refusal() from error
            self._results = {result.best.schema.target.name: result for result in saved}

    def resume(self, target: str, search: str, is_first: bool) -> tuple[Result | None, Progress]:
        """What was saved for a target. The file must belong to this search."""
        if target not in self._results and not (is_first and self._results):
            return None, Progress(search)
        saved = self._results.get(target)
        if saved is None or (progress := self._progress(saved)).search != search:
            raise self._refusal()
        return saved, progress

    def save(self, result: Result, progress: Progress, run: Run) -> None:
        """A failure is noted, and costs neither the search nor the last checkpoint."""
        try:
            self._write(result, progress)
        except OSError as error:
            run.note(f"A checkpoint could not be written to {self._path}: {error.strerror}.")

    @contextmanager
    def keeping(
        self,
        problem: Problem,
        schema: Schema,
        run: Run,
        origin: Mapping[str, Any],
        before: Progress,
    ) -> Iterator[None]:
        """Write the run's picks, from a thread, for as long as the block lasts."""
        contest, started = Contest(problem, False, _JUDGED_ROWS), time.monotonic()
        picks: queue.SimpleQueue[Expr] = queue.SimpleQueue()
        done, show = threading.Event(), run.on_pick

        def snapshot() -> tuple[Result, Progress]:
            while not picks.empty():
                contest.offer(Proposal(picks.get()))
            found = [entry.candidate for entry in contest.contenders()]
            front = [describe(c.expr, c, problem, schema, contest.loss(c)) for c in found]
            ordered = tuple(sorted(front, key=lambda equation: equation.complexity))
            seconds = time.monotonic() - started - run.start_up_seconds + excused
            now = Progress(
                before.search, before.seconds + seconds, before.evaluations + run.evaluations
            )
            return Result(ordered, front[0], (INTERRUPTED,), origin), now

        def keep() -> None:
            written = started
            while not done.wait(_SHORTEST_PAUSE):
                now = time.monotonic()
                if not picks.empty() or now - written > min((now - started) / 10, _LONGEST_PAUSE):
                    self.save(*snapshot(), run)
                    written = now

        def on_pick(pick: Expr) -> None:
            picks.put(pick)
            show(pick)

        excused = run.start_up_seconds
        for expr in (Const(problem.sample(1000).y.mean(), True), *problem.knowledge.guesses):
            picks.put(expr)
        self._write(*snapshot())  # a path that cannot be written fails before the search
        keeper, run.on_pick = threading.Thread(target=keep, daemon=True), on_pick
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
            self.save(*snapshot(), run)

    def _write(self, result: Result, progress: Progress) -> None:
        origin = {**result.origin, _KEY: progress._asdict()}
        self._results[result.best.schema.target.name] = attrs.evolve(result, origin=origin)
        Results(self._results).save(self._path)

    def _progress(self, result: Result) -> Progress:
        try:
            saved = result.origin[_KEY]
            return Progress(saved["search"], float(saved["seconds"]), int(saved["evaluations"]))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise self._refusal() from error

    def _refusal(self) -> OptionError:
        return OptionError(
            f"{self._path} is not a checkpoint of this search, with these rows and this method: "
            "choose another path, or remove it"
        )
