import numpy as np
import pytest

import eqdisc
from eqdisc import testing

strech = pytest.importorskip("eqdisc_strech")
A, B, C, D = np.random.default_rng(0).uniform(1, 5, (4, 20))
WORK = {"method": "strech", "time_limit": None, "max_evaluations": 60_000}


@pytest.mark.parametrize("check", testing.REGRESSOR_CHECKS)
def test_conformance(check):
    check(strech.Strech(depth=1, max_depth=2))


def test_importing_loads_no_backend():
    testing.check_import_is_light("eqdisc_strech")


@pytest.mark.parametrize(
    ("y", "text"), [(A * B / C, "a*b/c"), (2.5 * A + B, "2.5*a + b"), (A * B - C, "a*b - c")]
)
def test_depth_two_is_recovered_with_a_proof(y, text):
    result = eqdisc.discover({"a": A, "b": B, "c": C}, y, **WORK)
    assert str(result.best) == text
    assert "proved optimal" in result.notes[0]


def test_units_do_not_change_the_tree():
    best = eqdisc.discover({"a": 1e9 * A, "b": B, "c": 1e-7 * C}, A * B + C, **WORK).best
    assert (best.loss < 1e-20, best.details["depth"]) == (True, 2)


def test_sequential_construction_passes_the_depth_of_the_whole_search():
    table, options = {"a": A, "b": B, "c": C, "d": D}, {"depth": 1}
    result = eqdisc.discover(table, A * B * C + D, options=options, **WORK)
    assert str(result.best) == "a*b*c + d"
    assert result.best.details["depth"] >= 3
    assert result.notes[0].startswith("Sequential construction")


def test_with_noise_it_gives_a_proof_or_the_gap():
    table, y = {"a": A, "b": B}, A * B * np.random.default_rng(1).normal(1, 0.01, 20)
    proved = eqdisc.discover(table, y, options={"depth": 1, "max_depth": 1}, **WORK)
    assert proved.notes == ("The best tree up to depth 1 is proved optimal for that depth.",)
    hurried = eqdisc.discover(table, y, **WORK | {"max_evaluations": 100})
    assert "the gap to the least possible error is" in hurried.notes[0]
    assert proved.best.form == hurried.best.form == "a*b"
