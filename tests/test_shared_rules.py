"""The fitter, the selection and the rule that tables, systems and fields share."""

import subprocess
import sys

import numpy as np
import pytest

from eqdisc.expr import Var
from eqdisc.numerics import (
    ReducedSystem,
    fit_constants,
    fit_nats,
    gram_matrix,
    minimise,
    select_terms,
)


def test_any_residual_can_be_minimised():
    t = np.linspace(0, 3, 40)

    def linearise(values):
        decay = np.exp(-values[1] * t)
        slopes = np.column_stack([decay, -values[0] * t * decay])
        return gram_matrix(slopes, 2.5 * np.exp(-1.3 * t) - values[0] * decay)

    assert minimise(linearise, np.array([1.0, 0.1])).values == pytest.approx([2.5, 1.3], rel=1e-9)
    assert minimise(lambda _: None, np.ones(2)).loss == np.inf


def test_selection_finds_the_terms_and_minds_their_costs():
    matrix = np.random.default_rng(0).normal(size=(50, 8))
    matrix[:, 7] = matrix[:, 2]
    system = ReducedSystem(matrix, matrix[:, 2] - 2 * matrix[:, 5], 0.0, 50)
    *_, (support, error) = select_terms(system, 5, costs=np.arange(8.0)[::-1])
    assert support == {5, 7}
    assert error < 1e-20


def test_a_term_that_fits_only_noise_lengthens_the_description():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = 2 * X[:, 0] + 0.1 * X[:, 2]
    forms = [1.0 * Var(1), 1.0 * Var(0), 1.0 * Var(0) + 1.0 * Var(1)]
    assert np.argmin([fit_nats(fit_constants(form, X, y), 200, 2) for form in forms]) == 1


def test_a_cached_kernel_sees_a_change_to_a_constant_in_another_file(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "run.py").write_text(
        "from eqdisc.numerics.jit import kernel\nfrom mine.codes import CODE\n"
        "print(kernel(lambda: CODE)())"
    )
    for code in ("1", "22"):
        (tmp_path / "mine" / "codes.py").write_text(f"CODE = {code}")
        words = [sys.executable, "-c", "import mine.run"]
        assert subprocess.check_output(words, cwd=tmp_path, text=True).strip() == code
