"""`discover`: from a table to a result, through one regressor."""

from __future__ import annotations

import math
import os
import secrets
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc.columns import Table
from eqdisc.contest import Contest
from eqdisc.contract import FeatureLibrary, Regressor
from eqdisc.errors import MethodError, OptionError
from eqdisc.expr import to_text
from eqdisc.finishing import finish
from eqdisc.holdout import held_out, pick_by_holdout, read_holdout
from eqdisc.intake import read_data
from eqdisc.knowledge.prior import Prior
from eqdisc.numerics import watch_compilation
from eqdisc.options import configure, describe_options, option, option_fields
from eqdisc.registry import DEFAULT_METHOD, Registry, default_registry
from eqdisc.result import INTERRUPTED, Result, Results
from eqdisc.run import Run
from eqdisc.searching import load_backend, search

_FINISHING_SECONDS, _FINISHING_SECONDS_PER_ROW = 0.12, 3e-7


@attrs.frozen
class _Settings:
    time_limit: float | None = option(None, "seconds", kind=float, low=1e-3)
    max_evaluations: int | None = option(None, "candidates to try", kind=int, low=1)
    n_jobs: int = option(1, "threads; -1 for all", low=-1)
    random_state: int = option(0, "the seed", low=0, high=2**32 - 1)
    polish: bool = option(True, "refit and tidy what is proposed")
    holdout: float | str | None = None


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
) -> Any:
    """Find equations for `y`, an array or a column's name, from the columns of `X`.

    Returns a `Result`; or `Results`, for several targets. Ctrl-C returns the best so far.
    `docs/api.md` describes each argument.
    """
    registry = registry or default_registry()
    seed = secrets.randbits(32) if random_state is None else random_state
    job = _Job(
        configure(method, library, options or {}, registry),
        _Settings(time_limit, max_evaluations, n_jobs, seed, polish, holdout),
        Prior(operators, max_complexity, guesses, template, baseline, constraints),
        {"sample_weight": sample_weight, "y_error": y_error, "groups": groups},
        registry,
        progress,
    )
    table = Table.of(X, units)
    if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
        names = [table.find(name) for name in y]
    elif hasattr(y, "columns") or (isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1):
        extra = Table.of(y if hasattr(y, "columns") else {f"y{i}": c for i, c in enumerate(y.T)})
        table, names = (
            Table(table.columns | extra.columns, extra.units | table.units, table.named),
            list(extra.columns),
        )
        if len(names) == 1:
            return job.run(table, names[0])
    else:
        return job.run(table, y)
    results: dict[str, Result] = {}
    for name in names:
        results[name] = job.run(table.without(set(names) - {name}), name)
        if results[name].interrupted:
            break
    return Results(results)


@attrs.frozen(eq=False)
class _Job:
    """Everything that `discover` was given but the table and the target."""

    regressor: Regressor
    settings: _Settings
    prior: Prior
    data: dict[str, Any]
    registry: Registry
    progress: Callable[[str], None] | None

    @property
    def name(self) -> str:
        return self.registry.regressors.name_of(self.regressor)

    def run(self, table: Table, y: Any) -> Result:
        started, settings = time.monotonic(), self.settings
        weighted = self.data["sample_weight"] is not None or self.data["y_error"] is not None
        self.prior.check_support(self.regressor, self.name, weighted)
        threads = (os.cpu_count() or 1) if settings.n_jobs < 0 else max(settings.n_jobs, 1)
        deadline = started + (settings.time_limit or math.inf)
        run = Run(
            self.registry,
            deadline,
            settings.max_evaluations,
            settings.random_state,
            threads,
            settings.polish,
        )

        problem, schema, kept, run.notes = read_data(
            table.without(self._held_groups(table)), y, **self.data
        )
        with run.off_the_clock():
            load_backend(self.regressor, run)
            problem = self.prior.inform(problem, self.regressor)
        unseen = None
        if settings.holdout is not None:
            mask = held_out(settings.holdout, table.columns, np.flatnonzero(kept), run.seed)
            problem, unseen = problem.take(~mask), problem.sample(problem.n_rows).take(mask)
        rows, problem = (
            problem.n_rows,
            problem.canonical("weights" in getattr(self.regressor, "supports", ())),
        )

        def show(contest: Contest) -> None:
            if self.progress and contest.best:
                self.progress(to_text(contest.best.expr, problem.schema.names))

        reserve = min(
            _FINISHING_SECONDS + _FINISHING_SECONDS_PER_ROW * rows, 0.4 * run.seconds_left
        )
        run.deadline -= reserve
        with watch_compilation(run.excuse):
            contest = search(self.prior.guide(self.regressor, problem), problem, run, show)
            if contest.best is None:
                raise MethodError(
                    f"{self.name} proposed no equation that is allowed and finite on every row"
                )
            finalists, pick = finish(contest, schema, run.deadline + 0.7 * reserve)
            front, best = [finalist.equation for finalist in finalists], pick.equation
            if unseen is not None:
                front, best = pick_by_holdout(front, problem.schema, unseen)
            if broken := problem.knowledge.broken(pick.candidate.expr):
                run.note(
                    "No equation that was found obeys every constraint; the pick "
                    f"breaks: {'; '.join(broken)}."
                )
        if run.interrupted:
            run.note(INTERRUPTED)
        used = {
            "rows": rows,
            "noise": pick.candidate.noise.name,
            "evaluations": run.evaluations,
            "start_up_seconds": round(run.start_up_seconds, 3),
        }
        origin = self._origin() | used | {"seconds": round(time.monotonic() - started, 3)}
        return Result(tuple(front), best, tuple(run.notes), origin)

    def _held_groups(self, table: Table) -> list[str]:
        """The column whose groups are held out, which is then no input."""
        if self.settings.holdout is None:
            return []
        kind, column, _ = read_holdout(self.settings.holdout)
        if (
            kind == "groups"
            and isinstance(own := self.data["groups"], str)
            and table.find(own) == table.find(column)
        ):
            raise OptionError(
                "a held-out group would have no constants of its own: leave out groups"
            )
        return [table.find(column)] if kind == "groups" else []

    def _origin(self) -> dict[str, Any]:
        regressors = self.registry.regressors
        owners = [regressors.owner(self.name)] if self.name in regressors else []
        roles = {
            k: v if isinstance(v, str | float) else "an array"
            for k, v in self.data.items()
            if v is not None
        }
        return {
            "method": self.name,
            "options": describe_options(self.regressor)
            if option_fields(type(self.regressor))
            else {},
            **describe_options(self.settings),
            **{key: value for key, value in describe_options(self.prior).items() if value},
            **roles,
            "versions": {"eqdisc": eqdisc.__version__, "numpy": np.__version__}
            | {o.name: o.version for o in owners},
        }
