"""Systems that are driven by noise."""

import subprocess
import sys

import numpy as np
import pytest
from eqdisc_dynamics import discover_ode
from scipy import linalg

import eqdisc

WORK = {"time_limit": None, "max_evaluations": 6000}
DRIFT, SPREADS = np.array([[-0.5, 1.3], [-0.7, 0.0]]), np.array([0.6, 0.3])
COVARIANCE = linalg.solve_continuous_lyapunov(DRIFT, -np.diag(SPREADS**2))


def draw(drift, spread, start, points, step, substeps=20):
    """Runs by Heun's steps, a state in each column."""
    rng, x, h, runs = np.random.default_rng(0), np.array(start, float), step / substeps, []
    for _ in range(points):
        runs.append(x)
        for _ in range(substeps):
            kick = spread(x) * rng.normal(size=x.shape) * h**0.5
            x = x + h / 2 * (drift(x) + drift(x + h * drift(x) + kick)) + kick
    return np.arange(points) * step, list(np.swapaxes(runs, 0, 1))


def slopes(equation, inputs):
    return equation.predict(np.eye(inputs)) - equation.predict(np.zeros((1, inputs)))


@pytest.fixture(scope="module")
def oscillator():
    t, runs = draw(lambda x: x @ DRIFT.T, lambda _: SPREADS, np.zeros((10, 2)), 200, 0.4)
    measured = runs + np.random.default_rng(1).normal(0, 0.2, np.shape(runs))
    return discover_ode(t, list(measured), names=["T", "h"], **WORK)


def test_driving_noise_is_told_from_noise_in_the_measurements(oscillator):
    found = np.array([slopes(equation, 2) for equation in oscillator.equations])
    assert found == pytest.approx(DRIFT, rel=0.15)
    assert [float(s.sympy()) for s in oscillator.diffusion] == pytest.approx(SPREADS, rel=0.15)
    assert oscillator.measurement_noise == pytest.approx({"T": 0.2, "h": 0.2}, rel=0.15)
    assert 0.01 < oscillator.diffusion[0].standard_errors["c0"] < 0.05


def test_paths_repeat_for_a_seed_and_have_the_right_spread(oscillator, tmp_path):
    oscillator.save(tmp_path / "m.json")
    system, t = eqdisc.load(tmp_path / "m.json"), np.arange(0, 40, 2.0)
    paths = system.simulate(np.zeros((400, 2)), t, random_state=1)
    assert (paths == oscillator.simulate(np.zeros((400, 2)), t, random_state=1)).all()
    assert (paths != system.simulate(np.zeros((400, 2)), t, random_state=2))[:, 1:].all()
    assert paths[:, 10:].var(axis=(0, 1)) == pytest.approx(np.diag(COVARIANCE), rel=0.2)
    assert not system.simulate([0, 0], t, noise=False).any()


def test_a_curved_drift_is_not_biased_by_long_steps():
    t, runs = draw(lambda x: 1.5 * x - 0.8 * x**3, lambda _: 0.9, np.zeros((20, 1)), 300, 0.25)
    (equation,) = discover_ode(t, runs, **WORK).equations
    x = np.array([[-2.0], [0.6], [2.0]])
    assert equation.predict(x) == pytest.approx((1.5 * x - 0.8 * x**3)[:, 0], rel=0.1)


def test_noise_that_grows_with_the_state():
    t, runs = draw(lambda x: 1.3 * x - 0.4 * x**2, lambda x: 0.35 * x, np.ones((10, 1)), 200, 0.1)
    system = discover_ode(t, runs, **WORK)
    assert system.diffusion[0].predict([[1.0], [6.0]]) == pytest.approx([0.35, 2.1], rel=0.07)


@pytest.mark.parametrize(
    ("language", "command", "program"),
    [
        (
            "fortran",
            "gfortran -Wall -Werror m.f90 -o m",
            "program p\nuse eqdisc_equations\n"
            "print *, rhs([1d0, 3d0]), diffusion([1d0, 3d0])\nend program",
        ),
        (
            "c",
            "gcc -Wall -Werror m.c -lm -o m",
            "#include <stdio.h>\nint main(void) { double x[] = {1, 3}, r[4]; rhs(x, r); "
            'diffusion(x, r + 2); for (int i = 0; i < 4; i++) printf("%f ", r[i]); }',
        ),
        ("julia", "julia m.jl", "foreach(println, [rhs([1.0, 3.0]); diffusion([1.0, 3.0])])"),
        ("python", "python m.py", "print(*rhs([1, 3]), *diffusion([1, 3]))"),
    ],
    ids=["fortran", "c", "julia", "python"],
)
def test_exported_code_has_both_parts(oscillator, tmp_path, tool, language, command, program):
    name, *arguments = command.split()
    source = tmp_path / next(a for a in arguments if a.startswith("m."))
    source.write_text(oscillator.render(language, constants=True) + program)
    how = {"check": True, "capture_output": True, "cwd": tmp_path}
    printed = subprocess.run(
        [sys.executable if name == "python" else tool(name), *arguments], **how
    )
    printed = printed.stdout or subprocess.run([tmp_path / "m"], **how).stdout
    expected = [e.predict([[1.0, 3.0]])[0] for e in (*oscillator.equations, *oscillator.diffusion)]
    assert list(map(float, printed.split())) == pytest.approx(expected, rel=1e-5)
