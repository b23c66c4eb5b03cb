"""Stages: the steps that plugins put round every search."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

import attrs

from eqdisc.errors import OptionError
from eqdisc.plugin.protocols import Capability, capabilities
from eqdisc.plugin.run import Run
from eqdisc.records.findings import Estimate, Findings
from eqdisc.records.schema import Schema
from eqdisc.search.regressor import Regressor
lazy from eqdisc.columns import Table
lazy from eqdisc.data.problem import Problem

type Proceed = Callable[[Job], Findings[Estimate]]
# Aliases, since attrs would import these, and numpy with them, to read a field's type.
type _Problem = Problem
type _Table = Table


@attrs.frozen(eq=False)
class Job:
    """A search that is ready to run."""

    method: Regressor
    regressor: Regressor
    """The method, inside whatever the stages so far have put round it."""
    problem: _Problem
    schema: Schema
    """Of all the user's numeric inputs, those left out of the problem included."""
    table: _Table
    run: Run
    arguments: Mapping[str, Any]
    """Those of `discover` that were given."""
    origin: Mapping[str, Any]

    def wrapped(self, regressor: Regressor) -> Job:
        return attrs.evolve(self, regressor=regressor)

    def supports(self, capability: Capability) -> bool:
        return capability in capabilities(self.method)

    def require(self, capability: Capability, what: str) -> None:
        if not self.supports(capability):
            raise OptionError(f"{self.origin['method']} does not support {what}")


class Stage:
    """A step round every search. One instance serves all the searches of one call."""

    rank: ClassVar[int]
    """Stages run from the lowest rank up, so the lowest is the first to wrap the regressor."""
    arguments: ClassVar[Collection[str]] = ()
    """The arguments of `discover` that it honours."""

    def select(self, table: Table, arguments: Mapping[str, Any]) -> Table:
        """The columns to read."""
        return table

    def run(self, job: Job, proceed: Proceed) -> Findings[Estimate]:
        """Call `proceed` on the job or a changed one, and return its findings or changed ones."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of whatever it holds."""
