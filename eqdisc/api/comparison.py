"""`compare`: several methods on the same rows with the same budget."""

import inspect
import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import attrs
import numpy as np
lazy import pandas

from eqdisc.api.discovery import discover, discover_through
from eqdisc.columns import Table
from eqdisc.display import markdown_table, plain_markdown, text_table
from eqdisc.errors import MethodError, OptionError, PluginError
from eqdisc.expr import definitions_of, parse, read_operators
from eqdisc.options import option_fields, split_words
from eqdisc.plugin.registry import default_registry
from eqdisc.result import Equation, Result, ResultsByName, load
from eqdisc.search.given import Given
from eqdisc.search.pipeline import Pipeline
from eqdisc.search.regressor import Regressor
from eqdisc.spreading import spread

_INTERRUPTED = "interrupted"
_HEADER = ("method", "complexity", "loss", "held-out", "seconds", "equation")
_DATA_SETTINGS = "sample_weight y_error x_error noise groups holdout units random_state registry"


@attrs.frozen(repr=False, eq=False)
class Comparison(ResultsByName):
    """Each row's `Result` by name. `failures` says why any other row has none."""

    results: Mapping[str, Result]
    failures: Mapping[str, str]

    def to_frame(self) -> Any:
        """The table, as a pandas DataFrame."""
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
            seconds = round(result.origin["seconds"] - result.origin["start_up_seconds"], 3)
            figures = [best.complexity, best.loss, best.holdout_loss, seconds]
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
    isolate: bool = True,
    client: Any = None,
    **settings: Any,
) -> Comparison:
    """Run several methods on the same rows with the same budget, and return a `Comparison`.

    Args:
        methods: A list of methods, or a mapping from labels to them. The default is all installed.
        formulas: Formulas by label. Their constants are fitted on the rows that the methods see.
        models: Results, equations or model files by label. They are scored as they stand.
        isolate: Whether methods run in another process, so that a crash does not stop the others.
        client: A Dask client, to run the methods side by side.
        X, y, settings: As for `discover`, with one target and no `checkpoint`.
    """
    if settings.get("checkpoint"):
        raise OptionError("a checkpoint holds one search, so compare takes none")
    regressors = (settings.get("registry") or default_registry()).regressors
    library, progress = settings.pop("library", None), settings.pop("progress", None)
    if not isinstance(methods, Mapping):
        named: dict[str, str | Regressor] = {}
        for method in regressors if methods is None else split_words(methods):
            name = method if isinstance(method, str) else regressors.name_of(method)
            named[f"{name} ({len(named) + 1})" if name in named else name] = method
        methods = named
    names_several = isinstance(y, list | tuple) and any(isinstance(name, str) for name in y)
    if names_several or (np.ndim(y) > 1 and np.shape(y)[1] > 1):
        raise OptionError("compare takes one target")

    rows: list[tuple[str, dict[str, Any]]] = []
    for name, method in methods.items():
        regressor = regressors.build(method)  # a misspelt name fails before any search
        own = {"library": library} if "library" in option_fields(type(regressor)) else {}
        rows.append((name, settings | own | {"method": regressor}))
    shared = {key: settings[key] for key in _DATA_SETTINGS.split() if key in settings} | {
        "isolate": False
    }
    table = Table.of(X, settings.get("units"), y)
    names = [name for name in table.columns if not (isinstance(y, str) and name == table.find(y))]
    defined = read_operators(split_words(settings.get("operators") or ()))
    for name, text in (formulas or {}).items():
        form = parse(text, names, constants=True, operators=defined)
        rows.append((name, shared | {"method": Given(form, names)}))
    for name, equation in ((name, _pick(model)) for name, model in (models or {}).items()):
        frozen = parse(
            str(equation), equation.schema.names, operators=definitions_of(equation.expr)
        )
        rows.append((name, shared | {"method": Given(frozen, equation.schema.names)}))
    if len(dict(rows)) < len(rows):
        raise OptionError("two rows of the comparison have the same name")

    # Rows that lie on the workers are reduced there, so the methods take turns.
    in_turn, results, failures = (
        client is None or table.in_parts,
        dict[str, Any](),
        dict[str, Any](),
    )
    jobs = [{"isolate": isolate, "client": client if in_turn else None} | own for _, own in rows]
    with closing(Pipeline(settings.get("registry"))) as pipeline:
        attempt = partial(_attempt, X, y, pipeline if in_turn else None)
        with closing(spread(attempt, jobs, None if in_turn else client)) as outcomes:
            for name, _ in rows:
                if progress:
                    progress(name)
                try:
                    outcome = next(outcomes)
                except KeyboardInterrupt:
                    outcome = _INTERRUPTED
                (failures if isinstance(outcome, str) else results)[name] = outcome
                if outcome is _INTERRUPTED or getattr(outcome, "interrupted", False):
                    break
    return Comparison(results, failures)


def _attempt(X: Any, y: Any, pipeline: Pipeline | None, arguments: Mapping[str, Any]) -> Any:
    """A result, or why there is none. Methods that share a pipeline share its child process."""
    (call := inspect.signature(discover).bind(X, y, **arguments)).apply_defaults()
    try:
        return (
            discover_through(pipeline, call.arguments) if pipeline else discover(**call.arguments)
        )
    except (MethodError, OptionError, PluginError) as error:
        return f"failed: {error}"
    except MemoryError:
        return "failed: out of memory"


def _pick(model: Any) -> Equation:
    model = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(model, Result | Equation):
        raise OptionError("a model to compare must have one target")
    return model.best if isinstance(model, Result) else model
