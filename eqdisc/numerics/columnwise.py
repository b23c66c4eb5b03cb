"""Evaluating a formula on columns where they lie, in one pass that also checks their ranges."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from eqdisc.expr import Expr
from eqdisc.numerics.interpreter import forward
from eqdisc.numerics.jit import Array, kernel
from eqdisc.numerics.least_squares import aligned_zeros
from eqdisc.numerics.tape import INPUT, SCALE, compile_tape

_BLOCK = 256  # rows at a time: a formula's registers then stay in the first-level cache
_ROWS_PER_THREAD = 200_000  # fewer take less time than starting a thread
_MAX_THREADS = 8  # more only wait for memory
_COLUMN = np.dtype([("address", np.int64), ("step", np.int64), ("low", float), ("high", float)])


@numba.extending.intrinsic
def _floats_at(_: Any, address: Any) -> Any:
    """A kernel cannot take a list of arrays without compiling again for each length."""
    pointer = numba.types.CPointer(numba.float64)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(address), generate


@kernel
def _evaluate_columns(
    tape: Array, constants: Array, columns: Array, values: Array, outside: Array, out: Array
) -> None:
    """The tape starts with one input instruction for each column, whose register is filled here."""
    for start in range(0, len(out), _BLOCK):
        rows = min(_BLOCK, len(out) - start)
        for j in range(len(columns)):
            step, low, high = columns[j]["step"], columns[j]["low"], columns[j]["high"]
            source, register = _floats_at(columns[j]["address"] + 8 * step * start), values[j]
            count = 0
            if step == 1:  # apart, so that it uses vectors
                for i in range(rows):
                    register[i] = value = source[i]
                    count += (value < low) | (value > high)
            else:
                for i in range(rows):
                    register[i] = source[i * step]
                for i in range(rows):
                    count += (register[i] < low) | (register[i] > high)
            outside[j] += count
        forward(tape, constants, values, 0, rows, values, False)
        result, target = values[len(tape) - 1], out[start:]
        for i in range(rows):
            target[i] = result[i]


def _inputs_first(tape: Array, inputs: int) -> Array:
    """The same program, with each input in one leading register that `forward` leaves alone."""
    is_input = tape["op"] == INPUT
    registers = np.where(is_input, tape["value"], inputs + np.cumsum(~is_input) - 1).astype(int)
    if is_input[-1]:  # the formula is one input, but the answer must be in the last register
        tape = np.array([(SCALE, True, False, -1, 0, 0, 1.0)], tape.dtype)
    body = tape[tape["op"] != INPUT]
    body["left"], body["right"], body["varies"] = (
        registers[body["left"]],
        registers[body["right"]],
        True,
    )
    return np.concatenate([np.zeros(inputs, tape.dtype), body], dtype=tape.dtype)


def evaluate_columns(
    expr: Expr, columns: Sequence[Array], rows: int, ranges: Sequence[tuple[float, float]]
) -> tuple[Array, Array]:
    """The formula's values, and each column's count of values outside its range.

    Many rows are shared among threads, as many as `NUMBA_NUM_THREADS` allows.
    """
    columns = [np.require(column, np.float64, "A") for column in columns]
    if any(column.shape != (rows,) for column in columns):
        raise ValueError(f"each column must have {rows} rows")
    tape, constants = compile_tape(expr)
    tape, out = _inputs_first(tape, len(columns)), np.empty(rows)

    def evaluate_span(span: tuple[int, int]) -> Array:
        parts, outside = [column[slice(*span)] for column in columns], np.zeros(len(columns), int)
        layout = [
            (p.ctypes.data, p.strides[0] // 8, *r) for p, r in zip(parts, ranges, strict=True)
        ]
        scratch = aligned_zeros(len(tape), _BLOCK)
        _evaluate_columns(
            tape, constants, np.array(layout, _COLUMN), scratch, outside, out[slice(*span)]
        )
        return outside

    threads = max(min(rows // _ROWS_PER_THREAD, numba.config.NUMBA_NUM_THREADS, _MAX_THREADS), 1)
    first, *others = itertools.pairwise(rows * k // threads for k in range(threads + 1))
    with ThreadPoolExecutor(threads) as pool:
        later = pool.map(evaluate_span, others)
        return out, sum(later, evaluate_span(first))
