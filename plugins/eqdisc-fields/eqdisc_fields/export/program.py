"""A whole source file: the renderer's function of the features, and a routine that feeds it."""

from collections.abc import Mapping
from typing import Any

import attrs

import eqdisc
from eqdisc import OptionError
from eqdisc.expr import inputs_of
from eqdisc_fields.export import c, fortran, python
from eqdisc_fields.export.routine import Identifiers, Routine

_LANGUAGES: Mapping[str, Any] = frozendict(python=python, c=c, fortran=fortran)


def with_stencils(model: eqdisc.Model, format: object, options: Mapping[str, Any]) -> str:
    if not isinstance(format, str) or format not in _LANGUAGES:
        raise OptionError(f"stencils can be written in {', '.join(_LANGUAGES)}, not {format!r}")
    if options.get("constants"):
        raise OptionError("with stencils, the constants cannot be arguments")
    language, prefix = _LANGUAGES[format], options.get("name")
    renderer = eqdisc.default_registry().renderers.build(format)
    module = options.get("module", "eqdisc_equations")
    reserved = [*getattr(renderer, "reserved", ()), *language.WORDS, module]
    targets = [equation.schema.target.name for equation in model.equations]
    if prefix:
        targets = [f"{prefix}_{name}" for name in targets] if len(targets) > 1 else [prefix]
    public = Identifiers(reserved, format == "fortran")
    names = [(name := public.claim(own), public.claim(f"at_point_{name}")) for own in targets]
    taken = [*reserved, *(name for pair in names for name in pair)]
    routines = [
        Routine.of(equation, *pair, Identifiers(taken, format == "fortran"))
        for equation, pair in zip(model.equations, names, strict=True)
    ]
    if format != "python" and routines[0].is_spectral:
        raise OptionError("spectral derivatives can be written only in python")
    # The targets may have different inputs, and a model's equations must share theirs.
    inputs = {v.name: v for equation in model.equations for v in equation.schema.inputs}
    pointwise, fed = [], []
    for equation, routine in zip(model.equations, routines, strict=True):
        schema = eqdisc.Schema(tuple(inputs.values()), eqdisc.Variable(routine.pointwise))
        expr = equation.schema.reindex(equation.expr, schema)
        pointwise.append(eqdisc.Equation(expr, schema, equation.loss))
        used = [equation.schema.names[i] for i in inputs_of(equation.expr)]
        features = dict(zip(used, routine.features, strict=True))
        fed.append(attrs.evolve(routine, features=[features[n] for n in inputs if n in features]))
    own = language.pointwise_options({k: v for k, v in options.items() if k != "name"})
    return str(language.source(eqdisc.Model(tuple(pointwise)).render(format, **own), fed, options))
