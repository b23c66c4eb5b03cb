"""Between forms and the host's expressions.

Forms are over columns scaled to about 1, so that the user's units cannot steer the search.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc import Rows, Scaling
from eqdisc.expr import (
    Call,
    Const,
    Definition,
    Expr,
    Var,
    add,
    call,
    is_call,
    mul,
    operator_of,
    split_power,
    split_term,
    terms,
)
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, root_mean_square
from eqdisc.numerics.tape import FUNCTION_CODES, compile_routine
from eqdisc_hybrid.forms.bench import Routines
from eqdisc_hybrid.forms.nodes import (
    ABS,
    ARGUMENT,
    FIRST_CALL,
    INPUT,
    MAX,
    MAX_NODES,
    MIN,
    NODE,
    RAMP,
    SUM,
    TERM,
    WHERE,
)

_HELD_DIGITS = 12  # of a number that is not fitted: rescaling spoils the later ones
type _Term = tuple[float, bool, list[Expr]]  # the coefficient, whether it is fitted, the factors


class _Node(NamedTuple):
    op: int
    depth: int
    value: float = 1.0
    free: bool = False
    pinned: bool = False
    column: int = 0


_FIELDS = ["op", "depth", "value", "free", "pinned", "index"]


def _typical(column: Array) -> float:
    """A column's typical size, signed so that an all-negative column becomes positive."""
    size = float(np.median(np.abs(column))) or root_mean_square(column) or 1.0
    return -size if column.max() < 0 else size


