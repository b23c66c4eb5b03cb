"""What a set of records adds up to: rows of a table, and a plot."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from eqdisc import OptionError, Verdict
from eqdisc_bench.rule import RECOVERED
from eqdisc_bench.systems import PASS
from eqdisc_bench.trials import Record
lazy from eqdisc_report import plots

_LEAD = 0.005  # in R², under which two methods tie on a table
_EARLIEST = 0.01  # seconds, where the plot's logarithmic axis starts


def _grouped(records: Sequence[Record], *fields: str) -> dict[tuple[Any, ...], list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(record[field] for field in fields), []).append(record)
    return groups


def summarise(records: Sequence[Record]) -> list[Record]:
    """A row for each suite, method and level of noise. Its columns depend on the kind of suite."""
    rows, first = [], dict[str, list[Record]]()
    for (suite, method, noise), group in _grouped(records, "suite", "method", "noise").items():
        if "r_squared" in group[0]:
            scores = _measured_scores(group, first.setdefault(suite, group))
        elif "replay" in group[0]:
            scores = {key: sum(r[key] > PASS for r in group) for key in ("replay", "new start")}
        else:
            scores = {
                "recovered": sum(record["verdict"] == RECOVERED for record in group),
                "tidy": sum(record.get("tidy", False) for record in group),
            } | _claims(group)
        seconds = round(median(record["seconds"] for record in group), 3)
        key = {"suite": Path(suite).name, "method": method, "noise": noise}
        rows.append(key | scores | {"of": len(group), "median seconds": seconds})
    return rows


def _claims(group: list[Record]) -> Record:
    """How often eqdisc's own verdict stood behind a right answer, and called a wrong one exact."""
    claims = Counter((r["verdict"] == RECOVERED, r.get("claim")) for r in group)
    trusted = claims[True, Verdict.EXACT] + claims[True, Verdict.WITHIN_NOISE]
    return {"trusted": trusted, "wrongly exact": claims[False, Verdict.EXACT]}


def _measured_scores(group: list[Record], first: list[Record]) -> Record:
    """Each table counts once, by its mean over the seeds."""

    def means(records: list[Record], field: str) -> list[float]:
        return [fmean(r[field] for r in own) for own in _grouped(records, "formula").values()]

    own = means(group, "r_squared")
    leads = [a - b for a, b in zip(own, means(first, "r_squared"), strict=True)]
    return {
        "mean R2": round(fmean(own), 3),
        "median size": round(median(means(group, "size")), 1),
        "ahead of first": sum(lead > _LEAD for lead in leads),
        "behind first": sum(lead < -_LEAD for lead in leads),
    }


def plot(records: Sequence[Record], path: str) -> None:
    """For each method, how many formulas it had returned by a given time."""
    if not (records := [record for record in records if "verdict" in record]):
        raise OptionError("--plot needs a suite of known formulas")
    figure, (axis,) = plots.new_figure(size=(6.0, 3.8))
    end = max(record["seconds"] for record in records)
    for (method, noise), group in _grouped(records, "method", "noise").items():
        times = sorted(max(r["seconds"], _EARLIEST) for r in group if r["verdict"] == RECOVERED)
        label = plots.plain(f"{method}, {100 * noise:g}% noise" if noise else method)
        counts = [*range(len(times) + 1), len(times)]
        axis.step([_EARLIEST, *times, end], counts, where="post", label=label)
    axis.set(
        xscale="log", xlabel="seconds to the answer", ylabel=f"formulas recovered, of {len(group)}"
    )
    axis.legend(frameon=False)
    plots.save(figure, path)
