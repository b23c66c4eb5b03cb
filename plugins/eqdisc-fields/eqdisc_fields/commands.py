"""The `field` and `predict-field` commands."""

import argparse
from pathlib import Path
from typing import Any

lazy import xarray

import eqdisc
from eqdisc.cli import shared
from eqdisc.options import split_words
lazy from eqdisc.modelfile import replacing
lazy from eqdisc_fields.discovery import discover_field
lazy from eqdisc_fields.equation import FieldEquation
lazy from eqdisc_fields.plots import plot_maps
lazy from eqdisc_report.plots import save

_FILE_HELP = "a NetCDF file or a Zarr store"
_AS_IN_PYTHON = (
    "inputs", "periodic", "dims", "velocity", "mask", "accuracy", "groups", "forces",
    "energy_weight", "order", "degree", "nested", "galilean", "flux_form", "tie", "method",
    "max_runs", "checkpoint", "isolate",
)  # fmt: skip


def _open(path: str) -> Any:
    try:
        return xarray.open_dataset(
            path, engine="zarr" if Path(path).is_dir() else "netcdf4", chunks={}
        )
    except (ValueError, KeyError) as error:
        raise eqdisc.DataError(f"cannot read {path}: {error}") from error


def _accuracy(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


class Field:
    """Find a closure or a PDE in gridded fields."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", metavar="file", help=f"{_FILE_HELP}; several are fitted together")
        add(
            "--target",
            type=split_words,
            required=True,
            metavar="NAME",
            help="a variable, u_t, or a stress's components",
        )
        add("--inputs", type=split_words, metavar="A,B", help="default: all the other variables")
        add(
            "--periodic",
            type=split_words,
            default=(),
            metavar="X,Y",
            help="the axes that wrap round",
        )
        add("--dims", type=split_words, metavar="X,Y", help="the axes to differentiate along")
        add("--velocity", type=split_words, metavar="U,V", help="the velocity along each axis")
        add("--mask", metavar="NAME", help="a variable that is 0 on land")
        add(
            "--forces",
            metavar="NAME",
            help="the variable that the target forces, for the energy transfer",
        )
        add(
            "--energy-weight",
            type=float,
            default=1.0,
            metavar="W",
            help="of the energy transfer in the pick",
        )
        add("--accuracy", type=_accuracy, metavar="N", help="of derivatives: 2, 4, 8 or spectral")
        add("--groups", metavar="DIM", help="constants for each level of this dimension")
        add("--order", type=int, metavar="N", help="the highest derivative (default 2)")
        add(
            "--degree",
            type=int,
            metavar="N",
            help="the most factors in a term (default 2)",
        )
        add(
            "--nested",
            action=argparse.BooleanOptionalAction,
            help="grow terms by nesting operators",
        )
        add("--galilean", action="store_true", help="only terms that a uniform flow leaves alone")
        add(
            "--flux-form",
            action="store_true",
            help="only divergences, so that the closure conserves",
        )
        add("--no-intercept", action="store_true", help="no constant term")
        add(
            "--tie",
            action="store_true",
            help="one set of coefficients for all components of a stress",
        )
        add("--online", metavar="MODULE:FUNCTION", help="runs your model, and returns a cost")
        add("--max-runs", type=int, default=40, metavar="N", help="of your model (default 40)")
        add("--checkpoint", metavar="FILE", help="keep those runs, and carry on from them")
        add("--isolate", action="store_true", help="run your model in a process of its own")
        shared.add_cluster(parser)
        add("--json", action="store_true", help="print the model file")
        add("-o", "--output", metavar="FILE", help="save the model file")
        add("--plot", metavar="FILE", help="draw the truth, the prediction and their difference")
        shared.add_method(parser, default="stepwise")
        shared.add_budget(parser, seconds=30)
        parser.set_defaults(time_limit=None)  # 30 s too, but for the runs of --online

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output, args.plot, args.checkpoint], args.files)
        if args.online and ":" not in args.online:
            raise eqdisc.OptionError(f"--online takes MODULE:FUNCTION, not {args.online!r}")
        settings = {key: getattr(args, key) for key in _AS_IN_PYTHON} | shared.budget(args)
        with shared.cluster(args) as client, shared.progress_line():
            datasets = [_open(path) for path in args.files]
            result = discover_field(
                datasets,
                args.target,
                intercept=not args.no_intercept,
                options=dict(args.set),
                online=shared.selection(args.online),
                client=client,
                **settings,
            )
        shared.show_notes(result.notes)
        print(result.to_json().rstrip() if args.json else result.table())
        if args.output:
            result.save(args.output)
        if args.plot:
            save(plot_maps(result.model().equations[0], datasets[0]), args.plot)


class PredictField:
    """Apply a saved closure to gridded fields, and write NetCDF."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", help="a model file from the field command")
        parser.add_argument("file", help=_FILE_HELP)
        parser.add_argument("-o", "--output", required=True, metavar="FILE", help="a NetCDF file")

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output], [args.model, args.file])
        equations, dataset = eqdisc.load(args.model).model().equations, _open(args.file)
        if not isinstance(equations[0], FieldEquation):
            raise eqdisc.OptionError(f"{args.model} was not fitted on a grid: use predict")
        with replacing(args.output) as draft:
            xarray.merge([equation.predict(dataset) for equation in equations]).to_netcdf(draft)
