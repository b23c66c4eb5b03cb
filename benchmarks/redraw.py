"""Run the commands of docs/benchmarks.md, and write what each prints under it.

    python benchmarks/redraw.py [--jobs 2] [SECTION ...]

A command is a block of `sh` with a block of `text` after it. Run nothing else meanwhile.
"""

import argparse
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"
FIGURE = re.compile(r"^```sh\n([^`]*)```\n\n```text\n([^`]*)```$", re.MULTILINE)
RUNS_ALONE = "Speed"  # the section whose commands time two threads, or read large files


def commands(sections):
    """Each command of these sections, with its section's title."""
    for part in PAGE.read_text("utf-8").split("\n## ")[1:]:
        title = part.partition("\n")[0]
        if not sections or title in sections:
            yield from ((title, match[1]) for match in FIGURE.finditer(part))


def output_of(command):
    settings = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    options = {"cwd": ROOT, "env": settings, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run(["sh", "-ec", command], check=True, **options).stdout.strip("\n")


def write(command, output):
    def replaced(match):
        return f"```sh\n{command}```\n\n```text\n{output}\n```" if match[1] == command else match[0]

    PAGE.write_text(FIGURE.sub(replaced, PAGE.read_text("utf-8")), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help="by title; default: all")
    parser.add_argument("--jobs", type=int, default=1, help="commands at a time")
    args = parser.parse_args()
    found = list(commands(args.sections))
    if unknown := set(args.sections) - {title for title, _ in found}:
        parser.error(f"no section with a command is called {min(unknown)!r}")
    for alone in (False, True):
        with ThreadPoolExecutor(1 if alone else args.jobs) as pool:
            own = [command for title, command in found if (title == RUNS_ALONE) == alone]
            runs = {pool.submit(output_of, command): command for command in own}
            for run in as_completed(runs):
                write(runs[run], run.result())


if __name__ == "__main__":
    main()
