"""`eqdisc ode`."""

import argparse
import re
from typing import Any

import eqdisc
from eqdisc.cli import shared
from eqdisc.options import split_words
lazy from eqdisc_dynamics.discovery import discover_ode
lazy from eqdisc_report import plots

_FOR_A_NAME = re.compile(r"([^=<>()]+)=(.*)", re.DOTALL)


class Ode:
    """Find the differential equations behind a time series."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("file", help=shared.TABLE_HELP)
        add("--time", required=True, metavar="COLUMN", help="the column of times")
        add("--states", type=split_words, metavar="A,B", help="default: all the other columns")
        add("--forcing", type=split_words, metavar="A,B", help="inputs that are not predicted")
        add("--runs", metavar="COLUMN", help="the column that tells several runs apart")
        add("--format", default="text", metavar="RENDERER", help="default: text")
        add("--errors", action="store_true", help="print the constants with their errors and units")
        add("--json", action="store_true", help="print the model file")
        add("-o", "--output", metavar="FILE", help="save the model file")
        add("--report", metavar="FILE", help="write an HTML report")
        add("--plot", metavar="FILE", help="draw the data beside the simulation")
        add("--portrait", metavar="FILE", help="draw the phase portrait")
        add("--library", metavar="NAME", help="the terms for a sparse method")
        shared.add_method(parser)
        shared.add_budget(parser)

        known = parser.add_argument_group("what you know")
        add = known.add_argument
        add("--order", type=int, choices=(1, 2), help="of the equations; default: as the fit says")
        add("--stochastic", action=argparse.BooleanOptionalAction, help="noise drives the system")
        add("--operators", type=split_words, metavar="A,B", help="those allowed, such as div,exp")
        add("--max-complexity", type=int, metavar="N", help="the most symbols in an equation")
        for flag, metavar, help in (
            ("--hold", "[FORCING=]HOW", "between samples: smooth, linear, held or backfilled"),
            ("--guess", "[STATE=]FORMULA", "a rate to start from"),
            ("--template", "[STATE=]FORMULA", "a rate with unknown constants or parts"),
        ):
            add(flag, action="append", default=[], metavar=metavar, help=help)
        shared.add_pairs(known, "--unit", "a column's unit", "COLUMN=UNIT", shared.named_text)

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output, args.report, args.plot, args.portrait], [args.file])
        renderer = eqdisc.default_registry().renderers.build(args.format)
        table = eqdisc.read_table(args.file, [args.time])
        same = ("forcing", "runs", "order", "stochastic", "operators", "max_complexity", "library")
        with shared.progress_line():
            system = discover_ode(
                args.time,
                table,
                names=args.states,
                hold=_one_each(args.hold, "--hold"),
                guesses=_by_name(args.guess, "--guess"),
                template=_one_each(args.template, "--template"),
                units=dict(args.unit),
                method=args.method,
                options=dict(args.set),
                **{key: getattr(args, key) for key in same},
                **shared.budget(args),
            )
        verdict = [f"Verdict: {system.verdict}. {system.verdict.advice}"] if system.verdict else []
        shared.show_notes([*table.attrs["notes"], *system.notes, *verdict])
        try:
            if args.output:
                system.save(args.output)
        finally:
            texts = [system.to_json() if args.json else system.render(renderer)]
            if args.errors and not args.json:
                texts = [equation.summary() for equation in system.model().equations] + texts
            print("\n\n".join(texts).rstrip("\n"))
        if args.report:
            system.report(args.report, args.time, table, runs=args.runs)
        for path, draw in ((args.plot, system.plot), (args.portrait, system.plot_portrait)):
            if path:
                plots.save(draw(args.time, table, runs=args.runs), path)


def _by_name(texts: list[str], flag: str) -> Any:
    """The texts; or, if each starts with `NAME=`, those for each name."""
    matches = [match for text in texts if (match := _FOR_A_NAME.fullmatch(text))]
    if matches and len(matches) < len(texts):
        raise eqdisc.OptionError(f"start every {flag} with a name and =, or none")
    named: dict[str, list[str]] = {}
    for match in matches:
        named.setdefault(match[1].strip(), []).append(match[2].strip())
    return named or texts


def _one_each(texts: list[str], flag: str) -> Any:
    named = _by_name(texts, flag)
    if any(len(own) > 1 for own in (named.values() if isinstance(named, dict) else [named])):
        raise eqdisc.OptionError(f"{flag} is given twice; give one for each name, as NAME=...")
    if isinstance(named, dict):
        return {name: own[0] for name, own in named.items()}
    return named[0] if named else None
