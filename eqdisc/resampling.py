"""`bootstrap`: how often a form, and each of its terms, comes back on resampled rows."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.columns import Table, as_numbers
from eqdisc.discovery import discover
from eqdisc.display import text_table
from eqdisc.equation import Equation
from eqdisc.errors import OptionError

_ANY = ex.Const(1, name="c")


@attrs.frozen(repr=False)
class Bootstrap:
    """The pick on each resample. In forms and terms, `c` stands for any constant."""

    equations: tuple[Equation, ...]

    @property
    def forms(self) -> dict[str, float]:
        """The share of the resamples that gave each form, the commonest first."""
        return self._shares([[" + ".join(_terms(equation))] for equation in self.equations])

    @property
    def terms(self) -> dict[str, float]:
        return self._shares([_terms(equation) for equation in self.equations])

    def _shares(self, found: Sequence[Sequence[str]]) -> dict[str, float]:
        counts = Counter(text for texts in found for text in dict.fromkeys(texts))
        return {text: count / len(found) for text, count in counts.most_common()}

    def to_json(self) -> str:
        return json.dumps(
            {"resamples": len(self.equations), "forms": self.forms, "terms": self.terms}, indent=1
        )

    def __repr__(self) -> str:
        tables = (
            text_table(("share", kind), [(f"{share:.0%}", text) for text, share in shares.items()])
            for kind, shares in (("form", self.forms), ("term", self.terms))
        )
        return "\n\n".join(tables)


def _terms(equation: Equation) -> list[str]:
    """The terms with brackets multiplied out and constants hidden, so that
    spelling does not count.
    """

    def expanded(expr: ex.Expr) -> list[ex.Expr]:
        if not ex.is_call(expr, "add", "mul"):
            return [expr]
        if expr.operator == "add":
            return [term for arg in expr.args for term in expanded(arg)]
        products: list[ex.Expr] = [ex.ONE]
        for factor in expr.args:
            products = [product * term for product in products for term in expanded(factor)]
        return products

    texts = set()
    for term in ex.terms(ex.loosen(ex.add(*expanded(equation.numeric)), inside=True)):
        hidden = ex.with_constants(term, [_ANY] * len(ex.free_constants(term)))
        texts.add(ex.to_text(hidden, equation.schema.names))
    return sorted(texts, key=lambda text: (text == "c", text))


def bootstrap(
    X: Any, y: Any = None, *, resamples: int = 20, random_state: int = 0, **settings: Any
) -> Bootstrap:
    """Run `discover` on `resamples` draws of the rows with replacement, each with `settings`."""
    if resamples < 1 or settings.get("y_error") is not None:
        raise OptionError("a bootstrap needs at least one resample, and takes weights, not y_error")
    table, weights = Table.of(X, settings.get("units")), settings.pop("sample_weight", None)
    if isinstance(weights, str):
        weights = table.columns.pop(table.find(weights))
    rows = len(next(iter(table.columns.values()), ()))
    weights = np.ones(rows) if weights is None else as_numbers(weights, "sample_weight")
    rng, equations = np.random.default_rng(random_state), []
    for _ in range(resamples):
        # A row drawn twice counts as one of twice the weight: copies would be taken for evidence.
        counts = np.bincount(
            rng.integers(max(len(weights), 1), size=len(weights)), minlength=len(weights)
        )
        seed = int(rng.integers(2**32))
        result = discover(table, y, sample_weight=counts * weights, random_state=seed, **settings)
        equations.append(result.best)
        if result.interrupted:
            break
    return Bootstrap(tuple(equations))
