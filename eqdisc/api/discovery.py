"""`discover`: from a table to a result, through one regressor."""

import os
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import attrs

from eqdisc.columns import Table
from eqdisc.data.likelihood import NoiseModel
from eqdisc.options import configure
from eqdisc.plugin.protocols import FeatureLibrary
from eqdisc.plugin.registry import DEFAULT_METHOD, Registry
from eqdisc.result import Result, Results
from eqdisc.search.pipeline import Pipeline, Settings
from eqdisc.search.regressor import Regressor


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
    x_error: Mapping[str, Any] | None = None,
    noise: str | NoiseModel | None = None,
    groups: Any = None,
    holdout: Any = None,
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
    isolate: bool = False,
    client: Any = None,
) -> Any:
    """Find equations for `y`, an array or a column's name, from the columns of `X`.

    Returns a `Result`; or `Results`, for several targets. Ctrl-C returns the best so far.
    `docs/api.md` describes each argument.
    """
    arguments = dict(locals())
    with closing(Pipeline(registry)) as pipeline:
        return discover_through(pipeline, arguments)


def discover_through(pipeline: Pipeline, arguments: dict[str, Any]) -> Result | Results:
    """`discover`, given all its arguments by name."""
    take = (arguments := dict(arguments)).pop
    method = configure(take("method"), take("library"), take("options") or {}, pipeline.registry)
    if arguments["random_state"] is None:
        arguments["random_state"] = secrets.randbits(32)
    settings, registry = Settings(*map(take, attrs.fields_dict(Settings))), take("registry")
    X, y = take("X"), take("y")
    if hasattr(X, "data_vars") and hasattr(y, "dims"):  # xarray matches them by their dimensions
        X, y = X.assign({y.name or "y": y}), y.name or "y"
    table = Table.of(X, take("units"), y)
    search = partial(pipeline.run, method, settings=settings, arguments=arguments)

    if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
        names = [table.find(name) for name in y]
    elif getattr(y, "ndim", 1 + hasattr(y, "columns")) == 2 and (
        hasattr(y, "columns") or y.shape[1] > 1
    ):
        extra = Table.of(y)
        columns = (
            extra.columns
            if extra.named
            else {f"y{i}": c for i, c in enumerate(extra.columns.values())}
        )
        table = Table(table.columns | columns, extra.units | table.units, table.named)
        if len(names := list(columns)) == 1:
            return Result.of(search(table, names[0]), registry)
    else:
        return Result.of(search(table, y), registry)
    results: dict[str, Result] = {}
    for name in names:
        results[name] = Result.of(search(table.without(set(names) - {name}), name), registry)
        if results[name].interrupted:
            break
    return Results(results)
