import json

import pytest
from eqdisc_bench.formulas import Formula, Span, load_suite
from eqdisc_bench.operon import Operon
from eqdisc_bench.rule import verdict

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


@pytest.mark.parametrize("suite", ["physics", "classic", "random:3"])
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


@pytest.mark.skipif(bool(Operon.missing()), reason=str(Operon.missing()))
@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
def test_operon_conforms(check):
    check(Operon())
