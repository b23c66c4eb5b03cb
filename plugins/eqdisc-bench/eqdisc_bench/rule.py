"""When an answer counts as the true formula: by eqdisc's own rule, or by SRBench's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from eqdisc.expr import (
    Expr,
    complexity,
    free_constants,
    is_call,
    loosen,
    to_sympy,
    walk,
    with_constants,
)
from eqdisc.numerics import Array, Fit, evaluate, fit_constants, root_mean_square
from eqdisc_bench.formulas import Formula
from eqdisc_bench.measured import r_squared

RECOVERED = "recovered"
_FRESH_ROWS, _FRESH_SEED = 500, 2**31 - 1  # a seed that no trial has
_JUMP_ROWS = 5  # forgiven: the rows that were fitted place a jump only to within their spacing
_ACCURATE = 0.01  # of the target's spread; or the noise, if that is more
_EXACT = 1e-10  # of the target's spread: only the right form gets so close
_PASSES, _TOLERANCE = 500, 1e-6  # of the refit: patient, since the start may be noisy
_VANISHED = 1e-5  # of a constant's printed value
_VISIBLE = 1e-6  # of the target's spread: the least effect of a term that counts as extra
_TIDY = 1.15  # times the nodes of the truth, plus one: room for one more coefficient
# SRBench's own: the least R², the size under which a number is 0, and the digits that are kept.
_SRBENCH_R_SQUARED, _SRBENCH_ZERO, _SRBENCH_DIGITS = 0.5, 1e-4, 3
_WORTH_SIMPLIFYING = 3  # times the truth's length; sympy may never finish with a longer answer


def verdict(formula: Formula, answer: Expr, noise: float) -> str:
    """`recovered`, or the first test that the answer fails, on fresh rows with no noise."""
    X, y = formula.sample(_FRESH_ROWS, 0.0, _FRESH_SEED)
    if any(is_call(node, "where") for node in walk(formula.truth)):
        kept = np.argsort(np.abs(evaluate(answer, X) - y))[:-_JUMP_ROWS]
        X, y = X[kept], y[kept]
    printed = evaluate(answer, X)
    if not root_mean_square(printed - y) <= max(_ACCURATE * y.std(), noise * root_mean_square(y)):
        return "inaccurate"
    if complexity(answer) > 2 * _length(formula):
        return "too long"
    loose = loosen(answer, inside=True)
    if not (fit := _exact_refit(loose, X, y)):
        return "approximation"
    start = np.array([constant.value for constant in free_constants(loose)])
    kept = np.where(np.abs(fit.constants) < _VANISHED * np.abs(start), 0.0, start)
    change = evaluate(with_constants(loose, kept.tolist()), X) - printed
    return RECOVERED if root_mean_square(change) < _VISIBLE * y.std() else "extra term"


def srbench_verdict(formula: Formula, answer: Expr, noise: float) -> str:
    """The symbolic solution of La Cava et al. (2021).

    With numbers rounded, the answer differs from the truth by a constant, or is a multiple of it.
    """
    X, y = formula.sample(_FRESH_ROWS, 0.0, _FRESH_SEED)
    if not r_squared(y, evaluate(answer, X)) > _SRBENCH_R_SQUARED:
        return "inaccurate"
    # These two spare sympy the hopeless cases. They can only lower the count.
    if complexity(answer) > _WORTH_SIMPLIFYING * _length(formula):
        return "too long"
    loose = loosen(answer, inside=True)
    if not (_exact_refit(loose, X, y) or _exact_refit(loose + _VISIBLE * float(y.std()), X, y)):
        return "approximation"
    truth, found = (_rounded(to_sympy(e, formula.names)) for e in (formula.truth, answer))
    found = sympy.simplify(found, ratio=1)
    difference = _rounded(sympy.simplify(_rounded(truth - found), ratio=1))
    is_solution = difference.is_constant() or _rounded(found / truth).is_constant()
    return RECOVERED if is_solution and found not in (0, sympy.nan) else "not equal once rounded"


RULES: frozendict[str, Callable[[Formula, Expr, float], str]] = frozendict(
    refit=verdict, srbench=srbench_verdict
)


def is_tidy(formula: Formula, answer: Expr) -> bool:
    """Whether the answer is about as short as the formula that a person wrote."""
    own, true = (nodes(to_sympy(e, formula.names)) for e in (answer, formula.truth))
    return own <= _TIDY * true + 1


def nodes(formula: Any) -> int:
    """The size of a sympy formula, as SRBench counts it."""
    return sum(1 for _ in sympy.preorder_traversal(formula))


def _length(formula: Formula) -> int:
    return complexity(loosen(formula.truth, inside=True))


def _exact_refit(expr: Expr, X: Array, y: Array) -> Fit | None:
    fit = fit_constants(expr, X, y, max_passes=_PASSES, tolerance=_TOLERANCE)
    return fit if fit.rms <= _EXACT * y.std() else None


def _rounded(formula: Any) -> Any:
    formula = formula.subs(sympy.pi, sympy.pi.evalf())
    return formula.xreplace(
        {
            number: sympy.Float(round(number, _SRBENCH_DIGITS), _SRBENCH_DIGITS)
            if abs(number) >= _SRBENCH_ZERO
            else sympy.S.Zero
            for number in formula.atoms(sympy.Float)
        }
    )
