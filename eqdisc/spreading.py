"""Running independent jobs here, or on the workers of a Dask client."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def spread(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], client: Any = None
) -> Iterator[Outcome]:
    """Each job's outcome, in order. Dask runs the jobs of a lost worker again elsewhere."""
    if client is None:
        yield from map(work, jobs)
        return
    futures = [client.submit(_call, _Sealed(work, job), pure=False) for job in jobs]
    try:
        for future in futures:
            yield future.result()
    finally:
        client.cancel(futures)


class _Sealed:
    """Keeps Dask from looking inside a job, where it would rebuild tuples and mappings."""

    def __init__(self, work: Callable[[Any], Any], job: Any) -> None:
        self.work, self.job = work, job


def _call(sealed: _Sealed) -> Any:
    return sealed.work(sealed.job)
