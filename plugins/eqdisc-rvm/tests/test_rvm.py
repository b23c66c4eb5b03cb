import numpy as np
import pytest
from eqdisc_rvm import RelevanceVectorMachine
from sklearn.linear_model import ARDRegression

import eqdisc
from eqdisc.testing import REGRESSOR_CHECKS


@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
def test_conformance(check):
    check(RelevanceVectorMachine())


def test_the_worked_example(halved_example):
    assert (
        str(eqdisc.discover(halved_example, "y", method="rvm").best)
        == "x0**2 - 2*x1h**2 + sin(x0*x1h)"
    )


def test_means_and_error_bars_match_automatic_relevance_determination():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 8))
    y = X[:, 0] - 0.5 * X[:, 3] + rng.normal(0, 0.3, 300)
    method = RelevanceVectorMachine(library="identity", evidence=1)
    fitted = eqdisc.discover(X, y, method=method, polish=False).front[-1]
    reference = ARDRegression(threshold_lambda=1e8, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), reference.predict(X), atol=0.02)
    errors = [fitted.details["posterior_errors"][name] for name in ("x0", "x3")]
    np.testing.assert_allclose(errors, np.sqrt(np.diag(reference.sigma_))[[0, 3]], rtol=0.02)
