import math
import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from eqdisc import FormulaError
from eqdisc.expr import (
    Var,
    complexity,
    define,
    definitions_of,
    free_constants,
    parse,
    tidy,
    to_sympy,
    to_text,
)
from eqdisc.numerics import evaluate, fit_constants

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).uniform(0.2, 0.9, size=(20, 3))


def test_printing_and_parsing_keep_the_value(random_exprs):
    for expr in random_exprs(X, 200):
        again = parse(to_text(expr, NAMES), NAMES)
        np.testing.assert_allclose(evaluate(again, X), evaluate(expr, X), rtol=1e-11)


def test_sympy_has_the_same_value(random_exprs):
    for expr in random_exprs(X, 60):
        exported = to_sympy(expr, NAMES).subs(dict(zip(sympy.symbols(NAMES), X[0], strict=True)))
        assert float(exported) == pytest.approx(evaluate(expr, X)[0], rel=1e-11)


@pytest.mark.parametrize("positive", [True, False])
def test_tidying_keeps_the_value_and_never_lengthens(random_exprs, positive):
    rows = X if positive else X[:6] * np.random.default_rng(1).choice([-1, 1], (6, 3))
    for expr in random_exprs(rows, 120, seed=1):
        short = tidy(expr, [0, 1, 2] * positive, effort=3)
        np.testing.assert_allclose(evaluate(short, rows), evaluate(expr, rows), rtol=1e-8)
        assert complexity(short) <= complexity(expr) + 1


@pytest.mark.parametrize(
    ("text", "tidied"),
    [
        ("a/(b*(1 + 1/b))", "a/(b + 1)"),
        ("sin(a - 11*pi/2)", "cos(a)"),
        ("a*a - 2*a*b + b*b", "(a - b)**2"),
        ("a*b + a*c", "a*(b + c)"),
        ("sqrt(a)*sqrt(b)/sqrt(c)", "sqrt(a*b/c)"),
        ("log(a) - log(b)", "log(a/b)"),
        ("a*b - a - b + 1", "(a - 1)*(b - 1)"),
        ("2*cos(a/2)**2 - 1", "cos(a)"),
        ("2*max(a - 3, 0) + 5", "max(2*a - 1, 5)"),
        ("min(a*b, a*c)", "a*min(b, c)"),
        ("where(a > 1, 3*b + c, c - b)", "b*where(a > 1, 3, -1) + c"),
        ("exp(0.25*log(a + b))", "(a + b)**0.25"),
    ],
)
def test_tidying_finds_the_short_form(text, tidied):
    assert complexity(tidy(parse(text, NAMES), [0, 1, 2])) == complexity(parse(tidied, NAMES))


@pytest.mark.parametrize(
    "text",
    [
        "a/(4*pi)",
        "a**(2/3)",
        "1 - a",
        "6.674e-11*a",
        "sqrt(a)/b**2",
        "where(a < 2, b, c)",
        "where(a > -2, b, c)",
        "where(a > b + 1, b, c)",
    ],
)
def test_text_is_printed_as_people_write_it(text):
    assert to_text(parse(text, NAMES), NAMES) == text


@given(st.lists(st.text(min_size=1), min_size=2, max_size=2, unique=True))
def test_any_name_survives_printing(names):
    expr = Var(0) - 2 * Var(1) ** 2
    assert parse(to_text(expr, names), names) == expr


def test_a_column_called_pi_does_not_capture_the_number():
    expr = parse("a*pi", ["a"]) + Var(1)
    assert evaluate(parse(to_text(expr, ["a", "pi"]), ["a", "pi"]), np.ones((1, 2))) == math.pi + 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("len(a)", "no function"),
        ("a.real", "no input"),
        ("a if b else c", "syntax"),
        ("sine(a)", "Did you mean 'sin'"),
        ("a +", "syntax"),
        ("", "syntax"),
        ("max(a)", "2 argument"),
        ("1e999*a", "not finite"),
        ("a/0", "not finite"),
        ("9**9**9**9", "not finite"),
        ("sin(" * 150 + "a" + ")" * 150, "nested"),
        ("a+" * 60_000 + "a", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused(text, cause):
    with pytest.raises(FormulaError, match=cause):
        parse(text, NAMES)


def test_a_name_used_twice_is_one_slot():
    assert [c.name for c in free_constants(parse("k*a + k*b + m", NAMES, constants=True))] == [
        "k",
        "m",
    ]


def test_a_comparison_may_hold_at_equality():
    at_one = np.ones((1, 3))
    assert evaluate(parse("where(a >= 1, 2, 3) + where(b <= c, 10, 20)", NAMES), at_one) == 12


HILL = define("hill(x, k) = x**2/(k**2 + x**2)")


def test_a_defined_operator_is_one_symbol_that_stays_with_its_formula():
    expr = pickle.loads(pickle.dumps(tidy(parse("c*hill(a, b + 1)", NAMES, operators=[HILL]))))
    a, b, c = X.T
    assert to_text(expr, NAMES) == "c*hill(a, b + 1)"
    assert complexity(expr) == complexity(parse("c*max(a, b + 1)", NAMES))
    assert definitions_of(expr) == [HILL] == [define(HILL)]
    np.testing.assert_allclose(evaluate(expr, X), c * a**2 / ((b + 1) ** 2 + a**2))


def test_two_definitions_of_one_name_stay_apart():
    one, other = (parse("f(a)", NAMES, operators=[define(f"f(x) = x**{n}")]) for n in (2, 3))
    np.testing.assert_allclose(evaluate(one - other, X), X[:, 0] ** 2 - X[:, 0] ** 3)


def test_constants_are_fitted_through_nested_definitions():
    operators = [HILL, define("twice(x) = hill(x, 1) + hill(2, x)", [HILL])]
    y = evaluate(parse("twice(1.3*a) + hill(0.8*b, 0.7)*c", NAMES, operators=operators), X)
    form = parse("twice(p*a) + hill(q*b, 0.7)*c", NAMES, constants=True, operators=operators)
    assert sorted(fit_constants(form, X, y).constants) == pytest.approx([0.8, 1.3])


def test_sympy_can_work_with_a_defined_operator():
    exported, (a, b) = (
        to_sympy(parse("hill(a, b)", NAMES, operators=[HILL]), NAMES),
        sympy.symbols("a b"),
    )
    assert str(exported) == "hill(a, b)"
    assert exported.diff(a) == exported.doit().diff(a)
    assert float(exported.subs({a: 1, b: 2})) == pytest.approx(0.2)
    assert sympy.lambdify([a, b], exported)(np.ones(1), 2.0) == pytest.approx([0.2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f = 2", "write it as"),
        ("f() = 2", "plain words"),
        ("exp(x) = x", "already"),
        ("f(x, x) = x", "same name"),
        ("f(x) = k*x", "'k', which is not"),
        ("f(x, y) = 2*x", "does not depend"),
        ("f(x) = f(x)", "no function"),
    ],
)
def test_a_bad_definition_is_refused(text, cause):
    with pytest.raises(FormulaError, match=cause):
        define(text)
