"""Arguments and output that commands share, a plugin's commands included."""

import argparse
import json
import os
import pkgutil
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import distributed

from eqdisc.errors import OptionError
from eqdisc.plugin.registry import DEFAULT_METHOD

TABLE_HELP = "a CSV, TSV, text, Excel, Parquet, NetCDF or Zarr file"
TERMINATED = 128 + signal.SIGTERM
"""The exit status after that signal."""
_FIRST_PAUSE, _LIVE_PAUSE, _LONGEST_PAUSE = 2.0, 0.5, 60.0  # seconds between lines of progress


def named_text(text: str) -> tuple[str, str]:
    """`NAME=TEXT`."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def key_value(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is JSON if it can be, and text otherwise."""
    key, value = named_text(text)
    for spelling in (value, value.lower(), f"0{value}"):
        try:
            return key, json.loads(spelling) if spelling.lower() != "none" else None
        except ValueError:
            continue
    return key, value


def add_pairs(
    parser: Any, flag: str, help: str, metavar: str = "KEY=VALUE", kind: Any = key_value
) -> None:
    parser.add_argument(flag, type=kind, action="append", default=[], metavar=metavar, help=help)


def add_method(parser: argparse.ArgumentParser, default: str = DEFAULT_METHOD) -> None:
    parser.add_argument("--method", default=default, metavar="NAME", help="the regressor")
    add_pairs(parser, "--set", "an option of the method or its library")


def add_budget(parser: argparse.ArgumentParser, seconds: float = 10) -> None:
    add = parser.add_argument
    add(
        "--time-limit",
        type=float,
        default=seconds,
        metavar="S",
        help=f"seconds (default {seconds})",
    )
    add("--max-evaluations", type=int, metavar="N", help="candidates to try")
    add("--seed", type=int, default=0, metavar="N", help="the random seed (default 0)")
    add("--jobs", type=int, default=1, metavar="N", help="threads; -1 for all (default 1)")


def budget(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `add_budget`, as `discover` calls them."""
    return {
        "time_limit": args.time_limit,
        "max_evaluations": args.max_evaluations,
        "random_state": args.seed,
        "n_jobs": args.jobs,
    }


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    taken = {Path(name).resolve() for name in inputs}
    for name in filter(None, outputs):
        path = Path(name).resolve()
        if path in taken:
            raise OptionError(f"{name} is already an input or an output; choose another name")
        if path.is_dir() or not (
            path.parent.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)
        ):
            raise OptionError(
                f"cannot write {name}: it is a folder, or its folder is missing or read-only"
            )
        taken.add(path)


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print("note:", note, file=sys.stderr)


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Shows the time and the latest status on standard error, once work has taken two seconds."""
    status, done, started, live = [""], threading.Event(), time.monotonic(), sys.stderr.isatty()

    def tick() -> None:
        pause = _FIRST_PAUSE
        while not done.wait(pause):
            line = f"[{time.monotonic() - started:.0f} s] {status[0] or 'searching'}"
            line = line[: shutil.get_terminal_size().columns - 1]
            print(
                f"\r\x1b[K{line}" if live else line,
                end="" if live else "\n",
                file=sys.stderr,
                flush=True,
            )
            pause = _LIVE_PAUSE if live else min(2 * pause, _LONGEST_PAUSE)
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield lambda text: status.__setitem__(0, text)
    finally:
        done.set()
        ticker.join()


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, marked so that a spreadsheet does not run it as a formula."""
    return f"'{text}" if text.lstrip()[:1] in tuple("=+-@") or text[:1] in ("\t", "\r") else text


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--select", metavar="RULE",
        help="pick by accuracy, best, score, a complexity, or your own MODULE:FUNCTION",
    )  # fmt: skip


def selection(rule: str | None) -> Any:
    """The argument of `Result.select`, or None."""
    if rule is None or ":" not in rule:
        return int(rule) if rule and rule.isdecimal() else rule
    sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(rule)
    except (ImportError, AttributeError, ValueError) as error:
        raise OptionError(f"cannot load {rule}: {error}") from error


def add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster"
    )


@contextmanager
def cluster(args: argparse.Namespace) -> Iterator[Any]:
    """A client of the scheduler given to `add_cluster`'s argument, or None."""
    if not args.scheduler:
        yield None
        return
    try:
        client = distributed.Client(args.scheduler)
    except ImportError as error:
        raise OptionError(
            "--scheduler needs Dask: in eqdisc's repository, pip install '.[dask]'"
        ) from error
    with client:
        yield client


@contextmanager
def sigterm_as_interrupt() -> Iterator[threading.Event]:
    """Take SIGTERM, which a cluster sends before it kills a job, as Ctrl-C; and set the event.

    A handler that the program has set is left alone.
    """
    received = threading.Event()

    def interrupt(*_: object) -> None:
        if not received.is_set():  # a second signal must not break the saving
            received.set()
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield received
        return
    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
