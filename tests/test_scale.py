"""Many rows: in memory, spooled from a file, and in Dask collections."""

import numpy as np
import pandas as pd
import pytest

import eqdisc
from eqdisc.cli import main
from eqdisc.data import files, intake

ROWS = 120_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["a", "b"]).sort_values("a")
    frame = frame.assign(y=2.37 * frame.a * frame.b - 1.21 * frame.b + rng.normal(0, 0.3, ROWS))
    frame = frame.assign(copy=frame.a, level=4.0, site="x", w=rng.uniform(1, 5, ROWS))
    frame.iloc[::1000, 1] = np.nan
    return frame.reset_index(drop=True)


def least_squares(frame):
    rows = frame.dropna()
    design = np.column_stack([rows.a * rows.b, rows.b]) * np.sqrt(rows.w.to_numpy())[:, None]
    values, (squares,), *_ = np.linalg.lstsq(design, rows.y * np.sqrt(rows.w))
    return np.column_stack([frame.a * frame.b, frame.b]) @ values, squares / rows.w.sum()


def check_against_least_squares(equation, frame):
    predicted, loss = least_squares(frame)
    np.testing.assert_allclose(equation.predict(frame), predicted, atol=1e-3)
    assert equation.loss == pytest.approx(loss, rel=1e-6)
    assert equation.schema.inputs[0].low == frame.dropna().a.min()


@pytest.fixture(params=["memory", "spool", "dask"])
def table(request, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "_SAMPLE_ROWS", 25_000)
    if request.param == "memory":
        yield frame
    elif request.param == "dask":
        yield pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=7)
    else:
        monkeypatch.setattr(files, "MAX_CELLS_IN_MEMORY", 1000)
        monkeypatch.setattr("eqdisc_files.blocks.BLOCK_CELLS", 100_000)
        frame.to_parquet(tmp_path / "t.parquet")
        with eqdisc.open_table(tmp_path / "t.parquet") as spool:
            yield spool
        assert not spool.paths[0].exists()


@pytest.mark.parametrize("method", ["hybrid", "stepwise"])
def test_constants_and_losses_are_those_of_all_rows(table, frame, method):
    result = eqdisc.discover(table, "y", sample_weight="w", method=method, time_limit=60)
    check_against_least_squares(result.best, frame)
    assert result.origin["rows"] == ROWS - 120
    assert set(result.notes) == set(eqdisc.discover(frame, "y", method="ols").notes)


def test_a_formula_is_fitted_on_all_rows(table, frame):
    equation = eqdisc.fit_formula("k*a*b + m*b", table, "y", sample_weight="w")
    check_against_least_squares(equation, frame)
    assert equation.uncertainty.degrees_of_freedom == ROWS - 122


def test_an_interrupted_search_of_a_table_in_parts_ends_on_a_sample(table, frame):
    def interrupt(text):
        if "a*b" in text:
            raise KeyboardInterrupt

    result = eqdisc.discover(table, "y", method="stepwise", progress=interrupt)
    assert result.interrupted
    assert result.best.loss == pytest.approx(0.09, rel=0.05)
    assert any("those of" in note for note in result.notes) == (table is not frame)


def test_held_out_rows_of_a_table_in_parts(table):
    result = eqdisc.discover(table, "y", method="stepwise", holdout="last")
    assert result.best.holdout_loss == pytest.approx(0.09, rel=0.05)


def test_dask_arrays_that_are_cut_differently(frame):
    array = pytest.importorskip("dask.array")
    X, y = array.from_array(frame[["a", "b"]].to_numpy(), (50_000, 1)), frame.y.to_numpy()
    result = eqdisc.discover(X, array.from_array(y, 7777), sample_weight=frame.w, method="stepwise")
    assert result.best.loss == pytest.approx(least_squares(frame)[1], rel=1e-6)


@pytest.mark.parametrize("method", ["hybrid", "stepwise"])
def test_a_part_with_no_usable_row(frame, method):
    gappy = frame.assign(y=frame.y.mask(frame.index < ROWS // 12))
    table = pytest.importorskip("dask.dataframe").from_pandas(gappy, 12)
    result = eqdisc.discover(table, "y", sample_weight="w", method=method, time_limit=60)
    check_against_least_squares(result.best, gappy)


def test_a_fault_in_a_late_part_is_named(frame):
    spoilt = frame.assign(y=frame.y.mask(frame.index == ROWS - 1, np.inf))
    with pytest.raises(eqdisc.DataError, match="in part 3 of the table, 'y' holds an infinite"):
        eqdisc.discover(pytest.importorskip("dask.dataframe").from_pandas(spoilt, 3), "y")


def test_the_commands_stream(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "MAX_CELLS_IN_MEMORY", 1000)
    frame.to_csv("t.csv", index=False)
    line = (
        "fit t.csv --target y --inputs a,b --weights w --method stepwise -o m.json --report r.html"
    )
    assert main(line.split()) == main(["predict", "m.json", "t.csv", "-o", "p.csv"]) == 0
    check_against_least_squares(eqdisc.load("m.json").best, frame)
    np.testing.assert_allclose(pd.read_csv("p.csv").y, least_squares(frame)[0], atol=1e-3)


@pytest.mark.parametrize("regime", ["max(a - 3.09, 0)*40", "where(a > 3.09, 5, 0)"])
def test_a_regime_in_a_thousandth_of_the_rows_is_found(regime):
    rng = np.random.default_rng(1)
    table = dict(zip("ab", rng.normal(size=(2, 200_000)), strict=True))
    schema = eqdisc.Schema((eqdisc.Variable("a"), eqdisc.Variable("b")))
    truth = eqdisc.Equation(eqdisc.expr.parse(f"a*b + {regime}", "ab"), schema).predict(table)
    y = truth + rng.normal(0, 0.01, len(truth))
    found = eqdisc.discover(table, y, time_limit=None, max_evaluations=150_000).predict(table)
    assert np.quantile(np.abs(found - truth)[table["a"] > 3.09], 0.9) < 0.1
    assert np.abs(found - truth).mean() < 0.001
