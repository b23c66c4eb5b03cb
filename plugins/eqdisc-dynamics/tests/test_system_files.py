"""The `ode` command, and the files that it and earlier releases write."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import eqdisc
from eqdisc.cli import main

RELEASED = Path(__file__).parent / "released"
"""Systems saved by eqdisc 0.1.0, and what it simulated with them."""
SIMULATIONS = json.loads((RELEASED / "simulations.json").read_text())


@pytest.mark.parametrize("name", SIMULATIONS)
def test_a_released_system_simulates_the_same(name):
    system, case = eqdisc.load(RELEASED / f"{name}.json"), SIMULATIONS[name]
    simulated = system.simulate(case["start"], case["t"], case["forcing"])
    np.testing.assert_allclose(simulated, case["states"], rtol=1e-7, atol=1e-9)
    assert not system.stochastic


@pytest.mark.parametrize("section", [{"holds": ["wavy"]}, {"holds": []}, {"parents": [7]}, 3])
def test_a_damaged_section_is_refused(section, tmp_path):
    document = json.loads((RELEASED / "forced.json").read_text())
    document["targets"][0]["plugins"]["eqdisc-dynamics"] = section
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(eqdisc.ModelFileError, match="damaged"):
        eqdisc.load(tmp_path / "m.json")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    t = np.linspace(0, 10, 120)
    solved = solve_ivp(
        lambda t, x: 2 * np.cos(1.7 * t) - 0.5 * x, (0, 10), [3], t_eval=t, rtol=1e-10
    )
    frame = pd.DataFrame({"day": t, "level": solved.y[0], "rain": np.cos(1.7 * t)})
    frame.to_csv("t.csv", index=False)
    return frame


def test_the_command_saves_draws_and_reports(table):
    outputs = "-o m.json --plot a.png --portrait b.png --report r.html"
    assert main(f"ode t.csv --time Day --forcing rain {outputs}".split()) == 0
    system, scope = eqdisc.load("m.json"), {}
    simulated = system.simulate([3], table.day, lambda t: np.cos(1.7 * t))
    np.testing.assert_allclose(simulated[:, 0], table.level, atol=1e-3)
    exec(system.render("python"), scope)
    assert scope["rhs"]([1.0], [3.0]) == pytest.approx([5.5], rel=1e-4)
    assert Path("a.png").stat().st_size > 1000 < Path("b.png").stat().st_size
    assert "Fit against data" in Path("r.html").read_text("utf-8")


def test_the_command_takes_what_is_known(table, capsys):
    known = "--template level=gain*rain-level/tau --hold rain=linear --no-stochastic"
    units = "--unit day=day --unit level=m --unit rain=mm"
    assert main(f"ode t.csv --time day --forcing rain --errors {known} {units}".split()) == 0
    printed = capsys.readouterr()
    rows = {row[0]: row[1:] for row in map(str.split, printed.out.splitlines()) if row}
    value, error = map(float, rows["tau"][:2])
    assert (value, rows["gain"][2]) == (pytest.approx(2, rel=0.01), "m/d/mm")
    assert 0 < error < 0.01
    assert "rain is taken as linear" in printed.err
