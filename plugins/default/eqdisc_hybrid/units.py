"""The search runs on columns scaled to about 1, so that the user's units cannot steer it."""

import math

import attrs
import numpy as np

from eqdisc import Rows, Scaling
from eqdisc.expr import Const, Expr, Var, add, call, mul, substitute
from eqdisc.numerics import Array, root_mean_square
from eqdisc.numerics.tape import FUNCTION_CODES
from eqdisc_hybrid.form import ABS, INPUT, RAMP, SUM

OPERATOR_NAMES = {code: name for name, code in FUNCTION_CODES.items()} | {SUM: "add", RAMP: "max"}
_Node = tuple[int, int, bool, int, float]  # op, depth, free, index, value


def _typical(column: Array) -> float:
    """A column's typical size, signed so that an all-negative column becomes positive."""
    size = float(np.median(np.abs(column))) or root_mean_square(column) or 1.0
    return -size if column.max() < 0 else size


@attrs.frozen(eq=False)
class Scales(Scaling):
    @classmethod
    def of(cls, rows: Rows) -> Scales:
        return cls(np.array([_typical(column) for column in rows.X.T]), abs(_typical(rows.y)))

    def scale_down(self, expr: Expr) -> Expr:
        """An expression in the user's units, in those of the search."""
        return (
            substitute(expr, [Var(i) * float(s) for i, s in enumerate(self.inputs)]) / self.target
        )

    def to_expr(self, form: Array) -> Expr | None:
        """A form as an expression in the user's units, unless its constants overflow there."""
        nodes = form[: form[0]["index"]][["op", "depth", "free", "index", "value"]].tolist()
        try:
            terms = self._terms(nodes, 0)
            return add(*(mul(Const(self.target * c, True), *factors) for c, factors in terms))
        except OverflowError, ZeroDivisionError, ValueError:
            return None

    def _terms(self, nodes: list[_Node], owner: int) -> list[tuple[float, list[Expr]]]:
        terms = []
        for term in _children(nodes, owner):
            coefficient, factors = nodes[term][4], []
            for factor in _children(nodes, term):
                _, _, free, _, exponent = nodes[factor]
                scale, base = self._base(nodes, factor)
                coefficient *= math.pow(scale, exponent)
                factors.append(base ** Const(exponent, free))
            terms.append((coefficient, factors))
        return terms

    def _base(self, nodes: list[_Node], factor: int) -> tuple[float, Expr]:
        """A factor's base, as a positive scale times an expression."""
        op, _, _, column, _ = nodes[factor]
        if op == INPUT:
            scale = float(self.inputs[column])
            return 1 / abs(scale), Var(column) if scale > 0 else -Var(column)
        terms = self._terms(nodes, factor)
        if op not in (SUM, ABS, RAMP):
            return 1.0, call(OPERATOR_NAMES[op], add(*(mul(Const(c, True), *f) for c, f in terms)))
        # A bracket's scale goes outside, which leaves its shortest term with no coefficient.
        held = min(terms, key=lambda term: len(term[1]) or 1.5)
        scale = abs(held[0])
        total = add(*(mul(Const(term[0] / scale, term is not held), *term[1]) for term in terms))
        if op == RAMP:
            return scale, call("max", total, Const(0))
        return scale, total if op == SUM else call("abs", total)


def _children(nodes: list[_Node], owner: int) -> list[int]:
    found = []
    for k in range(owner + 1, len(nodes)):
        if nodes[k][1] <= nodes[owner][1]:
            break
        if nodes[k][1] == nodes[owner][1] + 1:
            found.append(k)
    return found
