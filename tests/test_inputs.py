"""Faults that users of such tools report, for the default method and the sparse ones."""

import numpy as np
import pandas as pd
import pytest
import sympy

import eqdisc
from eqdisc.expr import parse, terms
from eqdisc.numerics import evaluate


@pytest.fixture(params=["hybrid", "ols", "lasso", "rvm", "stlsq"])
def find(request):
    return lambda *args, **settings: eqdisc.discover(*args, method=request.param, **settings)


def coefficients(equation):
    return {
        str(term): float(c)
        for term, c in sympy.expand(equation.sympy()).as_coefficients_dict().items()
    }


def test_the_printed_equation_is_the_model(find, plane):
    noisy = plane.assign(y=plane.y + np.sin(plane.a) + np.random.default_rng(1).normal(0, 0.1, 200))
    weights = np.random.default_rng(2).random(200)
    for equation in find(noisy, "y", sample_weight=weights, max_evaluations=3000).front:
        printed = evaluate(parse(str(equation), "abc"), 2 * plane.to_numpy()[:, :3])
        np.testing.assert_allclose(printed, equation.predict(2 * plane), rtol=1e-12, atol=1e-12)
        loss = np.average((equation.predict(noisy) - noisy.y) ** 2, weights=weights)
        assert equation.loss == pytest.approx(loss, rel=1e-12)


@pytest.mark.parametrize("text", ["6.674e-11*a", "0.0004*a", "2*a - 3*b + 273.15"])
def test_small_constants_and_intercepts_are_printed(find, plane, text):
    assert str(find(plane.assign(y=plane.eval(text)), "y").best) == text


@pytest.mark.parametrize(
    ("y_scale", "a_scale"), [(1e-8, 1), (1e8, 1), (1e23, 1), (1e-25, 1), (1, 1e7)]
)
def test_units_do_not_change_the_terms(find, plane, y_scale, a_scale):
    best = find(plane.assign(y=plane.y * y_scale, a=plane.a * a_scale), "y").best
    assert coefficients(best) == pytest.approx(
        {"a": 2 * y_scale / a_scale, "b": -3 * y_scale}, rel=1e-9, abs=0
    )


@pytest.mark.parametrize(
    "names", [("I", "E", "N"), ("pi", "lambda", "sin"), ("RH %", "θ", "gamma")]
)
def test_awkward_names_are_ordinary(find, plane, names):
    best = find(plane.set_axis([*names, "y"], axis=1), "y").best
    assert best.sympy() == 2 * sympy.Symbol(names[0]) - 3 * sympy.Symbol(names[1])


def test_predict_takes_columns_by_name(plane):
    best = eqdisc.discover(plane, "y").best
    np.testing.assert_allclose(best.predict(plane[["b", "a"]].assign(site="x")), plane.y)
    with pytest.raises(eqdisc.DataError, match="'b'"):
        best.predict(plane[["a"]])
    with pytest.raises(eqdisc.DataError, match="2 columns"):
        best.predict(np.ones((4, 2)))


def test_integers_and_booleans_are_numbers(find):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.integers(90_000, 110_000, 200, np.int32), "b": rng.random(200) < 0.5}
    )
    y = 2.0 * frame.a.astype(float) ** 2 + 3e9 * frame.b
    assert find(frame, y).best == find(frame.astype(float), y).best
    np.testing.assert_allclose(find(frame, y).best.predict(frame), y, rtol=1e-10)


def test_float32_gives_the_same_terms(find, plane):
    assert str(find(plane.astype(np.float32), "y").best) == "2*a - 3*b"


@pytest.mark.parametrize("level", [0.0, 4.2])
def test_a_constant_target(find, plane, level):
    best = find(plane.assign(y=level), "y").best
    np.testing.assert_array_equal(best.predict(plane), np.full(200, level))


def test_useless_columns_are_named_and_left_out(find, plane):
    wide = plane.assign(twin=plane.a, zero=0, one=1.0, site="x", day=pd.Timestamp("2020-01-01"))
    result = find(wide, "y")
    assert str(result.best) == "2*a - 3*b"
    assert all(
        repr(name) in " ".join(result.notes) for name in ("twin", "zero", "one", "site", "day")
    )


def test_gaps_and_masks_are_left_out_and_counted(find, plane):
    X, y = plane.to_numpy(copy=True)[:, :3], plane.y.to_numpy(copy=True)
    X[:5, 0], y[5:7] = 9.97e36, np.nan
    result = find(np.ma.masked_greater(X, 1e36), y)
    assert str(result.best) == "2*x0 - 3*x1"
    assert "7 of 200 rows" in result.notes[0]


def test_rows_of_no_weight_do_not_count(find, plane):
    spoilt = plane.assign(y=np.where(plane.index < 100, 1e6, plane.y))
    assert str(find(spoilt, "y", sample_weight=plane.index >= 100).best) == "2*a - 3*b"


def test_a_second_fit_leaves_the_first_alone(find, plane):
    first = find(plane, "y")
    find(plane.set_axis(list("pqry"), axis=1), "y")
    assert str(first.best) == "2*a - 3*b"
    assert len(terms(first.best.expr)) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: (f[:0], "y"), "no rows"),
        (lambda f: (f[:1], "y"), "only 1 row"),
        (lambda f: (f, "yy"), "no column 'yy'. Did you mean 'y'"),
        (lambda f: (f.assign(y="low"), "y"), "'y' holds text"),
        (
            lambda f: (f.assign(b=f.b.mask(f.index == 3, np.inf)), "y"),
            "'b' holds an infinite value, in data row 4",
        ),
        (lambda f: (f[["a"]], f.y[:50]), "200 rows, but 'y' has 50"),
        (lambda f: (f[["y"]], "y"), "no numeric input"),
        (lambda f: (f, None), "give the target"),
        (lambda f: (f.set_axis(list("aacy"), axis=1), "y"), "two columns"),
        (lambda f: (f.to_numpy() * 1j, f.y), "complex"),
    ],
)
def test_bad_data_names_its_cause(plane, change, cause):
    with pytest.raises(eqdisc.DataError, match=cause):
        eqdisc.discover(*change(plane))
