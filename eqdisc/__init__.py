"""Find the equation behind a table of data.

Each name is loaded on first use, so that importing this package is quick.
"""

from eqdisc.version import VERSION
lazy from eqdisc.api.comparison import Comparison, compare
lazy from eqdisc.api.discovery import discover
lazy from eqdisc.api.estimator import EquationRegressor
lazy from eqdisc.api.formula import fit_formula, judge_residual
lazy from eqdisc.api.resamples import Bootstrap, bootstrap
lazy from eqdisc.data.files import open_table, read_chunks, read_table
lazy from eqdisc.data.likelihood import Misfit, NoiseModel
lazy from eqdisc.data.problem import Problem
lazy from eqdisc.data.rows import Rows
lazy from eqdisc.errors import (
    DataError,
    EqdiscError,
    ExtrapolationWarning,
    FormulaError,
    MethodError,
    ModelFileError,
    OptionError,
    PluginError,
)
lazy from eqdisc.options import option
lazy from eqdisc.plugin.hookspecs import hookimpl
lazy from eqdisc.plugin.protocols import (
    Capability,
    Command,
    FeatureLibrary,
    Proposal,
    Reader,
    Renderer,
    capabilities,
)
lazy from eqdisc.plugin.registry import Registry, default_registry
lazy from eqdisc.plugin.run import Run
lazy from eqdisc.records.findings import Verdict
lazy from eqdisc.records.schema import Schema, Variable
lazy from eqdisc.records.uncertainty import Uncertainty
lazy from eqdisc.result import Equation, Model, Result, Results, load
lazy from eqdisc.search.regressor import Found, Regressor, search_within
lazy from eqdisc.search.scaling import Scaling
lazy from eqdisc.search.sparse import Coefficients, SparseRegressor

__all__ = [
    "Bootstrap", "Capability", "Coefficients", "Command", "Comparison", "DataError", "EqdiscError",
    "Equation", "EquationRegressor", "ExtrapolationWarning", "FeatureLibrary", "FormulaError",
    "Found", "MethodError", "Misfit", "Model", "ModelFileError", "NoiseModel", "OptionError",
    "PluginError", "Problem", "Proposal", "Reader", "Registry", "Regressor", "Renderer", "Result",
    "Results", "Rows", "Run", "Scaling", "Schema", "SparseRegressor", "Uncertainty", "Variable",
    "Verdict", "bootstrap", "capabilities", "compare", "default_registry", "discover",
    "fit_formula", "hookimpl", "judge_residual", "load", "open_table", "option",
    "read_chunks", "read_table", "search_within",
]  # fmt: skip
__version__ = VERSION
