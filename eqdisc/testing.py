"""The conformance kit: small named checks that every plugin of a kind should pass.

@pytest.mark.parametrize("check", eqdisc.testing.REGRESSOR_CHECKS)
def test_conformance(check):
    check(MyRegressor())
"""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from eqdisc.api.discovery import discover
from eqdisc.data.likelihood import NoiseModel
from eqdisc.data.problem import Problem
from eqdisc.errors import FormulaError
from eqdisc.expr import OPERATORS, Call, Const, Expr, Var, call, inputs_of, parse
from eqdisc.numerics import evaluate, watch_compilation
from eqdisc.options import option_fields
from eqdisc.plugin.protocols import Capability, FeatureLibrary, Proposal, Renderer, capabilities
from eqdisc.plugin.run import Run
from eqdisc.records.schema import Schema, Variable
from eqdisc.result import Equation, Model, Result
from eqdisc.search.regressor import Regressor, load_backend

HEAVY_MODULES = ("numpy", "scipy", "sympy", "pandas", "sklearn", "numba", "matplotlib", "jax")
AWKWARD_NAMES = ("a b", "a_b", "T", "t", "θ", "lambda", "RH %", "sin", "pi", "int", "end", "np")
# Seconds past its limit that a regressor may take: if it never looks at the clock, and if it does.
_BLIND_OVERRUN, _OVERRUN = 1.5, 15.0
_ABC = Schema(tuple(map(Variable, "abc")))


class _Recorder:
    """Stands round a regressor, and keeps what it is given and what it proposes."""

    def __init__(self, regressor: Regressor | None) -> None:
        self.regressor, self.proposed = regressor, list[Expr]()
        self.backend = getattr(regressor, "backend", None)

    def propose(self, problem: Problem, run: Run) -> Iterator[Proposal]:
        self.problem, self.registry = problem, run.registry
        for proposal in (
            self.regressor.propose(problem, run) if self.regressor else [Proposal(Var(0))]
        ):
            self.proposed.append(proposal.expr)
            yield proposal


class _WatchedRun(Run):
    was_consulted = False

    @property
    def seconds_left(self) -> float:
        self.was_consulted = True
        return super().seconds_left


def _data(rows: int = 120) -> tuple[Any, Any]:
    X = np.random.default_rng(0).uniform(1, 3, size=(rows, 2))
    return X, 2 * X[:, 0] - 3 * X[:, 1]


def _discover(regressor: Regressor, X: Any, y: Any, **settings: Any) -> Result:
    budget: dict[str, Any] = {"time_limit": 120, "max_evaluations": 3000}
    return discover(X, y, method=regressor, **budget | settings)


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
    (X, y), first, second = _data(), _Recorder(regressor), _Recorder(regressor)
    for recorder in (first, second):
        _discover(recorder, X, y + np.sin(9 * X[:, 0]), random_state=3)
    assert first.proposed == second.proposed, "one seed and max_evaluations must repeat a search"


def check_regressor_stops_on_time(regressor: Regressor) -> None:
    """The host stops listening at the deadline, so here the regressor runs without the host."""
    (X, y), given = _data(), _Recorder(None)
    _discover(given, X, np.sin(99 * y) + y)
    run, paused, finished = _WatchedRun(given.registry), threading.Event(), threading.Event()
    run.on_pause, run.on_excuse = paused.set, lambda _: paused.clear()  # start-up is off the clock
    run.deadline = time.monotonic() + 1

    def is_late() -> bool:
        slack = _OVERRUN if run.was_consulted else _BLIND_OVERRUN
        return time.monotonic() > run.deadline + slack and not paused.is_set()

    def drain() -> None:
        with watch_compilation(run.excuse, run.on_pause):
            load_backend(regressor, run)
            if not any(is_late() for _ in regressor.propose(given.problem, run)):
                finished.set()

    (worker := threading.Thread(target=drain, daemon=True)).start()
    while worker.is_alive() and not is_late():
        worker.join(0.1)
    assert finished.is_set(), "check run.expired often, and return soon after it is true"


def check_regressor_honours_or_refuses_weights(regressor: Regressor) -> None:
    (X, y), corrupt = _data(300), np.arange(300) % 3 > 0
    spoilt, weights = np.where(corrupt, -y, y), np.where(corrupt, 1e-9, 1.0)
    if Capability.WEIGHTS in capabilities(regressor):  # otherwise the host refuses them
        best = _discover(regressor, X, spoilt, sample_weight=weights, polish=False).best
        assert np.mean((best.predict(X) - y) ** 2) < 0.8 * y.var(), "rows of no weight steered it"


def check_noise_model_leads_a_fit(noise: NoiseModel) -> None:
    """From either side of the data, a least-squares step with its weights must raise it."""
    rng = np.random.default_rng(0)
    draws = {"binary": rng.random(400) < 0.5, "count": rng.poisson(0.5, 400)}
    y = np.array(draws.get(getattr(noise, "support", ""), rng.gamma(25, 0.02, 400)), float)
    for weights in (np.ones(400), 2 * rng.random(400)):
        for start in (0.1, 0.9):
            misfit = noise.misfit(y, np.full(400, start), weights)
            assert np.shape(misfit.weights) == y.shape, "give a weight for each row"
            assert ((misfit.weights >= 0) & (misfit.weights < np.inf)).all(), (
                "a weight is not valid"
            )
            stepped = np.full(400, np.average(y, weights=misfit.weights))
            assert noise.misfit(y, stepped, weights).nats < misfit.nats, "its weights mislead"
    ignored = noise.misfit(y, stepped, np.where(y > y.min(), 1.0, 1e-12)).weights[y == y.min()]
    assert ignored.max() < 1e-3 * misfit.weights.mean(), "its weights must include the rows' own"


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
    exprs = [call(name, *map(Var, range(op.arity or 3))) for name, op in OPERATORS.items()]
    texts = [renderer.render(Model((Equation(e, _ABC),))) for e in [*exprs, Const(1.5, True)]]
    assert all(isinstance(text, str) for text in texts)
    assert len(set(texts)) == len(texts), "two different equations were rendered alike"


def check_renderer_keeps_brackets(renderer: Renderer) -> None:
    """Each pair would read alike without them. Text that eqdisc can parse must keep its value."""
    a, b, c = map(Var, range(3))
    pairs = [
        (Call("mul", (a, b + c)), Call("add", (a * b, c))),
        (Call("mul", (a + b, c)), Call("add", (a, b * c))),
        (a - (b + c), a - b + c),
        (a / (b + c), Call("add", (a / b, c))),
        ((a + b) ** c, Call("add", (a, b**c))),
        ((a * b) ** c, a * b**c),
        (a / (b * c), a * c / b),
    ]
    X = np.array([[1.3, 2.1, 0.7]])
    for pair in pairs:
        texts = [renderer.render(Model((Equation(expr, _ABC),))) for expr in pair]
        assert texts[0] != texts[1], f"{texts[0]} has lost its brackets"
        with suppress(FormulaError):
            read = evaluate(parse(texts[0].rpartition("=")[2], _ABC.names), X)
            assert np.allclose(read, evaluate(pair[0], X)), f"{texts[0]} has another value"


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
NOISE_CHECKS: tuple[Callable[[NoiseModel], None], ...] = (
    check_options_are_frozen_and_explained,
    check_noise_model_leads_a_fit,
)
RENDERER_CHECKS: tuple[Callable[[Renderer], None], ...] = (
    check_options_are_frozen_and_explained,
    check_renderer_knows_every_operator,
    check_renderer_keeps_brackets,
    check_renderer_keeps_names_and_digits_apart,
)
