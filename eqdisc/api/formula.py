"""`fit_formula`: the constants of a formula whose form is given."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from eqdisc import expr as ex
from eqdisc.columns import Table
from eqdisc.data.likelihood import NoiseModel
from eqdisc.errors import OptionError
from eqdisc.options import split_words
from eqdisc.plugin.registry import Registry
from eqdisc.records.findings import Verdict
from eqdisc.result import Equation
from eqdisc.search.given import Given, Limits, checked_names, with_named


def fit_formula(
    formula: str,
    X: Any,
    y: Any = None,
    *,
    start: Mapping[str, float] | None = None,
    bounds: Limits | None = None,
    fix: Mapping[str, float] | None = None,
    operators: Collection[str] = (),
    sample_weight: Any = None,
    y_error: Any = None,
    x_error: Mapping[str, Any] | None = None,
    noise: str | NoiseModel | None = None,
    groups: Any = None,
    units: Mapping[str, str] | None = None,
    random_state: int = 0,
    registry: Registry | None = None,
) -> Equation:
    """Fit the constants of a formula that you write, and return it as an `Equation`.

    Args:
        formula: Its text. Names that are not columns or functions are its constants.
        start: Starting values by name. No other start is tried for those constants.
        bounds: Limits by name, as in `{"p": (0, None)}`. They cannot be used with `groups`.
        fix: Values by name, at which to hold constants.
        operators: Definitions of functions that the formula calls, such as `"sq(x) = x**2"`.
        noise: A noise model. The default is least squares, unless the data clearly reject that.
        X, y, sample_weight, y_error, x_error, groups, units, random_state, registry: See
            `discover`.
    """
    table = Table.of(X, units, y)
    target = table.find(y) if isinstance(y, str) else None
    names = [name for name in table.columns if name != target]
    form = ex.parse(
        formula, names, constants=True, operators=ex.read_operators(split_words(operators))
    )
    if target in ex.named_constants(form):
        raise OptionError(f"the formula uses the target, {target!r}")
    start, fix = checked_names(start, form), checked_names(fix, form)
    form = with_named(form, {k: ex.Const(v, k not in fix, k) for k, v in (start | fix).items()})
    data = {"sample_weight": sample_weight, "y_error": y_error, "x_error": x_error, "noise": noise}
    arguments = data | {"groups": groups, "bounds": bounds}
    fitted = Given(form, names, frozenset(start)).fit(table, y, arguments, random_state, registry)
    return Equation.of(fitted, registry)


def judge_residual(X: Any, y: Any, predicted: Any) -> Verdict | None:
    """The verdict on any model's predictions of `y`, from an array of the inputs."""
    table = np.column_stack([X, predicted])
    return fit_formula(f"x{table.shape[1] - 1}", table, y).verdict
