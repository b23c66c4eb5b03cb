import numpy as np
import pytest
from eqdisc_lasso import Lasso, LeastSquares, Stepwise
from sklearn import linear_model

import eqdisc
from eqdisc.testing import REGRESSOR_CHECKS


@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
@pytest.mark.parametrize("method", [Lasso(), LeastSquares(), Stepwise()])
def test_conformance(method, check):
    check(method)


@pytest.mark.parametrize("method", ["lasso", "ols", "stepwise"])
def test_the_worked_example(halved_example, method):
    assert (
        str(eqdisc.discover(halved_example, "y", method=method).best)
        == "x0**2 - 2*x1h**2 + sin(x0*x1h)"
    )


def test_a_given_penalty_is_scikit_learns(plane):
    X = plane[["a", "b", "c"]] * [1, 30, 0.1]
    best = eqdisc.discover(
        X, plane.y + 5, method=Lasso(alpha=0.3, library="identity"), polish=False
    ).best
    np.testing.assert_allclose(
        best.predict(X), linear_model.Lasso(0.3).fit(X, plane.y + 5).predict(X), atol=1e-3
    )


def test_a_penalty_that_keeps_nothing_is_an_error(plane):
    with pytest.raises(eqdisc.MethodError, match="removed every term"):
        eqdisc.discover(plane, "y", method=Lasso(alpha=1e6))
