"""Running the user's model: here, in processes of their own, or on a Dask cluster."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from typing import Any, NamedTuple

import attrs
lazy import loky

from eqdisc import OptionError


class Outcome(NamedTuple):
    cost: float
    """Infinite if the run blew up or failed."""
    failure: str = ""


def attempt(cost: Callable[[Any], float], closure: Any) -> Outcome:
    try:
        value = float(cost(closure))
    except (Exception, SystemExit) as error:
        return _failed(error)
    return Outcome(value if math.isfinite(value) else math.inf)


def _failed(error: BaseException) -> Outcome:
    return Outcome(math.inf, f"{type(error).__name__}: {str(error).partition('\n')[0]}")


@attrs.define
class Runner:
    cost: Callable[[Any], float]
    n_jobs: int
    isolate: bool
    client: Any
    _pools: dict[int, Any] = attrs.field(factory=dict, init=False)

    def __attrs_post_init__(self) -> None:
        if not callable(self.cost):
            raise OptionError("online must be a function, from a closure to a number")
        if not (isinstance(self.n_jobs, int) and (self.n_jobs > 0 or self.n_jobs == -1)):
            raise OptionError(f"n_jobs must be positive, or -1 for all cores, not {self.n_jobs!r}")

    @property
    def width(self) -> int:
        """How many runs go at once."""
        if self.client is not None and self.n_jobs in (1, -1):
            return max(sum(self.client.nthreads().values()), 1)
        return self.n_jobs if self.n_jobs > 0 else os.process_cpu_count() or 1

    def run(self, closures: Sequence[Any]) -> Iterator[tuple[int, Outcome]]:
        """Each closure's position and outcome, as its run ends."""
        if self.client is None and self.width == 1 and not self.isolate:
            yield from enumerate(attempt(self.cost, closure) for closure in closures)
            return
        futures = {
            self._pool(slot).submit(attempt, self.cost, closure): slot
            for slot, closure in enumerate(closures)
        }
        for future in as_completed(futures):
            if error := future.exception():
                self._pools.pop(futures[future]).shutdown(wait=False)
            yield futures[future], _failed(error) if error else future.result()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(wait=False, **({"kill_workers": True} if self.client is None else {}))

    def _pool(self, slot: int) -> Any:
        """A pool for each run, since a crash ends all that a pool is running. Its process is new,
        not forked, which JAX needs; and it takes lambdas.
        """
        if slot not in self._pools:
            on_cluster = self.client is not None
            self._pools[slot] = (
                self.client.get_executor(pure=False) if on_cluster else loky.ProcessPoolExecutor(1)
            )
        return self._pools[slot]
