"""Python, on numpy or JAX. Arrays may have leading axes, of which the groups' is the first."""

from collections.abc import Mapping, Sequence
from typing import Any

from eqdisc_fields.export.routine import Combination, Difference, Metric, Routine, Value

WORDS = ("shape",)
_STENCIL = """
def _stencil(field, axis, size, first, weights, period):
    total, count = 0.0, field.shape[axis]
    for k, weight in enumerate(weights):
        places = {np}.arange(size) + first + k
        inside = ((places >= 0) & (places < count)) | bool(period)
        scale = {np}.where(inside, weight, {np}.nan).reshape(-1, *[1] * (-1 - axis))
        total = total + scale * {np}.take(field, places % (period or count), axis)
    return total
"""
_SPECTRAL = """
def _spectral(field, axis, size, order, shift, period):
    waves = 2j * {np}.pi * {np}.fft.rfftfreq(period).reshape(-1, *[1] * (-1 - axis))
    spectrum = {np}.fft.rfft(field, period, axis) * waves**order * {np}.exp(waves * shift)
    return {np}.take({np}.fft.irfft(spectrum, period, axis), {np}.arange(size) % period, axis)
"""


def pointwise_options(options: Mapping[str, Any]) -> Mapping[str, Any]:
    return options


def source(pointwise: str, routines: Sequence[Routine], options: Mapping[str, Any]) -> str:
    np = "jnp" if options.get("jax") else "np"
    helper = _SPECTRAL if routines[0].is_spectral else _STENCIL
    functions = ("\n".join(["", *_function(routine, np), ""]) for routine in routines)
    return "\n".join([pointwise, helper.format(np=np), *functions])


def _function(routine: Routine, np: str) -> list[str]:
    given, count = [value.name for value in routine.arguments], len(routine.sizes)
    arguments = [*given, *routine.scalars, *(f"{name}=None" for name in routine.unused)]
    body = [f"{name} = {np}.asarray({name}, dtype=float)" for name in given]
    if gridded := next((value for value in routine.arguments if value.extra is not None), None):
        for axis, (size, more) in enumerate(zip(routine.sizes, gridded.extra or (), strict=True)):
            body.append(
                f"{size} = {gridded.name}.shape[{axis - count}]" + f" - {more}" * bool(more)
            )
    if routine.group:
        ones = f"*[1] * ({gridded.name}.ndim - 1)" if gridded else ", ".join("1" * count)
        body.append(f"{routine.group.name} = {np}.arange({routine.groups}).reshape(-1, {ones})")
    body += [f"{value.name} = {_formula(routine, value, np)}" for value in routine.steps]
    body.append(f"return {routine.pointwise}({', '.join(v.name for v in routine.features)})")
    head = [
        *(f"# {line}" for line in routine.comment()),
        f"def {routine.name}({', '.join(arguments)}):",
    ]
    return [*head, *(f"    {line}" for line in body)]


def _formula(routine: Routine, value: Value, np: str) -> str:
    shape = routine.shape(value.extra) if value.extra is not None else []
    match value.origin:
        case Combination(operator, parts):
            return operator.join(part.name for part in parts)
        case Metric() as metric:
            axis = routine.letters.index("y")
            rows = f"{np}.arange({shape[axis]}).reshape(-1{', 1' * (len(shape) - 1 - axis)})"
            return routine.metric(metric, rows, repr, f"{np}.")
        case Difference(field, axis, first, weights, order, period, shift):
            turn = "None" if period is None else routine.shape([period] * len(shape))[axis]
            call, how = (
                ("_spectral", f"{order}, {shift}")
                if routine.is_spectral
                else ("_stencil", f"{first}, {weights}")
            )
            scale = f" / {routine.spacings[axis]}**{order}" * bool(order)
            return f"{call}({field.name}, {axis - len(shape)}, {shape[axis]}, {how}, {turn}){scale}"
    return repr(value.origin)
