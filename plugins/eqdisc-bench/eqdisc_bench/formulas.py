"""Known formulas: the bundled suites, a user's table, and freshly drawn random ones."""

import csv
import math
import re
import zlib
from pathlib import Path

import attrs
import numpy as np

from eqdisc import DataError
from eqdisc.expr import Const, Expr, Var, call, complexity, inputs_of, parse
from eqdisc.numerics import Array, evaluate, root_mean_square

_RANDOM_FORMULAS = 40


@attrs.frozen
class Span:
    low: float
    high: float
    logarithmic: bool = False

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        if self.logarithmic:
            return np.exp(rng.uniform(math.log(self.low), math.log(self.high), rows))
        return rng.uniform(self.low, self.high, rows)


@attrs.frozen
class Formula:
    name: str
    truth: Expr
    spans: tuple[Span, ...]

    def sample(self, rows: int, noise: float, seed: int) -> tuple[Array, Array]:
        """Rows on which the formula is finite. `noise` is a share of the
        target's root mean square.
        """
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        X = np.column_stack([span.draw(rng, 4 * rows) for span in self.spans])
        X = X[np.isfinite(evaluate(self.truth, X))][:rows]
        if len(X) < rows:
            raise DataError(f"the formula {self.name!r} is undefined over most of its ranges")
        y = evaluate(self.truth, X)
        return X, y + noise * root_mean_square(y) * rng.normal(size=rows)


def load_suite(name: str) -> list[Formula]:
    """`physics`, `classic`, `random`, `random:SEED`, or the path of a table."""
    if match := re.fullmatch(r"random(?::(\d+))?", name):
        return random_formulas(int(match[1] or 0))
    bundled = Path(__file__).parent / "suites" / f"{name}.csv"
    path = bundled if name.isalpha() and bundled.exists() else Path(name)
    lines = [
        line
        for line in path.read_text("utf-8-sig", "replace").splitlines()
        if line.strip(" ,;\t") and line[0] != "#"
    ]
    delimiter = max(",;\t", key=lambda mark: lines[0].count(mark) if lines else 0)
    reader = csv.DictReader(lines, delimiter=delimiter, restval="", skipinitialspace=True)
    reader.fieldnames = [field.strip().lower() for field in reader.fieldnames or ()]
    if not {"name", "formula", "inputs"} <= set(reader.fieldnames) or len(lines) < 2:
        raise DataError(f"{name} needs the columns name, formula and inputs, and at least one row")
    formulas = [_read_row(row) for row in reader]
    if len({formula.name for formula in formulas}) < len(formulas):
        raise DataError(f"two formulas of {name} have the same name")
    return formulas


def _read_row(row: dict[str, str]) -> Formula:
    spans = {}
    for word in row["inputs"].split() or [""]:
        match = re.fullmatch(r"(\w+)=([-+\d.eE]+?)\.\.([-+\d.eE]+)(:log)?", word)
        try:
            span = match and Span(float(match[2]), float(match[3]), bool(match[4]))
        except ValueError:
            span = None
        if not (match and span and span.low < span.high and (span.low > 0 or not span.logarithmic)):
            raise DataError(
                f"in {row['name']!r}, write each input as x=1..5 or x=1..1e6:log, not {word!r}"
            )
        spans[match[1]] = span
    return Formula(row["name"], parse(row["formula"], list(spans)), tuple(spans.values()))


def random_formulas(seed: int) -> list[Formula]:
    """Nested formulas that are finite, bounded, not too rough, and moved by
    each of their inputs.
    """
    rng, formulas = np.random.default_rng(seed), list[Formula]()
    while len(formulas) < _RANDOM_FORMULAS:
        inputs, span = int(rng.integers(1, 5)), Span(*[(1, 4), (0.3, 3), (-2, 2)][rng.integers(3)])
        truth = _random_tree(rng, int(rng.integers(6, 10)), inputs)
        X = span.draw(rng, 2000 * inputs).reshape(-1, inputs)
        y = evaluate(truth, X)
        if not (
            20 <= complexity(truth) <= 36
            and len(inputs_of(truth)) == inputs
            and np.abs(y).max() < 1e6
        ):
            continue
        nudges = [np.std(evaluate(truth, X + step) - y) for step in 0.03 * np.eye(inputs)]
        if np.ptp(y) < 14 * y.std() and 1e-3 * y.std() < min(nudges) <= max(nudges) < 0.3 * y.std():
            formulas.append(Formula(f"random {seed}.{len(formulas) + 1}", truth, (span,) * inputs))
    return formulas


def _random_tree(rng: np.random.Generator, size: int, inputs: int) -> Expr:
    constant, kind = Const(round(rng.uniform(0.3, 2.7), 2), free=True), rng.random()
    if size <= 1:
        return Var(rng.integers(inputs)) * (constant if kind < 0.45 else 1)
    if kind < 0.42:
        inner = _random_tree(rng, size - 1, inputs)
        name = str(rng.choice(["sin", "cos", "exp", "log", "sqrt", "tanh", "square", "shift"]))
        return (
            inner**2
            if name == "square"
            else inner - constant
            if name == "shift"
            else call(name, constant * inner)
        )
    split = int(rng.integers(1, size))
    a, b = _random_tree(rng, split, inputs), _random_tree(rng, size - split, inputs)
    return (a + b, a - b, a + constant * b, a * b, a * b, a / b)[rng.integers(6)]
