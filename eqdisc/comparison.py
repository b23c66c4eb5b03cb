"""`compare`: several methods on the same rows with the same budget."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from eqdisc.contract import Proposal, Regressor
from eqdisc.discovery import discover
from eqdisc.display import markdown_table, plain_markdown, text_table
from eqdisc.equation import Equation
from eqdisc.errors import MethodError, OptionError, PluginError
from eqdisc.expr import parse
from eqdisc.numerics import fit_from_anywhere
from eqdisc.options import option_fields, split_words
from eqdisc.problem import Problem
from eqdisc.registry import default_registry
from eqdisc.result import Result, ResultsByName, load
from eqdisc.run import Run

_HEADER = ("method", "complexity", "loss", "held-out", "seconds", "equation")
_DATA_SETTINGS = (
    "sample_weight",
    "y_error",
    "groups",
    "holdout",
    "units",
    "random_state",
    "registry",
)


@attrs.frozen(repr=False, eq=False)
class Comparison(ResultsByName):
    """Each row's `Result` by name. `failures` says why any other row has none."""

    results: Mapping[str, Result]
    failures: Mapping[str, str]

    def to_frame(self) -> Any:
        """The table, as a pandas DataFrame."""
        import pandas

        header, rows = self._cells(typeset=False)
        return pandas.DataFrame(rows, columns=header)

    def to_json(self) -> str:
        header, rows = self._cells(typeset=False)
        cells = ([None if cell == math.inf else cell for cell in row] for row in rows)
        return json.dumps([dict(zip(header, row, strict=True)) for row in cells], indent=1) + "\n"

    def _cells(self, typeset: bool) -> tuple[list[str], list[list[Any]]]:
        plain = plain_markdown if typeset else str
        rows: list[list[Any]] = []
        for name, result in self.items():
            best = result.best
            figures = [best.complexity, best.loss, best.holdout_loss, result.origin.get("seconds")]
            rows.append(
                [plain(name), *figures, f"${best.render('latex')}$" if typeset else str(best)]
            )
        rows += [
            [plain(name), *[None] * 4, plain(reason)] for name, reason in self.failures.items()
        ]
        shown = [
            i for i in range(len(_HEADER)) if i != 3 or any(row[i] is not None for row in rows)
        ]
        return [_HEADER[i] for i in shown], [[row[i] for i in shown] for row in rows]

    def __repr__(self) -> str:
        return text_table(*self._cells(typeset=False))

    def _repr_markdown_(self) -> str:
        return markdown_table(*self._cells(typeset=True))


def compare(
    X: Any,
    y: Any = None,
    *,
    methods: Sequence[str | Regressor] | Mapping[str, str | Regressor] | None = None,
    formulas: Mapping[str, str] | None = None,
    models: Mapping[str, Result | Equation | str | os.PathLike[str]] | None = None,
    **settings: Any,
) -> Comparison:
    """Run `discover` with each method, by default every installed one, and the same `settings`.

    Named `formulas` have their constants fitted; saved `models` are scored as they stand.
    A row that fails says why, and does not stop the others.
    """
    regressors = (settings.get("registry") or default_registry()).regressors
    library, progress = settings.pop("library", None), settings.pop("progress", None)
    if not isinstance(methods, Mapping):
        named: dict[str, str | Regressor] = {}
        for method in regressors if methods is None else split_words(methods):
            name = method if isinstance(method, str) else regressors.name_of(method)
            named[f"{name} ({len(named) + 1})" if name in named else name] = method
        methods = named
    if np.ndim(y) > (0 if np.asarray(y).dtype.kind == "U" else 1) and np.shape(y)[1:] != (1,):
        raise OptionError("compare takes one target")

    rows: list[tuple[str, dict[str, Any]]] = []
    for name, method in methods.items():
        regressor = regressors.build(method)  # a misspelt name fails before any search
        own = {"library": library} if "library" in option_fields(type(regressor)) else {}
        rows.append((name, settings | own | {"method": regressor}))
    shared = {key: value for key, value in settings.items() if key in _DATA_SETTINGS} | {
        "polish": False
    }
    for name, given in [
        *(formulas or {}).items(),
        *((k, _pick(m)) for k, m in (models or {}).items()),
    ]:
        rows.append((name, shared | {"method": Given(str(given), isinstance(given, str))}))
    if len(dict(rows)) < len(rows):
        raise OptionError("two rows of the comparison have the same name")

    results, failures = {}, {}
    for name, arguments in rows:
        if progress:
            progress(name)
        try:
            results[name] = discover(X, y, **arguments)
        except (MethodError, OptionError, PluginError) as error:
            failures[name] = f"failed: {error}"
        except KeyboardInterrupt:
            failures[name] = "interrupted"
            break
        if name in results and results[name].interrupted:
            break
    return Comparison(results, failures)


def _pick(model: Any) -> Equation:
    model = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(model, Result | Equation):
        raise OptionError("a model to compare must have one target")
    return model.best if isinstance(model, Result) else model


@attrs.frozen
class Given:
    """A formula or a saved equation, standing as a method so that it meets the same rows."""

    supports: ClassVar = frozenset({"weights", "streaming", "verbatim"})

    source: str
    fitted: bool
    """Whether unknown names are constants to fit."""

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        expr = parse(self.source, problem.schema.names, constants=self.fitted)
        yield Proposal(
            fit_from_anywhere(expr, *problem.sample(problem.n_rows)).expr, keep_terms=True
        )
