"""The kernels against plain reference versions."""

import math

import numpy as np
import pytest
from scipy.optimize import least_squares

from eqdisc.expr import OPERATORS, Const, Var, free_constants, parse, with_constants
from eqdisc.numerics import (
    Fit,
    evaluate,
    evaluate_columns,
    fit_constants,
    reduce_columns,
)

X = np.random.default_rng(0).uniform(0.2, 0.9, size=(300, 3))


def reference(expr, row):
    if isinstance(expr, Var):
        return row[expr.index]
    if isinstance(expr, Const):
        return expr.value
    return OPERATORS[expr.operator].value(*(reference(arg, row) for arg in expr.args))


def test_values_match_the_operator_table(random_exprs):
    for expr in random_exprs(X, 100):
        expected = [reference(expr, row) for row in X[250:262]]
        np.testing.assert_allclose(evaluate(expr, X)[250:262], expected, rtol=1e-11)


@pytest.mark.parametrize(
    "text",
    [
        "exp(x)",
        "log(x)",
        "sin(x)",
        "cos(x)",
        "tanh(x)",
        "sqrt(x)",
        "x**-3",
        "x**11",
        "x**0.37",
        "x**1.5",
    ],
)
def test_elementary_functions_match_numpy_over_all_floats(text):
    sizes = np.concatenate(
        [np.logspace(-320, 308, 3000), np.linspace(0, 750, 3000), [np.inf, np.nan]]
    )
    for x in (np.concatenate([sizes, -sizes[1:-2]]), np.linspace(-1e5, 1e5, 999)):
        x = x[x != 0] if text == "x**-3" else x
        with np.errstate(all="ignore"):
            expected = eval(text, vars(np).copy(), {"x": x})
        found = evaluate(parse(text, ["x"]), x[:, None])
        np.testing.assert_allclose(
            found, expected, rtol=1e-13 if "**" in text else 2e-15, atol=1e-307
        )


def test_derivatives_match_finite_differences(random_exprs):
    for expr in random_exprs(X[:40], 150):
        values = np.array([constant.value for constant in free_constants(expr)])
        if not len(values):
            continue
        slopes = (
            np.array(
                [
                    evaluate(with_constants(expr, values + step), X[:40])
                    - evaluate(with_constants(expr, values - step), X[:40])
                    for step in 1e-6 * np.eye(len(values))
                ]
            )
            / 2e-6
        )
        fit = fit_constants(expr, X[:40], np.ones(40), max_passes=1)
        np.testing.assert_allclose(fit.information, slopes @ slopes.T, rtol=1e-4, atol=1e-5)


def test_a_weighted_fit_matches_scipy():
    rng = np.random.default_rng(1)
    y, weights = (
        2 * np.exp(-1.5 * X[:, 0]) + X[:, 1] ** 1.7 + rng.normal(0, 0.01, 300),
        rng.random(300),
    )
    fit = fit_constants(parse("p*exp(q*a) + b**r", "abc", constants=True), X, y, weights)
    expected = least_squares(
        lambda c: np.sqrt(weights) * (c[0] * np.exp(c[1] * X[:, 0]) + X[:, 1] ** c[2] - y),
        [1, 1, 1],
        xtol=1e-14,
        ftol=1e-14,
    )
    np.testing.assert_allclose(fit.constants, expected.x, rtol=1e-5)
    np.testing.assert_allclose(
        fit.covariance(1.0), np.linalg.inv(expected.jac.T @ expected.jac), rtol=1e-4
    )


def test_an_undefined_formula_has_an_infinite_loss():
    assert fit_constants(parse("k*log(-a)", "abc", constants=True), X, X[:, 0]).rms == math.inf


def test_chunks_reduce_to_the_factor_of_the_whole():
    weights, y = X[:, 2], X.sum(axis=1)
    chunks = [(X[i : i + 70], y[i : i + 70], weights[i : i + 70]) for i in range(0, 300, 70)]
    factor, finite, rows = reduce_columns([Var(0), Var(0) * Var(1)], chunks)
    whole = np.column_stack([X[:, 0], X[:, 0] * X[:, 1], y]) * np.sqrt(weights)[:, None]
    np.testing.assert_allclose(factor.T @ factor, whole.T @ whole)
    assert finite.all()
    assert rows == 300


def test_a_covariance_survives_slopes_that_overflowed():
    information = np.array([[1e-320, 1e300, 0], [1e300, 1e-320, 0], [0, 0, 4.0]])
    with np.errstate(all="ignore"):
        covariance = Fit(Var(0), np.ones(3), information, 1.0, 1.0).covariance(1.0)
    assert covariance[2, 2] == pytest.approx(0.25)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-1]])
def test_columns_are_evaluated_where_they_lie(random_exprs, layout):
    few = np.random.default_rng(0).uniform(0.3, 0.9, (50, 3))
    X = layout(np.tile(few, (9000, 1)))
    for expr in [Var(1), Const(2.5), *random_exprs(few, 8)]:
        values, outside = evaluate_columns(expr, [*X.T], len(X), [(0.4, 0.8)] * 3)
        np.testing.assert_array_equal(values, evaluate(expr, X))
        np.testing.assert_array_equal(outside, ((X < 0.4) | (X > 0.8)).sum(axis=0))


@pytest.mark.parametrize(
    "text",
    [
        "where(a < 0.5, (0.5 - k*a)**p, 1)",
        "where(a > 0.5, 1, p*b*sin(log(0.5 - k*a)))",
        "min(p*exp(2000*k*(a - 0.5)), 1)",
        "select(0, k*a + p, asin(9*k + b))",
    ],
)
def test_a_branch_that_is_not_taken_adds_nothing_to_the_slopes(text):
    expr = parse(text, "abc", constants=True)
    fit = fit_constants(expr, X, np.ones(len(X)), max_passes=1)
    moved = [evaluate(with_constants(expr, 1 + step), X) for step in 1e-9 * np.eye(2)]
    slopes = (np.array(moved) - evaluate(expr, X)) / 1e-9
    np.testing.assert_allclose(fit.information, slopes @ slopes.T, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("text", ["min(a, b)", "min(b, a)", "max(a, b)", "where(a > 0, 1, b)"])
def test_a_switch_keeps_a_nan(text):
    assert np.isnan(evaluate(parse(text, "ab"), np.array([[np.nan, 1.0]]))).all()
