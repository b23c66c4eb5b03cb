"""The tape: a formula as an array of instructions, which is what the kernels run.

Instruction `k` writes register `k` from registers `left` and `right` and one scalar `c`. The
scalar is `constants[slot]`, or the instruction's own `value` where `slot` is -1.
"""

import numpy as np

from eqdisc.expr import Call, Const, Definition, Expr, Var, is_call, split_term
from eqdisc.numerics.jit import Array

INSTRUCTION = np.dtype(
    [
        ("op", np.int8),
        ("varies", np.bool_),  # whether the register depends on any slot
        ("linear", np.bool_),  # whether the formula's value is linear in the slot
        ("slot", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        ("value", np.float64),
    ],
    align=True,
)

INPUT = 0  # the column numbered `value`
CONSTANT = 1  # c
SCALE = 2  # c*left
SHIFT = 3  # left + c
ADD_SCALED = 4  # c*left + right
MULTIPLY = 5  # left*right
POWER = 6  # left**c
EXP, LOG, SIN, COS, TANH, ABS = range(7, 13)
RAMP = 13  # max(left, 0)
REUSE = 14  # left, which a later instruction reads too: their adjoints add
ASIN, ACOS, ATAN, TAN, SINH, COSH, ERF, POW = range(15, 23)  # these run one row at a time
MIN, MAX = range(23, 25)
IF_POSITIVE, UNLESS_POSITIVE, IF_ZERO = range(25, 28)  # right, or else 0, by the sign of left

FUNCTION_CODES = {
    "exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "tanh": TANH, "abs": ABS, "asin": ASIN,
    "acos": ACOS, "atan": ATAN, "tan": TAN, "sinh": SINH, "cosh": COSH, "erf": ERF,
    "pow": POW, "min": MIN, "max": MAX,
}  # fmt: skip

_NO_SCALAR = Const(1)


def compile_tape(expr: Expr) -> tuple[Array, Array]:
    """The tape of a formula, and its free constants in the order of `free_constants`."""
    writer = _Writer()
    writer.write(expr, linear=True)
    return np.array(writer.instructions, INSTRUCTION), np.array(writer.constants, np.float64)


def compile_routine(body: Expr) -> Array:
    """The tape of a formula with no free constants, to splice into others.

    Each read of an argument is a REUSE, or a SCALE by 1 if it is the last. Its `left` is -1 for
    the first argument, -2 for the second, and so on.
    """
    routine, seen = compile_tape(body)[0], set()
    for step in routine[::-1]:
        if step["op"] == INPUT:
            argument = int(step["value"])
            step["op"] = REUSE if argument in seen else SCALE
            step["left"], step["value"] = -1 - argument, 1.0
            seen.add(argument)
    return routine


class _Writer:
    def __init__(self) -> None:
        self.instructions: list[tuple[int, bool, bool, int, int, int, float]] = []
        self.constants: list[float] = []
        self.named: dict[str, int] = {}

    def write(self, expr: Expr, linear: bool = False) -> int:
        """Append the instructions for `expr`; return the register that holds it."""
        if isinstance(expr, Var):
            return self._emit(INPUT, value=expr.index)
        if isinstance(expr, Const):
            return self._emit(CONSTANT, *self._scalar(expr, linear))
        assert isinstance(expr, Call)
        if is_call(expr, "add", "mul"):
            return self._sum(expr.args if expr.operator == "add" else (expr,), linear)
        if expr.operator == "pow" and isinstance(expr.args[1], Const):
            base = self.write(expr.args[0])
            return self._emit(POWER, *self._scalar(expr.args[1], False), left=base)
        if expr.operator == "select":
            return self._select(expr.args[0], expr.args[1:], linear)
        registers = [self.write(arg) for arg in expr.args]
        if isinstance(expr.operator, Definition):
            return self._splice(compile_routine(expr.operator.body), registers)
        if expr.operator != "where":
            return self._emit(FUNCTION_CODES[expr.operator], left=registers[0], right=registers[-1])
        test, positive, otherwise = registers
        first = self._emit(IF_POSITIVE, left=test, right=positive)
        second = self._emit(UNLESS_POSITIVE, left=test, right=otherwise)
        return self._emit(ADD_SCALED, left=first, right=second)

    def _splice(self, routine: Array, arguments: list[int]) -> int:
        start = len(self.instructions)
        for op, left, right, value in routine[["op", "left", "right", "value"]].tolist():
            left = arguments[-1 - left] if left < 0 else -1 if op == CONSTANT else start + left
            right = start + right if op in (ADD_SCALED, MULTIPLY) or op >= POW else -1
            self._emit(op, value=value, left=left, right=right)
        return len(self.instructions) - 1

    def _select(self, code: Expr, choices: tuple[Expr, ...], linear: bool) -> int:
        total = -1
        for k, choice in enumerate(choices):
            offset = self._emit(SHIFT, value=-k, left=self.write(code))
            chosen = self._emit(IF_ZERO, left=offset, right=self.write(choice, linear))
            total = chosen if total < 0 else self._emit(ADD_SCALED, left=chosen, right=total)
        return total

    def _sum(self, terms: tuple[Expr, ...], linear: bool) -> int:
        total = -1
        for term in terms:
            coefficient, factors = split_term(term)
            scalar = self._scalar(coefficient, linear)
            product = -1
            # A product is linear in one of its factors at a time.
            scalers = [f for f in factors if isinstance(f, Const) or is_call(f, "add", "select")]
            scaler = scalers[0] if scalers and linear and not coefficient.free else None
            for factor in factors:
                register = self.write(factor, factor is scaler)
                product = (
                    register if product < 0 else self._emit(MULTIPLY, left=product, right=register)
                )
            if product < 0:
                total = self._emit(CONSTANT if total < 0 else SHIFT, *scalar, left=total)
            elif total >= 0:
                total = self._emit(ADD_SCALED, *scalar, left=product, right=total)
            else:
                plain = coefficient == _NO_SCALAR
                total = product if plain else self._emit(SCALE, *scalar, left=product)
        return total

    def _scalar(self, constant: Const, linear: bool) -> tuple[int, float, bool]:
        if not constant.free:
            return -1, constant.value, False
        if constant.name in self.named:
            return self.named[constant.name], 0.0, False
        if constant.name:
            self.named[constant.name] = len(self.constants)
        self.constants.append(constant.value)
        return len(self.constants) - 1, 0.0, linear

    def _emit(
        self,
        op: int,
        slot: int = -1,
        value: float = 1.0,
        linear: bool = False,
        *,
        left: int = -1,
        right: int = -1,
    ) -> int:
        varies = slot >= 0 or any(self.instructions[k][1] for k in (left, right) if k >= 0)
        self.instructions.append((op, varies, linear, slot, max(left, 0), max(right, 0), value))
        return len(self.instructions) - 1
