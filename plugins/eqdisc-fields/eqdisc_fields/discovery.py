"""`discover_field`: a study for each target, and then the runs of the user's model."""

import math
import os
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import xarray as xr

import eqdisc
from eqdisc import DataError, OptionError
from eqdisc.options import configure, describe_options, with_options
from eqdisc_fields.equation import gathered
from eqdisc_fields.grids.conventions import Conventions
from eqdisc_fields.grids.recipes import MAX_ORDER
from eqdisc_fields.request import Layout, Request
from eqdisc_fields.search.front import Scribe
from eqdisc_fields.search.regression import Rule
from eqdisc_fields.search.study import Study
from eqdisc_fields.search.vocabulary import Vocabulary
lazy from eqdisc_fields.online.coupling import Coupling

_SECONDS = 30.0
_OFFLINE_SHARE = 0.1  # of the time, with online runs to come: they are the dearer part
# Unexplained variance below which a closure is as good as it need be. More terms of a filter's
# Taylor series would only chase it; a PDE's small terms are real.
_GOOD_CLOSURE, _GOOD_PDE = 1.5e-3, 1e-6
# Noise in a PDE's terms, unlike noise in its target, lets a false term explain a little of it.
# With no more rows than this, a term must remove about a quarter of the error.
_MOST_PDE_ROWS = 70


@attrs.frozen(kw_only=True)
class Stepwise:
    """The options of the search that this package has of its own."""

    max_terms: int = eqdisc.option(10, "the most terms", low=1)
    beam: int = eqdisc.option(12, "sets of terms kept at each size", low=1)
    depth: int = eqdisc.option(12, "the most operators in a grown term", low=1, high=30)


@attrs.frozen(kw_only=True)
class _Settings:
    """The arguments of `discover_field` that shape the search, checked."""

    order: int | None = eqdisc.option(None, "of derivatives", kind=int, low=0, high=MAX_ORDER)
    degree: int | None = eqdisc.option(None, "the most factors", kind=int, low=1, high=4)
    nested: bool | None = eqdisc.option(None, "grow terms", kind=bool)
    energy_weight: float = eqdisc.option(1.0, "of the transfer", low=0, high=1e6)
    time_limit: float | None = eqdisc.option(None, "seconds", kind=float, low=1e-3)
    max_evaluations: int | None = eqdisc.option(None, "terms to try", kind=int, low=1)
    max_runs: int = eqdisc.option(40, "of the user's model", low=1)
    random_state: int = eqdisc.option(0, "the seed", low=0)
    galilean: bool
    intercept: bool
    flux_form: bool
    tie: bool
    forces: str | None
    is_coupled: bool


