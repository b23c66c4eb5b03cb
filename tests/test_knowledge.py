"""Searching with what the user knows, and choosing on rows that the search has not seen."""

import json

import numpy as np
import pandas as pd
import pytest

import eqdisc
from eqdisc.cli import main
from eqdisc.expr import is_call, walk

QUICK = {"max_evaluations": 20_000, "time_limit": 100}


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (300, 3)), columns=["T", "q", "z"])


def noise(frame, size):
    return np.random.default_rng(1).normal(0, size, len(frame))


@pytest.mark.parametrize("method", ["hybrid", "lasso", "gplearn"])
def test_operators_and_the_cap_on_complexity(frame, method):
    y = np.sin(2 * frame["T"]) / frame.q
    result = eqdisc.discover(
        frame,
        y,
        method=method,
        operators=["+", "*", "exp"],
        max_complexity=18,
        max_evaluations=1500,
    )
    assert len(result.front) > 1
    for equation in result.front:
        assert equation.complexity <= 18
        assert not any(word in str(equation) for word in ("sin", "cos", "log", "sqrt", "tanh", "/"))


def test_a_guess_is_a_start(frame):
    y = np.sin(2.1 * np.exp(1.3 * np.sin(2.2 * frame.q))) + 0.4 * frame.z
    best = eqdisc.discover(frame, y, guesses=["sin(2*exp(1.3*sin(2.2*q)))"], **QUICK).best
    assert best.loss < 1e-20
    with pytest.raises(eqdisc.OptionError, match="lasso does not support guesses"):
        eqdisc.discover(frame, y, guesses=["q"], method="lasso")


@pytest.mark.parametrize(
    ("truth", "known"),
    [
        ("sin(1.7*T)*log(q + 0.5) + 4.2", {"template": "f(T)*g(q) + c"}),
        ("1.8*sqrt(T)*exp(-0.6*q) + 2", {"template": "f(T)*g(q) + c"}),
        ("T*exp(-0.5*q/z) + z", {"template": "T*f(q/z) + g(z)"}),
        ("2.2*T*q + 0.3*sin(2*z)", {"baseline": "k*T*q"}),
        ("erf(T - q) + 0.3*z**2", {"baseline": "erf(T - q)"}),
        ("min(max(0.7*T*q - 1.8, 0), 1)", {"template": "min(max(f(), 0), 1)"}),
    ],
)
def test_templates_baselines_and_outer_operations(frame, truth, known):
    expr = eqdisc.expr.parse(truth, list(frame))
    best = eqdisc.discover(
        frame,
        eqdisc.numerics.evaluate(expr, frame.to_numpy()),
        **known,
        max_evaluations=60_000,
        time_limit=100,
    ).best
    assert best.loss < 1e-20
    assert best.complexity <= eqdisc.expr.complexity(expr) + 6


def test_units_from_headers(frame):
    table = frame.set_axis(["length [m]", "g [m s-2]", "mass [kg]"], axis=1)
    table["period [s]"] = 2 * np.pi * np.sqrt(frame["T"] / frame.q)
    best = eqdisc.discover(table, "period", **QUICK).best
    assert (str(best), best.constant_units) == ("2*pi*sqrt(length/g)", {})
    np.testing.assert_allclose(best.predict(table), table["period [s]"])
    with pytest.raises(eqdisc.DataError, match="in cm, but"):
        best.predict(table.rename(columns={"length [m]": "length [cm]"}))


def test_a_constant_carries_any_unit_that_is_missing(frame):
    best = eqdisc.discover(
        frame, frame["T"] + frame.q, units={"T": "m", "q": "s", "y": "m"}, **QUICK
    ).best
    assert (best.form, best.constant_units) == ("T + c0*q", {"c0": "m/s"})


@pytest.mark.parametrize("text", ["m/(s", "9**9**9", "m; s"])
def test_text_that_is_no_unit_is_refused(frame, text):
    with pytest.raises(eqdisc.OptionError, match="not a unit"):
        eqdisc.discover(frame, "z", units={"T": text})


def test_the_pick_obeys_the_constraints(frame):
    y = np.sqrt(frame["T"] - 0.5) + 0.12 * np.sin(7 * frame["T"]) - 0.8 + noise(frame, 0.02)
    constraints = ["increasing(T)", "y >= 0", "y(T=1) = 0"]
    result = eqdisc.discover(frame[["T"]], y, constraints=constraints, **QUICK)
    values = result.predict({"T": np.linspace(frame["T"].min(), frame["T"].max(), 500)})
    assert ["increasing(T)" in note for note in result.notes] == [True]  # the wave does fall
    assert (np.diff(values) >= 0).all()
    assert values.min() >= 0
    assert result.predict({"T": [1.0]}) == pytest.approx(0, abs=1e-5)
    assert result.best.loss < 0.02


