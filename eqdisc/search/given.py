"""A form that the user gives, standing as a method so that it takes the same path."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import attrs

from eqdisc import expr as ex
from eqdisc.columns import Table, find_column
from eqdisc.data.problem import Problem
from eqdisc.errors import DataError, MethodError, OptionError, suggestion
from eqdisc.numerics import fit_constants, fit_from_anywhere, fit_within
from eqdisc.plugin.protocols import Capability, Proposal
from eqdisc.plugin.registry import Registry
from eqdisc.plugin.run import Run
from eqdisc.records.findings import Estimate
from eqdisc.search.contest import SAMPLE_ROWS
from eqdisc.search.pipeline import Pipeline, Settings

_WIDE, _CLOSE = 30.0, 0.01  # a target's largest size, and a fit's error, over its least size

type Limits = Mapping[str, tuple[float | None, float | None]]


@attrs.frozen
class Given:
    """A formula over inputs with these `names`, whose constants are fitted from many starts."""

    supports: ClassVar = frozenset({Capability.WEIGHTS, Capability.STREAMING, Capability.VERBATIM})

    form: ex.Expr
    names: Sequence[str]
    started: frozenset[str] = frozenset()
    """The constants that start from their present values alone."""
    effort: float = 1.0

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        places = {
            i: problem.schema.names.index(find_column(self.names[i], problem.schema.names))
            for i in ex.inputs_of(self.form)
        }
        form = ex.substitute(self.form, [ex.Var(places.get(i, 0)) for i in range(len(self.names))])
        if (slots := len(ex.free_constants(form))) > problem.n_rows:
            raise DataError(f"{slots} constants cannot be fitted to {problem.n_rows} rows")
        search = {
            "bounds": problem.knowledge.bounds,
            "keep": self.started,
            "effort": self.effort,
            "seed": run.seed,
        }
        X, y, weights = rows = problem.sample(SAMPLE_ROWS)
        fit = fit_from_anywhere(form, X, y, weights, **search)  # type: ignore[arg-type]
        if not fit.rms < math.inf:
            raise MethodError(
                "no constants were found for which the formula is finite on every row"
            )
        yield Proposal(fit.expr, keep_terms=True)
        least = abs(y).min()
        if slots and abs(y).max() > _WIDE * least > 0 and fit.rms > _CLOSE * least:
            # Least squares may miss the small values so far that no noise model could take it on.
            relative = partial(fit_constants, X=X, y=y, weights=weights * (least / y) ** 2)
            expr = fit_within(relative, fit.expr, problem.knowledge.bounds).expr
            if problem.likelihood.on(rows).misfit(expr).weights is not weights:
                yield Proposal(expr, keep_terms=True)

    def fit(
        self,
        table: Table,
        y: Any,
        arguments: Mapping[str, Any],
        seed: int = 0,
        registry: Registry | None = None,
    ) -> Estimate:
        """`arguments` are those of `discover`, and `bounds`."""
        used = [self.names[i] for i in ex.inputs_of(self.form)] if table.named else self.names
        arguments = {**arguments, "bounds": _limits(arguments["bounds"], self.form) or None}
        with closing(Pipeline(registry)) as pipeline:
            found = pipeline.run(self, table, y, Settings(random_state=seed), arguments, used)
        details = {"notes": list(found.notes), "outliers": list(found.outliers)}
        return attrs.evolve(found.best, details={key: own for key, own in details.items() if own})


def checked_names(values: Mapping[str, Any] | None, form: ex.Expr) -> dict[str, Any]:
    known = ex.named_constants(form)
    for name, value in (values or {}).items():
        if name not in known:
            raise OptionError(f"the formula has no constant {name!r}.{suggestion(name, known)}")
        is_finite = isinstance(value, Real) and math.isfinite(value)
        if not (is_finite or isinstance(value, tuple | list)):
            raise OptionError(f"the value of {name} must be a finite number, not {value!r}")
    return dict(values or {})


def with_named(form: ex.Expr, constants: Mapping[str, ex.Const]) -> ex.Expr:
    return ex.map_leaves(form, lambda x: constants.get(x.name, x) if isinstance(x, ex.Const) else x)


def _limits(bounds: Limits | None, form: ex.Expr) -> dict[str, tuple[float, float]]:
    limits = {}
    for name, pair in checked_names(bounds, form).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise OptionError(f"the bounds of {name} must be a pair, low and high")
        limits[name] = (
            -math.inf if pair[0] is None else pair[0],
            math.inf if pair[1] is None else pair[1],
        )
        if not limits[name][0] <= limits[name][1]:
            raise OptionError(f"the low bound of {name} is above the high one")
    return limits
