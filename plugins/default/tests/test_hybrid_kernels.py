"""The engine's kernels against plain numpy, and against the host's evaluator."""

import numba
import numpy as np
import pytest

from eqdisc import Scaling
from eqdisc.expr import define, parse
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import evaluate
from eqdisc.numerics.least_squares import Data, minimiser
from eqdisc_hybrid.edits import bank
from eqdisc_hybrid.edits.screen import best_pieces, extend_basis, new_screen
from eqdisc_hybrid.forms.bench import SLOPE, VALUE, fit, linearise, new_bench
from eqdisc_hybrid.forms.codec import Codec
from eqdisc_hybrid.forms.nodes import CAPACITY, NODE
from eqdisc_hybrid.forms.normal_form import normalise
from eqdisc_hybrid.forms.snaps import prune
from eqdisc_hybrid.search import archive
from eqdisc_hybrid.search.audit import Audit, audited_loss

X = np.random.default_rng(0).uniform(0.5, 2, (40, 3))
HILL = define("hill(x, k) = x/(k + x)")
CODEC = Codec(Scaling(np.ones(3), 1.0), Knowledge(frozenset({HILL, "min", "max", "where"})))
TEXTS = [
    "2*a/b**2 + sin(3*c + 1)",
    "a*(b + 2*c)**-1.5",
    "exp(2*a + 1)**2*abs(b - c)**2",
    "log(a + tanh(b*c)) + max(a - 1, 0)",
    "2*min(a*b, c + 0.5)**2 + where(a > 1.2, 3*sqrt(a - 1.1), b)",
    "a**(b + 1)*hill(a + 2*b, c)",
]


@numba.njit(_nrt=False, error_model="numpy")
def prepare(minimise, form, data, bench, planes):
    return normalise(form) and linearise(minimise, form, data, bench, planes)


def prepared(text, y):
    form = np.zeros(CAPACITY, NODE)
    (found,) = CODEC.to_forms([parse(text, "abc", operators=[HILL])])
    form[: len(found)] = found
    data, bench = (
        Data(np.ascontiguousarray(X.T), y, np.ones(len(X))),
        new_bench(len(X), CODEC.routines),
    )
    planes = np.zeros((3, CAPACITY, len(X)))
    assert prepare(minimiser(), form, data, bench, planes)
    return form, data, bench, planes


@pytest.mark.parametrize("text", TEXTS)
def test_a_normalised_form_keeps_its_value_and_has_the_right_slopes(text):
    form, _, _, planes = prepared(text, np.zeros(len(X)))
    expected = evaluate(parse(text, "abc", operators=[HILL]), X)
    np.testing.assert_allclose(planes[VALUE, 0], expected, rtol=1e-12)
    np.testing.assert_allclose(evaluate(CODEC.to_expr(form), X), expected, rtol=1e-12)
    for k in np.flatnonzero(form["free"][: form[0]["index"]]):
        nudged = form.copy()
        nudged["value"][k] *= 1 + 1e-7
        slope = (evaluate(CODEC.to_expr(nudged), X) - expected) / 1e-7
        np.testing.assert_allclose(planes[SLOPE, k], slope, rtol=1e-4, atol=1e-5)


def test_pruning_drops_what_the_data_does_not_need():
    @numba.njit(_nrt=False, error_model="numpy")
    def fit_and_prune(minimise, form, data, bench):
        loss = fit(minimise, form, data, bench, 30, np.inf)
        return prune(form, bench, 4 * loss) and normalise(form)

    y = 3 * X[:, 0] + np.random.default_rng(1).normal(0, 0.01, len(X))
    form, data, bench, _ = prepared("a + b + c**2", y)
    assert fit_and_prune(minimiser(), form, data, bench)
    np.testing.assert_allclose(
        evaluate(CODEC.to_expr(form), X), X[:, 0] * (X[:, 0] @ y) / (X[:, 0] @ X[:, 0])
    )


def test_a_cost_that_is_not_a_number_stays_inside_the_archive():
    @numba.njit(_nrt=False, error_model="numpy")
    def cell(cost):
        return archive.cell_of(cost)

    assert [cell(cost) for cost in (np.nan, -5.0, 5.0, np.inf)] == [0, 0, 2, archive.CELLS - 1]


def test_screening_agrees_with_least_squares():
    @numba.njit(_nrt=False, error_model="numpy")
    def best(pieces, direction, target, known, screen, rng):
        count = extend_basis(screen.basis, 0, known)
        best_pieces(pieces, 1, direction, target, count, screen, rng)

    rng, pieces, screen = (
        np.random.default_rng(0),
        bank.new_bank(1, 40),
        new_screen(40, 3),
    )
    pieces.values[0], pieces.facts["scale"] = rng.normal(size=(40, bank.PAGE)), 2.0
    direction, known = rng.normal(size=(2, 40))
    target = 5 * known + 1.5 * direction * pieces.values[0, :, 77] + rng.normal(0, 0.1, 40)
    best(pieces, direction, target, known, screen, np.ones(1, np.uint64))
    assert screen.picks[0]["place"] == 77
    for pick in screen.picks:
        design = np.column_stack([known, direction * 2 * pieces.values[0, :, pick["place"]]])
        assert pick["coefficient"] == pytest.approx(np.linalg.lstsq(design, target)[0][1], rel=1e-4)


def test_the_audit_gives_the_error_on_rows_left_out_and_marks_a_wild_form():
    audited = numba.njit(_nrt=False, error_model="numpy")(
        lambda m, f, a, d, b, s: audited_loss(m, f, a, d, b, s)
    )
    design = np.column_stack([X[:, 0], X[:, 1] ** 2])
    y = design.sum(axis=1) + np.random.default_rng(2).normal(size=len(X))
    first, second = np.linalg.lstsq(design, y)[0].tolist()
    form, data, bench, planes = prepared(f"{first}*a + {second}*b**2", y)
    others = (np.arange(len(X)) != row for row in range(len(X)))
    errors = [y[~o] - design[~o] @ np.linalg.lstsq(design[o], y[o])[0] for o in others]
    tame, wild = (
        audited(minimiser(), form, Audit(0.0, data, 0.0, reach), data, bench, planes[0])
        for reach in (100.0, 1.0)
    )
    assert tame == pytest.approx(np.mean(np.square(errors)))
    assert wild > 1.2 * tame
