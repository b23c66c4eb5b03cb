"""Running a tape over a block of rows: forward for values, backward for derivatives."""

import math

from eqdisc.numerics import elementary
from eqdisc.numerics import tape as t
from eqdisc.numerics.jit import Array, helper, inlined

_MAX_REPEATED_POWER = 8  # up to here, repeated products are quicker than exp and log
_TINY = 1e-300  # keeps a power's derivatives finite at a base of 0


@helper
def apply(op: int, a: float, b: float) -> tuple[float, float, float]:
    """One row's value of a function that has no vector loop, and its slopes in `a` and `b`."""
    if op == t.ASIN:
        return math.asin(a), 1 / math.sqrt(1 - a * a), 0.0
    if op == t.ACOS:
        return math.acos(a), -1 / math.sqrt(1 - a * a), 0.0
    if op == t.ATAN:
        return math.atan(a), 1 / (1 + a * a), 0.0
    if op == t.TAN:
        value = math.tan(a)
        return value, 1 + value * value, 0.0
    if op == t.SINH:
        return math.sinh(a), math.cosh(a), 0.0
    if op == t.COSH:
        return math.cosh(a), math.sinh(a), 0.0
    if op == t.ERF:
        return math.erf(a), 2 / math.sqrt(math.pi) * math.exp(-a * a), 0.0
    value = math.pow(a, b)
    return (value, 0.0, 0.0) if value == 0 else (value, b * value / a, value * math.log(a))


@inlined
def _takes_right(op: int, a: float, b: float) -> bool:
    """Whether a switch, from MIN to IF_ZERO, passes `b` on. It never does if `a` is NaN."""
    if op == t.MIN or op == t.MAX:
        return (a == a) & (not (a < b if op == t.MIN else a > b))
    return a > 0 if op == t.IF_POSITIVE else a <= 0 if op == t.UNLESS_POSITIVE else a == 0


@inlined
def _through(seed: float, slope: float) -> float:
    """The chain rule. A row that the output does not depend on gives 0, though its slope be NaN."""
    return seed * slope if seed != 0 else 0.0


@helper
def _waves(angle: Array, quarter_turns: float, out: Array, rows: int) -> None:
    too_large = False
    for i in range(rows):
        out[i] = elementary.wave(angle[i], quarter_turns)
        too_large |= abs(angle[i]) > elementary.MAX_ANGLE
    if too_large:
        for i in range(rows):
            value = math.cos(angle[i]) if quarter_turns == 1 else math.sin(angle[i])
            out[i] = -value if quarter_turns == 2 else value


@helper
def _powers(base: Array, exponent: float, out: Array, rows: int) -> None:
    size = abs(exponent)
    if exponent == -1:  # the two commonest take one loop each
        for i in range(rows):
            out[i] = 1 / base[i]
    elif exponent == 2:
        for i in range(rows):
            out[i] = base[i] * base[i]
    elif size <= _MAX_REPEATED_POWER and 2 * size == math.floor(2 * size) and size > 0:
        rooted = size != math.floor(size)
        for i in range(rows):
            out[i] = math.sqrt(base[i]) if rooted else base[i]
        for _ in range(int(size - 0.5)):
            for i in range(rows):
                out[i] *= base[i]
        if exponent < 0:
            for i in range(rows):
                out[i] = 1 / out[i]
    elif size == 0 or (size > _MAX_REPEATED_POWER and size % 1 == 0):
        for i in range(rows):
            out[i] = math.pow(base[i], exponent) if size else 1.0
    else:
        for i in range(rows):
            out[i] = exponent * elementary.log(base[i])
        for i in range(rows):
            out[i] = elementary.exp(out[i])


