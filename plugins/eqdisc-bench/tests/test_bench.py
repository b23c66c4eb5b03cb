import json

import numpy as np
import pandas as pd
import pytest
from eqdisc_bench.formulas import Formula, Span
from eqdisc_bench.operon import Operon
from eqdisc_bench.rule import srbench_verdict, verdict
from eqdisc_bench.suite import load_suite

from eqdisc.cli import main
from eqdisc.expr import parse
from eqdisc.testing import REGRESSOR_CHECKS

FORMULA = Formula("f", parse("2*a*sin(b)/sqrt(1 - a**2)", "ab"), (Span(0.1, 0.4), Span(0, 0.5)))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("2*sin(b)/sqrt(1/a**2 - 1)", "recovered"),
        ("2.001*a*cos(b - 1.5707)/sqrt(1 - 0.999*a**2)", "recovered"),
        ("3*a*sin(b)/sqrt(1 - a**2)", "inaccurate"),
        ("2*a*(b - b**3/6)/sqrt(1 - a**2)", "approximation"),
        ("2*a*sin(b)*(1 + 0.55*a**2)", "approximation"),
        ("2*a*sin(b)/sqrt(1 - a**2) + 0.0001*b", "extra term"),
        (
            "2*a*sin(b)/sqrt(1 - a**2)"
            + "*(sin(K*a)**2 + cos(K*a)**2)".replace("K", "2")
            + "*(sin(3*b)**2 + cos(3*b)**2)",
            "too long",
        ),
    ],
)
def test_the_rule_rejects_near_misses(answer, expected):
    assert verdict(FORMULA, parse(answer, "ab"), 0.0) == expected


@pytest.mark.parametrize(
    "suite",
    [
        "physics",
        "classic",
        "feynman",
        "feynman-bonus",
        "srsd",
        "field",
        "composed",
        "schemes",
        "random:3",
    ],
)
def test_each_formula_recovers_itself(suite):
    assert {verdict(formula, formula.truth, 0.0) for formula in load_suite(suite)} == {"recovered"}


def test_a_users_table_and_an_interrupted_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text(
        "Name;Formula;Inputs\nline;2*x;x=1..2\nroot;sqrt(x*y);x=1..9 y=1..1e3:log\n"
    )
    command = [
        "bench",
        "--suite",
        "mine.csv",
        "--methods",
        "hybrid,lasso",
        "-o",
        "runs.jsonl",
        "--json",
        "--plot",
        "p.png",
    ]
    assert main(command) == 0
    assert [(row["method"], row["recovered"]) for row in json.loads(capsys.readouterr().out)] == [
        ("hybrid", 2),
        ("lasso", 1),
    ]

    lines = (tmp_path / "runs.jsonl").read_text().splitlines()
    (tmp_path / "runs.jsonl").write_text(f"{lines[0]}\n{lines[1][:40]}")
    assert main(command) == 0
    resumed = (tmp_path / "runs.jsonl").read_text().splitlines()
    assert [json.loads(line)["formula"] for line in resumed[2:]] == ["root", "line", "root"]
    assert (tmp_path / "p.png").exists()


@pytest.mark.parametrize(
    ("answer", "is_solution"),
    [
        ("a*exp(b)/(2*pi)", True),
        ("0.159161*a*exp(b)", True),
        ("0.17*a*exp(b)", True),
        ("a*exp(b)/(2*pi) + 0.01", True),
        ("0.159161*a*exp(1.00002*b) + 0.00003*b", True),
        ("0.17*a*exp(b) + 0.01", False),
        ("0.159*a*exp(1.002*b)", False),
        ("0.159*a*(1 + b + 0.7*b**2)", False),
    ],
)
def test_srbenchs_rule(answer, is_solution):
    formula = Formula("f", parse("a*exp(b)/(2*pi)", "ab"), (Span(1, 3), Span(0, 1)))
    assert (srbench_verdict(formula, parse(answer, "ab"), 0.0) == "recovered") == is_solution


def test_a_folder_of_measured_tables(tmp_path, capsys):
    x = np.linspace(-1, 1, 80)
    pd.DataFrame({"target": 2 * x + 1, "x": x}).to_csv(tmp_path / "line.csv", index=False)
    for part, own in (("train", x), ("test", x / 2 + 3)):
        table = pd.DataFrame({"x": own, "y": own**2})
        table.to_csv(tmp_path / f"bowl-{part}.csv", index=False)
    command = ["bench", "--suite", str(tmp_path), "--methods", "stepwise,ols:identity", "--json"]
    assert main(command) == 0
    curved, plane = json.loads(capsys.readouterr().out)
    assert (curved["mean R2"], curved["median size"], curved["of"]) == (1, 4, 2)
    assert (plane["mean R2"], plane["behind first"]) == (0, 1)
    assert main([*command, "--noise", "0.1"]) != 0


def test_the_true_rates_replay_each_system():
    systems = load_suite("odebench")
    assert len(systems) == 32
    assert all(system.scores(system.rates) == [1, 1] for system in systems[::4])
    assert systems[0].scores([parse("x0**2", ["x0"])]) == [-1, -1]


def test_a_users_systems(tmp_path, capsys):
    pytest.importorskip("eqdisc_dynamics")
    (tmp_path / "s.csv").write_text("name,rates,start,new start\ndecay,-0.5*x0,2,3\n")
    assert (
        main(["bench", "--suite", str(tmp_path / "s.csv"), "--methods", "stepwise", "--json"]) == 0
    )
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["replay"], row["new start"]) == (1, 1)


@pytest.mark.skipif(bool(Operon.missing()), reason=str(Operon.missing()))
@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
def test_operon_conforms(check):
    check(Operon())


@pytest.mark.parametrize(
    ("flaw", "claim"), [("--outliers=0.02", "within noise"), ("--digits=6", "exact")]
)
def test_a_table_can_be_given_outliers_or_few_digits(flaw, claim, tmp_path, capsys):
    log = tmp_path / "runs.jsonl"
    assert main(["bench", "--suite", "field", "--every", "30", flaw, "-o", str(log), "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["recovered"], row["trusted"], row["wrongly exact"]) == (1, 1, 0)
    assert json.loads(log.read_text())["claim"] == claim
