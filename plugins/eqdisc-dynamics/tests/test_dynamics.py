import subprocess

import numpy as np
import pandas as pd
import pytest
import sympy
from eqdisc_dynamics import discover_ode
from scipy.integrate import solve_ivp

import eqdisc
from eqdisc.cli import main

T = np.linspace(0, 10, 120)
WORK = {"time_limit": None, "max_evaluations": 30_000}


def run(rates, start, t=T):
    return solve_ivp(rates, (t[0], t[-1]), start, t_eval=t, rtol=1e-10, atol=1e-12).y.T


def coefficients(system):
    expanded = [
        sympy.expand(equation.sympy()).as_coefficients_dict() for equation in system.equations
    ]
    return {
        f"{i}:{term}": float(value)
        for i, terms in enumerate(expanded)
        for term, value in terms.items()
    }


def prey(_, x):
    return [1.1 * x[0] - 0.4 * x[0] * x[1], 0.3 * x[0] * x[1] - 0.9 * x[1]]


PREY = {"0:x0": 1.1, "0:x0*x1": -0.4, "1:x0*x1": 0.3, "1:x1": -0.9}


@pytest.mark.parametrize("method", ["hybrid", "lasso", "stlsq"])
def test_any_regressor_proposes(method):
    system = discover_ode(T, run(prey, [5, 2]), method=method, **WORK)
    assert coefficients(system) == pytest.approx(PREY, rel=1e-4)
    np.testing.assert_allclose(system.simulate([2, 3], T), run(prey, [2, 3]), rtol=1e-3)


def test_several_noisy_runs_with_uneven_times_and_gaps():
    rng = np.random.default_rng(0)
    times = [np.sort(rng.uniform(0, 12, 150)), np.append(T[:60], T[60:] + 3)]
    runs = [
        run(prey, start, t) * rng.normal(1, 0.03, (len(t), 2))
        for start, t in zip([[5, 2], [1, 4]], times, strict=True)
    ]
    runs[0][40:43, 1] = np.nan
    system = discover_ode(times, runs, **WORK)
    assert coefficients(system) == pytest.approx(PREY, rel=0.03)
    assert "3 times with missing values" in system.notes[0]


def test_lorenz_63_at_five_percent_noise():
    def lorenz(_, x):
        return [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]]

    t = np.linspace(0, 10, 1000)
    clean = run(lorenz, [-8, 7, 27], t)
    system = discover_ode(
        t, clean + np.random.default_rng(0).normal(0, 0.05 * clean.std(axis=0), clean.shape), **WORK
    )
    expected = {
        "0:x0": -10,
        "0:x1": 10,
        "1:x0": 28,
        "1:x1": -1,
        "1:x0*x2": -1,
        "2:x0*x1": 1,
        "2:x2": -8 / 3,
    }
    assert coefficients(system) == pytest.approx(expected, rel=0.03)


def test_a_law_that_is_no_polynomial():
    system = discover_ode(
        T, run(lambda _, x: [x[1], -2.3 * np.sin(x[0]) - 0.2 * x[1]], [2.8, 0]), **WORK
    )
    assert system.equations[1].predict(np.array([[-2.5, 1.0]])) == pytest.approx(
        2.3 * np.sin(2.5) - 0.2, rel=1e-3
    )


@pytest.fixture
def forced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    level = run(lambda t, x: 2 * np.cos(1.7 * t) - 0.5 * x, [3])[:, 0]
    pd.DataFrame({"day": T, "level": level, "rain": np.cos(1.7 * T)}).to_csv("t.csv", index=False)
    assert (
        main(
            [
                "ode",
                "t.csv",
                "--time",
                "Day",
                "--forcing",
                "rain",
                "-o",
                "m.json",
                "--plot",
                "a.png",
                "--portrait",
                "b.png",
            ]
        )
        == 0
    )
    return eqdisc.load("m.json"), level


def test_forcing_from_a_table_survives_a_save(forced):
    system, level = forced
    assert coefficients(system) == pytest.approx({"0:level": -0.5, "0:rain": 2}, rel=1e-4)
    np.testing.assert_allclose(
        system.simulate([3], T, lambda t: np.cos(1.7 * t))[:, 0], level, atol=1e-3
    )
    scope = {}
    exec(system.render("python"), scope)
    assert scope["rhs"]([1.0], [3.0]) == pytest.approx([5.5], rel=1e-4)


@pytest.mark.parametrize(
    ("language", "command", "program"),
    [
        (
            "fortran",
            "gfortran -Wall -Werror m.f90 -o m",
            "program p\nuse eqdisc_equations\nprint *, rhs([1d0], [3d0])\nend program",
        ),
        (
            "c",
            "gcc -Wall -Werror m.c -lm -o m",
            "#include <stdio.h>\nint main(void) "
            '{ double r[1]; rhs((double[]){1}, (double[]){3}, r); printf("%f", r[0]); }',
        ),
        ("julia", "julia m.jl", "print(rhs([1.0], [3.0])[1])"),
    ],
    ids=["fortran", "c", "julia"],
)
def test_the_right_hand_side_compiles(forced, tmp_path, tool, language, command, program):
    name, *arguments = command.split()
    (tmp_path / next(a for a in arguments if a.startswith("m."))).write_text(
        forced[0].render(language, constants=True) + program
    )
    printed = subprocess.run([tool(name), *arguments], check=True, capture_output=True).stdout
    printed = printed or subprocess.run([tmp_path / "m"], check=True, capture_output=True).stdout
    assert float(printed) == pytest.approx(5.5, rel=1e-4)


@pytest.mark.parametrize(
    ("t", "states", "cause"),
    [
        (np.sort(T.round()), np.ones((120, 2)), "repeat at t = 0"),
        (T[::-1], np.ones((120, 2)), "run backwards"),
        (T[:4], np.ones((4, 2)), "4 points; at least 8"),
        (T, np.ones((50, 2)), "120 times, but 'x0' has 50"),
        (T, [np.ones((120, 2)), np.ones((120, 3))], "run 2 has the variables"),
        ([T, T, T], [np.ones((120, 2))] * 2, "2 runs of states, but 3 of times"),
    ],
)
def test_bad_series_name_their_cause(t, states, cause):
    with pytest.raises(eqdisc.DataError, match=cause):
        discover_ode(t, states)


def test_chaos_with_few_points_in_each_turn():
    def chen(_, x):
        return [17 * (x[1] - x[0]), 14 * x[1] - 3.5 * x[0] - x[0] * x[2], x[0] * x[1] - 1.5 * x[2]]

    t = np.linspace(0, 10, 150)
    system = discover_ode(t, run(chen, [-3, 1, 12], t), method="stepwise", **WORK)
    expected = {"0:x0": -17, "0:x1": 17, "1:x1": 14, "1:x0": -3.5, "1:x0*x2": -1}
    assert coefficients(system) == pytest.approx(expected | {"2:x0*x1": 1, "2:x2": -1.5}, rel=1e-4)
