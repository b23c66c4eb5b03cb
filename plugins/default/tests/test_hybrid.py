import numpy as np
import pytest

import eqdisc
from eqdisc.expr import complexity, free_constants, parse
from eqdisc.numerics import evaluate
from eqdisc.testing import REGRESSOR_CHECKS
from eqdisc_hybrid import Hybrid

PATIENT = {"time_limit": 100, "max_evaluations": 300_000}


def sample(text, rows=500, low=0.5, high=3):
    X = np.random.default_rng(0).uniform(low, high, (rows, 3))
    return X, evaluate(parse(text, "abc"), X)


@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
def test_conformance(check):
    check(Hybrid())


def test_the_worked_example(worked_example):
    assert str(eqdisc.discover(*worked_example).best) == "x0**2 - 0.5*x1**2 + sin(0.5*x0*x1)"


@pytest.mark.parametrize(
    "text",
    [
        "a**1.37*b/c**2",
        "a/(4*pi*(b + c))",
        "a/(exp(b/c) - 1)",
        "sin(1.3*a + 0.7*b)*log(c + 2.1)",
        "a*tanh(b*c)",
    ],
)
def test_laws_are_recovered_and_tidy(text):
    best = eqdisc.discover(*sample(text), **PATIENT).best
    assert best.loss < 1e-24
    assert best.complexity <= complexity(parse(text, "abc")) + len(free_constants(best.expr)) + 1


@pytest.mark.parametrize(
    "text",
    [
        "where(a > 2.2, 3*b, 0.5*b)",
        "where(a*b > 2, c, 0)",
        "min(a**2, 2.5*b)",
        "max(min(0.7*a - 0.2*b, 1), 0)",
        "where(a < 1, 0, min(a**3*b, 20))",
    ],
)
def test_thresholds_are_found(text):
    best = eqdisc.discover(*sample(text), **PATIENT).best
    assert best.loss < 1e-24
    assert best.complexity <= complexity(parse(text, "abc")) + len(free_constants(best.expr)) + 2
    assert str(best).count("where") == text.count("where")


@pytest.mark.parametrize(
    ("text", "jumps"), [("where(a > 1.7, 2*b, b)", True), ("2*max(a, 1.7)", False)]
)
def test_under_noise_an_answer_jumps_only_if_the_data_do(text, jumps):
    X, y = sample(text)
    noise = np.random.default_rng(1).normal(0, 0.03, len(y))
    best = eqdisc.discover(X, y + noise, max_evaluations=8000, time_limit=100).best
    assert ("where" in str(best)) == jumps
    assert np.abs(best.predict(X) - y).max() < 0.02


@pytest.mark.parametrize(
    ("operator", "text"),
    [
        ("atan", "atan(2.3*a/b)"),
        ("erf", "b*erf(0.4*a)"),
        ("tan", "tan(0.3*a)/b"),
        ("min", "min(a, 1.4)*b"),
        ("pow", "a**b"),
    ],
)
def test_an_operator_that_is_named_is_searched(operator, text):
    best = eqdisc.discover(*sample(text), operators=["div", operator], **PATIENT).best
    assert best.loss < 1e-24
    assert best.complexity <= complexity(parse(text, "abc")) + 2


def test_units_do_not_change_the_form():
    X, y = sample("a*exp(-1.7*b/c)")
    assert (
        str(eqdisc.discover(X * [1e-20, 1e9, 1e3], 1.1e12 * y, **PATIENT).best)
        == "1.1e+32*x0*exp(-1.7e-06*x1/x2)"
    )


def test_noise_and_outliers():
    X, y = sample("2.37*a*sqrt(b)")
    y += np.random.default_rng(1).normal(0, 0.05, len(y)) + 50 * (np.arange(len(y)) < 10)
    result = eqdisc.discover(X, y, **PATIENT)
    assert result.best.form == "c0*x0*x1**c1"
    assert result.best.constants == pytest.approx({"c0": 2.37, "c1": 0.5}, rel=2e-3)
    assert result.origin["evaluations"] < PATIENT["max_evaluations"] / 2, "it should stop by itself"


def test_a_fast_cycle_on_a_trend():
    t = np.linspace(1950, 2020, 800)
    y = 0.9 * (t - 1900) + 2.7 * np.sin(6.1 * t + 1)
    assert eqdisc.discover(t, y, **PATIENT).best.loss < 1e-16


@pytest.mark.parametrize("rows", [20, 400])
def test_pure_noise_gives_a_constant(rows):
    X = np.random.default_rng(2).normal(size=(rows, 3))
    assert eqdisc.discover(X[:, :2], X[:, 2] + 5, **PATIENT).best.complexity <= 2


def test_threads_and_the_order_of_rows_change_nothing():
    X, y = sample("sin(3*a*cos(b + c**2))/(1 + b)")
    one = eqdisc.discover(X, y, max_evaluations=9000, time_limit=None)
    assert (
        one.front
        == eqdisc.discover(X[::-1], y[::-1], max_evaluations=9000, time_limit=None, n_jobs=3).front
    )


def test_an_exponential_of_kelvins_is_not_a_steep_power():
    rng = np.random.default_rng(0)
    T, wind = rng.uniform(270, 305, 300), rng.uniform(1, 12, 300)
    y = wind * np.exp(0.06 * (T - 273.15)) * rng.normal(1, 0.01, 300)
    best = eqdisc.discover({"T": T, "wind": wind}, y, time_limit=None, max_evaluations=4000).best
    assert "exp(" in str(best)
    assert "**" not in str(best)
