"""An equation: the one expression that is printed, scored, saved, and that predicts."""

import math
import os
import warnings
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from eqdisc import expr as ex
from eqdisc.contract import Renderer
from eqdisc.display import text_table
from eqdisc.errors import ExtrapolationWarning, OptionError
from eqdisc.options import split_words, with_options
from eqdisc.registry import default_registry
from eqdisc.schema import Schema
from eqdisc.uncertainty import Uncertainty

if TYPE_CHECKING:
    from eqdisc.numerics import Array
    from eqdisc.result import Result


@attrs.frozen(repr=False)
class Equation:
    """A formula for the target of `schema`. `str` gives it with every digit."""

    expr: ex.Expr
    schema: Schema
    loss: float = math.nan
    """The weighted mean squared error on the rows that were fitted."""
    score: float = 0.0
    """The drop in log loss per unit of complexity from the equation before it on the front."""
    details: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """What the method said about it."""
    uncertainty: Uncertainty | None = None
    reduced_chi_squared: float | None = None
    """Chi-squared per degree of freedom, if the errors on the target were given."""
    holdout_loss: float | None = None

    @property
    def complexity(self) -> int:
        return ex.complexity(self.expr)

    @property
    def numeric(self) -> ex.Expr:
        """The expression with numbers in place of named constants."""
        return ex.unname_constants(self.expr)

    @property
    def form(self) -> str:
        """The equation with each constant's name in its place."""
        return ex.to_text(self._named, self.schema.names)

    @property
    def constants(self) -> dict[str, float]:
        """Every number by name, the exact ones too."""
        return {name: slot.value for name, slot in ex.named_constants(self._named).items()}

    @property
    def standard_errors(self) -> dict[str, float]:
        """Of the fitted constants, in the order of `covariance`."""
        names = [slot.name for slot in ex.free_constants(self._named)]
        return dict(zip(names, self._known_uncertainty.errors, strict=True))

    @property
    def covariance(self) -> Array:
        import numpy

        rows = self._known_uncertainty.covariance
        return numpy.array(rows).reshape(len(rows), len(rows))

    @property
    def constant_units(self) -> dict[str, str]:
        """The unit of each constant that has one. Empty unless the target has a unit."""
        from eqdisc.knowledge.units import Units

        return Units(self.schema).of_constants(self._named) if self.schema.target.unit else {}

    def rounded(self) -> Equation:
        """The equation with only the digits that its error bars support."""
        return attrs.evolve(self, expr=self._known_uncertainty.rounded(self.expr), loss=math.nan)

    def summary(self) -> str:
        """The form, and a table of its constants."""
        errors, units = self.standard_errors if self.uncertainty else {}, self.constant_units
        rows = [
            [
                name,
                f"{value:.10g}",
                errors.get(name, "fixed" if self.uncertainty else None),
                units.get(name),
            ]
            for name, value in self.constants.items()
        ]
        lines = [f"{ex.quote(self.schema.target.name)} = {self.form}"]
        lines += [text_table(("constant", "value", "error", "unit" * bool(units)), rows)] * bool(
            rows
        )
        if self.reduced_chi_squared is not None:
            lines.append(f"chi-squared per degree of freedom: {self.reduced_chi_squared:.4g}")
        return "\n".join(lines)

    def predict(self, X: Any) -> Array:
        """One value for each row. A table's columns are taken by name, an array's by position."""
        return self._on(X)[0]

    def predict_interval(
        self, X: Any, level: float = 0.95, *, noise: bool = True
    ) -> tuple[Array, Array]:
        """The limits for a new measurement on each row; or, without `noise`, for the curve."""
        import numpy

        if not 0 < level < 1:
            raise OptionError(f"level must lie between 0 and 1, not {level!r}")
        middle, expr, columns = self._on(X)
        matrix = numpy.array(columns).reshape(len(columns), len(middle)).T
        half = self._known_uncertainty.half_widths(expr, matrix, level, noise)
        return middle - half, middle + half

    def refit(
        self,
        X: Any,
        y: Any = None,
        *,
        fix: Mapping[str, float] | Collection[str] = (),
        free: Collection[str] = (),
        drop: Collection[str] = (),
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        sample_weight: Any = None,
        y_error: Any = None,
        groups: Any = None,
    ) -> Equation:
        """The same form, fitted by least squares to other data. A dropped constant becomes 0."""
        from eqdisc.formula import refit

        data = {"sample_weight": sample_weight, "y_error": y_error, "groups": groups}
        return refit(
            self, X, y, split_words(fix), split_words(free), split_words(drop), bounds, data
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file whose front is this equation alone."""
        from eqdisc.result import Result

        Result((self,), self).save(path)

    def sympy(self) -> Any:
        return ex.to_sympy(self.numeric, self.schema.names)

    @property
    def _named(self) -> ex.Expr:
        return ex.name_constants(self.expr, self.schema.names)

    @property
    def _known_uncertainty(self) -> Uncertainty:
        if self.uncertainty is None:
            raise OptionError(
                "this equation has no error bars: it has too many constants for its rows"
            )
        return self.uncertainty

    def _on(self, X: Any) -> tuple[Array, ex.Expr, list[Array]]:
        """Its values; the expression over just the inputs that it uses; and those columns."""
        from eqdisc.columns import input_columns
        from eqdisc.numerics import evaluate_columns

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

    def __str__(self) -> str:
        return ex.to_text(self.numeric, self.schema.names)

    def __repr__(self) -> str:
        return f"<Equation {ex.quote(self.schema.target.name)} = {self}>"

    def _repr_latex_(self) -> str:
        return f"${self.render('latex')}$"


@attrs.frozen
class Model:
    """What a renderer is given: one equation for each target, over the same inputs."""

    equations: tuple[Equation, ...]
    origin: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    results: Mapping[str, Result] = attrs.field(factory=dict, hash=False)
    """The whole fronts, by target or by method, for a renderer that shows more than the picks."""
    data: Any = attrs.field(default=None, eq=False)
    """A table with the inputs and the targets, if the caller gave one."""

    @property
    def schema(self) -> Schema:
        return self.equations[0].schema

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        renderers = default_registry().renderers
        renderer = renderers.build(format)
        return with_options(renderer, options, renderers.name_of(renderer)).render(self)
