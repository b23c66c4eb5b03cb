"""Deterministic systems, from records as they are kept."""

import numpy as np
import pandas as pd
import pytest
import sympy
from eqdisc_dynamics import discover_ode
from scipy.integrate import solve_ivp

import eqdisc

T = np.linspace(0, 10, 120)
WORK = {"time_limit": None, "max_evaluations": 10_000}
PREY = {"0:x0": 1.1, "0:x0*x1": -0.4, "1:x0*x1": 0.3, "1:x1": -0.9}


def run(rates, start, t=T):
    solved = solve_ivp(
        lambda _, x: rates(*x), t[[0, -1]], start, "LSODA", t, rtol=1e-11, atol=1e-14
    )
    return solved.y.T


def noisy(states, share, seed=0):
    return states + np.random.default_rng(seed).normal(0, share * states.std(axis=0), states.shape)


def coefficients(system):
    expanded = [sympy.expand(e.sympy()).as_coefficients_dict() for e in system.equations]
    return {f"{i}:{term}": float(v) for i, own in enumerate(expanded) for term, v in own.items()}


def prey(x, y):
    return [1.1 * x - 0.4 * x * y, 0.3 * x * y - 0.9 * y]


@pytest.mark.parametrize("method", ["hybrid", "lasso", "stlsq"])
def test_any_regressor_proposes(method):
    system = discover_ode(T, run(prey, [5, 2]), method=method, **WORK)
    assert coefficients(system) == pytest.approx(PREY, rel=1e-4)
    np.testing.assert_allclose(system.simulate([2, 3], T), run(prey, [2, 3]), rtol=1e-3)
    assert [str(spread) for spread in system.diffusion] == ["0", "0"]


def test_several_noisy_runs_with_uneven_times_and_gaps():
    rng = np.random.default_rng(0)
    times = [np.sort(rng.uniform(0, 12, 150)), np.append(T[:60], T[60:] + 3)]
    runs = [
        run(prey, start, t) * rng.normal(1, 0.03, (len(t), 2))
        for start, t in zip([[5, 2], [1, 4]], times, strict=True)
    ]
    runs[0][40:43] = np.nan
    system = discover_ode(times, runs, **WORK)
    assert coefficients(system) == pytest.approx(PREY, rel=0.03)
    assert not system.stochastic


def test_runs_of_two_points():
    rng = np.random.default_rng(0)
    times = [np.array([0, step]) for step in rng.uniform(0.1, 0.6, 40)]
    runs = [run(prey, rng.uniform(1, 4, 2), t) for t in times]
    assert coefficients(discover_ode(times, runs, **WORK)) == pytest.approx(PREY, rel=1e-4)


def test_states_that_are_never_measured_together():
    states = run(prey, [5, 2])
    states[::2, 0] = states[1::2, 1] = np.nan
    assert coefficients(discover_ode(T, states, **WORK)) == pytest.approx(PREY, rel=1e-4)


@pytest.mark.parametrize("points", [6000, 90_000])
def test_every_point_of_a_long_record_counts(points):
    t = np.linspace(0, 40, points)
    states = noisy(6 / (1 + 999 * np.exp(-0.3 * t)), 0.02)
    system = discover_ode(t, states, **WORK)
    assert coefficients(system) == pytest.approx({"0:x0": 0.3, "0:x0**2": -0.05}, rel=0.003)
    # The sample that is searched, 2,000 points, would give 5e-4.
    assert max(system.equations[0].standard_errors.values()) < 0.03 / points**0.5


def test_lorenz_63_at_five_percent_noise():
    t = np.linspace(0, 6, 600)
    clean = run(lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], [-8, 7, 27], t)
    expected = {"0:x0": -10, "0:x1": 10, "1:x0": 28, "1:x1": -1, "1:x0*x2": -1}
    expected |= {"2:x0*x1": 1, "2:x2": -8 / 3}
    system = discover_ode(t, noisy(clean, 0.05), **WORK)
    assert coefficients(system) == pytest.approx(expected, rel=0.03)
    sizes = list(system.measurement_noise.values())
    assert sizes == pytest.approx(0.05 * clean.std(axis=0), rel=0.1)


def test_chaos_with_few_points_in_each_turn():
    def chen(x, y, z):
        return [17 * (y - x), 14 * y - 3.5 * x - x * z, x * y - 1.5 * z]

    t = np.linspace(0, 10, 150)
    system = discover_ode(t, run(chen, [-3, 1, 12], t), method="stepwise", **WORK)
    expected = {"0:x0": -17, "0:x1": 17, "1:x1": 14, "1:x0": -3.5, "1:x0*x2": -1}
    assert coefficients(system) == pytest.approx(expected | {"2:x0*x1": 1, "2:x2": -1.5}, rel=1e-4)


