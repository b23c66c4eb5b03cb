"""Running independent jobs here, or on the workers of a Dask client."""

import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from eqdisc.errors import MethodError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def spread[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Sequence[Job], client: Any = None
) -> Generator[Outcome]:
    """Each job's outcome, in order. Dask runs the jobs of a lost worker again elsewhere.

    `work` travels once to each worker, so it is the place for data that the jobs share.
    """
    if client is None:
        yield from map(work, jobs)
        return
    from distributed import KilledWorker

    shared = client.submit(_Sealed(work).opened, pure=False)
    # Left to itself, Dask would queue the jobs on the one worker that has `work` so far.
    places = itertools.cycle(list(client.nthreads()) or [None])
    futures = [
        client.submit(
            _Sealed(job).done_by, shared, pure=False, workers=at, allow_other_workers=bool(at)
        )
        for job, at in zip(jobs, places, strict=False)
    ]
    try:
        for future in futures:
            yield future.result()
    except KilledWorker as error:
        raise MethodError("a job ended every Dask worker that it was given to") from error
    finally:
        client.cancel([shared, *futures])


class _Sealed:
    """Keeps Dask from looking inside a value, where it would rebuild tuples and mappings."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def opened(self) -> Any:
        return self.value

    def done_by(self, work: Callable[[Any], Any]) -> Any:
        return work(self.value)
