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
    """Find equations that give the target `y` from the columns of `X`.

    Returns a `Result`, or `Results` for several targets. Ctrl-C returns the best so far.

    Args:
        X: A data frame, a mapping of columns, an xarray Dataset, or an array, whose columns are
            then called `x0`, `x1` and so on. Dask's frames and arrays will do too.
        y: A column's name or an array; or a list of names or a 2-D array, for several targets.
        method: The search method, by name or as an instance.
        library: The terms that a sparse method chooses among, by name or as an instance.
        options: Options of the method or its library. `eqdisc plugins NAME` lists them.
        time_limit: Seconds, or None. Compiling and loading a backend do not count.
        max_evaluations: How many formulas to try. A search may pass it by a few hundred.
        n_jobs: How many threads to use, or -1 for all.
        random_state: The seed. None draws one, which the result's `origin` records.
        polish: Whether to refit and tidy the equations that the method proposes.
        sample_weight: An array or a column's name. A row of weight 0 is left out.
        y_error: The standard deviation of each measurement of `y`: a number, array or column.
        x_error: The same for the inputs, by name, as in `{"T": 0.5}`.
        noise: A noise model, such as `"gamma"`. By default it is chosen from the data.
        groups: A column of labels, such as sites, that share a form but may differ in constants.
        holdout: Rows to keep from the search and to pick by: a share, a mask, a column, or a rule
            such as `"last"`, `"high:T"` or `"year>=2015"`.
        units: Units by column, as in `{"T": "K"}`. A target that is an array is called `y`.
        operators: What is allowed beside sums, products and whole powers, such as `"div"` or
            `"exp"`. A formula such as `"sq(x) = x**2"` defines an operator of your own.
        max_complexity: The greatest complexity that an equation may have.
        guesses: Formulas to start from, such as `"a*exp(b*T)"`.
        template: A formula whose unknown functions are to be found, such as `"f(T)*g(q) + c"`.
        baseline: A formula to which a correction is to be added.
        constraints: Rules to obey, such as `"y >= 0"`, `"increasing(T)"` or `"y(P=inf) = 1"`.
        progress: A function that is given the text of each new pick.
        registry: A `Registry` of plugins to use in place of the installed ones.
        checkpoint: A file in which to save the search as it goes, and from which to resume it.
        isolate: Whether to run the method in a process of its own, in case it crashes or hangs.
        client: A Dask client. Each of its workers then runs a search.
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
