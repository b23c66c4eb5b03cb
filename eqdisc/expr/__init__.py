"""Formulas: the tree, its operators, and reading, writing, measuring and tidying it."""

from eqdisc.expr.exact import exact_near
from eqdisc.expr.operators import OPERATORS, Operator
from eqdisc.expr.parsing import FUNCTIONS, MAX_DEPTH, parse
from eqdisc.expr.printing import PI, Printer, quote, to_text
from eqdisc.expr.size import complexity, number_nats, structure_nats
from eqdisc.expr.symbolic import to_sympy
from eqdisc.expr.tidying import tidy
from eqdisc.expr.tree import (
    ONE,
    Call,
    Const,
    Expr,
    Var,
    add,
    call,
    free_constants,
    inputs_of,
    is_call,
    is_number,
    is_whole,
    map_leaves,
    mul,
    power,
    simplify,
    split_power,
    split_term,
    substitute,
    terms,
    walk,
    with_constants,
)

__all__ = [
    "FUNCTIONS",
    "MAX_DEPTH",
    "ONE",
    "OPERATORS",
    "PI",
    "Call",
    "Const",
    "Expr",
    "Operator",
    "Printer",
    "Var",
    "add",
    "call",
    "complexity",
    "exact_near",
    "free_constants",
    "inputs_of",
    "is_call",
    "is_number",
    "is_whole",
    "map_leaves",
    "mul",
    "number_nats",
    "parse",
    "power",
    "quote",
    "simplify",
    "split_power",
    "split_term",
    "structure_nats",
    "substitute",
    "terms",
    "tidy",
    "to_sympy",
    "to_text",
    "walk",
    "with_constants",
]
