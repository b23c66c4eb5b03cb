"""`bootstrap`: how often a form, and each of its terms, comes back on resampled rows."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.api.discovery import discover
from eqdisc.columns import Table, as_numbers
from eqdisc.display import text_table
from eqdisc.errors import OptionError
from eqdisc.numerics import Array
from eqdisc.plugin.run import SEEDS
from eqdisc.result import Equation
from eqdisc.spreading import spread

_ANY = ex.Const(1, name="c")


@attrs.frozen(repr=False)
class Bootstrap:
    """`equations` has the pick on each resample. In forms and terms, `c` is any constant."""

    equations: tuple[Equation, ...]

    @property
    def forms(self) -> dict[str, float]:
        """The share of the resamples that gave each form, the commonest first."""
        return self._shares([[" + ".join(_terms(equation))] for equation in self.equations])

    @property
    def terms(self) -> dict[str, float]:
        """The share of the resamples whose pick has each term."""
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
    """The terms, multiplied out and with constants hidden, so that spelling does not count."""
    texts = set()
    for term in ex.terms(ex.loosen(ex.expand(equation.numeric), inside=True)):
        hidden = ex.with_constants(term, [_ANY] * len(ex.free_constants(term)))
        texts.add(ex.to_text(hidden, equation.schema.names))
    return sorted(texts, key=lambda text: (text == "c", text))


def bootstrap(
    X: Any,
    y: Any = None,
    *,
    resamples: int = 20,
    random_state: int = 0,
    client: Any = None,
    **settings: Any,
) -> Bootstrap:
    """Run `discover` on `resamples` draws of the rows with replacement, and return a `Bootstrap`.

    Each search has the `settings`, which cannot include `y_error` or `checkpoint`.
    """
    if resamples < 1 or settings.get("y_error") is not None:
        raise OptionError("a bootstrap needs at least one resample, and takes weights, not y_error")
    if settings.get("checkpoint"):
        raise OptionError("a checkpoint holds one search, so a bootstrap takes none")
    table, weights = Table.of(X, settings.get("units"), y), settings.pop("sample_weight", None)
    table = attrs.evolve(table, columns={k: np.asanyarray(v) for k, v in table.columns.items()})
    if isinstance(weights, str):
        weights = table.columns.pop(table.find(weights))
    rows = len(next(iter(table.columns.values()), ()))
    weights = np.ones(rows) if weights is None else as_numbers(weights, "sample_weight")
    settings = settings if client is None else settings | {"progress": None}
    seeds = np.random.default_rng(random_state).integers(SEEDS, size=resamples).tolist()
    y, equations = getattr(y, "compute", lambda: y)(), []
    with closing(
        spread(partial(_resampled, table, y, weights, settings), seeds, client)
    ) as results:
        try:
            for result in results:
                equations.append(result.best)
                if result.interrupted:
                    break
        except KeyboardInterrupt:
            if not equations:
                raise
    return Bootstrap(tuple(equations))


def _resampled(table: Table, y: Any, weights: Array, settings: dict[str, Any], seed: int) -> Any:
    # A row drawn twice counts as one of twice the weight: copies would be taken for evidence.
    drawn = np.random.default_rng(seed).integers(max(len(weights), 1), size=len(weights))
    counts = np.bincount(drawn, minlength=len(weights))
    return discover(table, y, sample_weight=counts * weights, random_state=seed, **settings)
