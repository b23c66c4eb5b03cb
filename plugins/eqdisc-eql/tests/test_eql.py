import numpy as np
import pytest

import eqdisc
from eqdisc import testing
from eqdisc.expr import Var, parse
from eqdisc.numerics import evaluate

eql = pytest.importorskip("eqdisc_eql")


@pytest.mark.parametrize("check", testing.REGRESSOR_CHECKS)
def test_conformance(check):
    check(eql.EquationLearner(steps=1000))


def test_importing_loads_no_backend():
    testing.check_import_is_light("eqdisc_eql")


def test_the_worked_example_in_any_units(worked_example):
    X, y = worked_example
    budget = {"method": "eql", "time_limit": None, "max_evaluations": 30_000}
    result = eqdisc.discover(X, y, **budget)
    assert str(result.best) == "x0**2 - 0.5*x1**2 + sin(0.5*x0*x1)"
    assert len(result.front) > 1
    assert eqdisc.discover(X * [1e6, 1e-3], 7 * y, **budget).best.loss < 1e-20


@pytest.mark.parametrize(
    ("law", "low", "high"), [("a*b + 0.7*sin(1.3*a)", 1, 3), ("0.1*a*b + sin(0.5*a)", 10, 20)]
)
def test_inputs_that_are_not_centred(law, low, high):
    X = np.random.default_rng(0).uniform(low, high, (500, 2))
    table, y = dict(zip("ab", X.T, strict=True)), evaluate(parse(law, "ab"), X)
    result = eqdisc.discover(table, y, method="eql", time_limit=None, max_evaluations=3000)
    assert str(result.best) == law


def test_a_division():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    y = np.sin(2 * X[:, 0]) / (X[:, 1] ** 2 + 0.5)
    assert (
        eqdisc.discover(X, y, method="eql", time_limit=None, max_evaluations=30_000).best.loss
        < 1e-20
    )


def test_the_formula_that_is_read_out_is_the_network(monkeypatch):
    from eqdisc_eql import network, readout

    monkeypatch.setattr(readout, "_MAX_TERMS", 10_000)
    monkeypatch.setattr(readout, "_SLIGHT", 0)
    rng = np.random.default_rng(0)
    X, batch = (
        rng.normal(size=(40, 2)),
        network.new_batch(2, 2, 1, np.ones(1), np.ones(1, bool), rng),
    )
    batch = batch._replace(layers=[w + rng.uniform(0, 0.1, w.shape) for w in batch.layers])
    layers = [np.asarray(w[0], float) for w in batch.layers]
    expr = readout.read_out(layers, True, [Var(0), Var(1)], X).rescaled(1.0, 0.0)
    assert network.losses(batch, (X, evaluate(expr, X), np.ones(40)))[0] < 1e-10


def test_it_runs_with_jax_in_double_precision(plane):
    import jax

    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        assert str(eqdisc.discover(plane, "y", method="eql", time_limit=None).best) == "2*a - 3*b"
    finally:
        jax.config.update("jax_enable_x64", before)
