import numpy as np
import pytest
from eqdisc_feynman import Feynman
from eqdisc_feynman.pieces import Splitter
from eqdisc_feynman.surrogate import Surrogate

import eqdisc
from eqdisc import testing
from eqdisc.expr import Var, parse
from eqdisc.numerics import evaluate

X = np.random.default_rng(0).uniform(1, 3, (500, 4))
TABLE = dict(zip("abcd", X.T, strict=True))


def rows(text, noise=0.0):
    y = evaluate(parse(text, "abcd"), X) * np.random.default_rng(1).normal(1, noise, len(X))
    return eqdisc.Rows(X, y, np.ones(len(X)))


@pytest.mark.parametrize("check", testing.REGRESSOR_CHECKS)
def test_conformance(check):
    check(Feynman())


def test_importing_loads_no_backend():
    testing.check_import_is_light("eqdisc_feynman")


@pytest.mark.parametrize(
    ("text", "noise", "pieces"),
    [
        ("exp(a/b)*sin(c)", 0, "f1(a/b)*f2(c)"),
        ("sin(a*b) + exp(c)*log(d + 1)", 0, "f1(a*b) + f2(c)*f3(d) + c"),
        ("tanh((a**2 + b**2 + c**2)/20)*exp(d)", 0, "f1(a**2 + b**2 + c**2)*f2(d)"),
        ("a**b + a", 0, "f1(a, b)"),
        ("exp(a/b)*(2 + sin(2*c))", 0.01, "f1(a/b)*f2(c)"),
    ],
)
def test_the_law_comes_apart_where_it_should(text, noise, pieces):
    with np.errstate(all="ignore"):
        surrogate = Surrogate.fit(rows(text, noise), eqdisc.Run(eqdisc.Registry()))
        piece = Splitter(surrogate, X).split([*map(Var, range(4))], X[0])
    assert piece.describe("abcd") == pieces


def test_the_surrogates_gradients_are_those_of_its_values():
    surrogate = Surrogate.fit(rows("a*sin(3*b) - c"), eqdisc.Run(eqdisc.Registry()))
    for i, step in enumerate(1e-6 * np.eye(4)):
        differences = (surrogate(X + step)[0] - surrogate(X - step)[0]) / 2e-6
        np.testing.assert_allclose(surrogate(X)[1][..., i], differences, atol=1e-5)


@pytest.mark.parametrize("leaves", ["hybrid", "gplearn", "stepwise"])
def test_any_regressor_solves_the_leaves(leaves):
    budget = {"time_limit": None, "max_evaluations": 40_000}
    y = rows("3*a*sin(c)/(b*d**2)").y
    result = eqdisc.discover(TABLE, y, method="feynman", options={"leaves": leaves}, **budget)
    assert str(result.best) == "3*a*sin(c)/(b*d**2)"
    assert result.notes == (f"Decomposition: y = {result.best.details['decomposition']}",)


def test_it_is_not_its_own_leaf():
    with pytest.raises(eqdisc.OptionError, match="another regressor"):
        eqdisc.discover(TABLE, X[:, 0], method=Feynman(leaves="feynman"))
