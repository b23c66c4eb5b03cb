"""What the user knows, as they wrote it, and the search that follows from it."""

from typing import Any

import attrs

from eqdisc.contract import Regressor
from eqdisc.errors import OptionError, suggestion
from eqdisc.expr import Expr, free_constants, loosen, parse, parse_template, unname_constants
from eqdisc.focusing import MANY_ROWS, OnHardRows
from eqdisc.knowledge import OPERATOR_NAMES
from eqdisc.knowledge.constraints import read_constraint
from eqdisc.knowledge.guided import AcrossGroups, InDimensionlessGroups
from eqdisc.knowledge.templates import InTemplate
from eqdisc.knowledge.units import Units
from eqdisc.numerics import fit_from_anywhere
from eqdisc.options import option, split_words
from eqdisc.problem import Problem

_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "^": "pow"}


def _operator_names(words: Any) -> Any:
    return words and tuple(_SIGNS.get(word, word) for word in split_words(words))


@attrs.frozen
class Prior:
    operators: Any = attrs.field(converter=_operator_names)
    max_complexity: int | None = option(None, "the most symbols", kind=int, low=2)
    guesses: Any = option((), "formulas to start from")
    template: str | None = option(None, "a formula with unknown functions", kind=str)
    baseline: str | None = option(None, "a formula to add a correction to", kind=str)
    constraints: Any = option((), "signs, bounds, trends and values")

    def __attrs_post_init__(self) -> None:
        if unknown := set(self.operators or ()) - OPERATOR_NAMES:
            raise OptionError(
                f"no operator is called {min(unknown)!r}.{suggestion(min(unknown), OPERATOR_NAMES)}"
            )
        if self.template and self.baseline:
            raise OptionError(
                "give a template or a baseline, not both: a template can hold a baseline"
            )

    @property
    def outline(self) -> str | None:
        return f"({self.baseline}) + correction()" if self.baseline else self.template

    def check_support(self, regressor: Regressor, name: str, weighted: bool) -> None:
        """Refuse what the method cannot honour."""
        asked = [
            ("weights", "sample weights", weighted),
            ("weights", "a template or a baseline, which need sample weights", self.outline),
            ("operators", "a choice of operators", self.operators is not None),
            ("guesses", "guesses", self.guesses),
        ]
        for feature, words, wanted in asked:
            if wanted and feature not in getattr(regressor, "supports", ()):
                raise OptionError(f"{name} does not support {words}")

    def inform(self, problem: Problem, regressor: Regressor) -> Problem:
        """The problem, with all this in its `knowledge`."""
        schema, sample = problem.schema, problem.sample(500)
        if self.baseline:
            parse(self.baseline, schema.names, constants=True)
        if self.template and not parse_template(self.template, schema.names)[1]:
            raise OptionError("the template has no unknown function, such as f(x); use fit_formula")

        def guess(text: str) -> Expr:
            expr = parse(text, schema.names, constants=True)
            if free_constants(expr):
                expr = fit_from_anywhere(expr, *sample, effort=0.3).expr
            return loosen(unname_constants(expr), inside=True)

        has_units = schema.target.unit and any(variable.unit for variable in schema.inputs)
        knowledge = attrs.evolve(
            problem.knowledge,
            operators=None if self.operators is None else frozenset(self.operators),
            max_complexity=self.max_complexity,
            guesses=tuple(map(guess, self.guesses)),
            constraints=tuple(
                c for text in self.constraints for c in read_constraint(text, schema, sample.X)
            ),
            units=Units(schema) if has_units else None,
            templated=bool(self.outline) or "verbatim" in getattr(regressor, "supports", ()),
        )
        return attrs.evolve(problem, knowledge=knowledge)

    def guide(self, regressor: Regressor, problem: Problem) -> Regressor:
        """The regressor, wrapped in the searches that use what is known."""
        known, supports = problem.knowledge, getattr(regressor, "supports", ())
        if "verbatim" in supports:
            return regressor
        if self.outline:
            regressor = InTemplate(regressor, self.outline)
        if known.group is not None:
            return AcrossGroups(regressor)
        if self.outline:
            return regressor
        many = problem.n_rows > MANY_ROWS and "streaming" not in supports
        regressor = OnHardRows(regressor) if many else regressor
        return (
            InDimensionlessGroups(regressor) if known.units and "weights" in supports else regressor
        )
