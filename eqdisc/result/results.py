"""What a search returns."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from eqdisc import expr as ex
from eqdisc import modelfile
from eqdisc.display import markdown_table, plain_markdown, text_table
from eqdisc.errors import MethodError, ModelFileError, OptionError, suggestion
from eqdisc.plugin.protocols import Renderer
from eqdisc.plugin.registry import Registry, default_registry
from eqdisc.records.findings import Estimate, Findings
from eqdisc.result.equation import Equation, Model
lazy from eqdisc.columns import with_targets

_BEST_SLACK = 1.5  # times the least loss, within which PySR's rule "best" looks
_REPORTED_ROWS = 200_000  # of a table that is not in memory
_RULES = ("accuracy", "best", "score")


class _Output:
    """Saving and rendering, for one result or several."""

    __slots__ = ()

    def _parts(self) -> Mapping[str, Result]:
        raise NotImplementedError

    def model(self, data: Any = None) -> Model:
        """The picks, as a renderer takes them."""
        results = list(self._parts().values())
        return Model(tuple(r.best for r in results), results[0].origin, self._parts(), data)

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        """The pick as text, LaTeX or code, as `Equation.render` gives it."""
        return self.model().render(format, **options)

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write an HTML report. With the data, as given to `discover`, it has diagnostics too."""
        X = X.thinned(_REPORTED_ROWS) if hasattr(X, "thinned") else X
        schemas = [result.best.schema for result in self._parts().values()]
        data = None if X is None else with_targets(X, y, schemas)
        modelfile.write_atomically(path, self.model(data).render("html"))

    def to_json(self) -> str:
        """The text of the model file."""
        return modelfile.dumps(list(self._parts().values()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. An existing file is replaced whole or not at all."""
        modelfile.write_atomically(path, self.to_json())


class ResultsByName(_Output, Mapping[str, "Result"]):
    results: Mapping[str, Result]

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for result in self.values() for note in result.notes))

    def _parts(self) -> Mapping[str, Result]:
        return self


@attrs.frozen(repr=False)
class Result(_Output, Findings[Equation]):
    """What a search found.

    Attributes:
        front: The best `Equation` at each complexity, simplest first.
        best: The pick, which is the one of them that eqdisc recommends.
        verdict, noise: Those of the pick.
        notes: Sentences on what was left out or went wrong.
    """

    @classmethod
    def of(cls, found: Findings[Estimate], registry: Registry | None = None) -> Result:
        front, others = (
            tuple(Equation.of(e, registry) for e in own)
            for own in (found.front, found.alternatives)
        )
        best = front[found.front.index(found.best)]
        return cls(front, best, found.notes, found.origin, found.plugins, found.outliers, others)

    def select(self, rule: str | int | Callable[[Equation], float | bool | None]) -> Result:
        """The same result with another pick.

        `rule` is one of PySR's (`"accuracy"`, `"score"`, `"best"`), a complexity not to exceed, or
        a function of an equation. That returns a cost to minimise, None or False to veto the
        equation, or True to allow it; of those allowed, the nearest to the present pick is taken.
        """
        front = self.front
        if callable(rule):
            best = self._judged_by(rule)
        elif isinstance(rule, int):
            best = next((e for e in reversed(front) if e.complexity <= rule), front[0])
        elif rule == "accuracy":
            best = min(front, key=lambda equation: equation.loss)
        elif rule in _RULES:
            bar = _BEST_SLACK * min(equation.loss for equation in front)
            close = [equation for equation in front if rule == "score" or equation.loss <= bar]
            best = max(close, key=lambda equation: equation.score)
        else:
            raise OptionError(f"no rule is called {rule!r}.{suggestion(str(rule), _RULES)}")
        return attrs.evolve(self, best=best)

    def _judged_by(self, rule: Callable[[Equation], float | bool | None]) -> Equation:
        costs, here = {}, self.front.index(self.best)
        for place, equation in enumerate(self.front):
            verdict = rule(equation)
            if type(verdict).__name__ == "bool":  # numpy's too
                verdict = 2 * abs(place - here) + (place < here) if verdict else None
            if verdict is not None and verdict < math.inf:
                costs[place] = verdict
        if not costs:
            raise MethodError("every equation of the front was vetoed")
        return self.front[min(costs, key=costs.__getitem__)]

    def predict(self, X: Any) -> Any:
        """The pick's value on each row, as `Equation.predict` gives it."""
        return self.best.predict(X)

    def table(self) -> str:
        """The front and the pick, without the notes."""
        pick = f"{ex.quote(self.best.schema.target.name)} = {self.best}"
        parts = text_table(*self._cells(str)), "\n".join(self._remarks()), pick
        return "\n\n".join(filter(None, parts))

    def _remarks(self) -> list[str]:
        return [*self.best.remarks(), *(f"Fits about as well: {e}" for e in self.alternatives)]

    def _parts(self) -> Mapping[str, Result]:
        return {self.best.schema.target.name: self}

    def _cells(self, show: Callable[[Equation], str]) -> tuple[list[str], list[list[object]]]:
        figures = {"complexity": "complexity", "loss": "loss", "score": "score"}
        extras = {"held-out": "holdout_loss", "chi2/dof": "reduced_chi_squared"}
        figures |= {
            title: key for title, key in extras.items() if getattr(self.best, key) is not None
        }
        rows = [
            [">" * (e == self.best), *(getattr(e, key) for key in figures.values()), show(e)]
            for e in self.front
        ]
        return ["", *figures, "equation"], rows

    def __repr__(self) -> str:
        return "\n".join([self.table(), *(f"Note: {note}" for note in self.notes)])

    def _repr_markdown_(self) -> str:
        table = markdown_table(*self._cells(lambda e: f"${e.render('latex')}$"))
        notes = map(plain_markdown, [*self._remarks(), *(f"Note: {note}" for note in self.notes)])
        return "\n\n".join([f"$${self.render('latex')}$$", table, *notes])


@attrs.frozen(repr=False)
class Results(ResultsByName):
    """A mapping from each of several targets to its `Result`. It saves and renders as one."""

    results: Mapping[str, Result] = attrs.field(hash=False)

    def select(self, rule: str | int | Callable[[Equation], float | bool | None]) -> Results:
        return attrs.evolve(
            self, results={name: result.select(rule) for name, result in self.items()}
        )

    def predict(self, X: Any) -> dict[str, Any]:
        """Each target's predictions, by name."""
        return {name: result.predict(X) for name, result in self.items()}

    def table(self) -> str:
        return "\n\n".join(result.table() for result in self.values())

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))

    def _repr_markdown_(self) -> str:
        return "\n\n".join(result._repr_markdown_() for result in self.values())


def load(path: str | os.PathLike[str]) -> Any:
    """The `Result` in a model file, or its `Results`. It needs no plugin, and runs nothing.

    If the file is of a plugin's own kind, and that plugin is installed, it is given that kind.
    """
    results = {found.best.schema.target.name: Result.of(found) for found in modelfile.read(path)}
    first, kinds = next(iter(results.values())), default_registry().model_kinds
    for kind in (name for name in first.plugins if name in kinds):
        try:
            return kinds[kind].restore(results)
        except (KeyError, TypeError, ValueError) as error:
            raise ModelFileError(f"{path} is damaged, in its {kind} section: {error}") from error
    return first if len(results) == 1 else Results(results)
