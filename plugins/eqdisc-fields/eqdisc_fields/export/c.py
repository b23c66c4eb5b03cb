"""C99. Arrays are flat, with the last axis fastest, and hold one level."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eqdisc_fields.export.routine import Combination, Difference, Metric, Routine, Value

WORDS = (
    "i",
    "out",
    "work",
    "room",
    "apply_stencil",
    "malloc",
    "free",
    "size_t",
    "cos",
    "tan",
    "pow",
    "NULL",
)
_STENCIL = """#include <stdlib.h>

// Along the middle axis of outer*count*inner values. A period of 0 means open edges.
static inline void apply_stencil(const double *field, double *out, size_t outer, int count,
    int size, size_t inner, int first, int width, const double *weights, double scale, int period)
{
    for (size_t a = 0; a < outer; a++)
        for (int i = 0; i < size; i++) {
            double *row = out + (a*size + i)*inner;
            for (size_t b = 0; b < inner; b++) row[b] = 0;
            for (int k = 0; k < width; k++) {
                int place = i + first + k;
                if (period) place = (place%period + period)%period;
                for (size_t b = 0; b < inner; b++)
                    row[b] += place < 0 || place >= count
                        ? NAN : weights[k]/scale*field[(a*count + place)*inner + b];
            }
        }
}
"""


def pointwise_options(options: Mapping[str, Any]) -> Mapping[str, Any]:
    return options


def source(pointwise: str, routines: Sequence[Routine], options: Mapping[str, Any]) -> str:
    return "\n".join([pointwise, _STENCIL, *("\n".join(_function(own)) for own in routines)])


def _function(routine: Routine) -> list[str]:
    arguments = [
        f"int {size}" for _, size in sorted(zip(routine.letters, routine.sizes, strict=True))
    ]
    arguments += [
        f"{'double ' if v.extra is None else 'const double *'}{v.name}" for v in routine.arguments
    ]
    arguments += [f"double {name}" for name in routine.scalars]
    arguments += [f"int {routine.group.name}"] if routine.group else []
    arrays = [value for value in routine.steps if value.extra is not None]
    body = [f"(void){name};" for name in routine.scalars]
    if arrays:
        body += [
            f"const size_t room = {_product(routine.shape([1] * len(routine.sizes)))};",
            f"double *work = malloc({len(arrays)}*room*sizeof(double));",
            "if (work == NULL) return 1;",
            *(f"double *{value.name} = work + {i}*room;" for i, value in enumerate(arrays)),
        ]
    body += [line for value in routine.steps for line in _statements(routine, value)]
    call = f"{routine.pointwise}({', '.join(map(_element, routine.features))})"
    body += [
        _loop(routine.sizes, f"out[i] = {call};"),
        *["free(work);"] * bool(arrays),
        "return 0;",
    ]
    comment = [*routine.comment(), "Returns 0, or 1 if there is no memory."]
    comment += [f"{routine.group.name} counts from 0."] if routine.group else []
    head = f"int {routine.name}({', '.join(arguments)}, double *out)"
    return [
        *(f"// {line}" for line in comment),
        head,
        "{",
        *(f"    {line}" for line in body),
        "}",
        "",
    ]


def _product(sizes: Sequence[str]) -> str:
    return f"(size_t){'*'.join(sizes)}" if sizes else "1"


def _element(value: Value) -> str:
    return value.name if value.extra is None else f"{value.name}[i]"


def _loop(shape: Sequence[str], statement: str) -> str:
    return f"for (size_t i = 0; i < {_product(shape)}; i++) {statement}"


def _statements(routine: Routine, value: Value) -> Iterator[str]:
    shape = routine.shape(value.extra) if value.extra is not None else []
    match value.origin:
        case Difference(field, axis, first, weights, order, period, _):
            count = routine.shape(field.extra or ())[axis]
            turn = 0 if period is None else routine.shape([period] * len(shape))[axis]
            sizes = (
                f"{_product(shape[:axis])}, {count}, {shape[axis]}, {_product(shape[axis + 1 :])}"
            )
            yield f"apply_stencil({field.name}, {value.name}, {sizes}, {first}, {len(weights)},"
            yield f"    (const double[]){{{', '.join(map(repr, weights))}}},"
            yield f"    pow({routine.spacings[axis]}, {order}), {turn});"
            return
        case Combination(operator, parts):
            formula = operator.join(map(_element, parts))
        case Metric() as metric:
            axis = routine.letters.index("y")
            formula = routine.metric(
                metric, f"i/({_product(shape[axis + 1 :])})%{shape[axis]}", repr
            )
        case number:
            formula = repr(number)
    statement = f"{_element(value)} = {formula};"
    yield _loop(shape, statement) if shape else f"const double {statement}"
