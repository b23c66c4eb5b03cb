"""What a search returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from eqdisc import modelfile
from eqdisc.contract import Renderer
from eqdisc.display import markdown_table, plain_markdown, text_table
from eqdisc.equation import Equation, Model
from eqdisc.errors import OptionError, suggestion
from eqdisc.expr import quote

_RULES = ("accuracy", "best", "score")
_HEADER = ("", "complexity", "loss", "score", "equation")


@attrs.frozen(repr=False)
class Result:
    """A Pareto front, simplest first, and the pick among it."""

    front: tuple[Equation, ...]
    best: Equation
    notes: tuple[str, ...] = ()
    origin: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """The method, its settings, the versions, and what the search used."""
    plugins: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """JSON values that plugins keep in the model file, each under its own name."""

    def select(self, rule: str | int | Callable[[Equation], float]) -> Result:
        """The same result with another pick.

        `rule` is one of PySR's (`"accuracy"`, `"score"`, `"best"`), a complexity not to exceed,
        or a function that gives each equation a cost to minimise.
        """
        front = self.front
        if callable(rule):
            best = min(front, key=rule)
        elif isinstance(rule, int):
            best = next((e for e in reversed(front) if e.complexity <= rule), front[0])
        elif rule == "accuracy":
            best = min(front, key=lambda equation: equation.loss)
        elif rule in _RULES:
            bar = 1.5 * min(equation.loss for equation in front)
            close = [equation for equation in front if rule == "score" or equation.loss <= bar]
            best = max(close, key=lambda equation: equation.score)
        else:
            raise OptionError(f"no rule is called {rule!r}.{suggestion(str(rule), _RULES)}")
        return attrs.evolve(self, best=best)

    def predict(self, X: Any) -> Any:
        return self.best.predict(X)

    def render(self, format: str | Renderer = "text", **options: Any) -> str:
        return Model((self.best,), self.origin).render(format, **options)

    def to_json(self) -> str:
        """The text of the model file."""
        return modelfile.dumps([self])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. An existing file is replaced whole or not at all."""
        modelfile.write_atomically(path, self.to_json())

    def table(self) -> str:
        """The front and the pick, without the notes."""
        table = text_table(_HEADER, self._rows(str))
        return f"{table}\n\n{quote(self.best.schema.target.name)} = {self.best}"

    def _rows(self, show: Callable[[Equation], str]) -> list[list[object]]:
        return [
            [">" * (e == self.best), e.complexity, e.loss, e.score, show(e)] for e in self.front
        ]

    def __repr__(self) -> str:
        return "\n".join([self.table(), *(f"Note: {note}" for note in self.notes)])

    def _repr_markdown_(self) -> str:
        table = markdown_table(_HEADER, self._rows(lambda e: f"${e.render('latex')}$"))
        notes = (f"Note: {plain_markdown(note)}" for note in self.notes)
        return "\n\n".join([f"$${self.render('latex')}$$", table, *notes])


def load(path: str | os.PathLike[str]) -> Result:
    """Read a model file. No plugin is needed, and nothing in the file is run."""
    (fields,) = modelfile.read(path)
    return Result(**fields)
