"""Compiled evaluation and fitting: the one evaluator and the one fitter that everything uses.

`jit`, `tape` and `least_squares` are public too, for plugins that write kernels of their own.
"""

from eqdisc.numerics.columnwise import evaluate_columns
from eqdisc.numerics.fitting import Fit, evaluate, evaluator, fit_constants, root_mean_square
from eqdisc.numerics.jit import Array, watch_compilation
from eqdisc.numerics.multistart import fit_from_anywhere
from eqdisc.numerics.noise import Misfit, NoiseModel, choose_noise, digit_nats, formula_nats
from eqdisc.numerics.reduction import ReducedSystem, merge_reductions, reduce_columns

__all__ = [
    "Array",
    "Fit",
    "Misfit",
    "NoiseModel",
    "ReducedSystem",
    "choose_noise",
    "digit_nats",
    "evaluate",
    "evaluate_columns",
    "evaluator",
    "fit_constants",
    "fit_from_anywhere",
    "formula_nats",
    "merge_reductions",
    "reduce_columns",
    "root_mean_square",
    "watch_compilation",
]
