"""Reading a formula from text. The text is parsed against an allow-list and never run."""

import ast
import math
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import islice

from eqdisc.errors import FormulaError, suggestion
from eqdisc.expr.operators import OPERATORS
from eqdisc.expr.printing import to_text
from eqdisc.expr.tree import (
    Const,
    Definition,
    Expr,
    Var,
    add,
    call,
    free_constants,
    inline_definitions,
    inputs_of,
    is_finite,
    mul,
    operator_of,
    walk,
)

MAX_LENGTH = 100_000
MAX_DEPTH = 100
MAX_DEFINITION_NODES = 1000  # with the definitions that it uses written out, which can multiply
_FRAMES_PER_LEVEL = 25  # that printing and rendering may take
FUNCTIONS = frozenset(OPERATORS) - {"add", "mul", "pow"} | {"sqrt", "log10"}

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|`(?P<quoted>(?:[^`]|``)*)`"
    r"|(?P<sign>[<>]=|[-+*/(),<>^])"
    r"|(?P<word>[^-+*/(),<>^`\s]+)"
    r"|(?P<space>\s+)"
)
_DEFINITION = re.compile(
    r"\s*(?P<name>\w+)\s*\((?P<parameters>[^()]*)\)\s*=(?P<body>.*)", re.DOTALL
)