@helper
def forward(
    tape: Array, constants: Array, columns: Array, start: int, rows: int, values: Array, fresh: bool
) -> None:
    """Fill `values[k, :rows]` for each instruction, from row `start` of `columns` on.

    Unless `fresh`, the registers that no constant affects already hold these rows.
    """
    for k in range(len(tape)):
        step = tape[k]
        if not (fresh or step["varies"]):
            continue
        op, out, a, b = step["op"], values[k], values[step["left"]], values[step["right"]]
        c = constants[step["slot"]] if step["slot"] >= 0 else step["value"]
        if op == t.INPUT:
            column = columns[int(c), start:]
            for i in range(rows):
                out[i] = column[i]
        elif op == t.CONSTANT:
            for i in range(rows):
                out[i] = c
        elif op == t.SCALE:
            for i in range(rows):
                out[i] = c * a[i]
        elif op == t.SHIFT:
            for i in range(rows):
                out[i] = a[i] + c
        elif op == t.ADD_SCALED:
            for i in range(rows):
                out[i] = c * a[i] + b[i]
        elif op == t.MULTIPLY:
            for i in range(rows):
                out[i] = a[i] * b[i]
        elif op == t.POWER:
            _powers(a, c, out, rows)
        elif op == t.EXP:
            for i in range(rows):
                out[i] = elementary.exp(a[i])
        elif op == t.LOG:
            for i in range(rows):
                out[i] = elementary.log(a[i])
        elif op == t.TANH:
            for i in range(rows):
                out[i] = elementary.tanh(a[i])
        elif op == t.SIN or op == t.COS:
            _waves(a, 0.0 if op == t.SIN else 1.0, out, rows)
        elif op == t.ABS:
            for i in range(rows):
                out[i] = abs(a[i])
        elif op == t.RAMP:
            for i in range(rows):
                out[i] = 0.0 if a[i] < 0 else a[i]
        elif op == t.REUSE:
            for i in range(rows):
                out[i] = a[i]
        elif op >= t.MIN:
            for i in range(rows):
                otherwise = a[i] if op <= t.MAX or a[i] != a[i] else 0.0
                out[i] = b[i] if _takes_right(op, a[i], b[i]) else otherwise
        else:
            for i in range(rows):
                out[i] = apply(op, a[i], b[i])[0]


@helper
def backward(
    tape: Array, constants: Array, rows: int, values: Array, adjoints: Array, jacobian: Array
) -> None:
    """Carry the last register's adjoint back, adding each slot's derivative to `jacobian`."""
    for k in range(len(tape) - 1, -1, -1):
        step = tape[k]
        if not step["varies"]:
            continue
        op, left, right, slot = step["op"], step["left"], step["right"], step["slot"]
        out, a, b = values[k], values[left], values[right]
        seed, to_a, to_b = adjoints[k], adjoints[left], adjoints[right]
        c = constants[slot] if slot >= 0 else step["value"]
        if slot >= 0:
            slope = jacobian[slot]
            if op == t.POWER:
                for i in range(rows):
                    to_a[i] = elementary.log(abs(a[i]) + _TINY)
                for i in range(rows):
                    slope[i] += _through(seed[i], out[i] * to_a[i])
            elif op == t.SCALE or op == t.ADD_SCALED:
                for i in range(rows):
                    slope[i] += _through(seed[i], a[i])
            else:
                for i in range(rows):
                    slope[i] += seed[i]
        if op == t.ADD_SCALED:
            for i in range(rows):
                to_b[i] = seed[i]
        if op == t.CONSTANT or not (tape[left]["varies"] or op == t.MULTIPLY or op >= t.POW):
            continue
        if op <= t.ADD_SCALED:
            scale = 1.0 if op == t.SHIFT else c
            for i in range(rows):
                to_a[i] = scale * seed[i]
        elif op == t.MULTIPLY:
            for i in range(rows):
                to_a[i] = _through(seed[i], b[i])
                to_b[i] = _through(seed[i], a[i])
        elif op == t.POWER:
            for i in range(rows):
                to_a[i] = _through(seed[i], c * out[i] / (a[i] + _TINY))
        elif op == t.EXP:
            for i in range(rows):
                to_a[i] = _through(seed[i], out[i])
        elif op == t.LOG:
            for i in range(rows):
                to_a[i] = _through(seed[i], 1 / a[i])
        elif op == t.TANH:
            for i in range(rows):
                to_a[i] = _through(seed[i], 1 - out[i] * out[i])
        elif op == t.SIN or op == t.COS:
            _waves(a, 1.0 if op == t.SIN else 2.0, to_a, rows)
            for i in range(rows):
                to_a[i] = _through(seed[i], to_a[i])
        elif op == t.ABS or op == t.RAMP:
            negative_slope = -1.0 if op == t.ABS else 0.0
            for i in range(rows):
                to_a[i] = seed[i] * (1.0 if a[i] >= 0 else negative_slope)
        elif op == t.REUSE:
            for i in range(rows):
                to_a[i] += seed[i]
        elif op >= t.MIN:
            for i in range(rows):
                right_taken = _takes_right(op, a[i], b[i])
                to_a[i] = 0.0 if right_taken or op > t.MAX else seed[i]
                to_b[i] = seed[i] if right_taken else 0.0
        else:
            for i in range(rows):
                _, slope_a, slope_b = apply(op, a[i], b[i])
                if op == t.POW:
                    to_b[i] = _through(seed[i], slope_b)
                to_a[i] = _through(seed[i], slope_a)