def discover_field(
    dataset: xr.Dataset | Sequence[xr.Dataset],
    target: str | Sequence[str],
    *,
    inputs: Sequence[str] | None = None,
    periodic: Sequence[str] = (),
    dims: Sequence[str] | None = None,
    velocity: Sequence[str] | None = None,
    mask: str | None = None,
    accuracy: int | str | None = None,
    groups: str | None = None,
    order: int | None = None,
    degree: int | None = None,
    nested: bool | None = None,
    galilean: bool = False,
    intercept: bool = True,
    flux_form: bool = False,
    tie: bool = False,
    forces: str | None = None,
    energy_weight: float = 1.0,
    method: str | eqdisc.Regressor = "stepwise",
    options: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    max_evaluations: int | None = None,
    online: Callable[[Any], float] | None = None,
    max_runs: int = 40,
    checkpoint: str | os.PathLike[str] | None = None,
    isolate: bool = False,
    client: Any = None,
    n_jobs: int = 1,
    random_state: int | None = 0,
) -> Any:
    """Find a gridded variable, or its rate, as a formula in other fields and their derivatives.

    Returns a `Result` whose equations are `FieldEquation`s, or `Results` for several targets.

    Args:
        dataset: A Dataset, or a list to fit together. A scalar variable that differs among them,
            such as `width`, multiplies each term at the powers 0, 1, 2 and 4, even if it is not
            among `inputs`.
        target: A variable; a name such as `u_t` or `u_tt`, for a time derivative; or a list.
        inputs: The variables to use. The default is all the others that hold numbers, but for cell
            bounds, longitudes and latitudes.
        periodic: The axes that wrap round, by dimension or as `"x"` and `"y"`.
        dims: The spatial axes, if they cannot be told from their names and attributes.
        velocity: The input that is the velocity along each axis. The default is `u`, `v` and `w`.
        mask: A variable that is 0 on land. NaN, fill values and values outside `valid_range` are
            land too.
        accuracy: How your model takes derivatives: to order 2, 4 or 8, or `"spectral"`. The default
            is 2 on a C-grid, and otherwise 8.
        groups: A dimension, such as `"layer"`, whose levels share a form but not its constants.
        order, degree: The highest derivative and the most factors in the library of terms. Both
            default to 2, and the library may have 1,500 terms.
        nested: Whether to grow terms beyond the library. By default that is done for a closure that
            the library does not explain, unless you give `order` or `degree`.
        galilean: Whether to leave out terms with a bare velocity, which change in a moving frame. A
            time derivative keeps the advection of its own variable.
        intercept: Whether to allow a constant term.
        flux_form: Whether every term must be a divergence, so that the closure conserves.
        tie: Whether the components of a stress, named like `tau_xy`, share their constants, on
            terms that transform as a tensor.
        forces: The variable that the target forces, for the energy transfer. A stress needs none.
            The default is the input that correlates best with the target.
        energy_weight: How much that transfer counts in the fit; 0 for plain least squares.
        method: Another sparse method may choose the terms. One that is not sparse is given the
            derivatives as columns, and has no weak form, `tie`, `flux_form`, `groups` or `online`.
        options: Those of the method. `stepwise` takes `max_terms` (10), `depth` (12, the most
            operators in a term) and `beam` (12, the forms kept at each length).
        time_limit: Seconds. With no `max_evaluations` either, growing terms has 30 s. The library
            and the final fit always finish. With `online` it covers the whole call, and has no
            default: a run that would pass it is not started, but none is stopped.
        max_evaluations: How many grown terms to try.
        online: A function that takes a closure, as `FieldEquation.function` gives it, runs your
            model, and returns a cost to minimise, which is infinite if the run blew up.
        max_runs: How many times `online` may be called.
        checkpoint: A file that keeps each run as it ends. The same call carries on from it, so
            remove it if you change the cost.
        isolate: Whether to use a new process even for one run at a time.
        n_jobs, client: How many runs to make at once, in new processes; or a Dask client for them.
        random_state: The seed.
    """
    started = time.monotonic()
    datasets = [dataset] if isinstance(dataset, xr.Dataset) else list(dataset)
    if not datasets or not all(isinstance(own, xr.Dataset) for own in datasets):
        raise DataError("give an xarray Dataset, or a list of them")
    if not (names := [target] if isinstance(target, str) else list(dict.fromkeys(target))):
        raise OptionError("name a target")
    if online is None and (checkpoint or isolate or client is not None):
        raise OptionError("checkpoint, isolate and client are for the runs of online")
    seed = secrets.randbits(32) if random_state is None else random_state
    settings = _Settings(
        order=order, degree=degree, nested=nested, energy_weight=energy_weight,
        time_limit=time_limit, max_evaluations=max_evaluations, max_runs=max_runs,
        random_state=seed, galilean=galilean, intercept=intercept, flux_form=flux_form,
        tie=tie, forces=forces, is_coupled=online is not None,
    )  # fmt: skip
    known = list(map(Conventions.of, datasets))
    request = Request(
        known, names, inputs, periodic, dims, velocity, mask, groups, accuracy, forces
    )
    layouts = list(map(request.layout, names))
    teams = [layouts] if tie else [[layout] for layout in layouts]
    own, regressor = _method(method, options or {}, settings, bool(groups or online))
    studies = [_study(team, settings, own, regressor) for team in teams]

    seconds = time_limit or (None if max_evaluations else _SECONDS)
    if online is not None and time_limit:
        seconds = max(_OFFLINE_SHARE * time_limit, min(_SECONDS, time_limit / 2))
    limits = {"max_evaluations": max_evaluations, "n_jobs": n_jobs}

    def search() -> list[Any]:
        return [study.search(seconds and seconds / len(studies), limits) for study in studies]

    labels = layouts[0].labels
    if online is None:
        found = search()
    else:
        deadline = started + (time_limit or math.inf)
        coupling = Coupling(online, max_runs, deadline, n_jobs, isolate, client, checkpoint)
        found = coupling.tuned(studies, search, labels)
    origin = {
        "method": "stepwise",
        "options": describe_options(own),
        "time_limit": describe_options(time_limit),
        "max_evaluations": describe_options(max_evaluations),
        "random_state": int(seed),
        "versions": {"eqdisc": eqdisc.__version__},
    }
    results = {}
    for findings in found:
        for member in findings.study.members:
            scribe, spent = Scribe(findings, member, labels), round(time.monotonic() - started, 3)
            told = {**(findings.origin or origin), "seconds": spent}
            results[scribe.target.name] = scribe.result(findings, told)
    return gathered(results)


