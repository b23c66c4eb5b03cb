"""`compare`: several methods on the same rows with the same budget."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from eqdisc.contract import Regressor
from eqdisc.discovery import INTERRUPTED, discover
from eqdisc.display import markdown_table, plain_markdown, text_table
from eqdisc.errors import MethodError, OptionError, PluginError
from eqdisc.options import option_fields
from eqdisc.registry import default_registry
from eqdisc.result import Result

_HEADER = ("method", "complexity", "loss", "seconds", "equation")


@attrs.frozen(repr=False, eq=False)
class Comparison(Mapping[str, Result]):
    """Each method's `Result` by name. `failures` says why any other method has none."""

    results: Mapping[str, Result]
    failures: Mapping[str, str]

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for result in self.values() for note in result.notes))

    def to_frame(self) -> Any:
        """The table, as a pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self._rows(typeset=False), columns=list(_HEADER))

    def to_json(self) -> str:
        rows = [dict(zip(_HEADER, row, strict=True)) for row in self._rows(typeset=False)]
        return json.dumps(rows, indent=1) + "\n"

    def _rows(self, typeset: bool) -> list[list[Any]]:
        rows: list[list[Any]] = []
        for name, result in self.items():
            best = result.best
            text = f"${best.render('latex')}$" if typeset else str(best)
            rows.append([name, best.complexity, best.loss, result.origin.get("seconds"), text])
        for name, reason in self.failures.items():
            rows.append([name, None, None, None, plain_markdown(reason) if typeset else reason])
        return [[plain_markdown(name) if typeset else name, *rest] for name, *rest in rows]

    def __repr__(self) -> str:
        return text_table(_HEADER, self._rows(typeset=False))

    def _repr_markdown_(self) -> str:
        return markdown_table(_HEADER, self._rows(typeset=True))


def compare(
    X: Any,
    y: Any = None,
    *,
    methods: Sequence[str | Regressor] | Mapping[str, str | Regressor] | None = None,
    **settings: Any,
) -> Comparison:
    """Run `discover` with each method, by default every installed one, and the same `settings`.

    A mapping gives the rows your own names. A method that fails becomes a row that says why.
    """
    regressors = (settings.get("registry") or default_registry()).regressors
    library, progress = settings.pop("library", None), settings.pop("progress", None)
    if not isinstance(methods, Mapping):
        named: dict[str, str | Regressor] = {}
        for method in (
            regressors if methods is None else [methods] if isinstance(methods, str) else methods
        ):
            name = method if isinstance(method, str) else regressors.name_of(method)
            named[f"{name} ({len(named) + 1})" if name in named else name] = method
        methods = named
    built = {
        name: regressors.build(method) for name, method in methods.items()
    }  # fail early on a typo

    results, failures = {}, {}
    for name, regressor in built.items():
        own = {"library": library} if "library" in option_fields(type(regressor)) else {}
        if progress:
            progress(name)
        try:
            results[name] = discover(X, y, method=regressor, **own, **settings)
        except (MethodError, OptionError, PluginError) as error:
            failures[name] = f"failed: {error}"
        except KeyboardInterrupt:
            failures[name] = "interrupted"
            break
        if name in results and INTERRUPTED in results[name].notes:
            break
    return Comparison(results, failures)
