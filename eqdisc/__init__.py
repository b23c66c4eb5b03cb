"""Find the equation behind a table of data.

Names that need numpy are loaded on first use, so that importing this package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eqdisc.contract import Command, FeatureLibrary, Proposal, Reader, Regressor, Renderer
from eqdisc.errors import (
    DataError,
    EqdiscError,
    ExtrapolationWarning,
    FormulaError,
    MethodError,
    ModelFileError,
    OptionError,
    PluginError,
)
from eqdisc.hookspecs import hookimpl
from eqdisc.options import option
from eqdisc.registry import Registry, default_registry
from eqdisc.run import Run
from eqdisc.schema import Schema, Variable

if TYPE_CHECKING:
    from eqdisc.comparison import Comparison, compare
    from eqdisc.discovery import discover
    from eqdisc.equation import Equation, Model
    from eqdisc.estimator import EquationRegressor
    from eqdisc.formula import fit_formula
    from eqdisc.problem import Problem, Rows, Scaling
    from eqdisc.resampling import Bootstrap, bootstrap
    from eqdisc.result import Result, Results, load
    from eqdisc.searching import Found, search_within
    from eqdisc.sparse import Coefficients, SparseRegressor
    from eqdisc.tables import open_table, read_table

__version__ = "0.2.0"

_LAZY = {
    "comparison": ("Comparison", "compare"),
    "discovery": ("discover",),
    "equation": ("Equation", "Model"),
    "estimator": ("EquationRegressor",),
    "problem": ("Problem", "Rows", "Scaling"),
    "formula": ("fit_formula",),
    "resampling": ("Bootstrap", "bootstrap"),
    "result": ("Result", "Results", "load"),
    "searching": ("Found", "search_within"),
    "sparse": ("Coefficients", "SparseRegressor"),
    "tables": ("open_table", "read_table"),
}

__all__ = [
    "Bootstrap",
    "Coefficients",
    "Command",
    "Comparison",
    "DataError",
    "EqdiscError",
    "Equation",
    "EquationRegressor",
    "ExtrapolationWarning",
    "FeatureLibrary",
    "FormulaError",
    "Found",
    "MethodError",
    "Model",
    "ModelFileError",
    "OptionError",
    "PluginError",
    "Problem",
    "Proposal",
    "Reader",
    "Registry",
    "Regressor",
    "Renderer",
    "Result",
    "Results",
    "Rows",
    "Run",
    "Scaling",
    "Schema",
    "SparseRegressor",
    "Variable",
    "bootstrap",
    "compare",
    "default_registry",
    "discover",
    "fit_formula",
    "hookimpl",
    "load",
    "open_table",
    "option",
    "read_table",
    "search_within",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"eqdisc.{module}"), name)
    raise AttributeError(f"module 'eqdisc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
