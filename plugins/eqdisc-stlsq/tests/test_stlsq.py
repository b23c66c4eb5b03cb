import pytest
from eqdisc_stlsq import Frols, Sr3, Ssr, Stlsq

import eqdisc
from eqdisc.testing import REGRESSOR_CHECKS


@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
@pytest.mark.parametrize("method", [Stlsq, Sr3, Ssr, Frols])
def test_conformance(method, check):
    check(method(library="polynomial"))


@pytest.mark.parametrize("method", ["stlsq", "sr3", "ssr", "frols"])
def test_the_worked_example(halved_example, method):
    assert (
        str(eqdisc.discover(halved_example, "y", method=method).best)
        == "x0**2 - 2*x1h**2 + sin(x0*x1h)"
    )


def test_a_given_threshold_acts_on_unscaled_coefficients(plane):
    frame = plane.assign(b=100 * plane.b)
    for threshold, names in [(0.01, {"a", "b"}), (0.1, {"a"})]:
        best = eqdisc.discover(
            frame, "y", method=Stlsq(threshold=threshold), library="identity"
        ).best
        assert set(map(str, best.sympy().free_symbols)) == names


@pytest.mark.parametrize("method", ["stlsq", "sr3", "ssr", "frols"])
@pytest.mark.parametrize(("inputs", "law"), [("a", "2*a + 1"), ("abc", "2*a - 3*b + 4*c")])
def test_a_law_that_needs_every_term(plane, method, inputs, law):
    result = eqdisc.discover(plane[[*inputs]], plane.eval(law), method=method, library="identity")
    assert str(result.best) == law
