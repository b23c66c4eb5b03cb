"""An equation: the one expression that is printed, scored, saved, and that predicts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from eqdisc import expr as ex
from eqdisc.contract import Renderer
from eqdisc.options import with_options
from eqdisc.registry import default_registry
from eqdisc.schema import Schema

if TYPE_CHECKING:
    from eqdisc.numerics import Array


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

    @property
    def complexity(self) -> int:
        return ex.complexity(self.expr)

    def predict(self, X: Any) -> Array:
        """One value for each row. A table's columns are taken by name, an array's by position."""
        from eqdisc.intake import input_matrix
        from eqdisc.numerics import evaluate

        return evaluate(self.expr, input_matrix(X, self.schema, ex.inputs_of(self.expr)))

    def sympy(self) -> Any:
        return ex.to_sympy(self.expr, self.schema.names)

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        """The equation in a renderer's format, such as `"latex"` or `"python"`."""
        return Model((self,)).render(format, **options)

    def __str__(self) -> str:
        return ex.to_text(self.expr, self.schema.names)

    def __repr__(self) -> str:
        return f"<Equation {ex.quote(self.schema.target.name)} = {self}>"

    def _repr_latex_(self) -> str:
        return f"${self.render('latex')}$"


@attrs.frozen
class Model:
    """What a renderer is given: one equation for each target, over the same inputs."""

    equations: tuple[Equation, ...]
    origin: Mapping[str, Any] = attrs.field(factory=dict, hash=False)

    @property
    def schema(self) -> Schema:
        return self.equations[0].schema

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        renderers = default_registry().renderers
        renderer = renderers.build(format)
        return with_options(renderer, options, renderers.name_of(renderer)).render(self)
