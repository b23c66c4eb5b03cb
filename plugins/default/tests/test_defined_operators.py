"""Operators that the user defines, from the search to the model file and the command line."""

import numpy as np
import pandas as pd
import pytest

import eqdisc
from eqdisc.cli import main

ES = "es(x) = 611.2*exp(17.67*(x - 273.15)/(x - 29.65))"
HILL = "hill(x, k) = x**2/(k**2 + x**2)"
PATIENT = {"time_limit": 100, "max_evaluations": 100_000}


def es(x):
    return 611.2 * np.exp(17.67 * (x - 273.15) / (x - 29.65))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    ranges = {"T": (250, 305), "Td": (245, 280), "U": (1, 12)}
    table = pd.DataFrame({name: rng.uniform(*span, 300) for name, span in ranges.items()})
    return table.assign(E=0.013 * table.U * (es(table["T"]) - es(table.Td)))


def test_it_is_found_printed_and_saved_by_name(table, tmp_path):
    result = eqdisc.discover(table, "E", operators=["div", ES], **PATIENT)
    assert str(result.best) == "0.013*U*(es(T) - es(Td))"
    result.save(tmp_path / "model.json")
    loaded = eqdisc.load(tmp_path / "model.json").best
    assert loaded.expr == result.best.expr
    np.testing.assert_allclose(loaded.predict(table), table.E)


def test_its_arguments_may_be_formulas_and_constants():
    a, b = np.random.default_rng(1).uniform(0.5, 4, (2, 300))
    y = 3 * (a / b) ** 2 / (1.7**2 + (a / b) ** 2)
    best = eqdisc.discover({"a": a, "b": b}, y, operators=[HILL], **PATIENT).best
    assert best.loss < 1e-24
    assert str(best).count("hill(") == 1


@pytest.mark.parametrize(
    "known",
    [
        {"guesses": ["k*U*(es(T) - es(Td))"]},
        {"template": "f(U)*(es(T) - es(Td))"},
        {"units": {"T": "K", "Td": "K", "U": "m/s", "E": "W/m**2"}},
    ],
)
def test_it_goes_with_other_knowledge(table, known):
    best = eqdisc.discover(table, "E", operators=[ES], **known, **PATIENT).best
    assert str(best).count("es(") == 2
    np.testing.assert_allclose(best.predict(table), table.E)


def test_a_given_formula_may_use_it(table):
    fitted = eqdisc.fit_formula("k*U*(es(T) - es(Td))", table, "E", operators=[ES])
    assert fitted.constants == pytest.approx({"k": 0.013})


def test_the_command_line_takes_it(table, tmp_path, capsys):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    main(
        [
            "fit",
            str(path),
            "--target",
            "E",
            "--operators",
            f"{HILL},{ES}",
            "--format",
            "c",
            "--time-limit",
            "100",
        ]
    )
    assert "static double es(double x)" in capsys.readouterr().out


def test_a_method_that_would_ignore_it_refuses(table):
    pytest.importorskip("eqdisc_gplearn")
    with pytest.raises(eqdisc.OptionError, match="defined as formulas"):
        eqdisc.discover(table, "E", method="gplearn", operators=[ES])