def test_the_result_says_when_nothing_obeys(frame):
    result = eqdisc.discover(frame, frame.q, constraints=["y > 5", "y < 4"], max_evaluations=500)
    assert "No equation that was found obeys" in result.notes[-1]


def test_known_errors_drive_the_pick(frame):
    y = 2.2 * frame["T"] + 0.05 * frame.q**2 + noise(frame, 0.01)
    tight, loose = (eqdisc.discover(frame, y, y_error=size, **QUICK).best for size in (0.01, 2.0))
    assert tight.reduced_chi_squared == pytest.approx(1, abs=0.25)
    assert loose.complexity < tight.complexity


def test_one_form_across_groups(frame):
    table = frame.assign(site=np.arange(300) % 3)
    y = np.choose(table.site, [0.53, 1.91, -1.27]) * np.exp(-0.73 * table.q) + 0.37 * table.z
    best = eqdisc.discover(table, y, groups="site", **QUICK).best
    assert best.loss < 1e-20
    assert sum(is_call(node, "select") for node in walk(best.expr)) == 1
    scope = {}
    exec(best.render("python"), scope)
    np.testing.assert_allclose(scope["y"](table.q, table.z, table.site), y)


def test_many_groups_and_one_that_differs_where_the_largest_agree():
    rng = np.random.default_rng(0)
    site = np.repeat(range(40), [30] * 39 + [20])
    x, slopes = rng.uniform(1, 3, len(site)), rng.uniform(0.5, 2, 40)
    y = slopes[site] * x + 0.7 + 5 * (site == 39) + rng.normal(0, 0.01, len(site))
    table = {"x": x, "site": site}
    best = eqdisc.discover(table, y, groups="site", method="ols", library="identity").best
    assert np.abs(best.predict(table) - y).max() < 0.05


def test_a_long_select_is_fitted_as_its_tape_would(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(1, 3, 600), rng.integers(19, size=600)])
    branches = ", ".join(["2", "k", *(f"a{i}" for i in range(18))])
    expr = eqdisc.expr.parse(f"select(g, {branches})*exp(-k*x) + b", ["x", "g"], constants=True)
    y, found = np.exp(-0.5 * X[:, 0]) * (1 + X[:, 1] / 20), []
    for few in (16, 99):
        monkeypatch.setattr("eqdisc.numerics.groupwise._FEW_BRANCHES", few)
        fit = eqdisc.numerics.fit_constants(expr, X, y, max_passes=1)
        values = eqdisc.numerics.evaluate(expr, X)
        found.append(np.concatenate([fit.information.ravel(), fit.gradient, values, [fit.rms]]))
    np.testing.assert_allclose(*found, atol=1e-10)


def test_each_groups_constant_has_its_unit(frame):
    table = {"t [s]": frame.q, "site": np.arange(300) % 2}
    y = np.choose(table["site"], [0.53, 1.91]) * frame.q.to_numpy()
    settings = {"method": "ols", "library": "identity", "units": {"y": "m"}}
    best = eqdisc.discover(table, y, groups="site", **settings).best
    assert list(best.constant_units.values()) == ["m/s", "m/s"]


def test_several_targets_share_a_model_file(frame, tmp_path):
    results = eqdisc.discover(frame.assign(u=frame.q * frame.z, v=frame.q / frame.z), ["u", "v"])
    results.save(tmp_path / "m.json")
    assert eqdisc.load(tmp_path / "m.json").render() == "u = q*z\nv = q/z"


@pytest.mark.parametrize(
    ("holdout", "unseen"),
    [
        ("last", lambda f: f.index >= 240),
        ("high:T:0.1", lambda f: f["T"] > f["T"].quantile(0.9)),
        ("low:T", lambda f: f["T"] < f["T"].quantile(0.2)),
        ("T >= 2.5", lambda f: f["T"] >= 2.5),
    ],
)
def test_held_out_rows_are_not_fitted(frame, holdout, unseen):
    best = eqdisc.discover(
        frame, 2 * frame.q + unseen(frame), holdout=holdout, method="ols", library="identity"
    ).front[-1]
    assert (str(best), best.holdout_loss) == ("2*q", pytest.approx(1))


