"""`eqdisc bench`: score any registered regressor on suites of known formulas."""

import argparse
import json

import eqdisc
from eqdisc.cli import shared
from eqdisc.display import text_table
from eqdisc.options import split_words
from eqdisc_bench.operon import Operon
lazy from eqdisc_bench import running


def _numbers(text: str) -> list[float]:
    return [float(word) for word in split_words(text)]


class Bench:
    """Count the known formulas that each method recovers."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "--suite",
            type=split_words,
            default=("physics",),
            metavar="A,B",
            help="physics, classic, random or a CSV file",
        )
        add(
            "--methods",
            type=split_words,
            default=("hybrid",),
            metavar="A,B",
            help="default: hybrid",
        )
        add(
            "--noise",
            type=_numbers,
            default=[0.0],
            metavar="A,B",
            help="as shares of the target's size",
        )
        add("--seeds", type=int, default=1, metavar="N", help="repeats on fresh data")
        add("--rows", type=int, default=1000, metavar="N", help="default: 1000")
        add("--every", type=int, default=1, metavar="N", help="take every Nth formula")
        add("--time-limit", type=float, default=10.0, metavar="S", help="for each run (default 10)")
        add("--no-polish", action="store_true", help="keep each method's own constants")
        add(
            "-o",
            "--output",
            metavar="FILE",
            help="append each run here, and skip those already there",
        )
        add("--plot", metavar="FILE", help="draw recoveries against time")
        add("--json", action="store_true", help="print JSON")
        shared.add_cluster(parser)

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output, args.plot], args.suite)
        if min(args.seeds, args.every, args.rows - 1) < 1 or min(args.noise, default=-1) < 0:
            raise eqdisc.OptionError(
                "--seeds and --every must be 1 or more, --rows 2, and --noise 0"
            )
        trials = running.plan(
            args.suite,
            args.methods,
            args.noise,
            args.seeds,
            args.every,
            args.rows,
            args.time_limit,
            not args.no_polish,
        )
        with shared.progress_line() as progress, shared.cluster(args) as client:
            records = running.run(trials, args.output, progress, client)
        rows = running.summarise(records)
        table = text_table(list(rows[0]), [list(row.values()) for row in rows])
        print(json.dumps(rows, indent=1) if args.json else table)
        if args.plot:
            running.plot(records, args.plot)


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"bench": Bench}


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"operon": Operon}
