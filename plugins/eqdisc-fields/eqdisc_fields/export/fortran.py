"""Fortran 2008. Arrays have the dataset's axes in reverse, as NetCDF gives them, and one level."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eqdisc_fields.export.routine import Combination, Difference, Metric, Routine, Value

WORDS = ("i", "out", "apply_stencil", "cos", "tan", "ieee_value", "ieee_quiet_nan")
_MODULE = "eqdisc_equations"
_WIDTH = 96
_STENCIL = """
  ! Along the middle axis. A period of 0 means open edges.
  pure subroutine apply_stencil(field, out, inner, had, wanted, outer, first, weights, period)
    integer, intent(in) :: inner, had, wanted, outer, first, period
    real(real64), intent(in) :: field(inner, had, outer), weights(:)
    real(real64), intent(out) :: out(inner, wanted, outer)
    integer :: i, k, a, place
    out = 0
    do a = 1, outer
      do i = 1, wanted
        do k = 1, size(weights)
          place = i + first + k - 1
          if (period > 0) place = modulo(place - 1, period) + 1
          if (place < 1 .or. place > had) then
            out(:, i, a) = ieee_value(1.0_real64, ieee_quiet_nan)
          else
            out(:, i, a) = out(:, i, a) + weights(k)*field(:, place, a)
          end if
        end do
      end do
    end do
  end subroutine apply_stencil
"""


def pointwise_options(options: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**options, "module": f"{options.get('module', _MODULE)}_pointwise"}


def source(pointwise: str, routines: Sequence[Routine], options: Mapping[str, Any]) -> str:
    module = options.get("module", _MODULE)
    lines = [
        pointwise,
        f"module {module}",
        "  use, intrinsic :: iso_fortran_env, only: real64",
        "  use, intrinsic :: ieee_arithmetic, only: ieee_value, ieee_quiet_nan",
        f"  use {module}_pointwise",
        "  implicit none",
        "contains",
        _STENCIL,
        *(line for routine in routines for line in _subroutine(routine)),
        f"end module {module}",
    ]
    return "\n".join([*lines, ""])


def _literal(number: float) -> str:
    return f"({number!r}_real64)" if number < 0 else f"{number!r}_real64"


def _shaped(routine: Routine, value: Value) -> str:
    if value.extra is None:
        return value.name
    return f"{value.name}({', '.join(routine.shape(value.extra)[::-1])})"


def _subroutine(routine: Routine) -> list[str]:
    sizes = [size for _, size in sorted(zip(routine.letters, routine.sizes, strict=True))]
    group = [routine.group.name] if routine.group else []
    arguments = [*sizes, *(value.name for value in routine.arguments), *routine.scalars, *group]
    given = [*(_shaped(routine, value) for value in routine.arguments), *routine.scalars]
    arrays = [value for value in routine.steps if value.extra is not None]
    features = [
        f"real({v.name} - 1, real64)" if v is routine.group else v.name for v in routine.features
    ]
    body = [
        f"integer, intent(in) :: {', '.join([*sizes, *group])}",
        f"real(real64), intent(in) :: {', '.join(given)}",
        f"real(real64), intent(out) :: out({', '.join(routine.sizes[::-1])})",
        *(f"real(real64), allocatable :: {v.name}({', '.join(':' * len(sizes))})" for v in arrays),
        *(f"real(real64) :: {value.name}" for value in routine.steps if value.extra is None),
        *["integer :: i"] * any(isinstance(value.origin, Metric) for value in routine.steps),
        *(f"allocate({_shaped(routine, value)})" for value in arrays),
        *(line for value in routine.steps for line in _statements(routine, value)),
        f"out = {routine.pointwise}({', '.join(features)})",
    ]
    comment = [*routine.comment(fastest_first=True), *(f"{name} counts from 1." for name in group)]
    return [
        *(f"  ! {line}" for line in comment),
        _continued(f"pure subroutine {routine.name}({', '.join(arguments)}, out)", "  "),
        *(_continued(line, "    ") for line in body),
        f"  end subroutine {routine.name}\n",
    ]


def _continued(statement: str, indent: str) -> str:
    lines = textwrap.wrap(statement, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return indent + f" &\n{indent}    ".join(lines)


def _statements(routine: Routine, value: Value) -> Iterator[str]:
    shape = routine.shape(value.extra) if value.extra is not None else []
    match value.origin:
        case Difference(field, axis, first, weights, order, period, _):
            inner, outer = ("*".join(own) or "1" for own in (shape[axis + 1 :], shape[:axis]))
            sizes = f"{inner}, {routine.shape(field.extra or ())[axis]}, {shape[axis]}, {outer}"
            scaled = f"[{', '.join(map(_literal, weights))}]/{routine.spacings[axis]}**{order}"
            turn = 0 if period is None else routine.shape([period] * len(shape))[axis]
            arrays = f"{field.name}, {value.name}"
            yield f"call apply_stencil({arrays}, {sizes}, {first}, {scaled}, {turn})"
        case Combination(operator, parts):
            yield f"{value.name} = {f' {operator.strip()} '.join(part.name for part in parts)}"
        case Metric() as metric:
            row = ", ".join("i" if letter == "y" else ":" for letter in routine.letters[::-1])
            yield f"do i = 1, {shape[routine.letters.index('y')]}"
            yield f"  {value.name}({row}) = {routine.metric(metric, 'i - 1', _literal)}"
            yield "end do"
        case float(number):
            yield f"{value.name} = {_literal(number)}"
