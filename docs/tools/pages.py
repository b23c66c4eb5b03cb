"""Runs the manual's examples, and rewrites each output and picture that they give.

    python docs/tools/pages.py [PAGE ...]

With no page named, it does them all, and the Python reference too. `tests/test_docs.py` runs the
same examples, and fails where a page shows something else.

A `python` or `console` block is an example, and a `text` block straight after it is its output.
The examples of a page share their variables, and run in an empty folder beside a copy of
`examples`. A picture that they save as `NAME.png` replaces `img/NAME.png` if the page shows that.

Where an output differs from one machine to the next, as in a chaotic run, put the line
`<!-- varies: CONDITION -->` before the example. Its output is then not compared, and the condition,
a Python expression for what the text claims, must hold after it. It may use the page's variables,
and the output as `printed`.
"""

import io
import math
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

from reference import REFERENCE, python_reference

from eqdisc.cli import main

ROOT = Path(__file__).parents[2]
_EXAMPLE = re.compile(
    r"^(?P<source>(?:<!-- varies: (?P<claim>[^\n]*) -->\n)?"
    r"```(?P<language>python|console)\n(?P<code>.*?)^```\n)"
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if _EXAMPLE.search(page.read_text("utf-8"))
]

_TERMINAL = {"COLUMNS": "100", "NO_COLOR": "1"}  # for `--help`, which follows the terminal
_PROGRESS = re.compile(r"^(\[\d+ s\] |Compiling eqdisc's ).*\n", re.MULTILINE)
_FRONT = re.compile(r"^ +complexity +loss .*\n(?:[ >]  (?:\d|\.\.\.).*\n)+", re.MULTILINE)
_ROWS_PAST_THE_PICK = 2  # enough to show that longer equations gain little
_NUMBER = re.compile(r"(?<![\w.])(\d+(?:\.\d*)?(?:e[-+]?\d+)?)")
_TOLERANCE = 0.02  # relative: another processor's rounding leads a search by another path
_ROUNDING_ERROR = 1e-13  # a loss under this is that of an exact fit


class Example(NamedTuple):
    """A block of a page, and what it printed."""

    match: re.Match[str]
    printed: str

    @property
    def is_stale(self) -> bool:
        shown = self.match["shown"] or ""
        if self.match["claim"]:
            return bool(shown) != bool(self.printed)
        return not agree(shown, self.printed)

    @property
    def markdown(self) -> str:
        return self.match["source"] + (self.printed and f"\n```text\n{self.printed}```\n")


def run_examples(page: Path, folder: Path) -> Iterator[Example]:
    """Run a page's examples in an empty folder."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    scope: dict[str, Any] = {"__name__": "__main__"}
    for match in _EXAMPLE.finditer(page.read_text("utf-8")):
        output = io.StringIO()
        with chdir(folder), redirect_stdout(output):
            if match["language"] == "python":
                exec(compile(match["code"], page.name, "exec", dont_inherit=True), scope)
            else:
                for line in match["code"].replace("\\\n", "").splitlines():
                    _run_command(line, output)
        printed = _FRONT.sub(_abridged, _PROGRESS.sub("", output.getvalue()))
        if match["claim"] and not eval(match["claim"], scope | {"printed": printed}):
            raise AssertionError(f"{page.name} claims {match['claim']}, but prints:\n{printed}")
        yield Example(match, re.sub(r" +$", "", printed, flags=re.MULTILINE))


def _run_command(line: str, output: io.StringIO) -> None:
    with redirect_stderr(output), patch.dict(os.environ, _TERMINAL):
        try:
            status = main(shlex.split(line)[1:])
        except SystemExit as ending:
            status = ending.code
    if status:
        raise AssertionError(f"{line} failed:\n{output.getvalue()}")


def _abridged(front: re.Match[str]) -> str:
    rows = front[0].splitlines(keepends=True)
    end = next(i for i, row in enumerate(rows) if row[0] == ">") + 1 + _ROWS_PAST_THE_PICK
    return "".join(rows[:end]) + "   ...\n" * (len(rows) > end)


def agree(shown: str, printed: str) -> bool:
    """Whether two outputs have the same words, and nearly the same numbers."""
    old, new = (_NUMBER.split(_lasting(text)) for text in (shown, printed))
    return old[::2] == new[::2] and all(map(_is_close, old[1::2], new[1::2], strict=True))


def _lasting(output: str) -> str:
    """What should be the same on any machine: no times, and of a front only the pick."""
    output = _FRONT.sub(_pick, re.sub(r"^Fits about as well: .*\n", "", output, flags=re.MULTILINE))
    if timed := re.search(r"^(method .*)(seconds +)equation\n((?:.+\n)+)", output, re.MULTILINE):
        start, end = len(timed[1]), len(timed[1] + timed[2])
        rows = (row[:start] + row[end:] for row in timed[3].splitlines(keepends=True))
        output = output.replace(timed[3], "".join(rows))
    return " ".join(output.split())


def _pick(front: re.Match[str]) -> str:
    header, *rows = front[0].splitlines()
    _, complexity, loss, _score, *rest = next(row for row in rows if row[0] == ">").split()
    return " ".join([header, complexity, loss, *rest, "\n"])


def _is_close(shown: str, printed: str) -> bool:
    """Within the tolerance, or one step of the last decimal that is shown."""
    step = 1.5 * 10.0 ** int(Decimal(shown).as_tuple().exponent) if "." in shown else 0
    slack = max(step, _ROUNDING_ERROR * ("e" in shown + printed))
    return math.isclose(float(shown), float(printed), rel_tol=_TOLERANCE, abs_tol=slack)


def rewrite(page: Path) -> None:
    text = page.read_text("utf-8")
    with TemporaryDirectory() as name:
        examples = run_examples(page, folder := Path(name))
        page.write_text(_EXAMPLE.sub(lambda _: next(examples).markdown, text), "utf-8")
        for picture in folder.glob("*.png"):
            if f"img/{picture.name})" in text:
                shutil.copyfile(picture, ROOT / "docs" / "img" / picture.name)


if __name__ == "__main__":
    if not (named := list(map(Path, sys.argv[1:]))):
        REFERENCE.write_text(python_reference(), "utf-8")
    failures = []
    for each in named or PAGES:
        started = time.monotonic()
        try:
            rewrite(each)
        except AssertionError as failure:
            failures.append(str(failure))
        print(f"{time.monotonic() - started:5.1f} s  {each.name}", flush=True)
    sys.exit("\n".join(failures) or None)