def test_a_law_that_is_no_polynomial():
    system = discover_ode(T, run(lambda x, v: [v, -2.3 * np.sin(x) - 0.2 * v], [2.8, 0]), **WORK)
    assert coefficients(system) == pytest.approx({"0:x1": 1, "1:sin(x0)": -2.3, "1:x1": -0.2}, 1e-4)


def test_rates_that_differ_by_a_factor_of_a_billion():
    def chain(a, b, c):
        return [-2e6 * a, 2e6 * a - 30 * b * b, 30 * b * b - 2e-3 * c]

    t = np.append(0, np.geomspace(1e-8, 1e3, 120))
    runs = [run(chain, start, t) for start in ([1e-3, 0, 0], [5e-4, 0.2, 30])]
    system = discover_ode(t, runs, **WORK)
    expected = {"0:x0": -2e6, "1:x0": 2e6, "1:x1**2": -30, "2:x1**2": 30, "2:x2": -2e-3}
    assert coefficients(system) == pytest.approx(expected, rel=0.01)
    np.testing.assert_allclose(system.simulate([5e-4, 0.2, 30], t), runs[1], rtol=0.01, atol=1e-7)


def test_only_the_position_of_an_oscillator(tmp_path):
    t = np.linspace(0, 20, 300)
    states = run(lambda x, v: [v, -0.3 * v - 1.4 * x - 0.5 * x**3], [2, 0], t)
    system = discover_ode("t", {"t": t, "x": noisy(states[:, 0], 0.005)}, **WORK)
    expected = {"0:x_t": 1, "1:x_t": -0.3, "1:x": -1.4, "1:x**3": -0.5}
    assert coefficients(system) == pytest.approx(expected, rel=0.02)
    system.save(tmp_path / "m.json")
    np.testing.assert_allclose(
        eqdisc.load(tmp_path / "m.json").simulate([2, 0], t), states, atol=0.02
    )
    assert len(system.plot_portrait("t", {"t": t, "x": states[:, 0]}).axes[0].lines) == 2


@pytest.mark.parametrize(("hold", "lag"), [("held", 0), ("backfilled", 1)])
def test_what_a_forcing_does_between_samples_is_found_and_kept(hold, lag, tmp_path):
    t, rain, level = np.arange(80.0), np.random.default_rng(0).exponential(3, 80), np.ones(80)
    for i in range(79):
        level[i + 1] = 2 * rain[i + lag] + (level[i] - 2 * rain[i + lag]) * np.exp(-0.3)
    table = {"t": t, "x": level, "u": rain}
    discover_ode("t", table, forcing="u", **WORK).save(tmp_path / "m.json")
    system = eqdisc.load(tmp_path / "m.json")
    assert system.holds == {"u": hold}
    assert coefficients(system) == pytest.approx({"0:u": 0.6, "0:x": -0.3}, rel=1e-5)
    np.testing.assert_allclose(system.simulate([1], t, rain)[:, 0], level, rtol=1e-5)
    told = discover_ode("t", table, forcing="u", hold="linear", order=1, method="stepwise", **WORK)
    assert told.holds == {"u": "linear"}


def test_a_missing_value_of_the_forcing_is_not_made_up():
    t, rain, level = np.arange(80.0), np.random.default_rng(0).exponential(3, 80), np.ones(80)
    for i in range(79):
        level[i + 1] = 2 * rain[i] + (level[i] - 2 * rain[i]) * np.exp(-0.3)
    rain[[10, 40, 41]] = np.nan
    system = discover_ode(t, level, forcing=rain, **WORK)
    assert coefficients(system) == pytest.approx({"0:u0": 0.6, "0:x0": -0.3}, rel=1e-5)


def test_a_state_that_only_rises_stays_of_first_order():
    states = run(lambda x: [0.05 * x * np.log(3 * x)], [1.2])
    assert discover_ode(T, states, method="stepwise", **WORK).names == ["x0"]


def test_standard_errors_match_the_scatter_of_the_constants():
    clean, scores = run(lambda x: [1.3 * x - 0.35 * x**2], [0.2]), []
    for seed in range(20):
        system = discover_ode(T, noisy(clean, 0.05, seed), template="a*x0 - b*x0**2", **WORK)
        found, errors = system.equations[0].constants, system.equations[0].standard_errors
        scores += [(found[k] - true) / errors[k] for k, true in {"a": 1.3, "b": 0.35}.items()]
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.4


