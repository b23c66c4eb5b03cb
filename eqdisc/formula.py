"""Fitting the constants of a formula whose form is given."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.columns import Table
from eqdisc.equation import Equation
from eqdisc.errors import DataError, MethodError, OptionError, suggestion
from eqdisc.finishing import describe
from eqdisc.grouping import share_across_groups
from eqdisc.intake import Roles, read_data
from eqdisc.judging import Judge
from eqdisc.numerics import NoiseModel, fit_from_anywhere, watch_compilation
from eqdisc.surveying import read_anywhere
from eqdisc.sweeping import fit_on_all_rows, mean_squared_errors

Bounds = Mapping[str, tuple[float | None, float | None]]


def fit_formula(
    formula: str,
    X: Any,
    y: Any = None,
    *,
    start: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    fix: Mapping[str, float] | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    groups: Any = None,
    units: Mapping[str, str] | None = None,
    random_state: int = 0,
) -> Equation:
    """The least-squares fit of a formula. Names that are not columns or functions are constants.

    `docs/formulas.md` describes each argument.
    """
    table = Table.of(X, units)
    names = [name for name in table.columns if not (isinstance(y, str) and name == table.find(y))]
    form = ex.parse(formula, names, constants=True)
    if isinstance(y, str) and table.find(y) in ex.named_constants(form):
        raise OptionError(f"the formula uses the target, {table.find(y)!r}")
    start = _checked(start, form)
    form = _changed(form, {name: ex.Const(value, True, name) for name, value in start.items()})
    form = _changed(form, {k: ex.Const(v, False, k) for k, v in _checked(fix, form).items()})
    data = {"sample_weight": sample_weight, "y_error": y_error, "groups": groups}
    return _fit(form, names, table, y, data, bounds, frozenset(start), 1.0, random_state)


def refit(
    equation: Equation,
    X: Any,
    y: Any,
    fix: Mapping[str, float] | Collection[str],
    free: Collection[str],
    drop: Collection[str],
    bounds: Bounds | None,
    data: dict[str, Any],
) -> Equation:
    """See `Equation.refit`."""
    schema, form = equation.schema, ex.name_constants(equation.expr, equation.schema.names)
    slots = ex.named_constants(form)
    _checked(dict.fromkeys([*fix, *free, *drop], 0.0), form)
    values = fix if isinstance(fix, Mapping) else {name: slots[name].value for name in fix}
    changes = {name: ex.Const(slots[name].value, True, name) for name in free}
    changes |= {name: ex.Const(value, False, name) for name, value in values.items()}
    form = _changed(form, changes | dict.fromkeys(drop, ex.Const(0)))
    table = Table.of(X, None).conformed_to(schema, ex.inputs_of(form))
    if any(schema.inputs[i].labels for i in ex.inputs_of(form)):
        raise OptionError(
            "this equation has constants by group: give its form to fit_formula with groups"
        )
    target = schema.target.name if y is None else y
    return _fit(form, schema.names, table, target, data, bounds, frozenset(), 0.1, 0)


def _checked(values: Mapping[str, Any] | None, form: ex.Expr) -> dict[str, Any]:
    known = ex.named_constants(form)
    for name, value in (values or {}).items():
        if name not in known:
            raise OptionError(f"the formula has no constant {name!r}.{suggestion(name, known)}")
        is_finite = isinstance(value, Real) and math.isfinite(value)
        if not (is_finite or isinstance(value, tuple | list)):
            raise OptionError(f"the value of {name} must be a finite number, not {value!r}")
    return dict(values or {})


def _changed(form: ex.Expr, constants: Mapping[str, ex.Const]) -> ex.Expr:
    return ex.map_leaves(form, lambda x: constants.get(x.name, x) if isinstance(x, ex.Const) else x)


def _limits(bounds: Bounds | None, form: ex.Expr) -> dict[str, tuple[float, float]]:
    limits = {}
    for name, pair in _checked(bounds, form).items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise OptionError(f"the bounds of {name} must be a pair, low and high")
        limits[name] = (
            -math.inf if pair[0] is None else pair[0],
            math.inf if pair[1] is None else pair[1],
        )
        if not limits[name][0] <= limits[name][1]:
            raise OptionError(f"the low bound of {name} is above the high one")
    return limits


def _fit(
    form: ex.Expr,
    names: list[str],
    table: Table,
    y: Any,
    data: dict[str, Any],
    bounds: Bounds | None,
    started: frozenset[str],
    effort: float,
    seed: int,
) -> Equation:
    used = [names[i] for i in ex.inputs_of(form)]
    used = used if table.named else names  # an array's columns keep their positions
    if bounds and data["groups"] is not None:
        raise OptionError("bounds cannot be combined with groups")
    roles = Roles.of(table, y, **data, only=used)
    intake = (read_data if bounds else read_anywhere)(roles, table.units)
    problem, schema = intake.problem, intake.schema
    form = ex.substitute(
        form, [ex.Var(problem.schema.names.index(n) if n in used else 0) for n in names]
    )
    if (slots := len(ex.free_constants(form))) > problem.n_rows:
        raise DataError(f"{slots} constants cannot be fitted to {problem.n_rows} rows")
    judge = attrs.evolve(Judge.of(problem, problem.n_rows), noise=NoiseModel(sigma=problem.sigma))
    with watch_compilation(lambda _: None), np.errstate(all="ignore"):
        limits = _limits(bounds, form)
        fit = fit_from_anywhere(
            form, *judge.rows, bounds=limits, keep=started, effort=effort, seed=seed
        )
        grouped = data["groups"] is not None
        candidate = (
            share_across_groups(fit.expr, judge, 0.1) if grouped else judge.measure(fit.expr)
        )
        if candidate and problem.in_parts:
            candidate = fit_on_all_rows(candidate, problem)
        if candidate is None:
            raise MethodError(
                "no constants were found for which the formula is finite on every row"
            )
        (loss,) = mean_squared_errors([candidate.expr], problem)
        equation = describe(candidate.expr, candidate, problem, schema, loss)
    return attrs.evolve(equation, details={"notes": intake.notes} if intake.notes else {})
