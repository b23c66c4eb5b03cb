"""The built-in commands."""

from __future__ import annotations

import argparse
import csv
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import eqdisc
from eqdisc.cli import shared
from eqdisc.display import text_table
from eqdisc.options import describe_options, option_fields, split_words
from eqdisc.registry import DEFAULT_METHOD

_TABLE_HELP = "a CSV, TSV, text, Excel or Parquet file"


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help=_TABLE_HELP)
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to explain")
    parser.add_argument("--inputs", type=split_words, metavar="A,B", help="default: all the others")
    parser.add_argument("--weights", metavar="COLUMN", help="a column of sample weights")
    parser.add_argument("--library", metavar="NAME", help="the terms for a sparse method")
    parser.add_argument("--no-polish", action="store_true", help="keep the method's own constants")
    parser.add_argument("--json", action="store_true", help="print JSON")
    shared.add_budget(parser)


def _problem(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `_add_data`, as `discover` takes them."""
    from eqdisc.intake import find_column

    frame = eqdisc.read_table(args.file, [args.target])
    shared.show_notes(frame.attrs["notes"])
    if args.inputs:
        wanted = filter(None, [*args.inputs, args.target, args.weights])
        frame = frame[list(dict.fromkeys(find_column(name, frame.columns) for name in wanted))]
    own = {"sample_weight": args.weights, "library": args.library, "polish": not args.no_polish}
    return {"X": frame, "y": args.target} | own | shared.budget(args)


class Fit:
    """Find an equation for one column of a table."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        _add_data(parser)
        parser.add_argument(
            "--method", default=DEFAULT_METHOD, metavar="NAME", help="the regressor"
        )
        shared.add_pairs(parser, "--set", "an option of the method or its library")
        parser.add_argument(
            "--format", metavar="RENDERER", help="print only the pick, in this format"
        )
        parser.add_argument("-o", "--output", metavar="FILE", help="save the model file")

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output], [args.file])
        renderer = args.format and eqdisc.default_registry().renderers.build(args.format)
        with shared.progress_line() as progress:
            settings = {"method": args.method, "options": dict(args.set), "progress": progress}
            result = eqdisc.discover(**_problem(args), **settings)
        shared.show_notes(result.notes)
        try:
            if args.output:
                result.save(args.output)
        finally:  # a failed save must not cost the search
            text = (
                result.to_json()
                if args.json
                else result.render(renderer)
                if renderer
                else result.table()
            )
            print(text.rstrip("\n"))


class Compare:
    """Run several methods on the same table."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        _add_data(parser)
        parser.add_argument(
            "--methods", type=split_words, metavar="A,B", help="default: all installed"
        )

    def run(self, args: argparse.Namespace) -> None:
        with shared.progress_line() as progress:
            comparison = eqdisc.compare(**_problem(args), methods=args.methods, progress=progress)
        shared.show_notes(comparison.notes)
        print(comparison.to_json().rstrip() if args.json else comparison)
        if not comparison:
            raise eqdisc.MethodError("every method failed")


class Predict:
    """Apply a saved model to a table, and write CSV."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", help="a model file")
        parser.add_argument("file", help=_TABLE_HELP)
        parser.add_argument("--json", action="store_true", help="write JSON")
        parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")

    def run(self, args: argparse.Namespace) -> None:
        from eqdisc.modelfile import replacing
        from eqdisc.tables import read_chunks

        shared.check_outputs([args.output], [args.file, args.model])
        best = eqdisc.load(args.model).best
        name = best.schema.target.name
        with ExitStack() as stack:
            out = sys.stdout
            if args.output:
                draft: Path = stack.enter_context(replacing(args.output))
                out = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
            for index, chunk in enumerate(read_chunks(args.file, best.schema.names)):
                shared.show_notes(chunk.attrs["notes"])
                values = best.predict(chunk).tolist()
                if args.json:
                    out.write(", " if index else f"{{{json.dumps(name)}: [")
                    out.write(
                        json.dumps([v if abs(v) < float("inf") else None for v in values])[1:-1]
                    )
                    continue
                if index == 0:
                    csv.writer(out, lineterminator="\n").writerow([shared.spreadsheet_text(name)])
                out.write("".join(f"{value!r}\n" for value in values))
            out.write("]}\n" if args.json else "")


class Export:
    """Print a saved model as text, LaTeX or code."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", help="a model file")
        parser.add_argument("--format", default="text", metavar="RENDERER", help="default: text")
        parser.add_argument(
            "--select", metavar="RULE", help="accuracy, best, score or a complexity"
        )
        shared.add_pairs(parser, "--set", "an option of the renderer")
        parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")

    def run(self, args: argparse.Namespace) -> None:
        from eqdisc.modelfile import write_atomically

        shared.check_outputs([args.output], [args.model])
        result = eqdisc.load(args.model)
        if args.select:
            result = result.select(int(args.select) if args.select.isdecimal() else args.select)
        text = result.render(args.format, **dict(args.set)).rstrip("\n") + "\n"
        if args.output:
            write_atomically(args.output, text)
        else:
            sys.stdout.write(text)


class Plugins:
    """List what is installed, or one plugin's options."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", help="show this one's options")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def run(self, args: argparse.Namespace) -> None:
        header, rows = self._options(args.name) if args.name else self._listing()
        records = [dict(zip(header, row, strict=True)) for row in rows]
        print(json.dumps(records, indent=1) if args.json else text_table(header, rows))

    def _listing(self) -> tuple[list[str], list[list[Any]]]:
        registry, rows = eqdisc.default_registry(), []
        for catalogue in registry.catalogues.values():
            for name in catalogue:
                for cls, owner in catalogue.offers[name]:
                    about = (cls.__doc__ or name).strip().splitlines()[0]
                    if len(catalogue.offers[name]) > 1:
                        about = "UNUSABLE: two distributions offer this name"
                    elif reason := getattr(cls, "missing", lambda: None)():
                        about = f"UNUSABLE: {reason}"
                    rows.append([catalogue.kind, name, owner.name, owner.version, about])
        rows += [["BROKEN", "", o.name, o.version, why] for o, why in registry.failures.items()]
        return ["kind", "name", "distribution", "version", "about"], rows

    def _options(self, name: str) -> tuple[list[str], list[list[Any]]]:
        catalogues = list(eqdisc.default_registry().catalogues.values())
        cls = next((catalogue for catalogue in catalogues if name in catalogue), catalogues[0])[
            name
        ]
        rows = [
            [key, describe_options(field.default), field.metadata.get("help", "")]
            for key, field in option_fields(cls).items()
        ]
        return ["option", "default", "about"], rows


BUILT_IN: dict[str, type[eqdisc.Command]] = {
    "fit": Fit,
    "compare": Compare,
    "predict": Predict,
    "export": Export,
    "plugins": Plugins,
}
