"""The commands that fit a table."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs

import eqdisc
from eqdisc.cli import shared
from eqdisc.options import split_words
lazy from eqdisc_knowledge.holdout import Split


def _bounds(text: str) -> tuple[str, tuple[float | None, ...]]:
    name, limits = shared.named_text(text)
    return name, tuple(float(limit) if limit else None for limit in limits.split(":"))


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _add_data(parser: argparse.ArgumentParser, needs_target: bool = True) -> None:
    add = parser.add_argument
    add("file", help=shared.TABLE_HELP)
    add(
        "--target",
        action="append",
        required=needs_target,
        metavar="COLUMN",
        help="the column to explain",
    )
    add("--inputs", type=split_words, metavar="A,B", help="default: all the other columns")
    add("--weights", metavar="COLUMN", help="a column of sample weights")
    add(
        "--y-error",
        type=_number_or_text,
        metavar="COLUMN",
        help="the target's known error, or a number",
    )
    shared.add_pairs(parser, "--x-error", "an input's known error", "COLUMN=NUMBER")
    add(
        "--noise",
        metavar="MODEL",
        help="such as gamma or gaussian,correlated; default: chosen from the data",
    )
    add("--groups", metavar="COLUMN", help="one form, with constants for each group as needed")
    add("--json", action="store_true", help="print JSON")


def _add_search(parser: argparse.ArgumentParser) -> None:
    shared.add_budget(parser)
    shared.add_cluster(parser)
    parser.add_argument("--library", metavar="NAME", help="the terms for a sparse method")
    parser.add_argument("--no-polish", action="store_true", help="keep the method's own constants")
    parser.add_argument(
        "--holdout",
        type=_number_or_text,
        metavar="ROWS",
        help="pick on unseen rows: 0.2, last, groups:COLUMN, high:COLUMN, 'year>=2015' or a column",
    )
    known = parser.add_argument_group("what you know")
    add = known.add_argument
    add(
        "--operators",
        type=split_words,
        action="extend",
        metavar="A,B",
        help="those allowed, such as div,exp or 'f(x) = x/(1 + x)'",
    )
    add("--max-complexity", type=int, metavar="N", help="the most symbols in an equation")
    add("--guess", action="append", default=[], metavar="FORMULA", help="a formula to start from")
    add("--template", metavar="FORMULA", help="a formula with unknown parts, such as f(T)*g(q) + c")
    add("--baseline", metavar="FORMULA", help="a formula to find a correction for")
    add(
        "--constraint",
        action="append",
        default=[],
        metavar="RULE",
        help="such as y>=0, y<=P, increasing(T), concave(P) or y(P=inf)=1",
    )
    shared.add_pairs(known, "--unit", "a column's unit", "COLUMN=UNIT", shared.named_text)


def _add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", metavar="RENDERER", help="print only the pick, in this format")
    add("--errors", action="store_true", help="print the constants with their errors and units")
    add("-o", "--output", metavar="FILE", help="save the model file")
    add("--report", metavar="FILE", help="write an HTML report")


def _holdout(args: argparse.Namespace) -> Split | None:
    """A column that `--inputs` leaves out may still say which rows to hold out."""
    if getattr(args, "holdout", None) is None:
        return None
    split = Split.read(args.holdout)
    is_listed = not args.inputs or split.column.casefold() in map(str.casefold, args.inputs)
    return split if is_listed else attrs.evolve(split, is_input=False)


@contextmanager
def _data(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The arguments of `_add_data`, as `discover` takes them."""
    roles = [*args.target, args.weights, args.y_error, args.groups]
    if (split := _holdout(args)) and split.column:
        roles.append(split.column)
    only = [name for name in (*args.inputs, *roles) if isinstance(name, str)] if args.inputs else ()
    with eqdisc.open_table(args.file, args.target, only) as table:
        shared.show_notes(table.attrs["notes"])
        yield {
            "X": table,
            "y": args.target[0] if len(args.target) == 1 else args.target,
            "sample_weight": args.weights,
            "y_error": args.y_error,
            "x_error": dict(args.x_error) or None,
            "noise": args.noise,
            "groups": args.groups,
        }


