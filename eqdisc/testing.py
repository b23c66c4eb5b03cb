"""The conformance kit: small named checks that every plugin of a kind should pass.

@pytest.mark.parametrize("check", eqdisc.testing.REGRESSOR_CHECKS)
def test_conformance(check):
    check(MyRegressor())
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import eqdisc
from eqdisc import Equation, FeatureLibrary, Model, Regressor, Renderer, Schema, Variable
from eqdisc.expr import OPERATORS, Const, Expr, Var, call, inputs_of, parse
from eqdisc.options import option_fields

HEAVY_MODULES = ("numpy", "scipy", "sympy", "pandas", "sklearn", "numba", "matplotlib", "jax")
AWKWARD_NAMES = ("a b", "a_b", "T", "t", "θ", "lambda", "RH %", "sin", "pi", "int", "end", "np")


def _data(rows: int = 120) -> tuple[Any, Any]:
    X = np.random.default_rng(0).uniform(1, 3, size=(rows, 2))
    return X, 2 * X[:, 0] - 3 * X[:, 1]


def _discover(regressor: Regressor, X: Any, y: Any, **settings: Any) -> eqdisc.Result:
    budget: dict[str, Any] = {"time_limit": 120, "max_evaluations": 3000}
    return eqdisc.discover(X, y, method=regressor, **budget | settings)


def check_options_are_frozen_and_explained(plugin: object) -> None:
    assert attrs.has(type(plugin)), "a plugin is an attrs class"
    assert type(plugin).__doc__, "its docstring's first line is shown by `eqdisc plugins`"
    for name, field in option_fields(type(plugin)).items():
        assert field.metadata.get("help"), f"declare {name} with eqdisc.option"
        try:
            setattr(plugin, name, getattr(plugin, name))
        except attrs.exceptions.FrozenError:
            continue
        raise AssertionError("declare the class with @attrs.frozen")


def check_import_is_light(module: str) -> None:
    """An entry-point module is imported for every command, so it must load no heavy library."""
    code = "import importlib, sys; importlib.import_module(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code, module], capture_output=True, text=True, check=True
    )
    heavy = set(HEAVY_MODULES) & set(loaded.stdout.split())
    assert not heavy, f"importing {module} loads {sorted(heavy)}"


def check_regressor_beats_a_constant(regressor: Regressor) -> None:
    X, y = _data()
    before = X.copy(), y.copy()
    result = _discover(regressor, X, y)
    assert result.best.loss < 0.5 * y.var(), f"{result.best} is a poor fit to a plane"
    assert (before[0] == X).all() and (before[1] == y).all(), "the caller's arrays changed"  # noqa: PT018
    assert json.loads(result.to_json())["targets"], "details must be JSON values"


def check_regressor_repeats_with_a_seed(regressor: Regressor) -> None:
    X, y = _data()
    first, second = (
        _discover(regressor, X, y + np.sin(9 * X[:, 0]), random_state=3) for _ in range(2)
    )
    assert first.front == second.front, "one seed and max_evaluations must give one front"


def check_regressor_stops_on_time(regressor: Regressor) -> None:
    X, y = _data()
    _discover(regressor, X, y)  # start-up is not on the clock
    started = time.monotonic()
    _discover(regressor, X, np.sin(99 * y) + y, time_limit=1, max_evaluations=None)
    assert time.monotonic() - started < 30, "return soon after run.expired"


def check_regressor_honours_or_refuses_weights(regressor: Regressor) -> None:
    X, y = _data(200)
    corrupt = np.arange(len(y)) % 2 == 0
    spoilt, weights = np.where(corrupt, -y, y), np.where(corrupt, 1e-9, 1.0)
    try:
        best = _discover(regressor, X, spoilt, sample_weight=weights, polish=False).best
    except eqdisc.OptionError:
        assert "weights" not in getattr(regressor, "supports", ())
        return
    assert np.mean((best.predict(X) - y) ** 2) < 0.8 * y.var(), "rows of no weight steered the fit"


def check_library_counts_its_terms(library: FeatureLibrary) -> None:
    schema = Schema((Variable("x0", 1, 3), Variable("x1", 1, 3)))
    terms = list(library.terms(schema))
    assert 0 < len(terms) <= library.count(schema), "count must bound the number of terms"
    assert terms == list(library.terms(schema)), "terms must come in the same order each time"
    for term in terms:
        assert isinstance(term, Expr), f"{term!r} is not an expression"
        assert inputs_of(term), "a constant is not a term: the intercept is the regressor's"
        assert max(inputs_of(term)) < 2, "a term uses an input that the schema lacks"


def check_renderer_knows_every_operator(renderer: Renderer) -> None:
    schema = Schema((Variable("a"), Variable("b"), Variable("c")))
    exprs = [call(name, *map(Var, range(op.arity or 3))) for name, op in OPERATORS.items()]
    texts = [renderer.render(Model((Equation(e, schema),))) for e in [*exprs, Const(1.5, True)]]
    assert all(isinstance(text, str) for text in texts)
    assert len(set(texts)) == len(texts), "two different equations were rendered alike"


def check_renderer_keeps_names_and_digits_apart(renderer: Renderer) -> None:
    schema = Schema(tuple(map(Variable, AWKWARD_NAMES)))
    exprs: list[Expr] = [Var(i) for i in range(len(AWKWARD_NAMES))]
    exprs += [parse(f"{number}*T", schema.names) for number in ("6.674e-11", "6.674000001e-11")]
    texts = {renderer.render(Model((Equation(expr, schema),))) for expr in exprs}
    assert len(texts) == len(exprs), "two names, or two constants, were rendered alike"


REGRESSOR_CHECKS: tuple[Callable[[Regressor], None], ...] = (
    check_options_are_frozen_and_explained,
    check_regressor_beats_a_constant,
    check_regressor_repeats_with_a_seed,
    check_regressor_stops_on_time,
    check_regressor_honours_or_refuses_weights,
)
LIBRARY_CHECKS: tuple[Callable[[FeatureLibrary], None], ...] = (
    check_options_are_frozen_and_explained,
    check_library_counts_its_terms,
)
RENDERER_CHECKS: tuple[Callable[[Renderer], None], ...] = (
    check_options_are_frozen_and_explained,
    check_renderer_knows_every_operator,
    check_renderer_keeps_names_and_digits_apart,
)
