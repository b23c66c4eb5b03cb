"""Seeing each tree that branch and bound reaches, so that its constants can be fitted at once."""

from collections.abc import Callable, Mapping
from typing import Any

import pyscipopt
from pyscipopt import SCIP_RESULT, quicksum

from eqdisc_strech.trees import Symbol

type Symbols = Mapping[int, Symbol]

_WHOLE = 1e-4  # a relaxed choice this near to 0 or 1 is made


class Visitor(pyscipopt.Conshdlr):
    """Calls `visit` with each tree that a relaxation spells out; True from it ends the solve.

    With `cutting`, each tree is then cut off. That spares the solver from branching on constants,
    which is most of its work, but leaves it no bound: a local fit proves nothing.
    """

    def __init__(
        self, has: Mapping[tuple[int, Symbol], Any], visit: Callable[[Symbols], bool], cutting: bool
    ) -> None:
        self._has, self._visit, self._cutting = has, visit, cutting

    def consenfolp(self, *_: object) -> dict[str, Any]:
        values = {pair: self.model.getSolVal(None, has) for pair, has in self._has.items()}
        if any(_WHOLE < value < 1 - _WHOLE for value in values.values()):
            return {"result": SCIP_RESULT.FEASIBLE}
        chosen = [pair for pair, value in values.items() if value > 0.5]
        if self._visit(dict(chosen)):
            self.model.interruptSolve()
        if not self._cutting:
            return {"result": SCIP_RESULT.FEASIBLE}
        self.model.addCons(quicksum(map(self._has.get, chosen)) <= len(chosen) - 1)
        return {"result": SCIP_RESULT.CONSADDED}

    def consenfops(self, *_: object) -> dict[str, Any]:
        return {"result": SCIP_RESULT.FEASIBLE}

    def conscheck(self, *_: object) -> dict[str, Any]:
        return {"result": SCIP_RESULT.FEASIBLE}

    def conslock(self, _: object, kind: int, up: int, down: int) -> None:
        for variable in self._has.values():  # so that presolving keeps every tree
            self.model.addVarLocks(variable, up + down, up + down)
