"""The worker: fits PySR for each JSON line on standard input, and answers with one.

It runs as a script in PySR's environment, which may have an older numpy, so it imports no eqdisc.
"""

import json
import os
import sys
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


def main() -> None:
    # Julia reads standard input and writes standard output, so the conversation moves off them.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path.pop(0)
    import pysr  # isort: skip (it wants to come before numpy)
    import numpy

    for line in requests:
        request = json.loads(line)
        try:
            model = pysr.PySRRegressor(**keywords(metadata.version("pysr"), request))
            X, y, weights = (numpy.array(request[name]) for name in ("X", "y", "weights"))
            model.fit(X, y, weights=weights)
            answer: dict[str, Any] = {"equations": list(model.equations_["equation"])}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
