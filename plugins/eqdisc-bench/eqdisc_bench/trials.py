"""Trials: one method on one case. Each leaves a record, which a log keeps."""

import json
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs
lazy from eqdisc_dynamics import discover_ode

import eqdisc
from eqdisc.spreading import spread
from eqdisc_bench.formulas import Formula, with_digits, with_outliers
from eqdisc_bench.measured import WORST_R_SQUARED, Measured, r_squared
from eqdisc_bench.rule import RECOVERED, RULES, is_tidy, nodes
from eqdisc_bench.suite import Case
from eqdisc_bench.systems import TIMES, System

type Record = dict[str, Any]

_SCORES_OF_A_FAILURE: frozendict[type, Record] = frozendict(
    {
        Formula: {"verdict": "failed"},
        Measured: {"r_squared": WORST_R_SQUARED, "size": 0},
        System: {"replay": WORST_R_SQUARED, "new start": WORST_R_SQUARED},
    }
)


@attrs.frozen
class Trial:
    suite: str
    method: str
    """A regressor's name, or that and a library's, as in `ols:identity`."""
    noise: float
    seed: int
    case: Case
    rows: int
    time_limit: float
    polish: bool
    rule: str
    outliers: float = 0.0
    digits: int = 0

    def __attrs_post_init__(self) -> None:
        """So that a mistake shows before any run."""
        registry, settings = eqdisc.default_registry(), self.settings
        registry.regressors.build(settings["method"])
        if settings["library"]:
            registry.libraries.build(settings["library"])
        if isinstance(self.case, System) and not find_spec("eqdisc_dynamics"):
            raise eqdisc.PluginError(f"the suite {self.suite!r} needs eqdisc-dynamics")

    @property
    def key(self) -> Record:
        """What makes two trials the same one."""
        fields = attrs.asdict(self, recurse=False, filter=attrs.filters.exclude("case"))
        return fields | {"formula": self.case.name, "truth": self.case.identity}

    @property
    def settings(self) -> dict[str, Any]:
        method, _, library = self.method.partition(":")
        budget = {"time_limit": self.time_limit, "random_state": self.seed}
        return {"method": method, "library": library or None} | budget


def attempt(trial: Trial) -> Record:
    started = time.perf_counter()
    try:
        match trial.case:
            case Formula():
                scores = _on_formula(trial, trial.case)
            case Measured():
                scores = _on_table(trial, trial.case)
            case System():
                scores = _on_system(trial, trial.case)
    except (eqdisc.MethodError, eqdisc.OptionError) as error:
        scores = _SCORES_OF_A_FAILURE[type(trial.case)] | {"answer": str(error)}
    return trial.key | {"seconds": round(time.perf_counter() - started, 3)} | scores


def _discover(trial: Trial, X: Any, y: Any) -> tuple[eqdisc.Equation, Record]:
    result = eqdisc.discover(X, y, polish=trial.polish, **trial.settings)
    if result.interrupted:
        raise KeyboardInterrupt
    seconds = result.origin["seconds"] - result.origin["start_up_seconds"]
    return result.best, {"seconds": round(seconds, 3), "answer": str(result.best)}


def _on_formula(trial: Trial, formula: Formula) -> Record:
    X, y = formula.sample(trial.rows, trial.noise, trial.seed)
    y = with_outliers(y, trial.outliers, trial.seed)
    best, record = _discover(trial, *(with_digits(own, trial.digits) for own in (X, y)))
    outcome = RULES[trial.rule](formula, best.numeric, trial.noise)
    tidy = outcome == RECOVERED and is_tidy(formula, best.numeric)
    return {"verdict": outcome, "tidy": tidy, "claim": best.verdict} | record


def _on_table(trial: Trial, table: Measured) -> Record:
    seen, held = table.split(trial.seed)
    best, record = _discover(trial, seen[:, :-1], seen[:, -1])
    with warnings.catch_warnings(action="ignore", category=eqdisc.ExtrapolationWarning):
        score = r_squared(held[:, -1], best.predict(held[:, :-1]))
    return {"r_squared": score, "size": nodes(best.sympy())} | record


def _on_system(trial: Trial, system: System) -> Record:
    equations = discover_ode(
        TIMES, system.sample(trial.noise, trial.seed), **trial.settings
    ).equations
    replay, new = system.scores([equation.numeric for equation in equations])
    return {"replay": replay, "new start": new, "answer": "; ".join(map(str, equations))}


def run(
    trials: Sequence[Trial], log: str | None, progress: Callable[[str], None], client: Any = None
) -> list[Record]:
    """A record for each trial. Each goes to `log` as it ends; those already there are reused."""
    fields, text = (
        list(trials[0].key),
        Path(log).read_text("utf-8", "replace") if log and Path(log).exists() else "",
    )
    if text and not text.startswith('{"suite"'[: len(text)]):
        raise eqdisc.OptionError(f"{log} is not a file of benchmark runs")
    done: dict[tuple[Any, ...], Record] = {}
    for line in text.splitlines():
        with suppress(ValueError, KeyError):  # a line that an interruption cut short
            record = {"rule": "refit", "outliers": 0.0, "digits": 0} | json.loads(line)
            done[tuple(record[field] for field in fields)] = record
    pending = [trial for trial in trials if tuple(trial.key.values()) not in done]
    separator = "\n" * (text[-1:] not in ("", "\n"))
    for count, record in enumerate(spread(attempt, pending, client), start=1):
        done[tuple(record[field] for field in fields)] = record
        outcome = record.get("verdict", "done")
        progress(f"{count} of {len(pending)}: {record['method']} on {record['formula']}: {outcome}")
        if log:
            with Path(log).open("a", encoding="utf-8") as file:
                print(separator + json.dumps(record), file=file)
            separator = ""
    return [done[tuple(trial.key.values())] for trial in trials]
