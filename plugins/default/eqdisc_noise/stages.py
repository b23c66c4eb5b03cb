"""The stages that set a problem's likelihood, and help any regressor to search under it."""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import attrs

from eqdisc import Capability, DataError, OptionError
from eqdisc.search import Estimate, Findings, Job, Proceed, Stage
lazy from eqdisc.columns import find_column
lazy from eqdisc_noise.choice import Request
lazy from eqdisc_noise.likelihood import NoiseLikelihood
lazy from eqdisc_noise.links import Linked, ThroughLogistic
lazy from eqdisc_noise.origins import AboutTheMiddle, origin_nats, round_origins
lazy from eqdisc_noise.taming import Tamer

_CLEARLY = 5.0  # nats: a formula of the user's stays least squares unless 150 to 1 against it
_LISTED_OUTLIERS = 5
_TAMED_ROWS = 4000  # enough probes to meet a mix of inputs that one new row in a thousand has
_PROBED_ROWS = 50_000  # as many as proposals compete on
_NEEDS = frozendict(
    {
        "positive": ("positive", lambda low, _: low > 0),
        "zero or more": ("zero or more", lambda low, _: low >= 0),
        "count": ("zero or more", lambda low, _: low >= 0),
        "binary": ("from 0 to 1", lambda low, high: low >= 0 and high <= 1),
    }
)


class Noise(Stage):
    """Chooses a noise model for each equation, or holds to the user's."""

    rank: ClassVar = 20
    arguments: ClassVar = ("noise", "x_error")

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        noise, errors, problem = job.arguments.get("noise"), _input_errors(job), job.problem
        request = None if noise is None else Request.read(noise, job.run.registry)
        if request:
            _check(request, job, bool(errors))
            job = attrs.evolve(
                job,
                origin={
                    **job.origin,
                    "noise": request.choice.name(bool(request.choice.correlated)),
                },
            )
        if errors:
            job = attrs.evolve(
                job,
                origin={
                    **job.origin,
                    "x_error": {problem.schema.names[i]: e for i, e in errors.items()},
                },
            )
        likelihood = NoiseLikelihood(
            request, problem.sigma, errors, _CLEARLY * job.supports(Capability.VERBATIM)
        )
        found = proceed(attrs.evolve(job, problem=attrs.evolve(problem, likelihood=likelihood)))
        if not found.outliers:
            return found
        shown = ", ".join(str(row + 1) for row in found.outliers[:_LISTED_OUTLIERS]) + ", ..." * (
            len(found.outliers) > _LISTED_OUTLIERS
        )
        among = "a sample of the" if problem.in_parts else f"{problem.n_rows:,}"
        note = f"Took {len(found.outliers):,} of {among} rows as outliers, "
        note += f"with little or no weight: data rows {shown}."
        return attrs.evolve(found, notes=tuple(dict.fromkeys([*found.notes, note])))


def _check(request: Request, job: Job, has_input_errors: bool) -> None:
    choice, target = request.choice, job.schema.target
    words, holds = _NEEDS.get(getattr(choice.model, "support", ""), ("", lambda *_: True))
    if not holds(target.low, target.high):
        raise DataError(
            f"{choice.family} noise needs a target that is {words}, "
            f"but {target.name!r} runs from {target.low:g} to {target.high:g}"
        )
    if (job.problem.sigma or has_input_errors) and (
        request.grows or choice.name(bool(choice.correlated)) != "gaussian"
    ):
        raise OptionError(
            "y_error and x_error describe gaussian noise, so they take no other noise model"
        )


def _input_errors(job: Job) -> dict[int, float]:
    """By the input's place in the problem."""
    given, errors = job.arguments.get("x_error", {}), {}
    if not isinstance(given, Mapping):
        raise OptionError('x_error maps inputs to their errors, as in {"T": 0.5}')
    for key, error in given.items():
        name = find_column(str(key), dict.fromkeys([*job.schema.names, *job.table.columns]))
        if not (isinstance(error, Real) and 0 <= error < math.inf):  # type: ignore[operator]
            raise OptionError(f"the error of {name!r} must be one number, 0 or more, not {error!r}")
        if name == job.schema.target.name:
            raise OptionError(f"{name!r} is the target: give its error as y_error")
        if error and name in job.problem.schema.names:
            errors[job.problem.schema.names.index(name)] = float(error)
    return errors


def _may_guide(job: Job) -> bool:
    """Whether the method may be run again on changed rows: not if its own answer is to stand."""
    sweeps = getattr(job.method, "scaled", True)  # a penalty that is given is used as given
    return (
        job.run.polish
        and sweeps
        and not job.supports(Capability.VERBATIM)
        and not job.problem.knowledge.templated
    )


class Links(Stage):
    """Also searches inside a function that keeps the equation in the target's range."""

    rank: ClassVar = 55

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if not _may_guide(job) or job.problem.knowledge.group is not None:
            return proceed(job)
        likelihood: Any = job.problem.likelihood
        if likelihood.on(job.problem.sample(_PROBED_ROWS)).is_binary:
            job = job.wrapped(ThroughLogistic(job.regressor, job.supports(Capability.WEIGHTS)))
        elif job.supports(Capability.WEIGHTS):
            job = job.wrapped(Linked(job.regressor, job.supports(Capability.STREAMING)))
        return proceed(job)


class Origins(Stage):
    """Also searches about the middle of each input that lies far from zero."""

    rank: ClassVar = 60

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        if not _may_guide(job) or not (origins := round_origins(job.problem.schema)):
            return proceed(job)
        nats = partial(origin_nats, origins, len(job.problem.schema.inputs))
        problem = job.problem.knowing(preferences=(*job.problem.knowledge.preferences, nats))
        return proceed(attrs.evolve(job, problem=problem, regressor=AboutTheMiddle(job.regressor)))


class Taming(Stage):
    """Bounds a long, rough fit that would run away between its rows."""

    rank: ClassVar = 65

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        known = job.problem.knowledge
        if not _may_guide(job) or known.constraints or known.group is not None:
            return proceed(job)
        tamer = Tamer(job.problem.sample(_TAMED_ROWS), known)
        problem = job.problem.knowing(repairs=(*known.repairs, tamer))
        return proceed(attrs.evolve(job, problem=problem))
