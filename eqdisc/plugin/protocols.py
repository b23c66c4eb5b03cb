"""What plugins implement. Each is a frozen attrs class whose fields are its options.

`Regressor`, `NoiseModel` and `Stage` stand beside the values that they are given.
"""

import argparse
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Protocol

import attrs

from eqdisc.errors import PluginError, suggestion
from eqdisc.expr import Expr
from eqdisc.records.schema import Schema


class Capability(StrEnum):
    """What a regressor may list in `supports`. What it lacks is refused by name."""

    WEIGHTS = "weights"
    OPERATORS = "operators"
    DEFINITIONS = "definitions"
    """It searches with the operators that the user defines as formulas."""
    GUESSES = "guesses"
    STREAMING = "streaming"
    """It reads every row, so that the host need not choose a sample."""
    ISOLATED = "isolated"
    """It runs its backend in another process already."""
    VERBATIM = "verbatim"
    """It proposes the user's own form, which is fitted but not changed or rounded."""


def capabilities(regressor: object) -> frozenset[Capability]:
    """Those of a regressor or its class. A word that is none of them is an error."""
    words = frozenset(getattr(regressor, "supports", ()))
    if unknown := sorted(map(str, words - set(Capability))):
        hint = suggestion(unknown[0], map(str, Capability))
        raise PluginError(f"a regressor cannot support {unknown[0]!r}.{hint}")
    return frozenset(map(Capability, words))


@attrs.frozen
class Proposal:
    """An equation for the host to polish and score."""

    expr: Expr
    keep_terms: bool = False
    """Leave the terms as they are written, as users of a library of terms expect."""
    details: Mapping[str, Any] = attrs.field(factory=dict)
    """JSON values that stay with the equation."""


class FeatureLibrary(Protocol):
    """The terms among which a sparse regressor chooses. The intercept is not one of them."""

    def count(self, schema: Schema) -> int:
        """The number of terms, or a bound on it, found without building them."""

    def terms(self, schema: Schema) -> Iterable[Expr]: ...


class Renderer(Protocol):
    def render(self, model: Any) -> str:
        """The text of an `eqdisc.Model`."""


class Reader(Protocol):
    """A file format. The reader called `text` takes the files that no other claims.

    It may also have a static method `adopt(data, expected)`. That gives a data frame or a `Table`
    for an object in memory that it knows, such as an xarray Dataset, and None for any other.
    """

    suffixes: ClassVar[Collection[str]]
    """The endings of its files, in lower case, such as `.nc`."""

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        """The table as data frames, a block of rows at a time. It has the `expected` columns.

        A frame's `attrs` may have `units`, by column, and `notes` on what could not be read.
        """


class UnitSystem(Protocol):
    """What units mean. The host uses the one called `standard`."""

    def parse(self, text: str) -> object:
        """A value that is equal for equal units. Raises `OptionError` for text that is no unit."""

    def of_constants(self, expr: Expr, schema: Schema) -> dict[str, str]:
        """The unit of each named constant that has one."""


class Command(Protocol):
    """A CLI subcommand. The first line of its docstring is its help."""

    def configure(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, args: argparse.Namespace) -> None:
        """Print results to standard output. Raise an `EqdiscError` to fail."""


class ModelKind(Protocol):
    """A richer kind of result, such as a system that can be simulated."""

    @classmethod
    def restore(cls, results: Mapping[str, Any]) -> Any:
        """Build one from the plain `Result`s in a model file, by target."""