def make_stack_room(depth: int) -> None:
    """Let Python recurse enough for a formula this deep. Only a rare one needs more than it has."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * depth))


def parse(
    text: str,
    names: Sequence[str],
    *,
    constants: bool = False,
    operators: Iterable[str] | None = None,
) -> Expr:
    """The formula in `text`, over inputs called `names`. Numbers in the text are fixed.

    With `constants`, any other name is a free constant; without, it is an error. The text
    may call any `Definition` among `operators`.
    """
    return _parse(text, _Reader(names, constants, operators))


def parse_template(
    text: str, names: Sequence[str], *, operators: Iterable[str] | None = None
) -> tuple[Expr, list[tuple[Expr, ...]]]:
    """A formula with constants and unknown functions, and the arguments of each such function.

    The value of the k-th unknown function is the input after the last of `names`, plus k.
    """
    reader = _Reader(names, True, operators)
    reader.unknowns = {}
    return _parse(text, reader), list(reader.unknowns.values())


def define(text: str, operators: Iterable[str] | None = None) -> Definition:
    """The operator that a text such as `hill(x, k) = x/(k + x)` defines.

    It may call any `Definition` among `operators`, which is then written out in it.
    """
    if not (parts := _DEFINITION.fullmatch(text)):
        raise FormulaError(f"cannot read the operator {text[:80]!r}: write it as f(x, y) = ...")
    name, earlier = parts["name"], _by_name(operators)
    parameters = tuple(word.strip() for word in parts["parameters"].split(","))
    if not all(word.isidentifier() for word in (name, *parameters)):
        raise FormulaError(f"{text[:80]!r} needs a name and arguments that are plain words")
    if name in FUNCTIONS | {*OPERATORS, "sub", "div"} or name in earlier:
        raise FormulaError(f"there is an operator called {name!r} already")
    if len(set(parameters)) < len(parameters):
        raise FormulaError(f"two arguments of {name} have the same name")
    written = parse(parts["body"], parameters, constants=True, operators=earlier.values())
    if unknown := free_constants(written):
        raise FormulaError(f"{name} uses {unknown[0].name!r}, which is not one of its arguments")
    body = inline_definitions(written)
    if any(islice(walk(body), MAX_DEFINITION_NODES, None)):
        raise FormulaError(f"{name} has more than {MAX_DEFINITION_NODES:,} symbols")
    if unused := [word for i, word in enumerate(parameters) if i not in inputs_of(body)]:
        raise FormulaError(f"{name} does not depend on its argument {unused[0]!r}")
    definition = Definition(f"{name}({', '.join(parameters)}) = {to_text(body, parameters)}")
    definition.name, definition.parameters, definition.body = name, parameters, body
    return definition


def read_operators(words: Iterable[str]) -> tuple[str, ...]:
    """A list of operators, with a `Definition` for each formula. It may use those before it."""
    operators: list[str] = []
    for word in words:
        operators.append(define(word, operators) if "(" in word or "=" in word else word)
    return tuple(operators)


def _by_name(operators: Iterable[str] | None) -> dict[str, Definition]:
    return {each.name: each for each in operators or () if isinstance(each, Definition)}


def _parse(text: str, reader: _Reader) -> Expr:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    try:
        tree = ast.parse(_TOKEN.sub(reader.mask, text).strip(), mode="eval")
    except (SyntaxError, ValueError) as error:
        raise FormulaError(f"cannot read the formula {text[:80]!r}: check its syntax") from error
    except (RecursionError, MemoryError) as error:
        raise FormulaError("the formula has too many terms or brackets") from error
    expr = reader.read(tree.body, depth=0)
    if not is_finite(expr):
        raise FormulaError(f"the formula {text[:80]!r} holds a number that is not finite")
    return expr


class _Reader:
    def __init__(
        self, names: Sequence[str], constants: bool, operators: Iterable[str] | None
    ) -> None:
        self.inputs = {name: Var(index) for index, name in enumerate(names)}
        self.constants = constants
        self.functions: dict[str, str] = {name: name for name in FUNCTIONS} | _by_name(operators)
        self.words: list[str] = []
        self.unknowns: dict[str, tuple[Expr, ...]] | None = None

    def mask(self, token: re.Match[str]) -> str:
        """Swap each name for a placeholder, so that `lambda` or `RH %` is an ordinary one."""
        if token["number"]:
            return repr(float(token["number"])).replace("inf", "1e999") + " "
        if token["sign"] or token["space"]:
            return {"^": "**", None: " "}.get(token["sign"], token["sign"])
        self.words.append(token["word"] or token["quoted"].replace("``", "`"))
        return f" _{len(self.words) - 1} "

    def read(self, node: ast.expr, depth: int) -> Expr:
        if depth > MAX_DEPTH:
            raise FormulaError(f"the formula is nested more than {MAX_DEPTH} deep")
        make_stack_room(depth := depth + 1)
        match node:
            case ast.Constant(float(value)):
                return Const(value)
            case ast.Name(placeholder):
                return self._name(self.words[int(placeholder[1:])])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                value_ = self.read(operand, depth)
                return -value_ if isinstance(sign, ast.USub) else value_
            case ast.BinOp(base, ast.Pow(), exponent):
                return self.read(base, depth) ** self.read(exponent, depth)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                chain = self._chain(node, ast.Add, ast.Sub, depth)
                return add(*(-part if inverse else part for inverse, part in chain))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                chain = self._chain(node, ast.Mult, ast.Div, depth)
                return mul(*(part**-1 if inverse else part for inverse, part in chain))
            case ast.Call(ast.Name(placeholder), args, []):
                return self._call(self.words[int(placeholder[1:])], args, depth)
        raise FormulaError("a formula holds only numbers, names, + - * / ** and function calls")

    def _chain(
        self, node: ast.expr, direct: type, inverse: type, depth: int
    ) -> list[tuple[bool, Expr]]:
        """The operands of `a + b - c`, without recursing along a long sum."""
        parts = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, (direct, inverse)):
            parts.append((isinstance(node.op, inverse), self.read(node.right, depth)))
            node = node.left
        return [(False, self.read(node, depth)), *reversed(parts)]

    def _name(self, word: str) -> Expr:
        if word in self.inputs:
            return self.inputs[word]
        if word == "pi":
            return Const(math.pi)
        alike = [n for n in self.inputs if n.casefold() == word.casefold() and n not in self.words]
        if alike:  # a column that the formula does not name otherwise, in another letter case
            may_be_constant = self.constants and len(word) == 1 and self.inputs.keys() & self.words
            if len(alike) > 1 or may_be_constant:
                raise FormulaError(
                    f"{word!r} may mean the column {alike[0]!r}: spell it so, or use another name"
                )
            return self.inputs[alike[0]]
        if self.constants and word.isidentifier():
            return Const(1.0, free=True, name=word)
        raise FormulaError(f"no input is called {word!r}.{suggestion(word, self.inputs)}")

    def _call(self, name: str, nodes: list[ast.expr], depth: int) -> Expr:
        if name not in self.functions and self.unknowns is not None:
            own = tuple(self.read(node, depth) for node in nodes) or tuple(self.inputs.values())
            nested = any(i >= len(self.inputs) for arg in own for i in inputs_of(arg))
            if (
                self.unknowns.setdefault(name, own) != own
                or nested
                or any(map(free_constants, own))
            ):
                raise FormulaError(
                    f"the arguments of {name} must be known, and the same at each use"
                )
            return Var(len(self.inputs) + list(self.unknowns).index(name))
        if name not in self.functions:
            raise FormulaError(f"no function is called {name!r}.{suggestion(name, self.functions)}")
        operator = self.functions[name]
        arity = 1 if name in ("sqrt", "log10") else operator_of(operator).arity
        if len(nodes) != (arity or max(len(nodes), 2)):
            raise FormulaError(f"{name} takes {arity} argument(s), not {len(nodes)}")
        if name == "where":
            return self._where(
                nodes[0], *(self.read(node, depth) for node in nodes[1:]), depth=depth
            )
        args = [self.read(node, depth) for node in nodes]
        return (
            call("log", *args) / Const(math.log(10)) if name == "log10" else call(operator, *args)
        )

    def _where(self, test: ast.expr, *branches: Expr, depth: int) -> Expr:
        match test:
            case ast.Compare(high, [ast.Gt()], [low]) | ast.Compare(low, [ast.Lt()], [high]):
                return call("where", self.read(high, depth) - self.read(low, depth), *branches)
            case ast.Compare(high, [ast.LtE()], [low]) | ast.Compare(low, [ast.GtE()], [high]):
                margin = self.read(high, depth) - self.read(low, depth)
                return call("where", margin, *reversed(branches))
        raise FormulaError("the first argument of where is a comparison, such as x > 0")
