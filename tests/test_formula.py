"""Fitting a given formula, and the error bars on it."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import eqdisc


@pytest.fixture
def decay():
    x = np.linspace(50, 125, 40)
    y = 0.0056 * np.exp(6181 / (x + 345))
    return pd.DataFrame(
        {"x": x, "y": y + np.random.default_rng(0).normal(0, 2, 40), "site": "north"}
    )


def test_no_starting_values_are_needed(decay):
    fitted = eqdisc.fit_formula("a*exp(b/(x + c))", decay, "y")
    values, covariance = curve_fit(
        lambda x, a, b, c: a * np.exp(b / (x + c)), decay.x, decay.y, [0.0056, 6181, 345]
    )
    assert fitted.constants == pytest.approx(dict(zip("abc", values, strict=True)), rel=1e-5)
    np.testing.assert_allclose(fitted.covariance, covariance, rtol=1e-3)
    assert fitted.form == "a*exp(b/(c + x))"
    np.testing.assert_allclose(
        eval(str(fitted), {"exp": np.exp, "x": decay.x}), fitted.predict(decay), rtol=1e-12
    )


def test_starts_bounds_and_fixed_values():
    x = np.arange(30.0)
    data = {"x": x, "y": 2 * np.sin(0.7 * x)}
    assert eqdisc.fit_formula("a*sin(w*x)", data, "y").constants == pytest.approx(
        {"a": 2, "w": 0.7}
    )
    aliased = eqdisc.fit_formula("a*sin(w*x)", data, "y", start={"w": 6.98})
    assert aliased.constants["w"] == pytest.approx(0.7 + 2 * np.pi)
    held = eqdisc.fit_formula("a*sin(w*x)", data, "y", bounds={"a": (0, 1.5)}, fix={"w": 0.7})
    assert (held.constants, held.standard_errors) == ({"a": 1.5, "w": 0.7}, {})


def test_refit_fixes_frees_and_drops(plane):
    best = eqdisc.discover(plane.assign(y=plane.y + 0.123), "y").best
    assert best.form == "c0*a + c1*b + c2"
    other = plane.assign(y=2.5 * plane.a - 3 * plane.b + 7)
    assert best.refit(other, free=["c0"]).constants == pytest.approx({"c0": 2.5, "c1": -3, "c2": 7})
    assert str(best.refit(other, fix={"c1": 4}, drop=["c2"])) == "2*a + 4*b"
    with pytest.raises(eqdisc.OptionError, match="no constant 'k'"):
        best.refit(other, drop=["k"])


def test_only_the_constants_that_differ_go_by_group(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 3, 90), "site": np.repeat(["p", "q", "r"], 30)})
    truth = frame.site.map({"p": 1, "q": 2, "r": 5}) * np.exp(-0.8 * frame.x)
    fitted = eqdisc.fit_formula(
        "a*exp(k*x)", frame, truth + rng.normal(0, 0.005, 90), groups="site"
    )
    assert fitted.constants == pytest.approx({"a_0": 1, "a_1": 2, "a_2": 5, "k": -0.8}, abs=0.02)
    fitted.save(tmp_path / "m.json")
    np.testing.assert_allclose(
        eqdisc.load(tmp_path / "m.json").predict(frame[40:]), truth[40:], atol=0.02
    )
    with pytest.raises(eqdisc.DataError, match="no group 's'"):
        fitted.predict(frame.assign(site="s"))


def test_intervals_cover_the_truth():
    rng, x = np.random.default_rng(0), np.linspace(0, 4, 15)
    truth, hits = 3 * np.exp(-0.6 * x), []
    for _ in range(300):
        fitted = eqdisc.fit_formula(
            "a*exp(k*x0)", x, truth + rng.normal(0, 0.1, 15), start={"k": -1}
        )
        for noise in (False, True):
            low, high = fitted.predict_interval(x, noise=noise)
            wanted = truth + noise * rng.normal(0, 0.1, 15)
            hits.append(np.mean((low < wanted) & (wanted < high)))
    assert np.reshape(hits, (-1, 2)).mean(axis=0) == pytest.approx([0.95, 0.95], abs=0.025)


def test_known_errors_give_chi_squared(decay):
    fitted = eqdisc.fit_formula("a*exp(b/(x + c))", decay, "y", y_error=4.0)
    assert fitted.reduced_chi_squared == pytest.approx(fitted.loss * 40 / 16 / 37)
    plain = eqdisc.fit_formula("a*exp(b/(x + c))", decay, "y")
    np.testing.assert_allclose(
        fitted.covariance * fitted.reduced_chi_squared, plain.covariance, rtol=1e-3
    )


def test_rounding_keeps_the_fit(decay):
    fitted = eqdisc.fit_formula("a*exp(b/(x + c))", decay, "y")
    short = fitted.rounded()
    assert len(str(short)) < len(str(fitted)) - 20
    assert np.mean((short.predict(decay) - decay.y) ** 2) < 1.01 * fitted.loss


def test_rows_outside_the_fitted_range_are_noted(decay):
    with pytest.warns(eqdisc.ExtrapolationWarning, match=r"1 in 'x' \(50 to 125\)"):
        eqdisc.fit_formula("a*x", decay, "y").predict({"x": [60, 200]})


def test_a_bootstrap_counts_forms_and_terms(plane):
    noisy = plane.assign(y=plane.y + np.random.default_rng(1).normal(0, 0.3, 200))
    shares = eqdisc.bootstrap(noisy, "y", resamples=8, method="lasso", library="polynomial")
    assert shares.terms["c*a"] == shares.terms["c*b"] == 1
    assert next(iter(shares.forms)) == "c*a + c*b"


def test_a_formula_finds_its_columns_in_another_letter_case(plane):
    for table in (plane.rename(columns=str.upper), plane.rename(columns={"a": "A1"})):
        formula = "k*a + m*b" if "A" in table else "k*a1 + m*b"
        assert eqdisc.fit_formula(formula, table, "y").constants == pytest.approx({"k": 2, "m": -3})
    assert eqdisc.fit_formula("A*a + B*b", plane, "y").constants == pytest.approx({"A": 2, "B": -3})
    with pytest.raises(eqdisc.FormulaError, match="'B' may mean the column 'b'"):
        eqdisc.fit_formula("k*a + m*B", plane, "y")
