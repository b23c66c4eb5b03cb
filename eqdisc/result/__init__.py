"""What users get back: equations and fronts that predict, print, render and save."""

from eqdisc.records.findings import INTERRUPTED
from eqdisc.result.equation import Equation, Model
from eqdisc.result.results import Result, Results, ResultsByName, load

__all__ = [
    "INTERRUPTED", "Equation", "Model", "Result", "Results", "ResultsByName", "load",
]  # fmt: skip
