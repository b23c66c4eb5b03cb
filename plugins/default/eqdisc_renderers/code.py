"""What the code renderers share: safe names, a header comment, and statements of bounded length."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched
from typing import ClassVar

import attrs

import eqdisc
from eqdisc.expr import (
    FUNCTIONS,
    Call,
    Const,
    Definition,
    Expr,
    Printer,
    as_conditionals,
    definitions_of,
    free_constants,
    inputs_of,
    is_call,
    map_leaves,
    name_constants,
    walk,
)

_SYSTEM_FUNCTIONS = ("rhs", "diffusion")
_SYSTEM_ARRAYS = ("state", "forcing", "rate")
_MAX_NAME = 48  # leaves room for a suffix within Fortran's 63 characters
_MAX_STATEMENT_NODES = 200  # well within the 255 continuation lines that Fortran allows


class Names:
    """Hands out ASCII identifiers that differ from each other and from a language's own words."""

    def __init__(self, reserved: Collection[str], ignore_case: bool) -> None:
        self._key = str.lower if ignore_case else str
        self._taken = {self._key(word) for word in (*reserved, *FUNCTIONS)}

    def claim(self, wish: str) -> str:
        spelled = "".join(map(_ascii, unicodedata.normalize("NFKD", wish)))
        base = re.sub(r"\W+", "_", spelled).strip("_")[:_MAX_NAME] or "x"
        base = name = base if base[0].isalpha() else f"x{base}"
        count = 1
        while self._key(name) in self._taken:
            count += 1
            name = f"{base}_{count}"
        self._taken.add(self._key(name))
        return name


def _ascii(character: str) -> str:
    title = unicodedata.name(character, "")
    if title.startswith("GREEK"):
        return title.split()[-1].title() if "CAPITAL" in title else title.split()[-1].lower()
    return character if character.isascii() else "" if unicodedata.combining(character) else "_"


def _describe(identifier: str, variable: eqdisc.Variable) -> list[str]:
    """Lines of the header. The user's text is cut down to what is inert in any comment."""
    facts = [f'column "{variable.name}"'] * (variable.name != identifier)
    facts += [f"in {variable.unit}"] * bool(variable.unit)
    if variable.labels:
        facts += [f"{code} for {label}" for code, label in enumerate(variable.labels)]
    elif math.isfinite(variable.high - variable.low):
        facts.append(f"fitted from {variable.low:.6g} to {variable.high:.6g}")
    text = f"{identifier}: {', '.join(facts)}".rstrip(": ")
    inert = "".join(c if c.isprintable() and c not in "\\?" else "_" for c in text)
    return textwrap.wrap(inert, 90, initial_indent="  ", subsequent_indent="      ")


@attrs.frozen
class Function:
    """One equation, or one of the user's operators, ready to be written in some language."""

    name: str
    comment: list[str]
    inputs: list[str]
    constants: dict[str, float]
    """Further arguments, with their fitted values."""
    steps: list[tuple[str, str]]
    """Local variables and their expressions."""
    value: str
    used: list[int]
    """The position of each of `inputs` in the schema."""
    is_operator: bool = False

    @property
    def arguments(self) -> list[str]:
        return [*self.inputs, *self.constants]


@attrs.frozen
class SystemFunction:
    """A function of whole arrays, which gives a value for each state."""

    name: str
    arrays: list[str]
    calls: list[str]


@attrs.frozen
class CodePrinter(Printer):
    """Prints every number as a float, so that no division is an integer one."""

    operators: Mapping[Definition, str] = attrs.field(factory=dict, kw_only=True)
    """The identifier of each of the user's operators."""

    def defined(self, definition: Definition, args: Sequence[Expr]) -> str:
        return Printer.function(self, self.operators[definition], args)

    def number(self, constant: Const) -> str:
        return (
            constant.name
            if constant.name and constant.name != "pi"
            else self.literal(constant.value)
        )

    def factor(self, expr: Expr) -> str:
        return super().factor(as_conditionals(expr) if is_call(expr, "select") else expr)

    def literal(self, value: float) -> str:
        return repr(value)

    def exponent(self, exponent: Expr) -> str:
        """Whole exponents stay integers, which is faster and allows a negative base."""
        if isinstance(exponent, Const) and not exponent.name and exponent.value in range(1000):
            return str(int(exponent.value))
        return self.atom(exponent)