def _search(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `_add_search`, as `discover` takes them."""
    same = ("library", "operators", "max_complexity", "template", "baseline")
    renamed = {
        "holdout": _holdout(args),
        "guesses": args.guess,
        "constraints": args.constraint,
        "units": dict(args.unit),
        "polish": not args.no_polish,
    }
    return {key: getattr(args, key) for key in same} | renamed | shared.budget(args)


def _check_output(args: argparse.Namespace, *inputs: str) -> None:
    shared.check_outputs([args.output, args.report], inputs)
    if args.format:
        eqdisc.default_registry().renderers.build(args.format)


def _deliver(result: Any, args: argparse.Namespace, data: dict[str, Any], summary: bool) -> None:
    """Save and print. Neither one failing may cost the other, and with it the search."""
    shared.show_notes(result.notes)
    try:
        if args.output:
            result.save(args.output)
    finally:
        if args.json or args.format:
            print((result.to_json() if args.json else result.render(args.format)).rstrip("\n"))
        else:
            summaries = [equation.summary() for equation in result.model().equations] * summary
            print(*summaries, result.render() if summary else result.table(), sep="\n\n")
    if args.report:
        result.report(args.report, data["X"], data["y"])


def _alone(equation: eqdisc.Equation, method: str) -> eqdisc.Result:
    origin = {"method": method, "form": equation.form, "versions": {"eqdisc": eqdisc.__version__}}
    notes, outliers = (tuple(equation.details.get(key, ())) for key in ("notes", "outliers"))
    return eqdisc.Result((equation,), equation, notes, origin, outliers=outliers)


class Fit:
    """Find an equation for a column of a table, or fit a formula of your own."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        _add_data(parser)
        shared.add_method(parser)
        _add_search(parser)
        shared.add_selection(parser)
        _add_output(parser)
        parser.add_argument(
            "--checkpoint", metavar="FILE", help="save as it goes, and resume from it"
        )
        parser.add_argument("--isolate", action="store_true", help="search in a process of its own")
        own = parser.add_argument_group("a formula of your own")
        own.add_argument("--formula", help="fit this formula's constants, with no search")
        shared.add_pairs(own, "--start", "a constant's starting value", "NAME=VALUE")
        shared.add_pairs(own, "--fix", "hold a constant at a value", "NAME=VALUE")
        shared.add_pairs(own, "--bounds", "a constant's limits", "NAME=LOW:HIGH", _bounds)

    def run(self, args: argparse.Namespace) -> None:
        _check_output(args, args.file)
        shared.check_outputs([args.checkpoint], filter(None, [args.file, args.output, args.report]))
        rule, search = shared.selection(args.select), _search(args)
        own = {"start": dict(args.start), "fix": dict(args.fix), "bounds": dict(args.bounds)}
        if not args.formula and any(own.values()):
            raise eqdisc.OptionError("--start, --fix and --bounds go with --formula")
        with _data(args) as data:
            with shared.progress_line() as progress, shared.cluster(args) as client:
                search |= {"checkpoint": args.checkpoint, "isolate": args.isolate, "client": client}
                if args.formula:
                    result = _alone(self._fit_formula(args, data | own, search), "fit_formula")
                else:
                    method = {"method": args.method, "options": dict(args.set)}
                    result = eqdisc.discover(**data, **search, **method, progress=progress)
            result = result if rule is None else result.select(rule)
            _deliver(result, args, data, args.errors or bool(args.formula))

    def _fit_formula(
        self, args: argparse.Namespace, data: dict[str, Any], search: dict[str, Any]
    ) -> eqdisc.Equation:
        for key in search.keys() - {*shared.budget(args), "units", "polish"}:
            if search[key]:
                raise eqdisc.OptionError(f"--formula does no search, so it takes no {key}")
        if len(args.target) > 1:
            raise eqdisc.OptionError("--formula takes one target")
        return eqdisc.fit_formula(
            args.formula, **data, units=search["units"], random_state=args.seed
        )


class Refit:
    """Fit a saved equation's constants to another table."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("model", help="a model file")
        _add_data(parser, needs_target=False)
        shared.add_pairs(parser, "--fix", "hold a constant at a value", "NAME=VALUE")
        parser.add_argument(
            "--free", type=split_words, default=(), metavar="A,B", help="constants to fit too"
        )
        parser.add_argument(
            "--drop", type=split_words, default=(), metavar="A,B", help="constants to make 0"
        )
        shared.add_pairs(parser, "--bounds", "a constant's limits", "NAME=LOW:HIGH", _bounds)
        _add_output(parser)

    def run(self, args: argparse.Namespace) -> None:
        _check_output(args, args.file, args.model)
        equations = eqdisc.load(args.model).model().equations
        args.target = args.target or [equations[0].schema.target.name]
        if len(equations) > 1 or len(args.target) > 1:
            raise eqdisc.OptionError("refit takes a model with one target")
        changes = {"fix": dict(args.fix), "free": args.free, "drop": args.drop}
        with _data(args) as data:
            refitted = equations[0].refit(**data, **changes, bounds=dict(args.bounds))
            _deliver(_alone(refitted, "refit"), args, data, True)


class Compare:
    """Put several methods, formulas and saved models in one table."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        _add_data(parser)
        parser.add_argument(
            "--methods", type=split_words, metavar="A,B", help="default: all installed"
        )
        shared.add_pairs(parser, "--formula", "a formula to fit", "NAME=FORMULA", shared.named_text)
        shared.add_pairs(parser, "--model", "a model file to score", "NAME=FILE", shared.named_text)
        parser.add_argument("--report", metavar="FILE", help="write an HTML report")
        _add_search(parser)

    def run(self, args: argparse.Namespace) -> None:
        shared.check_outputs([args.report], [args.file, *dict(args.model).values()])
        rows = {"methods": args.methods, "formulas": dict(args.formula), "models": dict(args.model)}
        with _data(args) as data:
            with shared.progress_line() as progress, shared.cluster(args) as client:
                settings: dict[str, Any] = _search(args) | {"progress": progress, "client": client}
                comparison = eqdisc.compare(**data, **rows, **settings)
            shared.show_notes(comparison.notes)
            print(comparison.to_json().rstrip() if args.json else comparison)
            if not comparison:
                raise eqdisc.MethodError("every method failed")
            if args.report:
                comparison.report(args.report, data["X"], data["y"])


class Bootstrap:
    """Say how often each form and term comes back on resampled rows."""

    def configure(self, parser: argparse.ArgumentParser) -> None:
        _add_data(parser)
        parser.add_argument("--resamples", type=int, default=20, metavar="N", help="default: 20")
        shared.add_method(parser)
        _add_search(parser)

    def run(self, args: argparse.Namespace) -> None:
        with (
            _data(args) as data,
            shared.progress_line() as progress,
            shared.cluster(args) as client,
        ):
            method = {"method": args.method, "options": dict(args.set), "progress": progress}
            settings = _search(args) | {"resamples": args.resamples, "client": client}
            shares = eqdisc.bootstrap(**data, **method, **settings)
        print(shares.to_json() if args.json else shares)
