"""One PySR search: the request, and reading its front while it runs and when it ends."""

import csv
import logging
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
from eqdisc_bridge import Backend, Worker, borrow_worker

from eqdisc import FormulaError, Problem, Proposal, Rows, Run, Scaling
from eqdisc.expr import Const, Expr, map_leaves, parse
from eqdisc_pysr import BINARY, PYTHON_VARIABLE, UNARY, Pysr

_ROWS = 2000  # enough to tell forms apart; the host refits on all
_WARM_UP_ROWS = 50  # any few make Julia compile the same code
_POLL_SECONDS = 2.0  # between looks at the saved front, each of which costs the host a polish
_OVERRUN_SECONDS = 20.0  # PySR only polls its clock; past this it is taken to hang
_UNLIMITED_ITERATIONS = 40  # PySR's own default, for a run with no limit at all
_ENDLESS_ITERATIONS = 10**6  # so that another limit ends the run
_LEAST_SECONDS = 0.1  # a timeout must be positive
_EXACT_LOSS = 1e-24  # the square of rounding error, on a target of size 1


def search(method: Pysr, problem: Problem, run: Run) -> Iterator[Proposal]:
    raw = problem.sample(_ROWS, run.seed)
    scaling = Scaling.of(raw)
    rows, seen = scaling.apply(raw), set()

    def propose(texts: Iterable[str]) -> Iterator[Proposal]:
        for text in texts:
            if text not in seen:
                seen.add(text)
                with suppress(FormulaError):  # a half-written line, or an infinite constant
                    yield from scaling.proposals(_to_expr(text, rows.X.shape[1]), run)

    python = method.python or os.environ.get(PYTHON_VARIABLE) or sys.executable
    backend = backend_of(python, run.threads)
    with tempfile.TemporaryDirectory() as folder, borrow_worker(backend) as worker:
        with run.off_the_clock():
            _warm_up(worker, method, rows, run)
        worker.send(build_request(method, rows, run, folder))
        while (final := worker.receive(_POLL_SECONDS)) is None:
            if time.monotonic() > run.deadline + _OVERRUN_SECONDS:
                run.note("PySR did not stop in time, so its process was ended.")
                final = _saved_front(folder)
                worker.end()
                break
            # What a poll catches depends on timing, so a run that must repeat does without.
            if run.seconds_left > _POLL_SECONDS and run.polish and run.max_evaluations is None:
                yield from propose(_saved_front(folder))
    yield from propose(final)


def backend_of(python: str, threads: int) -> Backend:
    backend = Backend("PySR", python, Path(__file__).with_name("worker.py"))
    variables = dict.fromkeys(["JULIA_NUM_THREADS", "PYTHON_JULIACALL_THREADS"], str(threads))
    # conda-forge's 0.16 ships its Julia packages. Any other PySR must download them.
    if (backend.prefix / "share/pysr/depot").is_dir():
        variables["JULIA_PKG_OFFLINE"] = os.environ.get("JULIA_PKG_OFFLINE", "true")
    return attrs.evolve(backend, environment=frozendict(variables))


def build_request(method: Pysr, rows: Rows, run: Run, folder: str) -> dict[str, Any]:
    unlimited = run.deadline == math.inf and run.max_evaluations is None
    options = {
        "binary_operators": [BINARY[name] for name in method.function_set if name in BINARY],
        "unary_operators": [name for name in method.function_set if name in UNARY],
        "niterations": method.niterations
        or (_UNLIMITED_ITERATIONS if unlimited else _ENDLESS_ITERATIONS),
        "maxsize": method.maxsize,
        "populations": method.populations,
        "ncycles_per_iteration": method.ncycles_per_iteration,
        "timeout_in_seconds": None
        if run.deadline == math.inf
        else max(run.seconds_left, _LEAST_SECONDS),
        "max_evals": run.max_evaluations,
        "early_stop_condition": _EXACT_LOSS,
        "random_state": run.seed,
    }
    data = {name: array.tolist() for name, array in rows._asdict().items()}
    return {"options": options, "threads": run.threads, "folder": folder, **data}


def _warm_up(worker: Worker, method: Pysr, rows: Rows, run: Run) -> None:
    """Have Julia start and compile for these operators, on a search that ends at once."""
    if method.function_set in worker.warmed:
        return
    logging.getLogger("eqdisc").warning("Starting Julia for PySR; this can take a few minutes.")
    with tempfile.TemporaryDirectory() as folder:
        request = build_request(method, rows.take(slice(_WARM_UP_ROWS)), run, folder)
        request["options"] |= {"niterations": 1, "populations": 2, "timeout_in_seconds": None}
        worker.send(request)
        worker.receive(None)
    worker.warmed.add(method.function_set)


def _saved_front(folder: str) -> list[str]:
    texts = []
    for path in Path(folder).rglob("hall_of_fame.csv"):
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
        texts += [row["Equation"] for row in csv.DictReader(lines) if row.get("Equation")]
    return texts


def _to_expr(text: str, inputs: int) -> Expr:
    def free(leaf: Expr) -> Expr:
        fitted = isinstance(leaf, Const) and not leaf.value.is_integer() and abs(leaf.value) != 0.5
        return Const(leaf.value, free=True) if fitted and isinstance(leaf, Const) else leaf

    return map_leaves(parse(text.replace("safe_", ""), [f"x{i}" for i in range(inputs)]), free)
