"""The budget of one search, and its line back to the host."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import attrs

from eqdisc.expr import Expr
from eqdisc.plugin.registry import Registry

SEEDS = 2**32


def _ignore(*_: object) -> None:
    pass


@attrs.define
class Run:
    """Limits are cooperative: a regressor checks `expired`, yields what it has, and returns."""

    registry: Registry
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    max_evaluations: int | None = None
    seed: int = 0
    threads: int = 1
    polish: bool = True
    """Whether the host will refit the constants of what is proposed."""
    on_pick: Callable[[Expr], None] = attrs.field(default=_ignore, kw_only=True)
    """Told of each new pick, ahead of the result: for progress and checkpoints."""
    on_pause: Callable[[], None] = attrs.field(default=_ignore, kw_only=True)
    on_excuse: Callable[[float], None] = attrs.field(default=_ignore, kw_only=True)
    """These two are told when the clock stops, and then for how long it stood."""
    evaluations: int = attrs.field(default=0, init=False)
    notes: list[str] = attrs.field(factory=list, init=False)
    best: Expr | None = attrs.field(default=None, init=False)
    """The host's pick among the proposals so far."""

    started: float = attrs.field(factory=time.monotonic, init=False)
    start_up_seconds: float = attrs.field(default=0.0, init=False)
    interrupted: bool = attrs.field(default=False, init=False)
    _reserved: float = attrs.field(default=0.0, init=False)

    @property
    def is_overdue(self) -> bool:
        """Whether the time is up, what `reserving` keeps back included."""
        return time.monotonic() >= self.deadline + self._reserved

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        """Whether the time or the evaluations are used up."""
        spent = self.max_evaluations is not None and self.evaluations >= self.max_evaluations
        return spent or self.interrupted or self.seconds_left == 0

    def spend(self, evaluations: int) -> None:
        """Count candidates that were tried."""
        self.evaluations += evaluations

    def note(self, message: str) -> None:
        """Tell the user something, beside the result."""
        if message not in self.notes:
            self.notes.append(message)

    def excuse(self, seconds: float) -> None:
        """Take time that went to start-up off the clock."""
        self.deadline += seconds
        self.start_up_seconds += seconds
        self.on_excuse(seconds)

    def portable(self) -> Run:
        """A copy for another process, whose clock differs: its `deadline` is the seconds left."""
        left = self.max_evaluations and max(self.max_evaluations - self.evaluations, 1)
        return Run(self.registry, self.seconds_left, left, self.seed, self.threads, self.polish)

    @contextmanager
    def share(self, fraction: float) -> Iterator[Run]:
        """A run for a search within this one, with a fraction of the budget that is left."""
        left = None if self.max_evaluations is None else self.max_evaluations - self.evaluations
        deadline = time.monotonic() + fraction * self.seconds_left
        evaluations = None if left is None else max(int(fraction * left), 1)
        inner = attrs.evolve(
            self,
            deadline=deadline,
            max_evaluations=evaluations,
            seed=(self.seed + self.evaluations) % SEEDS,
            on_pick=_ignore,
            on_excuse=self.excuse,
        )
        inner.notes = self.notes
        yield inner
        self.spend(inner.evaluations)
        self.interrupted |= inner.interrupted

    @contextmanager
    def reserving(self, fraction: float) -> Iterator[None]:
        """Keep a fraction of the budget that is left out of reach, while the block lasts."""
        seconds, limit = (
            fraction * self.seconds_left if self.deadline < math.inf else 0.0,
            self.max_evaluations,
        )
        self.deadline, self._reserved = self.deadline - seconds, self._reserved + seconds
        self.max_evaluations = limit and limit - int(fraction * (limit - self.evaluations))
        try:
            yield
        finally:
            self.deadline, self.max_evaluations = self.deadline + seconds, limit
            self._reserved -= seconds

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For one-time start-up, such as importing or compiling a backend."""
        started = time.monotonic()
        self.on_pause()
        yield
        self.excuse(time.monotonic() - started)
