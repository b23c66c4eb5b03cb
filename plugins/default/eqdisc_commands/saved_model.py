"""The commands that use a model file."""

import argparse
import csv
import json
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import attrs

import eqdisc
from eqdisc.cli import shared
lazy from eqdisc.modelfile import replacing

_MAX_NOTES = 10  # each block of a long file may have its own


@contextmanager
def _output(path: str | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


class Predict:
    """Apply a saved model to a table, and write CSV."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", help="a model file")
        parser.add_argument("file", help=shared.TABLE_HELP)
        parser.add_argument(
            "--interval", type=float, metavar="LEVEL", help="add limits, such as 0.95"
        )
        parser.add_argument("--json", action="store_true", help="write a JSON list of rows")
        parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output], [args.file, args.model])
        with warnings.catch_warnings(record=True) as caught, _output(args.output) as out:
            warnings.simplefilter("always", eqdisc.ExtrapolationWarning)
            (_write_json if args.json else _write_csv)(self._blocks(args), out)
        shared.show_notes(
            list(dict.fromkeys(str(warning.message) for warning in caught))[:_MAX_NOTES]
        )

    def _blocks(self, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
        model = eqdisc.load(args.model).model()
        for chunk in eqdisc.read_chunks(args.file, model.schema.names):
            shared.show_notes(chunk.attrs["notes"])
            columns = {}
            for equation in model.equations:
                columns[name := equation.schema.target.name] = equation.predict(chunk)
                if args.interval is not None:
                    columns[f"{name}_low"], columns[f"{name}_high"] = equation.predict_interval(
                        chunk, args.interval
                    )
            yield columns


def _write_csv(blocks: Iterator[dict[str, Any]], out: TextIO) -> None:
    for index, columns in enumerate(blocks):
        if index == 0:
            csv.writer(out, lineterminator="\n").writerow(map(shared.spreadsheet_text, columns))
        texts = [map(repr, values.tolist()) for values in columns.values()]
        out.write("\n".join([*map(",".join, zip(*texts, strict=True)), ""]))


def _write_json(blocks: Iterator[dict[str, Any]], out: TextIO) -> None:
    opening = "["
    for columns in blocks:
        for row in zip(*(values.tolist() for values in columns.values()), strict=True):
            cells = (value if math.isfinite(value) else None for value in row)
            out.write(f"{opening}\n{json.dumps(dict(zip(columns, cells, strict=True)))}")
            opening = ","
    out.write("[]\n" if opening == "[" else "\n]\n")


class Export:
    """Print a saved model as text, LaTeX or code."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", help="a model file")
        parser.add_argument("--format", default="text", metavar="RENDERER", help="default: text")
        shared.add_pairs(parser, "--set", "an option of the renderer")
        shared.add_selection(parser)
        parser.add_argument("--round", action="store_true", help="keep only the digits that matter")
        parser.add_argument(
            "--errors", action="store_true", help="print the table of constants instead"
        )
        parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.output], [args.model])
        result, rule = eqdisc.load(args.model), shared.selection(args.select)
        model = (result if rule is None else result.select(rule)).model()
        if args.round:
            model = attrs.evolve(model, equations=tuple(e.rounded() for e in model.equations))
        summaries = (equation.summary() for equation in model.equations)
        text = (
            "\n\n".join(summaries) if args.errors else model.render(args.format, **dict(args.set))
        )
        with _output(args.output) as out:
            print(text.rstrip("\n"), file=out)
