"""`discover_field`: reading the request, and running a study for each target."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import xarray as xr

import eqdisc
from eqdisc import DataError, OptionError
from eqdisc.options import configure, split_words
from eqdisc_fields.equation import on_grid
from eqdisc_fields.features import Menu
from eqdisc_fields.grid import Grid, variable
from eqdisc_fields.study import Study, Target


def discover_field(
    dataset: xr.Dataset | Sequence[xr.Dataset],
    target: str | Sequence[str],
    *,
    inputs: Sequence[str] | None = None,
    periodic: Sequence[str] = (),
    dims: Sequence[str] | None = None,
    velocity: Sequence[str] | None = None,
    mask: str | None = None,
    order: int = 2,
    degree: int = 2,
    nested: bool = False,
    galilean: bool = False,
    intercept: bool = True,
    flux_form: bool = False,
    tie: bool = False,
    forces: str | None = None,
    energy_weight: float = 1.0,
    method: str | eqdisc.Regressor = "stepwise",
    options: Mapping[str, Any] | None = None,
    time_limit: float | None = 30,
    max_evaluations: int | None = None,
    n_jobs: int = 1,
    random_state: int = 0,
) -> Any:
    """A `Result` for the target, or `Results` for several. See `docs/fields.md`."""
    datasets = [dataset] if isinstance(dataset, xr.Dataset) else list(dataset)
    if not datasets or not all(isinstance(own, xr.Dataset) for own in datasets):
        raise DataError("give an xarray Dataset, or a list of them")
    if not (order in range(7) and degree in range(1, 5)):
        raise OptionError("order must be from 0 to 6, and degree from 1 to 4")
    names = [target] if isinstance(target, str) else list(target)
    first, rated = datasets[0], [re.fullmatch(r"d(.+)/dt|(.+)_t", name) for name in names]
    likes = [
        name if name in first or not m else m[1] or m[2]
        for name, m in zip(names, rated, strict=True)
    ]
    grid = Grid.of(first, likes[0], split_words(periodic), split_words(dims), mask)
    targets = [_read_target(name, like, grid) for name, like in zip(names, likes, strict=True)]
    given = split_words(inputs) or [
        str(name) for name in first.data_vars if name not in (*names, mask)
    ]
    scalars = [name for name in given if variable(first, name).ndim == 0]
    scalars = [
        name for name in scalars if len({float(variable(own, name)) for own in datasets}) > 1
    ]
    fields = [name for name in given if first[name].ndim]
    for own in datasets:
        for name in (*fields, *likes):
            grid.field(own, name)
    along = dict(zip(grid.space, split_words(velocity) or "uvw", strict=False))
    along = along if velocity or set(along.values()) <= set(fields) else {}
    if (galilean or tie) and (
        len(along) < len(grid.space) or not set(along.values()) <= set(fields)
    ):
        raise OptionError(
            "galilean and tie need an input for the velocity along each axis: give velocity"
        )

    regressor = configure(method, None, options or {}, eqdisc.default_registry())
    if isinstance(regressor, eqdisc.SparseRegressor):
        regressor = attrs.evolve(
            regressor, library="identity", intercept=intercept and not (flux_form or tie)
        )
    elif flux_form or tie or not intercept:
        raise OptionError(
            f"{method} does not support flux_form, tie or no intercept: they need a sparse method"
        )
    if tie and (flux_form or nested or not all(own.component for own in targets)):
        raise OptionError(
            "tie takes components named like tau_xy, and neither flux_form nor nested"
        )

    budget = {"max_evaluations": max_evaluations, "n_jobs": n_jobs, "random_state": random_state}
    menu = Menu(grid, fields, along, order, degree, nested, galilean)
    results: dict[str, eqdisc.Result] = {}
    for together in [targets] if tie else [[own] for own in targets]:
        study = Study(
            datasets,
            together,
            menu,
            scalars,
            flux_form,
            tie,
            forces,
            isinstance(regressor, eqdisc.SparseRegressor),
        )
        results |= study.run(regressor, time_limit, budget, energy_weight)
    return on_grid(results)


def _read_target(name: str, like: str, grid: Grid) -> Target:
    if name != like and "t" not in grid.axes:
        raise DataError(f"{name} needs a dimension called t or time")
    letters = tuple(name.rpartition("_")[2]) if "_" in name else ()
    is_stress = name == like and len(letters) == 2 and set(letters) <= set(grid.space)
    return Target(name, like if name == like else ["d", "t", 1, like], like, letters * is_stress)
