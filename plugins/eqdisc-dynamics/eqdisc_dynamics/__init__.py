"""Ordinary differential equations from time series: `discover_ode`, and the `ode` command."""

import argparse
from collections.abc import Mapping
from typing import Any

import eqdisc
from eqdisc.cli import shared
from eqdisc.options import split_words
lazy from eqdisc_dynamics import discovery
lazy from eqdisc_dynamics.discovery import discover_ode
lazy from eqdisc_dynamics.system import System
lazy from eqdisc_report.plots import save


def __getattr__(name: str) -> Any:
    if name not in ("discover_ode", "System"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    return getattr(discovery, name)


class Ode:
    """Find the differential equations behind a time series."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("file", help=shared.TABLE_HELP)
        add("--time", required=True, metavar="COLUMN", help="the column of times")
        add("--states", type=split_words, metavar="A,B", help="default: all the other columns")
        add(
            "--forcing",
            type=split_words,
            metavar="A,B",
            help="inputs that are given, not predicted",
        )
        add("--runs", metavar="COLUMN", help="the column that tells several runs apart")
        add("--format", default="text", metavar="RENDERER", help="default: text")
        add("--json", action="store_true", help="print the model file")
        add("-o", "--output", metavar="FILE", help="save the model file")
        add("--plot", metavar="FILE", help="draw the data beside the simulation")
        add("--portrait", metavar="FILE", help="draw the phase portrait")
        shared.add_method(parser)
        shared.add_budget(parser)

    def run(self, args: argparse.Namespace) -> None:

        shared.check_outputs([args.output, args.plot, args.portrait], [args.file])
        renderer = eqdisc.default_registry().renderers.build(args.format)
        table = eqdisc.read_table(args.file, [args.time])
        data = {"names": args.states, "forcing": args.forcing, "runs": args.runs}
        with shared.progress_line():
            system = discover_ode(
                args.time,
                table,
                **data,
                method=args.method,
                options=dict(args.set),
                **shared.budget(args),
            )
        shared.show_notes([*table.attrs["notes"], *system.notes])
        print((system.to_json() if args.json else system.render(renderer)).rstrip("\n"))
        if args.output:
            system.save(args.output)
        for path, draw in ((args.plot, system.plot), (args.portrait, system.plot_portrait)):
            if path:
                save(draw(args.time, table, runs=args.runs), path)


class SystemKind:
    """A system of differential equations."""

    @classmethod
    def restore(cls, results: Mapping[str, eqdisc.Result]) -> Any:

        return System(results)


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"ode": Ode}


@eqdisc.hookimpl
def eqdisc_model_kinds() -> dict[str, type]:
    return {"eqdisc-dynamics": SystemKind}
