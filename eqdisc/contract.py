"""What plugins implement. Each is a frozen attrs class whose fields are its options."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import attrs

if TYPE_CHECKING:
    import argparse

    from eqdisc.equation import Model
    from eqdisc.expr import Expr
    from eqdisc.problem import Problem
    from eqdisc.result import Result
    from eqdisc.run import Run
    from eqdisc.schema import Schema


@attrs.frozen
class Proposal:
    """An equation for the host to polish and score."""

    expr: Expr
    keep_terms: bool = False
    """Leave the terms as they are written, as users of a library of terms expect."""
    details: Mapping[str, Any] = attrs.field(factory=dict)
    """JSON values that stay with the equation."""


class Regressor(Protocol):
    """A method. These class attributes are optional.

    `supports`: which of `"weights"`, `"operators"` and `"guesses"` it honours; the others are
    refused by name. `"streaming"` says that it reads every row, so that the host need not choose a
    sample; and `"isolated"` that it runs its backend in another process already.
    `backend`: a module that the host imports first, off the clock.
    `missing()`: a class method that says why the method cannot run here, or returns None.
    """

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        """Yield equations as they are found, until done or `run.expired`."""


class FeatureLibrary(Protocol):
    """The terms among which a sparse regressor chooses. The intercept is not one of them."""

    def count(self, schema: Schema) -> int:
        """The number of terms, or a bound on it, found without building them."""

    def terms(self, schema: Schema) -> Iterable[Expr]: ...


class Renderer(Protocol):
    def render(self, model: Model) -> str: ...


class Reader(Protocol):
    """A file format. The reader called `text` takes the files that no other claims.

    It may also have a static method `adopt(data)`, which gives a data frame or a mapping of columns
    for an object in memory that it knows, such as an xarray Dataset, and None for any other.
    """

    suffixes: ClassVar[Collection[str]]
    """The endings of its files, in lower case, such as `.nc`."""

    def read(self, path: Path, expected: Collection[str]) -> Iterator[Any]:
        """The table as data frames, a block of rows at a time. It has the `expected` columns.

        A frame's `attrs` may have `units`, by column, and `notes` on what could not be read.
        """


class Command(Protocol):
    """A CLI subcommand. The first line of its docstring is its help."""

    def configure(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, args: argparse.Namespace) -> None:
        """Print results to standard output. Raise an `EqdiscError` to fail."""


class ModelKind(Protocol):
    """A richer kind of result, such as a system that can be simulated."""

    @classmethod
    def restore(cls, results: Mapping[str, Result]) -> Any:
        """Build one from the plain results in a model file, by target."""
