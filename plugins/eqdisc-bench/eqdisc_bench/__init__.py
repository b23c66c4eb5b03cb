"""`eqdisc bench`: score any registered regressor on known formulas, measured tables and systems."""

import argparse
import json
from itertools import groupby, product

import eqdisc
from eqdisc.cli import shared
from eqdisc.display import text_table
from eqdisc.options import split_words
from eqdisc_bench.operon import Operon
lazy from eqdisc_bench.formulas import Formula
lazy from eqdisc_bench.measured import Measured
lazy from eqdisc_bench.suite import load_suite
lazy from eqdisc_bench.summary import plot, summarise
lazy from eqdisc_bench.trials import Trial, run

# The rows and the levels of noise that go with each rule, unless others are given.
_SET_UPS = frozendict(refit=(1000, (0.0,)), srbench=(10_000, (0.0, 0.001, 0.01, 0.1)))


def _numbers(text: str) -> list[float]:
    return [float(word) for word in split_words(text)]


class Bench:
    """Score methods on known formulas, measured tables or differential equations."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        suites = (
            "physics, classic, feynman, feynman-bonus, srsd, field, composed, schemes, random, "
            "odebench, a CSV file of formulas, or a folder of measured tables"
        )
        add("--suite", type=split_words, default=("physics",), metavar="A,B", help=suites)
        methods = "default: hybrid; a sparse one may name its library, as in ols:identity"
        add("--methods", type=split_words, default=("hybrid",), metavar="A,B", help=methods)
        add("--rule", choices=_SET_UPS, default="refit", help="when a formula counts as recovered")
        add("--noise", type=_numbers, metavar="A,B", help="as shares of the target's size")
        add("--seeds", type=int, default=1, metavar="N", help="repeats on fresh data or splits")
        add("--rows", type=int, metavar="N", help="default: 1000, or 10000 under srbench's rule")
        add("--outliers", type=float, default=0.0, metavar="SHARE", help="of rows that are far off")
        add("--digits", type=int, default=0, metavar="N", help="round the table, as a file would")
        add("--every", type=int, default=1, metavar="N", help="take every Nth case")
        add("--time-limit", type=float, default=10.0, metavar="S", help="for each run (default 10)")
        add("--no-polish", action="store_true", help="keep each method's own constants")
        add("-o", "--output", metavar="FILE", help="append each run here, and skip those there")
        add("--plot", metavar="FILE", help="draw recoveries against time")
        add("--json", action="store_true", help="print JSON")
        shared.add_cluster(parser)

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output, args.plot], args.suite)
        trials = [trial for suite in args.suite for trial in _planned(suite, args)]
        with shared.progress_line() as progress, shared.cluster(args) as client:
            records = run(trials, args.output, progress, client)
        rows = summarise(records)
        tables = (
            text_table(columns, [list(row.values()) for row in alike])
            for columns, alike in groupby(rows, list)
        )
        print(json.dumps(rows, indent=1) if args.json else "\n\n".join(tables))
        if args.plot:
            plot(records, args.plot)


def _planned(suite: str, args: argparse.Namespace) -> list[Trial]:
    rows, noises = _SET_UPS[args.rule]
    rows = rows if args.rows is None else args.rows
    noises = noises if args.noise is None else args.noise
    if min(args.seeds, args.every, rows - 1) < 1 or min(noises, default=-1) < 0:
        raise eqdisc.OptionError("--seeds and --every must be 1 or more, --rows 2, and --noise 0")
    if not 0 <= args.outliers < 1 or args.digits < 0:
        raise eqdisc.OptionError("--outliers is a share from 0 to 1, and --digits a count")
    cases = load_suite(suite)[:: args.every]
    is_formula, is_table = isinstance(cases[0], Formula), isinstance(cases[0], Measured)
    misplaced = {
        "--rule": args.rule != "refit" and not is_formula,
        "--rows": args.rows and not is_formula,
        "--outliers": args.outliers and not is_formula,
        "--digits": args.digits and not is_formula,
        "--noise": any(noises) and is_table,
        "--no-polish": args.no_polish and not (is_formula or is_table),
    }
    if name := next(filter(misplaced.get, misplaced), None):
        raise eqdisc.OptionError(f"{name} does not apply to the suite {suite!r}")
    settings = rows, args.time_limit, not args.no_polish, args.rule, args.outliers, args.digits
    return [
        Trial(suite, method, noise, seed, case, *settings)
        for method, noise, seed, case in product(args.methods, noises, range(args.seeds), cases)
    ]


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"bench": Bench}


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"operon": Operon}
