"""Constraints: what each means, fitting under them, and searching with them."""

import numpy as np
import pytest
from scipy.optimize import minimize

import eqdisc
from eqdisc.expr import loosen, parse
from eqdisc.numerics import evaluate, fit_constants
from eqdisc_knowledge.constrained_fit import constrained
from eqdisc_knowledge.constraints import ConstraintReader

QUICK = {"max_evaluations": 12_000, "time_limit": 100}
X = np.random.default_rng(0).uniform(1, 3, (200, 2))
TABLE = {"a": X[:, 0], "b": X[:, 1]}
NOISE = np.random.default_rng(1).normal(size=200)
SCHEMA = eqdisc.Schema(
    (eqdisc.Variable("a", 1, 3), eqdisc.Variable("b", 1, 3)), eqdisc.Variable("flux", 0, 1)
)


def read(*texts):
    return [own for text in texts for own in ConstraintReader(SCHEMA, X).read(text)]


@pytest.mark.parametrize(
    ("text", "obeys", "breaks"),
    [
        ("0 <= flux <= a*b", "a*b - 1", "a + b"),
        ("b >= y", "min(a, b)", "a"),
        ("y >= 0", "sqrt(a - b)", "a - b"),
        ("increasing(a, b)", "a*b", "a/b"),
        ("convex(a)", "b*a + sin(b)", "sqrt(a)"),
        ("concave(a)", "min(a, 2)", "-(a - 1.01)**3"),
        ("y(a=0) = b", "b*exp(a)", "2*exp(a)"),
        ("y(a=0) = 1", "sin(a)/a", "1/a"),
        ("y(a=inf) = 1", "1 - a**-0.1", "1 + 1e-14*a"),
        ("y(a=inf) = 1", "1 + a - (1 + a**2.5)**0.4", "cos(a)"),
        ("y(a=inf) = b", "b*a**5/(7 + a**5)", "a/(7 + a)"),
        ("y(a=-inf) = 0", "b*exp(a)", "exp(-a)"),
    ],
)
def test_what_a_constraint_means(text, obeys, breaks):
    assert all(own.holds(parse(obeys, "ab")) for own in read(text))
    assert not all(own.holds(parse(breaks, "ab")) for own in read(text))


@pytest.mark.parametrize(
    "text", ["y <= c", "rising(a)", "y(a=1) = inf", "y >= log(a - 2)", "a > 0"]
)
def test_a_constraint_that_cannot_be_read_is_refused(text):
    with pytest.raises(eqdisc.OptionError):
        read(text)


def test_the_constrained_fit_is_the_best_that_obeys():
    y = 2 - (X[:, 0] - 2.4) ** 2 + 0.02 * NOISE
    form, a = loosen(parse("a**2 + a + 1", "ab")), X[:, 0]
    found = constrained(
        read("increasing(a)", "y(a=1) = 0"),
        fit_constants(form, X, y),
        lambda expr: fit_constants(expr, X, y, max_passes=1),
    )
    best = minimize(
        lambda c: np.mean((np.polyval(c, a) - y) ** 2),
        np.zeros(3),
        constraints=[
            {"type": "ineq", "fun": lambda c: 6 * c[0] + c[1]},
            {"type": "eq", "fun": np.sum},
        ],
        tol=1e-12,
    )
    assert (
        np.abs(evaluate(found.expr, X) - np.polyval(best.x, a)).max() < 0.005
    )  # it stays a little inside


def test_a_true_constraint_changes_nothing_if_the_pick_obeys_it():
    y = X[:, 0] * np.exp(-0.7 * X[:, 1]) + 0.01 * NOISE
    settings = {"time_limit": None, "method": "hybrid"}
    free = eqdisc.discover(TABLE, y, **settings)
    held = eqdisc.discover(TABLE, y, constraints=["y >= 0", "convex(b)"], **settings)
    assert (held.best.form, held.notes) == (free.best.form, ())
    assert held.origin["evaluations"] <= free.origin["evaluations"]


def test_a_sparse_method_is_fitted_under_a_constraint():
    y = 0.3 * X[:, 0] + 0.05 * NOISE + 0.01
    result = eqdisc.discover(
        TABLE, y, method="ols", library="identity", constraints=["y(a=3, b=1) = 0.9"]
    )
    assert result.predict({"a": [3], "b": [1]}) == pytest.approx(0.9, abs=2e-6)
    assert result.best.loss < 0.003


def test_a_law_that_is_clipped_at_its_bounds():
    y = np.clip(0.7 * X[:, 0] * X[:, 1] - 1.8, 0, 1)
    result = eqdisc.discover(TABLE, y, method="stepwise", constraints=["0 <= y <= 1"])
    assert result.best.loss < 1e-20


@pytest.mark.filterwarnings("ignore::eqdisc.ExtrapolationWarning")
def test_a_limit_holds_far_beyond_the_data():
    a = np.linspace(0.1, 1.2, 50)
    y = a / (1 + a**2.2) ** (1 / 2.2) + 0.02 * NOISE[:50]
    known = ["y <= a", "concave(a)", "y(a=inf) = 1"]
    result = eqdisc.discover({"a": a}, y, constraints=known, **QUICK)
    assert result.predict({"a": [1e5]}) == pytest.approx(1, abs=0.02)
    assert result.best.loss < 0.03**2


@pytest.mark.parametrize("false", ["increasing(a)", "y >= 5", "y(a=2) = 4", "convex(a)"])
def test_only_the_constraint_that_the_data_contradict_is_named(false):
    y = 10 - X[:, 0] ** 2 + 0.1 * NOISE
    result = eqdisc.discover(TABLE, y, method="stepwise", constraints=["y >= 0", false])
    (note,) = (note for note in result.notes if "contradict" in note)
    assert f"constraint {false}:" in note
