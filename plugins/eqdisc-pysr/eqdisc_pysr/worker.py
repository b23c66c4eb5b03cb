"""One fit by PySR. It runs in PySR's own Python, through eqdisc-bridge."""

from importlib import metadata
from pathlib import Path
from typing import Any


def keywords(version: str, request: dict[str, Any]) -> dict[str, Any]:
    """`PySRRegressor`'s arguments, in the words of its generation."""
    shared = dict(request["options"], progress=False, verbosity=0, update=False, precision=64)
    threaded = request["threads"] > 1
    shared["deterministic"] = not threaded
    if int(version.split(".")[0]) >= 1:
        parallelism = "multithreading" if threaded else "serial"
        return dict(
            shared, parallelism=parallelism, output_directory=request["folder"], run_id="run"
        )
    if version.startswith("0.16."):
        shared["ncyclesperiteration"] = shared.pop("ncycles_per_iteration")
    return dict(
        shared,
        procs=request["threads"] if threaded else 0,
        multithreading=threaded,
        equation_file=str(Path(request["folder"], "hall_of_fame.csv")),
    )


def answer(request: dict[str, Any]) -> list[str]:
    """The equations of PySR's front."""
    import pysr  # isort: skip (it starts Julia, and wants to come before numpy)
    import numpy

    model = pysr.PySRRegressor(**keywords(metadata.version("pysr"), request))
    X, y, weights = (numpy.array(request[name]) for name in ("X", "y", "weights"))
    model.fit(X, y, weights=weights)
    return list(model.equations_["equation"])