@attrs.frozen(kw_only=True)
class CodeRenderer:
    reserved: ClassVar[Collection[str]]
    ignore_case: ClassVar[bool] = False
    positional_constants: ClassVar[bool] = False

    name: str | None = eqdisc.option(None, "the function's name; default: the target's", kind=str)
    constants: bool = eqdisc.option(False, "make the fitted constants named arguments")

    def printer(self, names: list[str]) -> CodePrinter:
        raise NotImplementedError

    def taken(self) -> list[str]:
        """The words that no identifier may be."""
        return list(self.reserved)

    def system_functions(
        self, model: eqdisc.Model, functions: list[Function], element: str, base: int
    ) -> Iterator[SystemFunction]:
        """For a system of differential equations: `rhs`, and `diffusion` if noise drives it.

        `element` formats an array's element, and `base` is the first index.
        """
        states, literal = state_count(model), self.printer([]).literal
        equations = [function for function in functions if not function.is_operator]
        for name, group in (
            zip(_SYSTEM_FUNCTIONS, batched(equations, states, strict=True), strict=False)
            if states
            else ()
        ):
            calls = []
            for function in group:
                places = [
                    ("state", i) if i < states else ("forcing", i - states) for i in function.used
                ]
                arguments = [element.format(array, i + base) for array, i in places]
                if self.positional_constants:
                    arguments += map(literal, function.constants.values())
                calls.append(f"{function.name}({', '.join(arguments)})")
            forced = any(i >= states for function in group for i in function.used)
            yield SystemFunction(name, ["state", "forcing"][: 1 + forced], calls)

    def functions(self, model: eqdisc.Model) -> Iterator[Function]:
        """A function for each of the user's operators, and then one for each equation.

        An equation's function takes the inputs that it uses, in the table's order.
        """
        states = state_count(model)
        words = (
            (*_SYSTEM_ARRAYS, *_SYSTEM_FUNCTIONS[: len(model.equations) // states])
            if states
            else ()
        )
        names = Names([*self.taken(), *words], self.ignore_case)
        inputs = [names.claim(name) for name in model.schema.names]
        targets = [equation.schema.target.name for equation in model.equations]
        if self.name:
            targets = [self.name] if len(targets) == 1 else [f"{self.name}_{t}" for t in targets]
        targets = list(map(names.claim, targets))
        definitions = definitions_of(*(equation.expr for equation in model.equations))
        operators = {definition: names.claim(definition.name) for definition in definitions}
        for definition, name in operators.items():
            local_names = Names([*self.taken(), name], self.ignore_case)
            parameters = list(map(local_names.claim, definition.parameters))
            statements = _statements(definition.body, self.printer(parameters), local_names)
            yield Function(name, [], parameters, {}, *statements, [], is_operator=True)
        printer = attrs.evolve(self.printer(inputs), operators=operators)
        for equation, name in zip(model.equations, targets, strict=True):
            expr, constants = equation.numeric, dict[str, float]()
            if self.constants:
                expr, constants = _with_arguments(equation, names)
            used = inputs_of(expr)
            comment = [
                "From eqdisc."
                + f" Mean squared error {equation.loss:.4g}." * math.isfinite(equation.loss),
                *_describe(name, equation.schema.target),
                *(line for i in used for line in _describe(inputs[i], model.schema.inputs[i])),
                *(f"  {constant} = {value!r}" for constant, value in constants.items()),
            ]
            statements = _statements(expr, printer, names)
            yield Function(name, comment, [inputs[i] for i in used], constants, *statements, used)


def operators_in(model: eqdisc.Model) -> set[str]:
    """The operators that the model's code will call, so that it can be given their helpers."""
    exprs = [equation.numeric for equation in model.equations]
    exprs += [definition.body for definition in definitions_of(*exprs)]
    calls = (node.operator for expr in exprs for node in walk(expr) if isinstance(node, Call))
    return {"where" if operator == "select" else operator for operator in calls}


def state_count(model: eqdisc.Model) -> int:
    """If the first equations are the rates of change of the first inputs, their number; else 0.

    As many again may follow: the sizes of the noise that drives them.
    """
    count = model.origin.get("states", len(model.equations))
    fits = count in range(1, len(model.schema.inputs) + 1)
    whole = fits and len(model.equations) in (count, 2 * count)
    return int(count) if whole and model.origin.get("system") is True else 0


def _with_arguments(equation: eqdisc.Equation, names: Names) -> tuple[Expr, dict[str, float]]:
    """The expression with an identifier for each fitted constant, and their values."""
    named = name_constants(equation.expr, equation.schema.names)
    slots = {
        slot.name: Const(slot.value, True, names.claim(slot.name)) for slot in free_constants(named)
    }
    expr = map_leaves(
        named, lambda x: slots.get(x.name, Const(x.value)) if isinstance(x, Const) else x
    )
    return expr, {slot.name: slot.value for slot in slots.values()}


def _statements(expr: Expr, printer: Printer, names: Names) -> tuple[list[tuple[str, str]], str]:
    """A function's local variables with their expressions, and its value."""
    steps: list[tuple[str, Expr]] = []
    value = printer.print(_split(expr, names, steps))
    return [(local, printer.print(part)) for local, part in steps], value


def _size(expr: Expr) -> int:
    return sum(1 for _ in walk(expr))


def _split(expr: Expr, names: Names, steps: list[tuple[str, Expr]]) -> Expr:
    """Move parts of a long formula into `steps`, since compilers limit a statement's length."""
    if not isinstance(expr, Call) or _size(expr) <= _MAX_STATEMENT_NODES:
        return expr

    def local(part: Expr) -> Expr:
        steps.append((names.claim("part"), part))
        return Const(1, name=steps[-1][0])

    args = [_split(arg, names, steps) for arg in expr.args]
    if expr.operator not in ("add", "mul"):
        return Call(expr.operator, tuple(local(a) if isinstance(a, Call) else a for a in args))
    held: list[Expr] = []
    for arg in args:
        if len(held) > 1 and sum(map(_size, held)) > _MAX_STATEMENT_NODES:
            held = [local(Call(expr.operator, tuple(held)))]
        held.append(arg)
    return Call(expr.operator, tuple(held))
