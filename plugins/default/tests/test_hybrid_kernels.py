"""The engine's kernels against plain numpy, and against the host's evaluator."""

import numba
import numpy as np
import pytest

from eqdisc.expr import parse
from eqdisc.numerics import evaluate
from eqdisc.numerics.least_squares import Data, minimiser
from eqdisc_hybrid import admission, bank, lowering, normalising, pruning, screening
from eqdisc_hybrid.form import CAPACITY, NODE
from eqdisc_hybrid.starts import to_forms
from eqdisc_hybrid.units import Scales

X = np.random.default_rng(0).uniform(0.5, 2, (40, 3))
UNSCALED = Scales(np.ones(3), 1.0)
TEXTS = [
    "2*a/b**2 + sin(3*c + 1)",
    "a*(b + 2*c)**-1.5",
    "exp(2*a + 1)**2*abs(b - c)**2",
    "log(a + tanh(b*c)) + max(a - 1, 0)",
]


@numba.njit(_nrt=False, error_model="numpy")
def linearise(minimise, form, data, bench, planes):
    return normalising.normalise(form) and lowering.linearise(minimise, form, data, bench, planes)


def prepared(text, y):
    form = np.zeros(CAPACITY, NODE)
    (found,) = to_forms([parse(text, "abc")])
    form[: len(found)] = found
    data, bench = Data(np.ascontiguousarray(X.T), y, np.ones(len(X))), lowering.new_bench(len(X))
    planes = np.zeros((3, CAPACITY, len(X)))
    assert linearise(minimiser(), form, data, bench, planes)
    return form, data, bench, planes


@pytest.mark.parametrize("text", TEXTS)
def test_a_normalised_form_keeps_its_value_and_has_the_right_slopes(text):
    form, _, _, planes = prepared(text, np.zeros(len(X)))
    expected = evaluate(parse(text, "abc"), X)
    np.testing.assert_allclose(planes[lowering.VALUE, 0], expected, rtol=1e-12)
    np.testing.assert_allclose(evaluate(UNSCALED.to_expr(form), X), expected, rtol=1e-12)
    for k in np.flatnonzero(form["free"][: form[0]["index"]]):
        nudged = form.copy()
        nudged["value"][k] *= 1 + 1e-7
        slope = (evaluate(UNSCALED.to_expr(nudged), X) - expected) / 1e-7
        np.testing.assert_allclose(planes[lowering.SLOPE, k], slope, rtol=1e-4, atol=1e-5)


def test_pruning_drops_what_the_data_does_not_need():
    @numba.njit(_nrt=False, error_model="numpy")
    def fit_and_prune(minimise, form, data, bench):
        loss = lowering.fit(minimise, form, data, bench, 30, np.inf)
        return pruning.prune(form, bench, 0.1 * loss) and normalising.normalise(form)

    y = 3 * X[:, 0] + np.random.default_rng(1).normal(0, 0.01, len(X))
    form, data, bench, _ = prepared("a + b + c**2", y)
    assert fit_and_prune(minimiser(), form, data, bench)
    np.testing.assert_allclose(
        evaluate(UNSCALED.to_expr(form), X), X[:, 0] * (X[:, 0] @ y) / (X[:, 0] @ X[:, 0])
    )


def test_a_cost_that_is_not_a_number_stays_inside_the_archive():
    @numba.njit(_nrt=False, error_model="numpy")
    def cell(cost):
        return admission.cell_of(cost)

    assert [cell(cost) for cost in (np.nan, -5.0, 5.0, np.inf)] == [0, 0, 2, admission.CELLS - 1]


def test_screening_agrees_with_least_squares():
    @numba.njit(_nrt=False, error_model="numpy")
    def best(pieces, direction, target, known, screen, rng):
        count = screening.extend_basis(screen.basis, 0, known)
        screening.best_pieces(pieces, 1, direction, target, count, screen, rng)

    rng, pieces, screen = (
        np.random.default_rng(0),
        bank.new_bank(1, 40),
        screening.new_screen(40, 3),
    )
    pieces.values[0], pieces.facts["scale"] = rng.normal(size=(40, bank.PAGE)), 2.0
    direction, known = rng.normal(size=(2, 40))
    target = 5 * known + 1.5 * direction * pieces.values[0, :, 77] + rng.normal(0, 0.1, 40)
    best(pieces, direction, target, known, screen, np.ones(1, np.uint64))
    assert screen.picks[0]["place"] == 77
    for pick in screen.picks:
        design = np.column_stack([known, direction * 2 * pieces.values[0, :, pick["place"]]])
        assert pick["coefficient"] == pytest.approx(np.linalg.lstsq(design, target)[0][1], rel=1e-4)
