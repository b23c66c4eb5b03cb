"""How well a closure does: its correlation, and the energy that it transfers."""

import math
from collections.abc import Mapping

import numpy as np

from eqdisc.expr import Expr, inputs_of
from eqdisc.numerics import Array, evaluate


def skill(expr: Expr, rows: Array) -> dict[str, float]:
    """How well an expression in the columns does. The last three are target, energy factor and
    weight.
    """
    truth, factor, weights = rows[:, -3:].T
    predicted = evaluate(expr, rows[:, : max(inputs_of(expr), default=0) + 1])
    centred = [values - np.average(values, weights=weights) for values in (truth, predicted)]
    variance, spread, shared = (
        float(weights @ (a * b)) for a, b in [centred[:1] * 2, centred[1:] * 2, centred]
    )
    figures = {
        "loss": float(np.mean(np.square(predicted - truth))),
        "unexplained": float(weights @ np.square(predicted - truth)) / (variance or 1.0),
        "correlation": shared / math.sqrt(variance * spread)
        if variance * spread > 1e-20 * variance**2
        else 0.0,
    }
    if factor.any():
        true, modelled = float(np.mean(truth * factor)), float(np.mean(predicted * factor))
        scale = max(abs(true), 0.05 * float(np.mean(np.abs(truth * factor)))) or 1.0
        figures |= {
            "energy_transfer": modelled,
            "true_energy_transfer": true,
            "energy_error": abs(modelled - true) / scale,
        }
    return figures


def summary(name: str, details: Mapping[str, float]) -> str:
    text = f"{name}: correlation {details['correlation']:.5f}"
    if "energy_transfer" in details:
        text += f"; energy into the resolved flow {details['energy_transfer']:.4g}"
        text += f", against {details['true_energy_transfer']:.4g} in the data"
    return f"{text}."
