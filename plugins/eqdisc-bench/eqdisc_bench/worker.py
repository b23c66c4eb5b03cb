"""One fit by Operon. It runs in Operon's own Python, through eqdisc-bridge."""

from typing import Any

import numpy
from pyoperon.sklearn import SymbolicRegressor

_DIGITS = 12  # more than Operon's single precision holds


def answer(request: dict[str, Any]) -> list[str]:
    """Operon's front, the closest fit first. An empty request only waits for the imports."""
    if not request:
        return []
    X, y = numpy.asfortranarray(request["X"]), numpy.array(request["y"])
    model = SymbolicRegressor(**request["options"]).fit(X, y)
    front = sorted(model.pareto_front_, key=lambda member: member["mean_squared_error"])
    return [model.get_model_string(member["tree"], _DIGITS, request["names"]) for member in front]
