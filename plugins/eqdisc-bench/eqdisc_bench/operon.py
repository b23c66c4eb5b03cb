"""Operon (Burlacu, Kronberger and Kommenda 2020), as a peer to measure against."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import attrs
lazy from eqdisc_bridge import Backend, borrow_worker

import eqdisc
from eqdisc.expr import loosen, parse

PYTHON_VARIABLE = "EQDISC_OPERON_PYTHON"
_ROWS = 2000  # enough to tell forms apart; the host refits on all
_ENDLESS = 10**9  # generations or evaluations, so that another limit ends the run
_UNLIMITED_EVALUATIONS = 10**6  # Operon's own default, for a run with no limit at all
# Operon's defaults fit no constants and keep no front, which would make it a weak peer.
_SETTINGS = frozendict(
    allowed_symbols="add,sub,mul,div,constant,variable,sin,cos,exp,log,sqrt,square,tanh",
    objectives=("r2", "length"),
    optimizer_iterations=8,
    population_size=500,
)


@attrs.frozen
class Operon:
    """Genetic programming with fitted constants, by Operon."""

    supports: ClassVar = frozenset({eqdisc.Capability.ISOLATED})

    max_length: int = eqdisc.option(30, "the most nodes in a tree", low=3)
    python: str | None = eqdisc.option(
        None, f"the Python that has pyoperon; default: ${PYTHON_VARIABLE}, or this one", kind=str
    )

    @classmethod
    def missing(cls, python: str | None = None) -> str | None:
        if not find_spec("eqdisc_bridge"):
            return "Operon needs eqdisc-bridge: pip install ./plugins/eqdisc-bridge"
        if python or os.environ.get(PYTHON_VARIABLE) or find_spec("pyoperon"):
            return None
        return f"pyoperon is not installed: set {PYTHON_VARIABLE} to a Python that has it"

    def propose(self, problem: eqdisc.Problem, run: eqdisc.Run) -> Iterator[eqdisc.Proposal]:
        if reason := self.missing(self.python):
            raise eqdisc.PluginError(reason)
        raw = problem.sample(_ROWS, run.seed)
        scaling = eqdisc.Scaling.of(raw)
        X, y, _ = scaling.apply(raw)
        names = [f"x{i}" for i in range(X.shape[1])]
        python = self.python or os.environ.get(PYTHON_VARIABLE) or sys.executable
        backend = Backend("Operon", python, Path(__file__).with_name("worker.py"))
        with borrow_worker(backend) as worker:
            with run.off_the_clock():
                worker.send({})
                worker.receive(None)
            data = {"X": X.tolist(), "y": y.tolist(), "names": names}
            worker.send(data | {"options": self._options(run)})
            texts = worker.receive(None)
        for text in texts:
            with suppress(eqdisc.FormulaError):  # an infinite constant
                yield eqdisc.Proposal(scaling.restore(loosen(parse(text, names), inside=True)))

    def _options(self, run: eqdisc.Run) -> dict[str, Any]:
        timed = run.deadline < math.inf
        return dict(
            _SETTINGS,
            max_length=self.max_length,
            generations=_ENDLESS,
            max_evaluations=run.max_evaluations or (_ENDLESS if timed else _UNLIMITED_EVALUATIONS),
            max_time=max(round(run.seconds_left), 1) if timed else None,
            n_threads=run.threads,
            random_state=run.seed,
        )
