"""`discover`: from a table to a result, through one regressor."""

from __future__ import annotations

import math
import os
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from importlib import import_module
from typing import Any

import attrs

from eqdisc.contest import Contest
from eqdisc.contract import FeatureLibrary, Proposal, Regressor
from eqdisc.errors import EqdiscError, MethodError, OptionError
from eqdisc.expr import Const, to_text
from eqdisc.intake import build_problem
from eqdisc.numerics import watch_compilation
from eqdisc.options import describe_options, option, option_fields, with_options
from eqdisc.problem import Problem
from eqdisc.registry import DEFAULT_METHOD, Registry, default_registry
from eqdisc.result import Result
from eqdisc.run import Run

INTERRUPTED = "The search was interrupted; this is the best so far."
_FINISHING_SECONDS_PER_ROW = 6e-7
_GRACE = 0.1  # seconds in which a regressor that is out of time may hand over what it has


@attrs.frozen
class Settings:
    """What every method is run with."""

    time_limit: float | None = option(None, "seconds", kind=float, low=1e-3)
    max_evaluations: int | None = option(None, "candidates to try", kind=int, low=1)
    n_jobs: int = option(1, "threads; -1 for all", low=-1)
    random_state: int = option(0, "the seed", low=0, high=2**32 - 1)
    polish: bool = option(True, "refit and tidy what is proposed")


def discover(
    X: Any,
    y: Any = None,
    *,
    method: str | Regressor = DEFAULT_METHOD,
    library: str | FeatureLibrary | None = None,
    options: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    time_limit: float | None = 10,
    max_evaluations: int | None = None,
    n_jobs: int = 1,
    random_state: int | None = 0,
    polish: bool = True,
    progress: Callable[[str], None] | None = None,
    registry: Registry | None = None,
) -> Result:
    """Find equations for `y`, an array or a column's name, from the columns of `X`.

    `docs/api.md` describes each argument. Ctrl-C returns the best so far.
    """
    started, registry = time.monotonic(), registry or default_registry()
    seed = secrets.randbits(32) if random_state is None else random_state
    settings = Settings(time_limit, max_evaluations, n_jobs, seed, polish)
    regressor = configure(method, library, options or {}, registry)
    name = registry.regressors.name_of(regressor)
    if sample_weight is not None and "weights" not in getattr(regressor, "supports", ()):
        raise OptionError(f"{name} does not support sample weights")

    threads = (os.cpu_count() or 1) if n_jobs < 0 else max(n_jobs, 1)
    run = Run(registry, started + (time_limit or math.inf), max_evaluations, seed, threads, polish)
    problem, schema = build_problem(X, y, sample_weight, run.note)
    reserve = min(0.1 + _FINISHING_SECONDS_PER_ROW * problem.n_rows, 0.5 * run.seconds_left)
    run.extend(-reserve)
    with watch_compilation(run.extend):
        contest = Contest(problem, polish)
        _search(regressor, name, problem, run, contest, progress)
        front, best, noise = contest.finish(schema, run.deadline + 0.7 * reserve)

    owners = [c.owner(key) for c, key in [(registry.regressors, name)] if key in c]
    origin = {
        "method": name,
        "options": describe_options(regressor) if option_fields(type(regressor)) else {},
        **describe_options(settings),
        "versions": {"eqdisc": _version()} | {owner.name: owner.version for owner in owners},
        "rows": problem.n_rows,
        "noise": noise.name,
        "evaluations": run.evaluations,
        "seconds": round(time.monotonic() - started, 3),
    }
    return Result(tuple(front), best, tuple(run.notes), origin)


def _version() -> str:
    from eqdisc import __version__

    return __version__


def configure(
    method: str | Regressor,
    library: str | FeatureLibrary | None,
    options: Mapping[str, Any],
    registry: Registry,
) -> Regressor:
    """The regressor with its options set. Those that it lacks go to its library, if it has one."""
    regressor = registry.regressors.build(method)
    name = registry.regressors.name_of(regressor)
    if isinstance(regressor, type) or not hasattr(regressor, "propose"):
        raise OptionError(f"method must be a name or a regressor instance, not {method!r}")
    own = option_fields(type(regressor))
    if "library" not in own:
        if library is not None:
            raise OptionError(f"{name} does not use a library")
        return with_options(regressor, options, name)
    chosen = registry.libraries.build(library or options.get("library") or regressor.library)  # type: ignore[attr-defined]
    theirs = {k: v for k, v in options.items() if k not in own and k in option_fields(type(chosen))}
    ours = {key: value for key, value in options.items() if key not in theirs}
    return with_options(regressor, ours | {"library": with_options(chosen, theirs, name)}, name)


def _search(
    regressor: Regressor,
    name: str,
    problem: Problem,
    run: Run,
    contest: Contest,
    progress: Callable[[str], None] | None,
) -> None:
    target = problem.schema.target
    if target.low == target.high or not problem.schema.inputs:
        contest.offer(Proposal(Const(problem.sample(problem.n_rows).y.mean(), free=True)))
        return
    cutoff = math.inf
    try:
        if backend := getattr(regressor, "backend", None):
            with run.off_the_clock():
                import_module(backend)
        with closing(proposal for proposal in regressor.propose(problem, run)) as proposals:
            for proposal in proposals:
                contest.offer(proposal)
                if contest.best is not None and contest.best.expr is not run.best:
                    run.best = contest.best.expr
                    if progress:
                        progress(to_text(run.best, problem.schema.names))
                if run.seconds_left == 0:
                    cutoff = min(cutoff, time.monotonic() + _GRACE)
                if contest.best is not None and time.monotonic() > cutoff:
                    break
    except KeyboardInterrupt:
        if contest.best is None:
            raise
        run.note(INTERRUPTED)
    except EqdiscError:
        raise
    except Exception as error:
        raise MethodError(f"{name} failed: {type(error).__name__}: {error}") from error
    if contest.best is None:
        raise MethodError(f"{name} proposed no equation that is finite on every row")
