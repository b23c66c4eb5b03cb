"""When an answer counts as the true formula."""

import numpy as np

from eqdisc.expr import Expr, complexity, free_constants, loosen, with_constants
from eqdisc.numerics import evaluate, fit_constants, root_mean_square
from eqdisc_bench.formulas import Formula

RECOVERED = "recovered"
_FRESH_SEED = 2**31 - 1
_EXACT = 1e-10


def verdict(formula: Formula, answer: Expr, noise: float) -> str:
    """`recovered`, or the first test that the answer fails, on fresh rows with no noise."""
    X, y = formula.sample(500, 0.0, _FRESH_SEED)
    printed = evaluate(answer, X)
    if not root_mean_square(printed - y) <= max(0.01 * y.std(), noise * root_mean_square(y)):
        return "inaccurate"
    if complexity(answer) > 2 * complexity(loosen(formula.truth, inside=True)):
        return "too long"
    loose = loosen(answer, inside=True)
    fit = fit_constants(loose, X, y, max_passes=500, tolerance=1e-6)
    if not fit.rms <= _EXACT * y.std():
        return "approximation"
    start = np.array([constant.value for constant in free_constants(loose)])
    kept = np.where(np.abs(fit.constants) < 1e-5 * np.abs(start), 0.0, start)
    without_vanished = evaluate(with_constants(loose, kept.tolist()), X)
    return (
        RECOVERED if root_mean_square(without_vanished - printed) < 1e-6 * y.std() else "extra term"
    )
