"""The `eqdisc` command: a thin shell over the Python interface."""

import argparse
import gc
import inspect
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from eqdisc.cli.shared import TERMINATED, sigterm_as_interrupt
from eqdisc.errors import EqdiscError, PluginError
from eqdisc.plugin.registry import default_registry
from eqdisc.version import VERSION

_GC_THRESHOLD = 200_000  # objects: about as many as the libraries make on import


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"eqdisc: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="eqdisc", description="Find the equation behind a table of data.")
    parser.add_argument("--version", action="version", version=f"eqdisc {VERSION}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    offered = default_registry().commands
    for name, ((cls, _), *_) in offered.offers.items():
        summary = (inspect.getdoc(cls) or name).splitlines()[0]
        subparser = subparsers.add_parser(
            name, help=summary.replace("%", "%%"), description=summary
        )
        try:
            command = offered[name]()
            command.configure(subparser)
            subparser.set_defaults(run=command.run)
        except Exception as error:  # a broken command breaks only itself
            subparser.add_argument("ignored", nargs=argparse.REMAINDER)
            subparser.set_defaults(run=lambda _, error=error: _fail(error))
    return parser


def _fail(error: Exception) -> NoReturn:
    raise PluginError(f"the command is broken: {error}") from error


def main(argv: Sequence[str] | None = None) -> int:
    words, commands = sys.argv[1:] if argv is None else argv, default_registry().commands
    if words and not words[0].startswith("-") and words[0] not in commands:
        build_parser().error(commands.why_missing(words[0]).rstrip("."))
    args = build_parser().parse_args(words)
    with sigterm_as_interrupt() as terminated:
        status = _run(args)
    return TERMINATED if terminated.is_set() else status


def _run(args: argparse.Namespace) -> int:
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        return 141
    except KeyboardInterrupt:
        return _report("interrupted", 130)
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return _report(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _report("out of memory")
    except EqdiscError as error:
        return _report(str(error))
    return 0


def _drop_output() -> None:
    """Or Python would try to write it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def console() -> int:
    """`main`, as a process of its own.

    The libraries make very many objects that live until exit. Collecting less often, and not at
    exit, saves much of a short command's time.
    """
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(_GC_THRESHOLD)
    status = main()
    gc.freeze()
    return status


def _report(message: str, status: int = 1) -> int:
    print("eqdisc: error:", " ".join(message.split()), file=sys.stderr)
    return status
