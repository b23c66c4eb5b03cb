"""Compiled evaluation and fitting: the one evaluator and the one fitter that everything uses.

`jit`, `tape` and `least_squares` are public too, for plugins that write kernels of their own.
"""

from eqdisc.numerics.arrays import Array
lazy from eqdisc.numerics.columnwise import evaluate_columns
lazy from eqdisc.numerics.description_length import (
    RESOLUTION,
    description_nats,
    digit_nats,
    fit_nats,
    gaussian_nats,
)
lazy from eqdisc.numerics.fitting import (
    Fit,
    evaluate,
    evaluator,
    fit_constants,
    jacobian,
    root_mean_square,
)
lazy from eqdisc.numerics.jit import watch_compilation
lazy from eqdisc.numerics.least_squares import Minimum, gram_matrix, minimise
lazy from eqdisc.numerics.multistart import Bounds, fit_from_anywhere, fit_within
lazy from eqdisc.numerics.reduction import ReducedSystem, merge_reductions, reduce_columns
lazy from eqdisc.numerics.selection import select_terms

__all__ = [
    "RESOLUTION", "Array", "Bounds", "Fit", "Minimum", "ReducedSystem", "description_nats",
    "digit_nats", "evaluate", "evaluate_columns", "evaluator", "fit_constants", "fit_from_anywhere",
    "fit_nats", "fit_within", "gaussian_nats", "gram_matrix", "jacobian", "merge_reductions",
    "minimise", "reduce_columns", "root_mean_square", "select_terms", "watch_compilation",
]  # fmt: skip
