"""The base of regressors that choose among a library's terms."""

import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any, ClassVar

import attrs
lazy import numpy as np

from eqdisc.errors import MethodError, OptionError
from eqdisc.expr import ONE, Const, Expr, add, to_text
from eqdisc.knowledge import FORBIDDEN_NATS
from eqdisc.numerics import Array
from eqdisc.options import option
from eqdisc.plugin.protocols import Capability, FeatureLibrary, Proposal
from eqdisc.plugin.run import Run
lazy from eqdisc.data.problem import Problem
lazy from eqdisc.data.rows import Rows
lazy from eqdisc.numerics import (
    ReducedSystem,
    description_nats,
    gaussian_nats,
    merge_reductions,
    reduce_columns,
)

MAX_COLUMNS = 5000
_CHUNK_CELLS = 500_000  # of the matrix that is built at a time: 4 MB
_REDUCING_SHARE = 0.7  # of the time; the rest is for the path and the polish
_NEGLIGIBLE = 1e-11  # a term's share of the target, below which it is rounding error
# Long sums are slow to polish and much alike, so past so many terms only one in each 30% is kept.
_SHORT_SUM, _RUNG = 15, 0.3
_LONGEST, _LONGEST_EXTRA = 1.5, 3  # times the likeliest size, and terms more, that are proposed
_TERM_NATS = 2.0  # about what a short term's form costs

type _System = ReducedSystem  # an alias, since attrs would import it to read a field's type


@attrs.frozen(eq=False)
class Coefficients:
    """One point on a regressor's path: a value for each column of the system, mostly zeros."""

    values: Array
    errors: Array | None = None
    """Posterior standard deviations, if the method has them."""
    details: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class SparseRegressor:
    """Evaluates the library, centres, scales and reduces it, and asks `path` for supports."""

    supports: ClassVar = frozenset({Capability.WEIGHTS, Capability.OPERATORS, Capability.STREAMING})

    library: str | FeatureLibrary = option("polysine", "the terms to choose among", kind=object)
    intercept: bool = option(True, "allow a constant term")

    @property
    def scaled(self) -> bool:
        """Whether `path` gets columns and a target with a mean square of 1, or the user's units."""
        return True

    def path(self, system: ReducedSystem) -> Iterator[Coefficients]:
        """Yield a solution for each setting of the penalty. Sparse ones should come first."""
        raise NotImplementedError

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        library = run.registry.libraries.build(self.library)
        if (count := library.count(problem.schema)) > MAX_COLUMNS:
            shown = f"{count:,}" if count < 10**15 else f"about 1e{int(math.log10(count))}"
            raise OptionError(
                f"the library would have up to {shown} columns, and the limit is {MAX_COLUMNS:,}: "
                "lower its depth or degree, or use fewer inputs"
            )
        terms = list(filter(problem.knowledge.admits, library.terms(problem.schema)))
        design = _Design.build(terms, problem, run, self)
        best: dict[int, tuple[float, Coefficients]] = {}
        for point in self.path(design.system):
            error, size, point = design.settle(point, refit=run.polish)
            if size not in best or error < best[size][0]:
                best[size] = error, point
            run.spend(1)
            if run.expired:
                break
        if not self.scaled and not any(best):
            raise MethodError(
                "the penalty removed every term: lower it, or leave it out to sweep it"
            )
        yield from (design.proposal(best[size][1]) for size in design.shortlist(best))


