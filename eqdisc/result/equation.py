"""An equation: the one expression that is printed, scored, saved, and that predicts."""

import math
import os
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import attrs
lazy import numpy as np

from eqdisc import expr as ex
from eqdisc import modelfile
from eqdisc.display import text_table
from eqdisc.errors import ExtrapolationWarning, OptionError
from eqdisc.numerics import Array
from eqdisc.options import split_words, with_options
from eqdisc.plugin.protocols import Renderer
from eqdisc.plugin.registry import Registry, default_registry
from eqdisc.records.findings import Estimate, Findings
from eqdisc.records.schema import Schema
from eqdisc.records.uncertainty import Uncertainty
lazy from eqdisc.columns import Table, input_columns
lazy from eqdisc.numerics import evaluate_columns
lazy from eqdisc.search.given import Given, Limits, checked_names, with_named

_REFIT_EFFORT = 0.1  # of the usual count of starts: the present constants are a good one


@attrs.frozen(repr=False)
class Equation(Estimate):
    """A formula for the target. `str` gives the very formula that predicts, with all its digits.

    Attributes:
        complexity: The count of its inputs, operators and numbers. A fitted constant counts twice.
        verdict: A `Verdict` on what it leaves unexplained.
        holdout_loss: The mean squared error on the held-out rows, if there are any.
        expr, schema: Its tree; and the names, units and ranges of the inputs and the target.
    """

    registry: Registry | None = attrs.field(default=None, eq=False, kw_only=True)
    """The plugins that it was found with, if not the installed ones. It renders with them too."""

    @classmethod
    def of(cls, estimate: Estimate, registry: Registry | None = None) -> Equation:
        return cls(*(getattr(estimate, f.name) for f in attrs.fields(Estimate)), registry=registry)

    @property
    def form(self) -> str:
        """The equation with each constant's name in its place."""
        return ex.to_text(self._named, self.schema.names)

    @property
    def constants(self) -> dict[str, float]:
        """The value of each constant, by name. After a search, exact numbers are among them."""
        return {name: slot.value for name, slot in ex.named_constants(self._named).items()}

    @property
    def standard_errors(self) -> dict[str, float]:
        """The standard error of each fitted constant, by name."""
        names = [slot.name for slot in ex.free_constants(self._named)]
        return dict(zip(names, self._known_uncertainty.errors, strict=True))

    @property
    def covariance(self) -> Array:
        """The covariance matrix of the fitted constants, in the order of `standard_errors`."""
        return self._known_uncertainty.matrix

    @property
    def constant_units(self) -> dict[str, str]:
        """The unit of each constant that has one. Empty unless the target has a unit."""
        if not self.schema.target.unit:
            return {}
        return default_registry().units.of_constants(self._named, self.schema)

    def rounded(self) -> Equation:
        """The equation with only the digits that its error bars support."""
        return attrs.evolve(self, expr=self._known_uncertainty.rounded(self.expr), loss=math.nan)

    def summary(self) -> str:
        """The form, and a table of its constants."""
        errors, units = self.standard_errors if self.uncertainty else {}, self.constant_units
        unfitted = "fixed" if self.uncertainty else None
        rows = [
            [k, f"{v:.10g}", errors.get(k, unfitted), units.get(k)]
            for k, v in self.constants.items()
        ]
        lines = [f"{ex.quote(self.schema.target.name)} = {self.form}"]
        if rows:
            lines.append(text_table(("constant", "value", "error", "unit" * bool(units)), rows))
        if self.reduced_chi_squared is not None:
            lines.append(f"chi-squared per degree of freedom: {self.reduced_chi_squared:.4g}")
        return "\n".join([*lines, *self.remarks()])

    def remarks(self) -> list[str]:
        """A line for the noise model and one for the verdict, if they are known."""
        lines = [f"Noise: {self.noise}."] * bool(self.noise)
        return (
            [*lines, f"Verdict: {self.verdict}. {self.verdict.advice}"] if self.verdict else lines
        )

    def predict(self, X: Any) -> Array:
        """One value for each row. A table's columns are taken by name, an array's by position."""
        return self._on(X)[0]

    def predict_interval(
        self, X: Any, level: float = 0.95, *, noise: bool = True
    ) -> tuple[Array, Array]:
        """The limits for a new measurement on each row; or, without `noise`, for the curve."""
        if not 0 < level < 1:
            raise OptionError(f"level must lie between 0 and 1, not {level!r}")
        middle, expr, columns = self._on(X)
        matrix = np.reshape(columns, (len(columns), len(middle))).T
        with np.errstate(all="ignore"):
            return self._known_uncertainty.limits(expr, matrix, level, noise)

    def refit(
        self,
        X: Any,
        y: Any = None,
        *,
        fix: Mapping[str, float] | Collection[str] = (),
        free: Collection[str] = (),
        drop: Collection[str] = (),
        bounds: Limits | None = None,
        sample_weight: Any = None,
        y_error: Any = None,
        x_error: Mapping[str, Any] | None = None,
        noise: Any = None,
        groups: Any = None,
    ) -> Equation:
        """The same form, fitted to other data as `fit_formula` does.

        `fix` holds constants, at their present values or at given ones, and `drop` makes them 0. An
        exact number, such as the 2 of `x**2`, is fitted only if its name is in `free`.
        """
        fix, free, drop = map(split_words, (fix, free, drop))
        checked_names(dict.fromkeys([*fix, *free, *drop], 0.0), self._named)
        values = self.constants | (dict(fix) if isinstance(fix, Mapping) else {})
        changes = {name: ex.Const(values[name], name not in fix, name) for name in (*free, *fix)}
        form = with_named(self._named, changes | dict.fromkeys(drop, ex.Const(0)))
        table = Table.of(X).conformed_to(self.schema, ex.inputs_of(form))
        if any(self.schema.inputs[i].labels for i in ex.inputs_of(form)):
            raise OptionError(
                "this equation has constants by group: give its form to fit_formula with groups"
            )
        data = {
            "sample_weight": sample_weight,
            "y_error": y_error,
            "x_error": x_error,
            "noise": noise,
        }
        given, y = (
            Given(form, self.schema.names, effort=_REFIT_EFFORT),
            self.schema.target.name if y is None else y,
        )
        arguments = data | {"groups": groups, "bounds": bounds}
        return Equation.of(given.fit(table, y, arguments, registry=self.registry), self.registry)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file whose front is this equation alone."""
        modelfile.write_atomically(path, modelfile.dumps([Findings((self,), self)]))

    def sympy(self) -> Any:
        """The equation as a SymPy expression."""
        return ex.to_sympy(self.numeric, self.schema.names)

    @property
    def _named(self) -> ex.Expr:
        """With a name for each number; but in the user's own formula, a number is just a number."""
        slots = ex.free_constants(self.expr)
        if ex.named_constants(self.expr) and all(slot.name for slot in slots):
            return self.expr
        return ex.name_constants(self.expr, self.schema.names)

    @property
    def _known_uncertainty(self) -> Uncertainty:
        if self.uncertainty is None:
            raise OptionError(
                "this equation has no error bars: it is a closure, or has too many constants"
            )
        return self.uncertainty

    def _on(self, X: Any) -> tuple[Array, ex.Expr, list[Array]]:
        """Its values; the expression over just the inputs that it uses; and those columns."""
        used = ex.inputs_of(self.expr)
        columns, rows = input_columns(X, self.schema, used)
        variables = tuple(self.schema.inputs[i] for i in used)
        expr = self.schema.reindex(self.expr, Schema(variables))
        values, outside = evaluate_columns(
            expr, columns, rows, [(v.low, v.high) for v in variables]
        )
        pairs = zip(variables, outside, strict=True)
        if counts := [f"{n} in {v.name!r} ({v.low:g} to {v.high:g})" for v, n in pairs if n]:
            message = f"Of {rows} rows, some lie outside the fitted range: {', '.join(counts)}."
            warnings.warn(message, ExtrapolationWarning, stacklevel=3)
        return values, expr, columns

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        """The equation in a renderer's format, such as `"latex"` or `"python"`."""
        return Model((self,)).render(format, **options)

    def __repr__(self) -> str:
        return f"<Equation {ex.quote(self.schema.target.name)} = {self}>"

    def _repr_latex_(self) -> str:
        return f"${self.render('latex')}$"


@attrs.frozen
class Model:
    """What a renderer is given: one equation for each target, over the same inputs."""

    equations: tuple[Equation, ...]
    origin: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    results: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """Each `Result`, by target or by method, for a renderer that shows more than the picks."""
    data: Any = attrs.field(default=None, eq=False)
    """A table with the inputs and the targets, if the caller gave one."""

    @property
    def schema(self) -> Schema:
        return self.equations[0].schema

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        own = self.equations[0].registry
        renderers = (own.completed() if own else default_registry()).renderers
        renderer = renderers.build(format)
        return with_options(renderer, options, renderers.name_of(renderer)).render(self)
