"""`discover`: from a table to a result, through one regressor."""

import os
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from eqdisc.checkpoints import Checkpoint
from eqdisc.columns import Table
from eqdisc.contract import FeatureLibrary, Regressor
from eqdisc.isolation import Sandbox
from eqdisc.job import Job, Settings
from eqdisc.knowledge.prior import Prior
from eqdisc.options import configure
from eqdisc.registry import DEFAULT_METHOD, Registry, default_registry
from eqdisc.result import Result, Results
from eqdisc.termination import TERMINATED, sigterm_as_interrupt


def discover(
    X: Any,
    y: Any = None,
    *,
    method: str | Regressor = DEFAULT_METHOD,
    library: str | FeatureLibrary | None = None,
    options: Mapping[str, Any] | None = None,
    time_limit: float | None = 10,
    max_evaluations: int | None = None,
    n_jobs: int = 1,
    random_state: int | None = 0,
    polish: bool = True,
    sample_weight: Any = None,
    y_error: Any = None,
    groups: Any = None,
    holdout: float | str | None = None,
    units: Mapping[str, str] | None = None,
    operators: Collection[str] | None = None,
    max_complexity: int | None = None,
    guesses: Sequence[str] = (),
    template: str | None = None,
    baseline: str | None = None,
    constraints: Sequence[str] = (),
    progress: Callable[[str], None] | None = None,
    registry: Registry | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    isolate: bool | Sandbox = False,
    client: Any = None,
) -> Any:
    """Find equations for `y`, an array or a column's name, from the columns of `X`.

    Returns a `Result`; or `Results`, for several targets. Ctrl-C returns the best so far.
    `docs/api.md` describes each argument.
    """
    registry = registry or default_registry()
    seed = secrets.randbits(32) if random_state is None else random_state
    with ExitStack() as stack:
        terminated = stack.enter_context(sigterm_as_interrupt()) if checkpoint else None
        if isolate and not isinstance(isolate, Sandbox):
            isolate = stack.enter_context(closing(Sandbox()))
        job = Job(
            configure(method, library, options or {}, registry),
            Settings(time_limit, max_evaluations, n_jobs, seed, polish, holdout),
            Prior(operators, max_complexity, guesses, template, baseline, constraints),
            {"sample_weight": sample_weight, "y_error": y_error, "groups": groups},
            registry,
            progress,
            Checkpoint(checkpoint) if checkpoint else None,
            isolate or None,
            client,
        )
        try:
            return _for_each_target(job, Table.of(X, units), y)
        finally:
            if terminated and terminated.is_set():  # the checkpoint is saved: now do as was asked
                raise SystemExit(TERMINATED)


def _for_each_target(job: Job, table: Table, y: Any) -> Result | Results:
    if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
        names = [table.find(name) for name in y]
    elif hasattr(y, "columns") or (getattr(y, "ndim", 1) == 2 and y.shape[1] > 1):
        if hasattr(y, "columns"):
            extra = Table.of(y)
        else:
            extra = Table.of({f"y{i}": c for i, c in enumerate(Table.of(y).columns.values())})
        table = Table(table.columns | extra.columns, extra.units | table.units, table.named)
        if len(names := list(extra.columns)) == 1:
            return job.run(table, names[0])
    else:
        return job.run(table, y)
    results: dict[str, Result] = {}
    for name in names:
        results[name] = job.run(table.without(set(names) - {name}), name, is_first=not results)
        if results[name].interrupted:
            break
    return Results(results)
