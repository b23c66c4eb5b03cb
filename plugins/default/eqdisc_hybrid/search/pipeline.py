"""Tasks that run side by side on threads, and whose results are taken in order."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from threading import Event


class Pipeline[Result]:
    """A task is given an event, which is set if its result is no longer wanted.

    With one thread there is no pool: a task runs when its result is taken.
    """

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._waiting = deque[Callable[[], Result] | Future[Result]]()
        self._dropped = Event()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, task: Callable[[Event], Result]) -> None:
        work = partial(task, self._dropped)
        self._waiting.append(self._pool.submit(work) if self._pool else work)

    def take(self) -> Result:
        """The result of the oldest task."""
        work = self._waiting.popleft()
        return work.result() if isinstance(work, Future) else work()

    def take_started(self) -> list[Result]:
        """The results of the tasks that have begun. The others are dropped."""
        started = [work for work in self._waiting if isinstance(work, Future) and not work.cancel()]
        self._waiting.clear()
        return [work.result() for work in started]

    def drop(self) -> None:
        """Give up every task."""
        self._dropped.set()
        self._dropped = Event()
        for work in self._waiting:
            if isinstance(work, Future):
                work.cancel()
        self._waiting.clear()

    def close(self) -> None:
        self.drop()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
