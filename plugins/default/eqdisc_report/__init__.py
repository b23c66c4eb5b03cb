"""The HTML report and the `plot` command. The plots themselves are in `eqdisc_report.plots`."""

import argparse
from pathlib import Path

import attrs

import eqdisc
from eqdisc.cli import shared
lazy from eqdisc_report import plots
lazy from eqdisc_report.page import render_page

_NEED_DATA = ("fit", "residuals")


@attrs.frozen
class Html:
    """A report in one HTML file that works offline."""

    def render(self, model: eqdisc.Model) -> str:

        return render_page(model)


class Plot:
    """Draw a saved model's front, fit, residuals or coefficients."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("kind", choices=["front", *_NEED_DATA, "coefficients", "methods"], help="what to draw")
        add("models", nargs="+", metavar="model", help="a model file; for methods, several")
        add("--data", metavar="FILE", help="the table, for fit and residuals")
        add("--target", metavar="COLUMN", help="which of several targets")
        add("-o", "--output", required=True, metavar="FILE", help="a PNG, SVG or PDF file")

    def run(self, args: argparse.Namespace) -> None:

        shared.check_outputs([args.output], [*args.models, *filter(None, [args.data])])
        if (args.kind in _NEED_DATA) != bool(args.data) or (
            args.kind != "methods" and len(args.models) > 1
        ):
            raise eqdisc.OptionError(
                "only fit and residuals take --data, which they need; only "
                "methods takes several models"
            )
        results = {Path(path).stem: _one_target(path, args.target) for path in args.models}
        result = next(iter(results.values()))
        if args.kind in _NEED_DATA:
            table = eqdisc.read_table(args.data, [result.best.schema.target.name])
            figure = getattr(plots, f"plot_{args.kind}")(result.best, table)
        elif args.kind == "coefficients":
            figure = plots.plot_coefficients(result.best)
        else:
            figure = (
                plots.plot_front(result) if args.kind == "front" else plots.plot_methods(results)
            )
        plots.save(figure, args.output)


def _one_target(path: str, target: str | None) -> eqdisc.Result:
    results = eqdisc.load(path).model().results
    if target not in results and (target or len(results) > 1):
        raise eqdisc.OptionError(f"choose a --target of {path}: {', '.join(results)}")
    return results[target or next(iter(results))]


@eqdisc.hookimpl
def eqdisc_renderers() -> dict[str, type]:
    return {"html": Html}


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"plot": Plot}