@attrs.frozen(eq=False)
class _Design:
    """A reduced system, and what it takes to turn its solutions into equations."""

    terms: Sequence[Expr]
    names: Sequence[str]
    system: _System
    scales: Array
    """Of each column, then of the target; `means` likewise."""
    means: Array

    @classmethod
    def build(
        cls, terms: list[Expr], problem: Problem, run: Run, method: SparseRegressor
    ) -> _Design:
        lead, names = [ONE] * method.intercept, problem.schema.names
        reduce = partial(
            _reduce_in_time, [*lead, *terms], time.time() + _REDUCING_SHARE * run.seconds_left
        )
        parts = problem.scan(reduce, max(_CHUNK_CELLS // (len(terms) + 1), 4 * len(terms)))
        factor, finite, rows = merge_reductions(parts)
        if rows < problem.n_rows:
            run.note(f"For lack of time, the terms were chosen on {rows:,} of the rows.")
        sizes, means = np.linalg.norm(factor[:, len(lead) :], axis=0), np.zeros(len(terms) + 1)
        if lead:  # with the constant first, the rest of the factor is that of the centred columns
            means, factor, finite = factor[0, 1:] / factor[0, 0], factor[1:, 1:], finite[1:]
        if not finite.all():
            undefined = [
                to_text(term, names) for term, ok in zip(terms, finite, strict=True) if not ok
            ]
            run.note(
                f"Left out {len(undefined)} terms that are not finite, such as {undefined[0]}."
            )
        spreads = np.linalg.norm(factor, axis=0)
        kept = np.flatnonzero(finite & (spreads > _NEGLIGIBLE * sizes)[:-1])
        if not len(kept):
            raise MethodError("no term of the library is finite and varies over these rows")
        columns = [*kept, -1]
        scales = spreads[columns] / math.sqrt(rows) if method.scaled else np.ones(len(columns))
        factor = factor[:, columns] / np.where(scales > 0, scales, 1)
        height = min(len(factor), len(terms))
        leftover = float(np.square(factor[height:, -1]).sum())
        system = ReducedSystem(factor[:height, :-1], factor[:height, -1], leftover, rows)
        return cls([terms[i] for i in kept], names, system, scales, means[columns])

    def settle(self, point: Coefficients, refit: bool) -> tuple[float, int, Coefficients]:
        """A solution's squared error and count of terms, once it is rid of rounding error."""
        system, values = self.system, np.ravel(point.values)
        if len(values) != len(self.terms) or not np.isfinite(values).all():
            raise MethodError(
                "the solver failed: it did not give a finite coefficient for each term"
            )
        norms, floor = np.linalg.norm(system.matrix, axis=0), np.linalg.norm(system.target)
        values = system.refit(values != 0) if refit else values
        values = np.where(np.abs(values) * norms > _NEGLIGIBLE * floor, values, 0.0)
        error = system.squared_error(values) + (_NEGLIGIBLE * float(floor)) ** 2
        return error, int(np.count_nonzero(values)), attrs.evolve(point, values=values)

    def shortlist(self, best: Mapping[int, tuple[float, Coefficients]]) -> list[int]:
        """The sizes worth the host's time, the likeliest first."""
        rows, rungs = self.system.rows, dict[float, int]()

        def nats(size: int) -> float:
            misfit = gaussian_nats(math.sqrt(best[size][0] / rows) + sys.float_info.min, rows)
            digits = np.full(size, 0.5 * math.log(rows))
            return (
                description_nats(misfit, _TERM_NATS * size, digits, rows)
                + (size >= rows - 1) * FORBIDDEN_NATS
            )

        for size in (ranked := sorted(best, key=nats)):
            rungs.setdefault(size if size <= _SHORT_SUM else -(math.log(size) // _RUNG), size)
        return [size for size in rungs.values() if size <= _LONGEST * ranked[0] + _LONGEST_EXTRA]

    def proposal(self, point: Coefficients) -> Proposal:
        units = self.scales[-1] / self.scales[:-1]
        values, used = point.values * units, point.values.nonzero()[0].tolist()
        parts = [Const(values[i], free=True) * self.terms[i] for i in used]
        offset = self.means[-1] - values @ self.means[:-1]
        if abs(offset) > _NEGLIGIBLE * (abs(self.means[-1]) + abs(values) @ abs(self.means[:-1])):
            parts.append(Const(offset, free=True))
        details = dict(point.details)
        if point.errors is not None:
            errors = (point.errors * units).tolist()
            details["posterior_errors"] = {
                to_text(self.terms[i], self.names): errors[i] for i in used
            }
        return Proposal(add(*parts), keep_terms=True, details=details)


def _reduce_in_time(
    terms: Sequence[Expr], until: float, chunks: Iterator[Rows]
) -> tuple[Array, Array, int]:
    """`until` is on the wall clock, which other machines share. One chunk is always read."""
    timely = takewhile(lambda _: time.time() < until, chunks)
    return reduce_columns(terms, chain(islice(chunks, 1), timely))
