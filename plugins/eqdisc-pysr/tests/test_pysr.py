import ast
import os
from importlib import metadata

import numpy as np
import pytest
from eqdisc_pysr import PYTHON_VARIABLE, Pysr
from eqdisc_pysr.request import backend_of, build_request
from eqdisc_pysr.worker import keywords

import eqdisc
from eqdisc.testing import REGRESSOR_CHECKS

needs_julia = pytest.mark.skipif(
    not os.environ.get(PYTHON_VARIABLE),
    reason=f"PySR needs Julia: set {PYTHON_VARIABLE} to a Python that has it",
)


@needs_julia
@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
def test_conformance(check):
    check(Pysr(populations=2, ncycles_per_iteration=30))


@needs_julia
def test_the_worked_example_leaves_no_file(worked_example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = eqdisc.discover(*worked_example, method="pysr", time_limit=30)
    assert result.best.loss < 0.2
    assert len(result.front) > 2
    assert not list(tmp_path.iterdir())


def test_the_installed_pysr_knows_every_keyword():
    """Read from its source, since importing it would start Julia."""
    source = metadata.distribution("pysr").locate_file("pysr/sr.py").read_text(encoding="utf-8")
    regressor = next(n for n in ast.parse(source).body if getattr(n, "name", "") == "PySRRegressor")
    init = next(node for node in regressor.body if getattr(node, "name", "") == "__init__")
    rows = eqdisc.Rows(np.ones((2, 1)), np.ones(2), np.ones(2))
    request = build_request(Pysr(), rows, eqdisc.Run(eqdisc.Registry()), "folder")
    assert set(keywords(metadata.version("pysr"), request)) <= {
        arg.arg for arg in init.args.kwonlyargs
    }


def test_julia_is_offline_only_where_its_packages_are_shipped(tmp_path, monkeypatch):
    monkeypatch.delenv("JULIA_PKG_OFFLINE", raising=False)
    python = str(tmp_path / "bin/python")
    (tmp_path / "etc/conda/activate.d").mkdir(parents=True)
    assert "JULIA_PKG_OFFLINE" not in backend_of(python, 1).environment
    (tmp_path / "share/pysr/depot").mkdir(parents=True)
    assert backend_of(python, 1).environment["JULIA_PKG_OFFLINE"] == "true"


def test_only_listed_operators_reach_julia():
    with pytest.raises(eqdisc.OptionError, match="function_set cannot be"):
        Pysr(function_set=["f(x) = x"])


def test_a_python_that_does_not_exist_is_an_error(plane, tmp_path):
    with pytest.raises(eqdisc.MethodError, match="nowhere"):
        eqdisc.discover(plane, "y", method=Pysr(python=str(tmp_path / "nowhere")))
