"""Compiled evaluation and fitting: the one evaluator and the one fitter that everything uses.

`jit`, `tape` and `least_squares` are public too, for plugins that write kernels of their own.
"""

from eqdisc.numerics.columnwise import evaluate_columns
from eqdisc.numerics.description_length import (
    RESOLUTION,
    description_nats,
    digit_nats,
    fit_nats,
    gaussian_nats,
)
from eqdisc.numerics.fitting import Fit, evaluate, evaluator, fit_constants, root_mean_square
from eqdisc.numerics.jit import Array, watch_compilation
from eqdisc.numerics.least_squares import Minimum, gram_matrix, minimise
from eqdisc.numerics.multistart import fit_from_anywhere
from eqdisc.numerics.noise import Misfit, NoiseModel, choose_noise, formula_nats
from eqdisc.numerics.reduction import ReducedSystem, merge_reductions, reduce_columns
from eqdisc.numerics.selection import select_terms

__all__ = [
    "RESOLUTION",
    "Array",
    "Fit",
    "Minimum",
    "Misfit",
    "NoiseModel",
    "ReducedSystem",
    "choose_noise",
    "description_nats",
    "digit_nats",
    "evaluate",
    "evaluate_columns",
    "evaluator",
    "fit_constants",
    "fit_from_anywhere",
    "fit_nats",
    "formula_nats",
    "gaussian_nats",
    "gram_matrix",
    "merge_reductions",
    "minimise",
    "reduce_columns",
    "root_mean_square",
    "select_terms",
    "watch_compilation",
]