@attrs.frozen(eq=False, slots=False)
class Codec:
    scaling: Scaling
    known: Knowledge = attrs.field(factory=Knowledge)

    @classmethod
    def of(cls, rows: Rows, known: Knowledge) -> Codec:
        inputs = np.array([_typical(column) for column in rows.X.T])
        return cls(Scaling(inputs, abs(_typical(rows.y))), known)

    @cached_property
    def unscaled(self) -> Codec:
        """For expressions that are over the scaled columns already."""
        return Codec(Scaling(np.ones(len(self.scaling.inputs)), 1.0), self.known)

    @cached_property
    def operators(self) -> dict[int, str]:
        """The host's operator for each code of a function or a call."""
        defined = sorted(
            name for name in self.known.operators or () if isinstance(name, Definition)
        )
        calls = dict(enumerate(["min", "max", "where", "pow", *defined], FIRST_CALL))
        functions = {
            code: name for name, code in FUNCTION_CODES.items() if name not in calls.values()
        }
        return functions | {SUM: "add", RAMP: "max" if self.known.allows("max") else "min"} | calls

    @cached_property
    def arities(self) -> Array:
        """By code; 0 for what is not a call."""
        arities = np.zeros(max(self.operators) + 1, np.int64)
        for code in range(FIRST_CALL, len(arities)):
            arities[code] = operator_of(self.operators[code]).arity or 0
        return arities

    @cached_property
    def routines(self) -> Routines:
        tapes = []
        for code in range(FIRST_CALL, len(self.arities)):
            name, arguments = self.operators[code], tuple(map(Var, range(self.arities[code])))
            tapes.append(
                compile_routine(
                    name.body if isinstance(name, Definition) else Call(name, arguments)
                )
            )
        return Routines(
            np.concatenate(tapes, dtype=tapes[0].dtype), np.cumsum([0, *map(len, tapes)])
        )

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in self.operators.items() if code != RAMP}

    def to_forms(self, exprs: Iterable[Expr]) -> Array:
        """The forms of those expressions that have one."""
        found = []
        for expr in exprs:
            try:
                nodes = list(self._nodes(expr, 1, 1 / self.scaling.target))
            except KeyError, OverflowError, ValueError:  # an unknown operator, or a wild constant
                continue
            if len(nodes) < MAX_NODES:
                found.append([_Node(SUM, 0, column=len(nodes) + 1), *nodes])
        forms = np.zeros((len(found), MAX_NODES), NODE)
        for form, nodes in zip(forms[_FIELDS], found, strict=True):
            form[: len(nodes)] = nodes
        return forms

    def _nodes(self, total: Expr, depth: int, scale: float = 1.0) -> Iterator[_Node]:
        for term in terms(total):
            coefficient, factors = split_term(term)
            powers, value = list(map(split_power, factors)), scale * coefficient.value
            for base, exponent in powers:
                if isinstance(base, Var):
                    value *= math.pow(self.scaling.inputs[base.index], exponent.value)
            yield _Node(TERM, depth, value, pinned=not coefficient.free)
            for base, exponent in powers:
                yield from self._factor_nodes(
                    base, _Node(SUM, depth + 1, exponent.value, exponent.free)
                )

    def _factor_nodes(self, base: Expr, node: _Node) -> Iterator[_Node]:
        if isinstance(base, Var):
            yield node._replace(op=INPUT, column=base.index)
        elif is_call(base, "add", "mul"):
            yield from (node, *self._nodes(base, node.depth + 1))
        elif not isinstance(base, Call):
            raise KeyError(base)
        else:
            is_ramp = base.operator == "max" and base.args[1] == Const(0)
            yield (node := node._replace(op=RAMP if is_ramp else self._codes[base.operator]))
            if node.op < FIRST_CALL:
                yield from self._nodes(base.args[0], node.depth + 1)
            for argument in base.args if node.op >= FIRST_CALL else ():
                yield from (_Node(ARGUMENT, node.depth + 1), *self._nodes(argument, node.depth + 2))

    def to_expr(self, form: Array) -> Expr | None:
        """A form as an expression in the user's units, unless its constants overflow there."""
        nodes = list(map(_Node._make, form[: form[0]["index"]][_FIELDS].tolist()))
        try:
            return self._sum(self._terms(nodes, 0, False), self.scaling.target)
        except OverflowError, ZeroDivisionError, ValueError:
            return None

    def _sum(self, parts: list[_Term], scale: float = 1.0) -> Expr:
        return add(
            *(
                self._times(
                    Const(scale * value, True) if free else _held(scale * value), mul(*factors)
                )
                for value, free, factors in parts
            )
        )

    def _times(self, by: Const, expr: Expr) -> Expr:
        """The product; but `2*min(x, 3)` as `min(2*x, 6)`, in which the bound can be read."""
        coefficient, factors = split_term(by * expr)
        if not (
            coefficient.free and len(factors) == 1 and is_call(factors[0], "min", "max", "where")
        ):
            return by * expr
        name, (*test, first, second) = factors[0].operator, factors[0].args
        if coefficient.value < 0:
            name = {"min": "max", "max": "min"}.get(name, name)
        is_hinge = not test and second == Const(0) and is_call(first, "add")
        if is_hinge or not self.known.allows(name):
            return by * expr
        branches = (add(*(self._times(coefficient, t) for t in terms(x))) for x in (first, second))
        return call(name, *test, *branches)

    def _terms(self, nodes: list[_Node], owner: int, in_test: bool) -> list[_Term]:
        parts = []
        for term in _children(nodes, owner):
            coefficient, factors = nodes[term].value, []
            for factor in _children(nodes, term):
                scale, base = self._base(nodes, factor, in_test)
                coefficient *= math.pow(scale, nodes[factor].value)
                factors.append(base ** Const(nodes[factor].value, nodes[factor].free))
            parts.append((coefficient, not (in_test or nodes[term].pinned), factors))
        return parts

    def _base(self, nodes: list[_Node], factor: int, in_test: bool) -> tuple[float, Expr]:
        """A factor's base, as a positive scale times an expression."""
        op = nodes[factor].op
        if op == INPUT:
            column = nodes[factor].column
            scale = float(self.scaling.inputs[column])
            return 1 / abs(scale), Var(column) if scale > 0 else -Var(column)
        name, test = self.operators[op], []
        owners = _children(nodes, factor) if op >= FIRST_CALL else [factor]
        if op == WHERE:
            test = self._without_scale([self._terms(nodes, owners.pop(0), True)])[1]
        sums = [self._terms(nodes, owner, in_test) for owner in owners]
        if op not in (SUM, ABS, RAMP, MIN, MAX, WHERE):
            return 1.0, call(name, *map(self._sum, sums))
        scale, args = self._without_scale(sums)
        if op != RAMP:
            return scale, call(name, *test, *args)
        if name == "max":
            return scale, call(name, *args, Const(0))
        return scale, -call(name, add(*(-term for term in terms(args[0]))), Const(0))

    def _without_scale(self, sums: list[list[_Term]]) -> tuple[float, list[Expr]]:
        """A scale that goes outside, which leaves the shortest term with no coefficient."""
        held = min((term for parts in sums for term in parts), key=lambda term: len(term[2]) or 1.5)
        scale = abs(held[0])
        sums = [
            [(term[0], False, term[2]) if term is held else term for term in parts]
            for parts in sums
        ]
        return scale, [self._sum(parts, 1 / scale) for parts in sums]


def _held(value: float) -> Const:
    return Const(float(f"{value:.{_HELD_DIGITS}g}"))


def _children(nodes: list[_Node], owner: int) -> list[int]:
    found = []
    for k in range(owner + 1, len(nodes)):
        if nodes[k].depth <= nodes[owner].depth:
            break
        if nodes[k].depth == nodes[owner].depth + 1:
            found.append(k)
    return found