def test_a_constant_of_one_name_is_shared_by_the_templates():
    states = noisy(run(lambda s, i: [-0.5 * s * i, 0.5 * s * i - 0.4 * i], [5, 0.3]), 0.03)
    template = {"S": "-beta*S*I", "I": "beta*S*I - gamma*I"}
    first, second = discover_ode(T, states, names=["S", "I"], template=template, **WORK).equations
    assert first.constants["beta"] == second.constants["beta"] == pytest.approx(0.5, rel=0.03)


def test_a_template_has_its_unknown_part_filled():
    states = run(lambda x, v: [v, -0.37 * v - 1.3 * x**3], [2, 0])
    system = discover_ode(T, states[:, 0], names=["x"], template="f(x) - c*x_t", **WORK)
    assert coefficients(system) == pytest.approx({"0:x_t": 1, "1:x_t": -0.37, "1:x**3": -1.3}, 1e-4)


def test_a_guess_may_use_any_function():
    states = run(lambda x: [0.4 - 1.2 * np.arctan(0.7 * x)], [8])
    system = discover_ode(T, states, guesses=["a - b*atan(c*x0)"], method="stepwise", **WORK)
    assert system.equations[0].predict([[-3.0]]) == pytest.approx(0.4 + 1.2 * np.arctan(2.1), 1e-4)


def test_operators_that_are_not_allowed_are_not_used():
    states = run(lambda x: [0.7 - 1.1 * np.sin(x)], [-3])
    assert "sin" in str(discover_ode(T, states, operators=["sin"], **WORK))
    assert "sin" not in str(discover_ode(T, states, operators=["/"], **WORK))


def test_constants_get_units():
    table = {"t [s]": T, "v [m/s]": run(lambda v: [9.81 - v**2], [0], T / 10)[:, 0]}
    (equation,) = discover_ode("t", table | {"t [s]": T / 10}, **WORK).equations
    units = {round(equation.constants[name], 2): u for name, u in equation.constant_units.items()}
    assert units == {9.81: "m/s**2", -1.0: "1/m"}


def test_dates_count_in_days():
    table = {"day": pd.date_range("2001-01-01", periods=30, freq="12h"), "x": 0.9 ** np.arange(30)}
    found = coefficients(discover_ode("day", pd.DataFrame(table), **WORK))
    assert found == pytest.approx({"0:x": 2 * np.log(0.9)}, rel=1e-5)


@pytest.mark.parametrize(
    ("t", "states", "cause"),
    [
        (np.sort(T.round()), np.ones((120, 2)), "repeat at t = 0"),
        (T[::-1], np.ones((120, 2)), "run backwards"),
        (T[:4], np.ones((4, 2)), "4 points; at least 8"),
        (T, np.ones((50, 2)), "120 times, but 'x0' has 50"),
        (T, [np.ones((120, 2)), np.ones((120, 3))], "run 2 has the variables"),
        ([T, T, T], [np.ones((120, 2))] * 2, "2 runs of states, but 3 of times"),
        (T, np.column_stack([T, T * np.nan]), "'x1' is never measured twice"),
    ],
)
def test_bad_series_name_their_cause(t, states, cause):
    with pytest.raises(eqdisc.DataError, match=cause):
        discover_ode(t, states)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"order": 3}, "order must be"),
        ({"hold": "held"}, "there is none"),
        ({"forcing": T, "hold": "hold"}, "held"),
        ({"template": "a*x0"}, "its state's name"),
        ({"template": {"z": "a*x0"}}, "no column 'z'"),
        ({"operators": ["sine"]}, "no operator"),
    ],
)
def test_bad_options_name_their_cause(arguments, cause):
    with pytest.raises(eqdisc.EqdiscError, match=cause):
        discover_ode(T, run(prey, [5, 2]), **arguments)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", None]
)
def test_dates_count_in_days_in_the_fit_and_in_a_simulation(spelling):
    dates = pd.Series(pd.date_range("2023-01-01", periods=40))
    times, level = dates.dt.strftime(spelling) if spelling else dates, np.exp(-0.1 * np.arange(40))
    system = discover_ode("date", pd.DataFrame({"date": times, "x": level}), **WORK)
    np.testing.assert_allclose(system.simulate([1], times)[:, 0], level, rtol=1e-5)


def test_dates_that_could_be_read_two_ways_are_refused():
    months = {"date": [f"01/{month:02}/2020" for month in range(1, 13)], "x": np.arange(12.0)}
    with pytest.raises(eqdisc.DataError, match="the day or the month"):
        discover_ode("date", months)
