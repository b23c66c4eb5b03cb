"""Threads that share out a list of tasks. The kernels release the GIL, so they run side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor


class Crew:
    """The calling thread is number 0. Each task is told the number of the thread that runs it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(max(size - 1, 1))

    def run(self, tasks: Sequence[Callable[[int], None]]) -> None:
        queue = iter(tasks)
        helpers = [self._pool.submit(_drain, queue, thread) for thread in range(1, self.size)]
        _drain(queue, 0)
        for helper in helpers:
            helper.result()

    def close(self) -> None:
        self._pool.shutdown()


def _drain(queue: Iterator[Callable[[int], None]], thread: int) -> None:
    for task in queue:
        task(thread)
