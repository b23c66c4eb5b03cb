"""Measured data: the equation estimates the mean, and claims no more than the data show."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.signal import lfilter

import eqdisc
from eqdisc import testing
from eqdisc.cli import main
from eqdisc.expr import inputs_of, loosen, parse
from eqdisc.numerics import evaluate
from eqdisc_noise.deviance import Deviance, Variance
from eqdisc_report.plots import plot_fit

BUDGET = {"time_limit": None, "max_evaluations": 3000}
X = np.random.default_rng(0).uniform(0.5, 3, 1200)
MEAN = 0.4 * np.exp(1.1 * X)
DRAWS = {
    "gaussian": lambda rng, m: m + 0.3 * rng.normal(size=m.size),
    "student": lambda rng, m: m + 0.2 * rng.standard_t(2, m.size),
    "gamma": lambda rng, m: m * rng.lognormal(-0.32, 0.8, m.size),
    "poisson": lambda rng, m: rng.poisson(m),
    "tweedie": lambda rng, m: (rng.random(m.size) < 0.3) * rng.exponential(m / 0.3),
}


def red(rng, size):
    return lfilter([np.sqrt(1 - 0.85**2)], [1, -0.85], rng.normal(size=size + 99))[99:]


@pytest.mark.parametrize("check", testing.NOISE_CHECKS)
@pytest.mark.parametrize("name", eqdisc.default_registry().noise_models)
def test_conformance(name, check):
    check(eqdisc.default_registry().noise_models.build(name))


@pytest.mark.parametrize(
    "variance", [Variance(0.7), Variance(0.3, 1.5, False), Variance(0.3, 2, False)]
)
@pytest.mark.parametrize(("y", "mean"), [(0, 2), (5, -1), (3, 0.1), (2, 2 + 1e-9)])
def test_a_deviance_is_its_integral(variance, y, mean):
    integral = quad(lambda t: 2 * (y - t) / variance(np.array(t)), mean, y, epsabs=0, limit=200)[0]
    found = Deviance(np.array([y, 9.0]), variance)(np.array([mean, 1.0]))[0]
    assert found == pytest.approx(integral, rel=1e-5, abs=0)


@pytest.mark.parametrize("name", DRAWS)
def test_the_noise_is_named_and_its_intervals_cover(name):
    rng = np.random.default_rng(1)
    fitted = eqdisc.fit_formula("a*exp(k*x)", {"x": X}, DRAWS[name](rng, MEAN))
    assert (fitted.noise, fitted.verdict) == (name, "within noise")
    assert abs(fitted.constants["k"] - 1.1) < 3 * fitted.standard_errors["k"] < 0.4
    (low, high), new = fitted.predict_interval({"x": X}), DRAWS[name](rng, MEAN)
    assert 0.92 < np.mean((low <= new) & (new <= high)) < 0.99
    assert low.min() >= 0 or name in ("gaussian", "student")


@pytest.mark.parametrize("method", ["hybrid", "stepwise"])
@pytest.mark.parametrize("name", ["gamma", "poisson", "tweedie"])
def test_a_search_keeps_the_mean(name, method):
    best = eqdisc.discover(
        X, DRAWS[name](np.random.default_rng(2), MEAN), method=method, **BUDGET
    ).best
    assert best.predict(X).mean() == pytest.approx(MEAN.mean(), rel=0.15)
    np.testing.assert_allclose(best.predict(X), MEAN, rtol=0.4, atol=0.3)


@pytest.mark.parametrize("method", ["hybrid", "stepwise"])
def test_yes_or_no_gives_a_probability(method):
    x = np.sort(X)  # runs of equal answers are no correlated noise
    chance = 1 / (1 + np.exp(6 - 4 * x))
    result = eqdisc.discover(
        x, np.random.default_rng(3).random(len(x)) < chance, method=method, **BUDGET
    )
    assert result.noise == "bernoulli"
    assert np.abs(result.predict(x) - chance).mean() < 0.03
    for values in (result.predict(x), *result.best.predict_interval(x, noise=False)):
        assert 0 <= values.min() <= values.max() <= 1


def test_a_threshold_under_skewed_noise():
    mean = 9 * np.maximum(X - 2.3, 0)
    best = eqdisc.discover(
        X, mean * np.random.default_rng(4).gamma(3, 1 / 3, len(X)), **BUDGET
    ).best
    assert np.mean((best.predict(X) - mean) ** 2) < 0.01 * mean.var()


def test_a_slip_is_listed_noted_and_marked(tmp_path):
    x = np.linspace(1, 10, 24)
    y = 3 * x - 2 + 0.2 * np.random.default_rng(5).normal(size=24)
    y[2], y[9] = np.nan, 10 * y[9]
    result = eqdisc.discover({"x": x}, y, **BUDGET)
    assert np.abs(result.predict({"x": x}) - 3 * x + 2).max() < 0.3
    assert result.outliers == (9,)
    assert "1 of 23 rows as outliers" in result.notes[-1]
    marks = plot_fit(result.best, {"x": x}, y, outliers=result.outliers).axes[0].lines[1]
    assert marks.get_xydata().tolist() == [[x[9], y[9]]]
    assert "Verdict: within noise" in result.render("html")
    result.save(tmp_path / "m.json")
    assert eqdisc.load(tmp_path / "m.json") == result


def test_a_regime_is_not_taken_for_outliers():
    y = X + 5 * (X > 2.9) + 0.05 * np.random.default_rng(6).normal(size=len(X))
    fitted = eqdisc.fit_formula("a*x", {"x": X}, y)
    assert "outliers" not in fitted.details
    assert fitted.verdict == "approximate"


@pytest.mark.parametrize("method", ["hybrid", "ols"])
def test_years_are_counted_from_nearby(method):
    year = np.arange(1975.0, 2024)
    y = 0.02 * (year - 1985) + 0.1 * np.random.default_rng(7).normal(size=len(year))
    library = {"library": "polynomial"} if method == "ols" else {}
    best = eqdisc.discover({"year": year}, y, method=method, **library, **BUDGET).best
    assert best.sympy().as_poly().degree() == 1
    assert best.predict({"year": [2100.0]})[0] == pytest.approx(2.3, abs=0.3)


def test_red_noise_is_no_law():
    table = {"t": np.arange(300.0), "other": X[:300]}
    result = eqdisc.discover(table, red(np.random.default_rng(8), 300), **BUDGET)
    assert not inputs_of(result.best.expr)
    assert (result.noise, result.verdict) == ("gaussian, correlated", "no relation")


def test_error_bars_cover_under_red_noise():
    t, rng = np.arange(300.0), np.random.default_rng(9)
    fits = [eqdisc.fit_formula("a*t + b", {"t": t}, 0.01 * t + red(rng, 300)) for _ in range(60)]
    assert sum(abs(f.constants["a"] - 0.01) < 2 * f.standard_errors["a"] for f in fits) >= 53


def test_errors_in_an_input_do_not_flatten_the_line():
    rng = np.random.default_rng(10)
    table = {"x": X + 0.4 * rng.normal(size=len(X)), "y": 3 * X + 1 + 0.5 * rng.normal(size=len(X))}
    fitted = eqdisc.fit_formula("a*x + b", table, "y", x_error={"x": 0.4})
    assert abs(fitted.constants["a"] - 3) < 3 * fitted.standard_errors["a"] < 0.3
    found = eqdisc.discover(table, "y", x_error={"X": 0.4}, **BUDGET)
    assert np.diff(found.predict({"x": [1.0, 2.0]}))[0] == pytest.approx(3, abs=0.3)


def test_a_law_saved_with_five_digits_is_exact():
    x, y = (np.char.mod("%.5g", column).astype(float) for column in (X, 37.2 * np.exp(-1.45 / X)))
    result = eqdisc.discover({"x": x}, y, **BUDGET)
    assert (str(result.best), result.verdict) == ("37.2*exp(-1.45/x)", "exact")


def test_a_search_rounds_and_a_formula_does_not():
    y = 1.3741 * X**2 + 0.05 * np.random.default_rng(11).normal(size=len(X))
    assert re.fullmatch(r"1\.37\d\d?\*x0\*\*2", str(eqdisc.discover(X, y, **BUDGET).best))
    slope = eqdisc.fit_formula("a*x0**2", X, y).constants["a"]
    assert slope == pytest.approx(X**2 @ y / np.sum(X**4), rel=1e-10)


def test_forms_that_the_data_cannot_tell_apart_are_shown():
    class Two:
        def propose(self, problem, run):
            for text in ("2.0*log(x)", "1.0*sqrt(x)"):
                yield eqdisc.Proposal(eqdisc.expr.loosen(eqdisc.expr.parse(text, ["x"])) + 0.5)

    x = np.linspace(2, 3, 40)
    y = np.random.default_rng(12).permutation(np.linspace(-0.03, 0.03, 40)) + 3.3 * x**0.25
    result = eqdisc.discover({"x": x}, y, method=Two())
    assert len(result.alternatives) == 1
    assert all(name in repr(result).partition("Verdict")[2] for name in ("log", "sqrt"))


def test_the_command_takes_a_noise_model_and_gives_the_verdict(tmp_path, capsys):
    pd.DataFrame({"x": X, "y": DRAWS["gamma"](np.random.default_rng(13), MEAN)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    line = ["fit", str(tmp_path / "t.csv"), "--target", "y", "--formula", "a*exp(k*x)", "--json"]
    assert main([*line, "--noise", "gaussian,growing"]) == 0
    (equation,) = json.loads(capsys.readouterr().out)["targets"][0]["front"]
    assert (equation["noise"], equation["verdict"]) == ("gaussian, growing", "within noise")
    assert main([*line, "--x-error", "x=0.01"]) == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"noise": "gama"}, "Did you mean 'gamma'"),
        ({"noise": "poisson"}, "needs a target that is zero or more"),
        ({"noise": "gaussian, red"}, "cannot be 'red'"),
        ({"noise": 3}, "name or a noise model"),
        ({"noise": "student", "y_error": 1.0}, "take no other"),
        ({"x_error": {"d": 1}}, "no column 'd'"),
        ({"x_error": {"a": -1}}, "0 or more"),
        ({"x_error": {"y": 1}}, "is the target"),
    ],
)
def test_what_cannot_be_honoured_is_refused(plane, settings, cause):
    with pytest.raises(eqdisc.EqdiscError, match=cause):
        eqdisc.discover(plane, "y", **settings)


def test_an_exact_law_wins_though_its_values_span_thirty_decades():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 2, 500), 10 ** rng.uniform(-2, 1.85, 500) * rng.choice([-1, 1], 500)
    result = eqdisc.discover({"a": a, "b": b}, a * np.expm1(b), **BUDGET)
    assert (str(result.best), result.verdict) == ("a*(exp(b) - 1)", "exact")


def test_a_long_rough_fit_is_bounded_where_an_odd_mix_of_inputs_would_make_it_wild():
    rng = np.random.default_rng(0)
    homes = rng.lognormal(0, 1.5, 2000)
    table = {"homes": homes, "people": homes * rng.uniform(2, 3, 2000)}
    table |= {name: rng.uniform(1, 2, 2000) for name in "abcd"}
    law = parse("1.3*people**2/homes**2 + 2.6*a + 3.7*b + 4.8*c + 5.9*d + 7.3", list(table))
    y = evaluate(law, np.column_stack(list(table.values()))) + rng.normal(size=2000)

    class Proposer:
        def propose(self, problem, run):
            yield eqdisc.Proposal(loosen(law), keep_terms=True)

    best = eqdisc.discover(table, y, method=Proposer()).best
    odd = {"homes": [0.1], "people": [50.0]} | dict.fromkeys("abcd", (1.5,))
    assert y.max() < best.predict(odd)[0] < y.max() + np.ptp(y)
    assert best.loss == pytest.approx(1, abs=0.1)


def test_an_exact_offset_that_only_fits_noise_is_dropped():
    noise = np.random.default_rng(0).normal(size=len(X))
    y = 300 * X**2 + 16 * (noise - noise.mean()) - 1.5

    class Proposer:
        def propose(self, problem, run):
            yield eqdisc.Proposal(loosen(parse("300*x0**2", ["x0"])) - 1)

    assert re.fullmatch(r"[\d.]+\*x0\*\*2", str(eqdisc.discover(X, y, method=Proposer()).best))
