"""The mixed-integer nonlinear program for a set of trees, on SCIP.

A binary variable says which symbol each node has, and a continuous one its value on each row.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import pyscipopt
from pyscipopt import quicksum

from eqdisc import Rows
from eqdisc_strech.trees import BINARY, UNARY, UNIT, Symbol, Tree
from eqdisc_strech.visitor import Symbols, Visitor

# On columns with a root mean square of 1. Wider bounds weaken the relaxations that prune.
_MAX_VALUE, _MAX_CONSTANT = 30.0, 20.0
_MIN_SIZE = 0.02  # of one over the tree's factor; at 0, a tree worth 0 would fit any target
_GAP = 1e-3  # at which a least error counts as found
_FIRST = 10**6  # a priority above all of SCIP's own
_ROOT_PRIORITY = 1000  # for branching; each later node has one less, so trees grow from the root
_VISIT_PRIORITY = 100  # above integrality and the nonlinear constraints, so it sees trees first
_SEEDS, _MOST_SECONDS = 2**30, 1e9  # that SCIP accepts

Choices = Mapping[int, Sequence[Symbol]]
"""The symbols that each node may have."""


class Outcome(NamedTuple):
    trees: list[Tree]
    bound: float
    """No tree has a smaller weighted sum of squared errors on the rows. Infinite if none fits."""
    nodes: int


class Program:
    def __init__(self, choices: Choices, rows: Rows, seed: int) -> None:
        self._model = model = pyscipopt.Model()
        model.hideOutput()
        model.setParams({"randomization/randomseedshift": seed % _SEEDS, "misc/catchctrlc": False})
        model.setSeparating(pyscipopt.SCIP_PARAMSETTING.OFF)
        model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.OFF)
        model.setPresolve(pyscipopt.SCIP_PARAMSETTING.FAST)
        model.setParams({"propagating/obbt/freq": -1, "branching/inference/priority": _FIRST})
        model.setParams({"conflict/enable": False, "misc/usesymmetry": 0})
        self._rows, self._nodes = rows, sorted(choices)
        self._has = {(n, s): model.addVar(vtype="B") for n in self._nodes for s in choices[n]}
        for (node, _), variable in self._has.items():
            model.chgVarBranchPriority(variable, max(_ROOT_PRIORITY - node, 1))
        summing = [0, *(node for node in self._nodes if "add" in choices[node])]
        self._constants = {n: model.addVar(lb=-_MAX_CONSTANT, ub=_MAX_CONSTANT) for n in summing}
        self._choices, self._inputs = choices, range(rows.X.shape[1])
        self._shape_the_tree()
        self._roots = [self._values_on(row) for row in rows.X.tolist()]

    def _any(self, node: int, symbols: Sequence[Symbol]) -> Any:
        return quicksum(self._has[node, s] for s in symbols if (node, s) in self._has)

    def _used(self, node: int) -> Any:
        return self._any(node, self._choices.get(node, ()))

    def _shape_the_tree(self) -> None:
        """A node has a symbol just if its parent needs it; and cuts leave one tree of each kind."""
        require, has = self._model.addCons, self._any
        require(self._used(1) == 1)
        for node in self._nodes:
            left, right = 2 * node, 2 * node + 1
            if left in self._choices:
                require(self._used(left) == has(node, BINARY + UNARY))
            if right not in self._choices:
                continue
            require(self._used(right) == has(node, BINARY))
            if len(self._choices[left]) == 1 or len(self._choices[right]) == 1:
                require(
                    has(node, ["mul", "div"]) + has(right, [UNIT])
                    <= 1 + (len(self._choices[node]) == 1)
                )
                continue  # a branch that is held may be in any order
            # Redundancy: x*1, x/1, sqrt(1), x + c*x, x/x, 1 + c, and a/(b/c), which is (c/b)*a.
            require(has(node, ["mul", "div"]) + has(right, [UNIT]) <= 1)
            require(has(node, ["add", "mul", "sqrt"]) + has(left, [UNIT]) <= 1)
            require(has(node, ["div"]) + has(right, ["div"]) <= 1)
            for j in self._inputs:
                require(has(node, ["add", "div"]) + has(left, [j]) + has(right, [j]) <= 2)
            # Symmetry: the children of a sum or a product come in one order.
            order = [UNIT, *self._inputs, *UNARY, *BINARY]
            for k, symbol in enumerate(order[:-1]):
                require(
                    has(node, ["add", "mul"]) + has(left, [symbol]) + has(right, order[k + 1 :])
                    <= 2
                )
        # Implication: no root of an input, nor a division by one, where that is undefined.
        for node, j in itertools.product(self._nodes, self._inputs):
            column = self._rows.X[:, j]
            if node > 1 and (column < 0 if node % 2 == 0 else column == 0).any():
                parent = has(node // 2, ["sqrt"] if node % 2 == 0 else ["div"])
                require(parent + has(node, [j]) <= 1)

    def _values_on(self, row: list[float]) -> Any:
        """Tie each node's value to its children's, by the symbol that it has. Gives the root's."""
        model, big = self._model, _MAX_VALUE
        values = {node: model.addVar(lb=-big, ub=big) for node in self._nodes}

        def vanishes(gap: Any, unless: Any, size: float) -> None:
            model.addCons(gap <= size * unless)
            model.addCons(gap >= -size * unless)

        for node, value in values.items():
            leaves = (x * self._has[node, j] for j, x in enumerate(row) if (node, j) in self._has)
            leaf = quicksum(leaves) + self._any(node, [UNIT])
            vanishes(value - leaf, self._any(node, BINARY + UNARY), big)
            left, right = values.get(2 * node, 0.0), values.get(2 * node + 1, 0.0)
            gaps = {
                "add": value - left - self._constants.get(node, 0.0) * right,
                "mul": value - left * right,
                "div": value * right - left,
                "sqrt": value * value - left,
            }
            for symbol in (s for s in gaps if (node, s) in self._has):
                vanishes(gaps[symbol], 1 - self._has[node, symbol], big * (big + 1))
            if (node, "sqrt") in self._has:
                model.addCons(value >= -big * (1 - self._has[node, "sqrt"]))
        return values[1]

    def demand_no_error(self) -> None:
        """Far easier than seeking the least error, since the target's values propagate down."""
        model = self._model
        inverse, negative = (
            model.addVar(lb=-_MAX_CONSTANT, ub=_MAX_CONSTANT),
            model.addVar(vtype="B"),
        )
        model.addCons(inverse >= _MIN_SIZE - 2 * _MAX_CONSTANT * negative)
        model.addCons(inverse <= 2 * _MAX_CONSTANT * (1 - negative) - _MIN_SIZE)
        for root, target in zip(self._roots, self._rows.y.tolist(), strict=True):
            model.addCons(root == target * inverse)

    def demand_least_error(self, ceiling: float) -> None:
        """Of the trees whose sum of squared errors is under `ceiling`."""
        model, factor, squares = self._model, self._constants[0], []
        for root, target, weight in zip(
            self._roots, *(a.tolist() for a in self._rows[1:]), strict=True
        ):
            reach = math.sqrt(ceiling / weight)
            error = model.addVar(lb=-reach, ub=reach)
            model.addCons(error == factor * root - target)
            squares.append(weight * error * error)
        total = model.addVar(ub=ceiling)
        model.addCons(quicksum(squares) <= total)
        model.setObjective(total)
        model.setParam("limits/gap", _GAP)

    def solve(
        self, visit: Callable[[Symbols], bool], proving: bool, seconds: float, max_nodes: int | None
    ) -> Outcome:
        """`visit` is shown each tree that is reached, and may end the solve."""
        model, visitor = self._model, Visitor(self._has, visit, cutting=not proving)
        model.includeConshdlr(
            visitor, "visitor", "", enfopriority=_VISIT_PRIORITY, chckpriority=-1, needscons=False
        )
        model.setParams(
            {"limits/time": min(seconds, _MOST_SECONDS), "limits/totalnodes": max_nodes or -1}
        )
        with ThreadPoolExecutor(1) as pool:  # so that Ctrl-C reaches Python, and not a callback
            try:
                pool.submit(model.optimizeNogil).result()
            except KeyboardInterrupt:
                model.interruptSolve()
                raise
        trees = [
            Tree(
                {node: symbol for (node, symbol), has in self._has.items() if solution[has] > 0.5},
                {node: solution[constant] for node, constant in self._constants.items()},
            )
            for solution in model.getSols() * proving
        ]
        bound = math.inf if model.getStatus() == "infeasible" else max(model.getDualbound(), 0.0)
        outcome = Outcome(trees, bound if proving else 0.0, model.getNTotalNodes())
        model.freeProb()
        return outcome