def _method(
    method: Any, options: Mapping[str, Any], settings: _Settings, needs_terms: bool
) -> tuple[Stepwise, Any]:
    """The options of this package's search, and any other regressor that is to choose."""
    if method == "stepwise":
        return with_options(Stepwise(), options, "stepwise"), None
    regressor = configure(method, None, options, eqdisc.default_registry())
    if isinstance(regressor, eqdisc.SparseRegressor):
        intercept = settings.intercept and not (settings.flux_form or settings.tie)
        return Stepwise(), attrs.evolve(regressor, library="identity", intercept=intercept)
    if settings.flux_form or settings.tie or needs_terms or not settings.intercept:
        raise OptionError(
            f"{method} does not support flux_form, tie, groups, online or no intercept: they need "
            "a sparse method"
        )
    return Stepwise(), regressor


def _study(team: Sequence[Layout], settings: _Settings, own: Stepwise, regressor: Any) -> Study:
    first, order, degree, nested = team[0], settings.order, settings.degree, settings.nested
    grid, target, tie = first.grid, first.target, settings.tie
    if (settings.galilean or tie) and len(grid.velocity) < len(grid.space):
        raise OptionError(
            "galilean and tie need an input for the velocity along each axis: give velocity"
        )
    if tie and (settings.flux_form or nested or not all(one.target.component for one in team)):
        raise OptionError(
            "tie takes components named like tau_xy, and neither flux_form nor nested"
        )
    is_linear = regressor is None or isinstance(regressor, eqdisc.SparseRegressor)
    if nested is None and (
        tie or target.is_rate or not is_linear or (order, degree) != (None, None)
    ):
        nested = False
    vocabulary = Vocabulary(
        grid,
        first.fields,
        first.scalars,
        order=2 if order is None else order,
        degree=degree or 2,
        grown_degree=max(degree or 4, 2),  # advection is a product of two
        depth=own.depth,
        galilean=settings.galilean,
        flux_form=settings.flux_form,
        intercept=settings.intercept and not (settings.flux_form or tie),
        extras=[("d", "t", 1, target.like)] if target.is_rate and target.recipe[2] == 2 else [],
    )
    good_enough = (_GOOD_PDE, _MOST_PDE_ROWS) if target.is_rate else (_GOOD_CLOSURE,)
    rule = Rule(own.max_terms, own.beam, settings.energy_weight, *good_enough)
    sources = [source for member, one in enumerate(team) for source in one.sources(member)]
    forces, seed = settings.forces, settings.random_state
    return Study(
        sources,
        first.inputs,
        vocabulary,
        rule,
        tie,
        nested,
        forces,
        regressor,
        seed,
        settings.is_coupled,
    )