@pytest.mark.parametrize(("holdout", "rows"), [(0.25, 225), ("groups:site", 240)])
def test_a_fraction_or_whole_groups_are_held_out(frame, holdout, rows):
    table = frame.assign(site=np.repeat(list("abcde"), 60))
    result = eqdisc.discover(
        table, 2.3 * frame.q + noise(frame, 0.1), holdout=holdout, method="rvm"
    )
    assert result.origin["rows"] == rows
    assert result.best.holdout_loss == pytest.approx(0.01, rel=0.5)


@pytest.mark.parametrize(
    "holdout",
    [
        "split",
        "flag",
        "site=new",
        "day>=2020-09-01",
        "date > 31.08.2020",
        "high:day:0.184",
        "mask",
    ],
)
def test_the_user_names_the_held_out_rows(frame, holdout):
    days = pd.date_range("2020-01-01", periods=300)
    late = days >= "2020-09-01"
    labels = {
        "split": np.where(late, "Test", "train"),
        "flag": late.astype(int),
        "site": np.where(late, "new", "old"),
        "day": days,
        "date": days.strftime("%d.%m.%Y"),
    }
    table = frame.assign(**{name: own for name, own in labels.items() if name in holdout})
    table.loc[[5, 290], "z"] = np.nan
    settings = {"method": "ols", "library": "identity"}
    result = eqdisc.discover(
        table, 2 * frame.q + late, holdout=late if holdout == "mask" else holdout, **settings
    )
    assert (str(result.front[-1]), result.front[-1].holdout_loss) == ("2*q", pytest.approx(1))
    assert result.best.schema.names == list(frame)
    assert json.loads(result.to_json())


@pytest.mark.parametrize(
    ("holdout", "cause"),
    [
        ("T>9", "no usable row"),
        ("T>0", "fewer than 2"),
        ("T>May", "holds numbers"),
        ("z", "true and false"),
        ([True, False], "has 2 rows"),
        (1.5, "cannot be"),
    ],
)
def test_a_holdout_that_cannot_work_is_refused(frame, holdout, cause):
    with pytest.raises(eqdisc.OptionError, match=cause):
        eqdisc.discover(frame, "q", holdout=holdout)


def test_the_command_cuts_at_a_column_that_is_no_input(frame, tmp_path):
    frame.assign(y=2 * frame.q + (frame.z > 2.5)).to_csv(tmp_path / "t.csv", index=False)
    options = "--target y --inputs T,q --holdout z>2.5 --method ols --library identity -o"
    assert main(["fit", str(tmp_path / "t.csv"), *options.split(), str(tmp_path / "m.json")]) == 0
    closest = eqdisc.load(tmp_path / "m.json").front[-1]
    assert (closest.schema.names, closest.holdout_loss) == (["T", "q"], pytest.approx(1))


def test_a_function_scores_or_vetoes(plane):
    result = eqdisc.discover(plane, "y")
    assert (
        result.select(lambda equation: "a" not in str(equation)).best.complexity
        < result.best.complexity
    )
    assert (
        result.select(lambda equation: equation.loss if "b" in str(equation) else None).best
        == result.best
    )
    with pytest.raises(eqdisc.MethodError, match="vetoed"):
        result.select(lambda equation: False)


def test_formulas_and_saved_models_stand_in_the_comparison(plane, tmp_path):
    eqdisc.discover(plane.assign(y=plane.a), "y").save(tmp_path / "old.json")
    table = eqdisc.compare(
        plane,
        "y",
        methods=["ols"],
        formulas={"scheme": "k*b"},
        models={"old": tmp_path / "old.json"},
    )
    assert table["old"].best.loss == pytest.approx(np.mean((plane.y - plane.a) ** 2))
    assert table["scheme"].best.constants["k"] == pytest.approx(
        plane.b @ plane.y / (plane.b @ plane.b)
    )


def test_a_rare_regime_is_not_missed():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (200_000, 2))
    X[:200, 1] += 5 * rng.random(200) + 1
    truth = 2 * X[:, 0] + 1.5 * np.maximum(X[:, 1] - 2, 0)
    best = eqdisc.discover(
        X, truth + rng.normal(0, 0.01, len(X)), max_evaluations=80_000, time_limit=100
    ).best
    assert np.abs(best.predict(X) - truth).max() < 0.2
