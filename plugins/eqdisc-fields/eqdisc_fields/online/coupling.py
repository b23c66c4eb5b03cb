"""Spending the runs of the user's model: a few on the choice of form, the rest on its constants."""

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import attrs
import numpy as np

from eqdisc import MethodError
from eqdisc.result import INTERRUPTED
from eqdisc_fields.closure import Closures
from eqdisc_fields.online.journal import Journal, Run
from eqdisc_fields.online.knobs import Knobs, with_rivals
from eqdisc_fields.online.runner import Runner
from eqdisc_fields.online.surrogate import proposed, settled
from eqdisc_fields.search.front import Scribe
from eqdisc_fields.search.study import Findings, Study

_RUNS_PER_FORM = 7  # one run in this many tries another form
_RUNS_PER_KNOB = 5  # fewer cannot place a knob's best setting through a run's noise
_SAME_FAILURES = 3  # runs that raise one error, with none ended, before the function is blamed
_OVERRUN = 1.1  # a run is not started unless this many times the longest recent one is left


@attrs.frozen(eq=False)
class Coupling:
    cost: Callable[[Any], float]
    max_runs: int
    deadline: float
    """On the monotonic clock."""
    n_jobs: int
    isolate: bool
    client: Any
    checkpoint: str | os.PathLike[str] | None

    def tuned(
        self, studies: Sequence[Study], search: Callable[[], list[Findings]], labels: Sequence[str]
    ) -> list[Findings]:
        """The findings of `search`, with the pick and the constants that did best in the model."""
        journal = Journal(self.checkpoint, studies)
        runner = Runner(self.cost, self.n_jobs, self.isolate, self.client)
        if (offline := journal.resumed()) is None:
            offline = search()
            if any(INTERRUPTED in own.notes for own in offline):
                return offline
            journal.begin(offline)
        if not all(own.fits[-1].form for own in offline):
            raise MethodError("no term explains the target, so there is nothing to run")
        found, orders = zip(*map(with_rivals, offline), strict=True)
        forms, notes = _forms(found, orders), list[str]()
        scribes = [[Scribe(own, member, labels) for member in own.study.members] for own in found]

        def closure(form: int, setting: Sequence[float]) -> Any:
            pairs = zip(scribes, forms[form].turned(setting), strict=True)
            own = {s.target.name: s.equation(fit).function() for team, fit in pairs for s in team}
            return Closures(own) if len(own) > 1 else own.popitem()[1]

        try:
            with closing(runner):
                while trials := self._next(forms, journal.runs, runner.width):
                    started = time.monotonic()
                    for place, outcome in runner.run([closure(*trial) for trial in trials]):
                        journal.record(Run(*trials[place], *outcome, time.monotonic() - started))
        except KeyboardInterrupt:
            notes.append(INTERRUPTED)
        return _concluded(found, forms, journal.runs, notes)

    def _next(
        self, forms: Sequence[Knobs], runs: Sequence[Run], width: int
    ) -> list[tuple[int, list[float]]]:
        """The forms and settings to run together now."""
        ended = [run for run in runs if math.isfinite(run.cost)]
        left = self.max_runs - len(runs)
        if runs and self.deadline < math.inf:
            each = _OVERRUN * max(run.seconds for run in (ended or runs)[-3 * width :]) + 1e-9
            left = min(left, int((self.deadline - time.monotonic()) / each) * width)
        if (count := min(left, width)) <= 0:
            return []
        planned, tried = len(runs) + left, {run.form for run in runs}
        untried = [form for form in range(len(forms)) if form not in tried]
        if ended:
            untried = untried[: max(planned // _RUNS_PER_FORM - len(tried), 0)]
        trials = [(form, [0.0] * len(forms[form].directions)) for form in untried[:count]]
        if not ended:
            failures = {run.failure for run in runs}
            is_broken = len(runs) >= max(len(forms), _SAME_FAILURES) and "" not in failures
            return trials or (
                [] if is_broken and len(failures) == 1 else _weakened(forms, runs, count)
            )
        form = _leader(runs)
        own = [run for run in runs if run.form == form]
        points, costs = np.array([run.knobs for run in own]), np.array([run.cost for run in own])
        knobs = min(max((len(own) + left - len(untried)) // _RUNS_PER_KNOB, 1), points.shape[1])
        settings = (
            proposed(points, costs, count - len(trials), knobs) if count > len(trials) else []
        )
        return trials + [(form, setting.tolist()) for setting in settings]


def _forms(found: Sequence[Findings], orders: Sequence[Sequence[int]]) -> list[Knobs]:
    """The forms in the order in which they are tried. Every study moves along its own together."""
    places = [[own[min(i, len(own) - 1)] for own in orders] for i in range(max(map(len, orders)))]
    return [Knobs.of(found, own) for own in places]


def _weakened(
    forms: Sequence[Knobs], runs: Sequence[Run], count: int
) -> list[tuple[int, list[float]]]:
    """Every form has blown up, so each is tried at half its strength, then a quarter."""
    turns = (divmod(len(runs) + i, len(forms)) for i in range(count))
    return [(form, forms[form].at_strength(0.5**halvings)) for halvings, form in turns]


def _leader(runs: Sequence[Run]) -> int:
    return min(runs, key=lambda run: run.cost).form


def _concluded(
    found: Sequence[Findings], forms: Sequence[Knobs], runs: Sequence[Run], notes: list[str]
) -> list[Findings]:
    failures = [run.failure for run in runs if run.failure]
    blew_up = sum(math.isinf(run.cost) for run in runs)
    if blew_up == len(runs) and notes:
        return [attrs.evolve(own, notes=[*own.notes, *notes]) for own in found]
    if blew_up == len(runs):
        reason = f"; the first error was {failures[0]}" if failures else ""
        raise MethodError(f"all {len(runs)} online runs blew up or failed{reason}")
    chosen = {}
    for form in {run.form for run in runs}:
        own = [run for run in runs if run.form == form]
        chosen[form] = own[
            settled(np.array([r.knobs for r in own]), np.array([r.cost for r in own]))
        ]
    best = chosen[_leader(runs)]
    first = next((run.cost for run in runs if run.form == 0), math.inf)
    told = (
        f"Online, {len(runs)} runs tried {len(chosen)} of the forms. The pick cost {best.cost:.4g}"
    )
    told += f", and the first run {first:.4g}." if first < math.inf else "."
    told += " One run is partly luck, so all of them decide." * (best.cost > first)
    notes = [told, *notes]
    if blew_up:
        example = f", as with {failures[0]}" if failures else ""
        notes.append(f"{blew_up} of the runs blew up or failed{example}.")
    concluded = []
    for index, findings in enumerate(found):
        fits, details = list(findings.fits), {}
        for run in sorted(chosen.values(), key=lambda run: run is best):
            place = forms[run.form].places[index]
            fits[place] = forms[run.form].turned(run.knobs)[index]
            details[place] = {"online_cost": run.cost if math.isfinite(run.cost) else None}
        remarks = [*findings.notes, *notes]
        concluded.append(
            attrs.evolve(findings, fits=fits, pick=place, details=details, notes=remarks)
        )
    return concluded
