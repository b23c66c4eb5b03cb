"""Suites of cases, by name or by path."""

import csv
import re
from pathlib import Path

from eqdisc import DataError
from eqdisc_bench.formulas import Formula, random_formulas
from eqdisc_bench.measured import Measured
from eqdisc_bench.systems import System

type Case = Formula | Measured | System

_BUNDLED = Path(__file__).parent / "suites"


def load_suite(name: str) -> list[Case]:
    """A bundled suite, `random`, `random:SEED`, a CSV file of cases, or a folder of tables."""
    if match := re.fullmatch(r"random(?::(\d+))?", name):
        return [*random_formulas(int(match[1] or 0))]
    path = {file.stem: file for file in _BUNDLED.glob("*.csv")}.get(name, Path(name))
    if path.is_dir():
        return [*Measured.in_folder(path)]
    text = path.read_text("utf-8-sig", "replace")
    lines = [line for line in text.splitlines() if line.strip(" ,;\t") and line[0] != "#"]
    delimiter = max(",;\t", key=lambda mark: lines[0].count(mark) if lines else 0)
    reader = csv.DictReader(lines, delimiter=delimiter, restval="", skipinitialspace=True)
    reader.fieldnames = [field.strip().lower() for field in reader.fieldnames or ()]
    cases: list[Case] = []
    if {"name", "formula", "inputs"} <= set(reader.fieldnames):
        cases += map(Formula.read, reader)
    elif {"name", "rates", "start", "new start"} <= set(reader.fieldnames):
        cases += map(System.read, reader)
    if not cases:
        raise DataError(f"{name} needs the columns name, formula and inputs, and at least one row")
    if len({case.name for case in cases}) < len(cases):
        raise DataError(f"two formulas of {name} have the same name")
    return cases
