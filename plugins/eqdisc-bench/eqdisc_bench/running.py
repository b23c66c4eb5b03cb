"""Running trials, keeping their records, and summing them up."""

import json
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import attrs

import eqdisc
from eqdisc.spreading import spread
from eqdisc_bench.formulas import Formula, load_suite
from eqdisc_bench.rule import RECOVERED, verdict
lazy from eqdisc_report import plots

Record = dict[str, Any]


@attrs.frozen
class Trial:
    suite: str
    method: str
    noise: float
    seed: int
    formula: Formula
    rows: int
    time_limit: float
    polish: bool

    @property
    def key(self) -> Record:
        """What makes two trials the same one."""
        truth = eqdisc.expr.to_text(
            self.formula.truth, [f"x{i}" for i in range(len(self.formula.spans))]
        )
        return attrs.asdict(self, recurse=False) | {"formula": self.formula.name, "truth": truth}


def plan(
    suites: Sequence[str],
    methods: Sequence[str],
    noises: Sequence[float],
    seeds: int,
    every: int,
    rows: int,
    time_limit: float,
    polish: bool,
) -> list[Trial]:
    for method in methods:
        eqdisc.default_registry().regressors.build(method)  # a misspelt name fails before any run
    formulas = {suite: load_suite(suite)[::every] for suite in suites}
    return [
        Trial(suite, method, noise, seed, formula, rows, time_limit, polish)
        for suite, method, noise, seed in product(suites, methods, noises, range(seeds))
        for formula in formulas[suite]
    ]


def attempt(trial: Trial) -> Record:
    X, y = trial.formula.sample(trial.rows, trial.noise, trial.seed)
    settings: dict[str, Any] = {
        "method": trial.method,
        "random_state": trial.seed,
        "polish": trial.polish,
    }
    started = time.perf_counter()
    try:
        result = eqdisc.discover(X, y, time_limit=trial.time_limit, **settings)
    except (eqdisc.MethodError, eqdisc.OptionError) as error:
        return trial.key | {
            "verdict": "failed",
            "seconds": time.perf_counter() - started,
            "answer": str(error),
        }
    if result.interrupted:
        raise KeyboardInterrupt
    seconds = result.origin["seconds"] - result.origin["start_up_seconds"]
    outcome = verdict(trial.formula, result.best.numeric, trial.noise)
    return trial.key | {
        "verdict": outcome,
        "seconds": round(seconds, 3),
        "answer": str(result.best),
    }


def run(
    trials: Sequence[Trial], log: str | None, progress: Callable[[str], None], client: Any = None
) -> list[Record]:
    """A record for each trial. Each is appended to `log` as it ends; those already there are
    reused.
    """
    fields, text = (
        list(trials[0].key),
        Path(log).read_text("utf-8", "replace") if log and Path(log).exists() else "",
    )
    if text and not text.startswith('{"suite"'[: len(text)]):
        raise eqdisc.OptionError(f"{log} is not a file of benchmark runs")
    done: dict[tuple[Any, ...], Record] = {}
    for line in text.splitlines():
        with suppress(ValueError, KeyError):  # a line that an interruption cut short
            record = json.loads(line)
            done[tuple(record[field] for field in fields)] = record
    pending = [trial for trial in trials if tuple(trial.key.values()) not in done]
    separator = "\n" * (text[-1:] not in ("", "\n"))
    for count, record in enumerate(spread(attempt, pending, client), start=1):
        done[tuple(record[field] for field in fields)] = record
        progress(
            f"{count} of {len(pending)}: {record['method']} on {record['formula']}: "
            f"{record['verdict']}"
        )
        if log:
            with Path(log).open("a", encoding="utf-8") as file:
                print(separator + json.dumps(record), file=file)
            separator = ""
    return [done[tuple(trial.key.values())] for trial in trials]


def _grouped(records: Sequence[Record], *fields: str) -> dict[tuple[Any, ...], list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(record[field] for field in fields), []).append(record)
    return groups


def summarise(records: Sequence[Record]) -> list[Record]:
    return [
        {
            "suite": suite,
            "method": method,
            "noise": noise,
            "recovered": sum(record["verdict"] == RECOVERED for record in group),
            "of": len(group),
            "median seconds": statistics.median(record["seconds"] for record in group),
        }
        for (suite, method, noise), group in _grouped(records, "suite", "method", "noise").items()
    ]


def plot(records: Sequence[Record], path: str) -> None:
    """For each method, how many formulas it had returned by a given time."""

    figure, (axis,) = plots.new_figure(size=(6.0, 3.8))
    end = max(record["seconds"] for record in records)
    for (method, noise), group in _grouped(records, "method", "noise").items():
        times = sorted(
            max(record["seconds"], 0.01) for record in group if record["verdict"] == RECOVERED
        )
        label = plots.plain(f"{method}, {noise:.0%} noise" if noise else method)
        axis.step(
            [0.01, *times, end], [*range(len(times) + 1), len(times)], where="post", label=label
        )
    axis.set(
        xscale="log", xlabel="seconds to the answer", ylabel=f"formulas recovered, of {len(group)}"
    )
    axis.legend(frameon=False)
    plots.save(figure, path)
