import itertools

import attrs
import numpy as np
import pytest

import eqdisc
from eqdisc.expr import Const, Var, call, parse


@attrs.frozen
class Listed:
    """Proposes what it is given, and raises what is an exception."""

    items: tuple

    def propose(self, problem, run):
        for item in self.items:
            if isinstance(item, BaseException):
                raise item
            yield eqdisc.Proposal(item)


ROUGH = 1.7 * Var(0) - 2.5 * Var(1)


def test_polish_mends_constants_unless_it_is_off(plane):
    assert str(eqdisc.discover(plane, "y", method=Listed((ROUGH,))).best) == "2*a - 3*b"
    assert (
        str(eqdisc.discover(plane, "y", method=Listed((ROUGH,)), polish=False).best)
        == "1.7*a - 2.5*b"
    )


def test_the_front_and_its_rules(plane):
    noisy = plane.assign(y=plane.y + 0.03 * plane.c + np.random.default_rng(1).normal(0, 0.3, 200))
    result = eqdisc.discover(
        noisy,
        "y",
        method=Listed(
            (
                -3.0 * Var(1),
                2.0 * Var(0) - 3.0 * Var(1),
                2.0 * Var(0) - 3.0 * Var(1) + 0.03 * Var(2),
            )
        ),
        polish=False,
    )
    for simple, better in itertools.pairwise(result.front):
        gained = better.complexity - simple.complexity
        assert gained > 0
        assert better.score == pytest.approx(np.log(simple.loss / better.loss) / gained, abs=1e-6)
    assert result.select("best").best == result.select("score").best == result.front[-2]
    assert result.select("accuracy").best == result.front[-1]
    assert result.select(lambda equation: equation.complexity).best == result.front[0]
    assert result.select(result.front[1].complexity).best == result.front[1]
    assert str(result.best) in repr(result)
    assert "$$y = " in result._repr_markdown_()


def test_ctrl_c_returns_the_best_so_far(plane):
    result = eqdisc.discover(plane, "y", method=Listed((ROUGH, KeyboardInterrupt())))
    assert str(result.best) == "2*a - 3*b"
    assert "interrupted" in result.notes[0]


@pytest.mark.parametrize(
    "items", [(), (ZeroDivisionError("boom"),), (call("log", Var(0)),), (Var(7),), ("a",)]
)
def test_a_failing_method_is_an_error_and_not_a_model(plane, items):
    with pytest.raises(eqdisc.MethodError):
        eqdisc.discover(plane, "y", method=Listed(items))


def test_a_pole_among_the_rows_needs_evidence():
    x = np.array([1, 2, 3, 4, 5, 6, 7, 8.0])
    y = x + np.array([0, 0.01, -0.01, -0.1, 0.1, 0.01, 0, -0.01])
    pole = Var(0) + 0.05 / (Var(0) - Const(4.5, free=True))
    assert eqdisc.discover(x, y, method=Listed((1.0 * Var(0), pole))).best.form == "x0"


def test_constants_are_fitted_on_all_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000)
    y = 1.2345 * x + rng.normal(size=len(x))
    best = eqdisc.discover(x, y, method=Listed((1.0 * Var(0),))).best
    assert best.predict(np.ones(1)) == pytest.approx(x @ y / (x @ x), abs=0.15 / np.sqrt(len(x)))
    assert best.standard_errors["c0"] == pytest.approx(1 / np.sqrt(len(x)), rel=0.02)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": Listed(()), "sample_weight": np.ones(200)}, "does not support sample weights"),
        ({"library": "polysine"}, "hybrid does not use a library"),
        ({"method": "stlsq", "options": {"treshold": 1}}, "Did you mean 'threshold'"),
        ({"method": "stlsq", "options": {"threshold": "low"}}, "threshold must be"),
        ({"time_limit": -1}, "time_limit must be"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(plane, settings, cause):
    with pytest.raises(eqdisc.OptionError, match=cause):
        eqdisc.discover(plane, "y", **settings)


def test_compare_keeps_a_failure_as_a_row(plane):
    table = eqdisc.compare(
        plane, "y", methods=["hybrid", "lasso", Listed((OSError("boom"),))], library="identity"
    )
    assert [str(result.best) for result in table.values()] == ["2*a - 3*b"] * 2
    assert table["lasso"].best.expr == parse("2*a - 3*b", "abc")
    assert "boom" in repr(table)
    assert list(table.to_frame().method) == ["hybrid", "lasso", "Listed"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"guesses": ["log(a)"]}, "undefined on some rows"),
        ({"guesses": ["exp(a)"], "operators": ["div"]}, "beyond operators"),
    ],
)
def test_a_guess_that_cannot_compete_is_noted(plane, settings, cause):
    assert cause in eqdisc.discover(plane, "y", **settings).notes[0]


def test_a_dask_series_is_one_target(plane):
    frame = pytest.importorskip("dask.dataframe").from_pandas(plane, npartitions=3)
    assert eqdisc.discover(frame[["a", "b"]], frame.y).render() == "y = 2*a - 3*b"
