import json
import os
from pathlib import Path

import numpy as np
import pytest

import eqdisc
from eqdisc.cli import main
from eqdisc.expr import parse

X = np.random.default_rng(0).uniform(0.2, 0.9, size=(20, 3))


@pytest.fixture
def saved(plane, tmp_path):
    eqdisc.discover(plane, "y", method="rvm").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_a_save_and_a_load_change_nothing(random_exprs, tmp_path):
    schema = eqdisc.Schema(tuple(eqdisc.Variable(name, 0, 1, "m") for name in ("θ", "a b", "c")))
    front = tuple(
        eqdisc.Equation(expr, schema, 0.1, 0.2, {"k": [1]}) for expr in random_exprs(X, 50)
    )
    result = eqdisc.Result(front, front[7], ("a note",), {"method": "gone"}, {"theirs": {"a": 1}})
    result.save(tmp_path / "m.json")
    assert eqdisc.load(tmp_path / "m.json") == result


def test_loading_needs_no_plugin(saved, plane, monkeypatch):
    monkeypatch.setattr("eqdisc.result.results.default_registry", eqdisc.Registry)
    np.testing.assert_allclose(eqdisc.load(saved).best.predict(plane), plane.y)


RELEASED = json.loads((Path(__file__).parent / "released_predictions.json").read_text())


@pytest.mark.parametrize("name", RELEASED["models"])
def test_a_file_of_format_1_opens_and_predicts_as_it_did(name, tmp_path):
    """The files and the predictions are those of 0.1.0. They are never rewritten."""
    result, rows = (
        eqdisc.load(Path(__file__).parent / f"released_models/{name}.json"),
        RELEASED["rows"],
    )
    for equation, then in zip(result.model().equations, RELEASED["models"][name], strict=True):
        assert parse(str(equation), equation.schema.names) == parse(
            then["text"], equation.schema.names
        )
        assert equation.constant_units == then["units"]
        np.testing.assert_allclose(equation.predict(rows), then["predicted"], rtol=1e-14)
        np.testing.assert_allclose(equation.predict_interval(rows), then["interval"], rtol=1e-7)
    result.save(tmp_path / "again.json")
    assert eqdisc.load(tmp_path / "again.json") == result


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"model\.json"):
        eqdisc.load(saved).select(0).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def with_expr(expr):
    def change(text):
        document = json.loads(text)
        document["targets"][0]["front"][0]["expr"] = expr
        return json.dumps(document)

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[1]", "not an eqdisc model"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "upgrade eqdisc"),
        (lambda text: text.replace('"front"', '"back"'), "'front' is missing"),
        (with_expr(["eval", {"input": 0}]), "the operator 'eval'"),
        (with_expr(["sin"]), "0 arguments"),
        (with_expr({"input": 9}), "unknown input"),
        (with_expr({"value": 1, "free": True, "name": "print(1)"}), "plain word"),
        (with_expr(["log", {"value": -1, "free": True, "name": "k"}]), "undefined"),
        (lambda text: text.replace('"origin": {', '"origin": {"a": NaN, '), "damaged"),
    ],
)
def test_a_damaged_file_names_its_cause(saved, change, cause, capsys):
    saved.write_text(change(saved.read_text()))
    assert main(["export", str(saved)]) == 1
    assert cause in capsys.readouterr().err


def test_the_deepest_formula_that_loads_is_rendered(saved):
    expr = {"input": 0}
    for _ in range(2 * eqdisc.expr.MAX_DEPTH):
        expr = ["sin", expr]
    document = json.loads(with_expr(expr)(saved.read_text()))
    document["targets"][0]["front"][0]["uncertainty"] = None
    saved.write_text(json.dumps(document))
    deepest = eqdisc.load(saved).front[0]
    for name in ("text", "latex", "python", "c", "julia"):
        assert deepest.render(name).count("sin") >= 200


def test_an_undefined_number_prints():
    undefined = eqdisc.expr.parse("log(k - 9)*a", ["a"], constants=True)
    assert str(eqdisc.Equation(undefined, eqdisc.Schema((eqdisc.Variable("a"),)))) == "nan*a"
