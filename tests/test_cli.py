import io
import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from eqdisc.cli import main


@pytest.fixture
def run(plane, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plane.to_csv("t.csv", index=False)

    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return run


def test_fit_predict_export(run, plane):
    assert run("fit t.csv --target Y -o m.json").out.endswith("\ny = 2*a - 3*b\n")
    np.testing.assert_allclose(pd.read_csv(io.StringIO(run("predict m.json t.csv").out)).y, plane.y)
    np.testing.assert_allclose(
        [row["y"] for row in json.loads(run("predict m.json t.csv --json").out)], plane.y
    )
    assert "def y(a, b):" in run("export m.json --format python").out


def test_options_reach_the_method_and_its_library(run):
    out = run(
        "fit t.csv --target y --method stlsq --library polynomial --set degree=2 "
        "--set threshold=.1 --json"
    ).out
    options = json.loads(out)["targets"][0]["origin"]["options"]
    assert (options["threshold"], options["library"]) == (0.1, {"degree": 2})


def test_notes_go_to_standard_error(run, plane):
    plane.assign(site="x").to_csv("t.csv", index=False)
    output = run("fit t.csv --target y --format text")
    assert output.out == "y = 2*a - 3*b\n"
    assert "'site'" in output.err


def test_compare_and_plugins(run):
    rows = json.loads(run("compare t.csv --target y --methods ols,rvm --json").out)
    assert [(row["method"], row["equation"]) for row in rows] == [
        ("ols", "2*a - 3*b"),
        ("rvm", "2*a - 3*b"),
    ]
    assert {"name": "rvm", "distribution": "eqdisc-rvm"}.items() <= next(
        row for row in json.loads(run("plugins --json").out) if row["name"] == "rvm"
    ).items()
    assert "threshold" in run("plugins stlsq").out


def test_a_header_stays_text_in_a_spreadsheet(run, plane):
    plane.rename(columns={"y": "=1+1"}).to_csv("t.csv", index=False)
    run("fit t.csv --target =1+1 -o m.json")
    assert run("predict m.json t.csv").out.startswith("'=1+1\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit gone.csv --target y", "gone.csv"),
        ("fit t.csv --target z", "no column 'z'"),
        ("fit t.csv --target y --method stslq", "'stlsq'"),
        ("fit t.csv --target y --format pyhton", "'python'"),
        ("fit t.csv --target y -o t.csv", "already an input"),
        ("fit t.csv --target y -o no/m.json", "cannot write"),
        ("predict t.csv t.csv", "damaged"),
    ],
)
def test_errors_are_one_line_and_harm_nothing(run, line, cause, tmp_path):
    before = (tmp_path / "t.csv").read_bytes()
    output = run(line, status=1)
    assert cause in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert (tmp_path / "t.csv").read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_prints_the_best_so_far(run, plane, tmp_path):
    run("fit t.csv --target y")
    plane.assign(y=np.floor(3 * plane.a) * plane.b).to_csv("t.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "eqdisc",
        "fit",
        "t.csv",
        "--target",
        "y",
        "--time-limit",
        "200",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("[") and "searching" not in line)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert "\ny = " in out
    assert "interrupted" in err
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_a_formula_is_fitted_refitted_and_given_intervals(run, plane):
    plane.assign(y=plane.y + plane.c / 100).to_csv("t.csv", index=False)
    assert (
        "y = k*a + m*b" in run("fit t.csv --target y --formula k*a+m*b --bounds k=0: -o m.json").out
    )
    assert run("refit m.json t.csv --drop m --fix k=2 --format text").out == "y = 2*a\n"
    limits = pd.read_csv(io.StringIO(run("predict m.json t.csv --interval 0.9").out))
    assert ((limits.y_low < limits.y) & (limits.y < limits.y_high)).all()
    assert len(run("export m.json --round").out) < 30
    assert "100%   c*a" in run("bootstrap t.csv --target y --method ols --resamples 2").out


def test_knowledge_and_the_users_own_rule(run, tmp_path):
    (tmp_path / "mine.py").write_text("def shortest(equation): return equation.complexity")
    line = "fit t.csv --target y --operators exp --constraint increasing(a) --holdout last"
    line += " --format text"
    assert run(line).out == "y = 2*a - 3*b\n"
    assert "b" not in run(f"{line} --select mine:shortest").out
    assert (
        run("fit t.csv --target y --target c --inputs a,b --method ols --format text").out.count(
            "="
        )
        == 2
    )
