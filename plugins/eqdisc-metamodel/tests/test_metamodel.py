import mpmath
import numpy as np
import pandas as pd
import pytest
from eqdisc_metamodel import Metamodel, explain
from eqdisc_metamodel.meijer import CLASSES, GFunction
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import eqdisc
from eqdisc import testing
from eqdisc.expr import parse
from eqdisc.numerics import evaluate


@pytest.mark.parametrize("check", testing.REGRESSOR_CHECKS)
def test_conformance(check):
    check(Metamodel(max_terms=2, starts=1))


def test_importing_loads_no_backend():
    testing.check_import_is_light("eqdisc_metamodel")


@pytest.mark.parametrize("kind", CLASSES)
def test_each_class_is_a_multiple_of_a_meijer_g_function(kind):
    upper, lower, u = (0.7, 1.3)[: kind[0]], (1.6,)[: kind[1]], np.array([0.2, 0.5, 0.9])
    a, b = [[2 - p for p in upper], []], [[1], [2 - q for q in lower]]
    ratios = GFunction(2, 2, 0.8, upper, lower)(u) / [
        float(mpmath.meijerg(a, b, 0.8 * x * x)) for x in u
    ]
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-9)


@pytest.mark.parametrize("text", ["exp(-3*x)", "x/(x + 1)**2", "sin(x)", "log(2*x + 1)", "x**1.5"])
def test_closed_forms_are_recovered(text):
    x = np.random.default_rng(0).uniform(0, 2, (100, 1))
    y = evaluate(parse(text, "x"), x)
    assert str(eqdisc.discover({"x": x[:, 0]}, y, method="metamodel", time_limit=None).best) == text


def test_a_boosted_model_is_explained(worked_example):
    X, y = worked_example
    model = GradientBoostingRegressor(random_state=0).fit(X, y)
    explanation = explain(model, [(-2.5, 2.5)] * 2, time_limit=None, max_evaluations=700)
    fresh = np.random.default_rng(5).uniform(-2.5, 2.5, (3000, 2))
    answers = model.predict(fresh)
    r_squared = 1 - np.mean((explanation.equation.predict(fresh) - answers) ** 2) / answers.var()
    assert r_squared > 0.95
    assert explanation.r_squared == pytest.approx(r_squared, abs=0.01)


@pytest.fixture
def named_model(plane):
    return LinearRegression().fit(plane[["a", "b"]], plane.y)


def test_ranges_are_matched_to_a_models_names(named_model):
    explanation = explain(named_model, {"b": (0, 1), "a": (5, 9)})
    assert explanation.equation.predict(pd.DataFrame({"a": [6], "b": [0.5]})) == pytest.approx(10.5)
    assert explanation.largest_error < 1e-9


@pytest.mark.parametrize("ranges", [{"a": (0, 1)}, [(0, 1)], [(1, 0), (0, 1)], [(0, np.inf)] * 2])
def test_bad_ranges_are_refused(named_model, ranges):
    with pytest.raises(eqdisc.OptionError, match=r"range|low and a high"):
        explain(named_model, ranges)
