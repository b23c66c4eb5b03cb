"""Known formulas with the ranges of their inputs: read from a table, or drawn at random."""

import math
import re
import zlib

import attrs
import numpy as np

from eqdisc import DataError
from eqdisc.expr import Const, Expr, Var, call, complexity, inputs_of, parse, to_text
from eqdisc.numerics import Array, evaluate, root_mean_square

_SPARE_DRAWS = (4, 100)  # for each row, since a formula may be undefined on some, or on most
_OUTLYING = 10.0
_SINGLE = np.finfo(np.float32)  # as in SRSD, a target that it cannot hold is drawn again
_SPAN = re.compile(r"([-+\d.eE]+?)\.\.([-+\d.eE]+)((?::(?:log|int|signed|negative))*)")

# These define the `random` suites, so a change to any makes other suites.
_RANDOM_FORMULAS, _MOST_INPUTS, _RANDOM_SPANS = 40, 4, ((1, 4), (0.3, 3), (-2, 2))
_LEAVES, _COMPLEXITIES, _CONSTANTS = (6, 10), range(20, 37), (0.3, 2.7)
_SCALED_LEAVES, _UNARY_NODES = 0.45, 0.42  # shares
_PROBE_ROWS, _LARGEST, _WIDEST = 2000, 1e6, 14  # the last in standard deviations: no poles
_NUDGE, _LEAST_EFFECT, _MOST_EFFECT = 0.03, 1e-3, 0.3  # of each input, on the target's spread


@attrs.frozen
class Span:
    """The range of an input."""

    low: float
    high: float
    flags: frozenset[str] = frozenset()

    @classmethod
    def read(cls, text: str) -> Span:
        """`normal`, or `1..5` with any of `:log`, `:int`, `:signed` and `:negative`."""
        if text == "normal":
            return cls(0, 1, frozenset({text}))
        if not (match := _SPAN.fullmatch(text)):
            raise ValueError(text)
        span = cls(float(match[1]), float(match[2]), frozenset(match[3].split(":")[1:]))
        if not span.low < span.high or (span.low <= 0 and "log" in span.flags):
            raise ValueError(text)
        return span

    def draw(self, rng: np.random.Generator, rows: int) -> Array:
        if "normal" in self.flags:
            return rng.normal(size=rows)
        if "log" in self.flags:
            values = np.exp(rng.uniform(math.log(self.low), math.log(self.high), rows))
        else:
            values = rng.uniform(self.low, self.high, rows)
        values = np.floor(values) if "int" in self.flags else values
        if "signed" in self.flags:
            return values * rng.choice([-1, 1], rows)
        return -values if "negative" in self.flags else values


@attrs.frozen
class Formula:
    name: str
    truth: Expr
    spans: tuple[Span, ...]

    @classmethod
    def read(cls, row: dict[str, str]) -> Formula:
        spans = {}
        for word in row["inputs"].split() or [""]:
            name, _, text = word.partition("=")
            try:
                spans[name] = Span.read(text)
            except ValueError as error:
                raise DataError(
                    f"in {row['name']!r}, write each input as x=1..5 or x=1..1e6:log, not {word!r}"
                ) from error
        return cls(row["name"], parse(row["formula"], list(spans)), tuple(spans.values()))

    @property
    def names(self) -> list[str]:
        """Of the inputs, as a method sees them."""
        return [f"x{i}" for i in range(len(self.spans))]

    @property
    def identity(self) -> str:
        return to_text(self.truth, self.names)

    def sample(self, rows: int, noise: float, seed: int) -> tuple[Array, Array]:
        """Rows on which it is defined. `noise` is a share of the target's root mean square."""
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        for spare in _SPARE_DRAWS:
            X = np.column_stack([span.draw(rng, spare * rows) for span in self.spans])
            sizes = np.abs(evaluate(self.truth, X))
            is_held = (sizes < _SINGLE.max) & ((sizes > _SINGLE.tiny) | (sizes == 0))
            X = X[is_held if is_held.any() else np.isfinite(sizes)][:rows]
            if len(X) == rows:
                break
        else:
            raise DataError(f"the formula {self.name!r} is undefined over most of its ranges")
        y = evaluate(self.truth, X)
        return X, y + noise * root_mean_square(y) * rng.normal(size=rows)


def with_outliers(y: Array, share: float, seed: int) -> Array:
    """With this share of the rows moved by Gaussian errors of ten times the target's spread."""
    rng = np.random.default_rng(seed)
    is_moved = rng.permutation(len(y)) < share * len(y)
    return y + is_moved * rng.normal(0, _OUTLYING * y.std(), len(y))


def with_digits(values: Array, digits: int) -> Array:
    """Rounded to so many significant digits, unless that is 0."""
    return np.char.mod(f"%.{digits}g", values).astype(float) if digits else values


def random_formulas(seed: int) -> list[Formula]:
    """Nested formulas that are bounded, not too rough, and moved by each of their inputs."""
    rng, formulas = np.random.default_rng(seed), list[Formula]()
    while len(formulas) < _RANDOM_FORMULAS:
        inputs = int(rng.integers(1, _MOST_INPUTS + 1))
        span = Span(*_RANDOM_SPANS[rng.integers(len(_RANDOM_SPANS))])
        truth = _random_tree(rng, int(rng.integers(*_LEAVES)), inputs)
        X = span.draw(rng, _PROBE_ROWS * inputs).reshape(-1, inputs)
        uses_all = len(inputs_of(truth)) == inputs
        if complexity(truth) in _COMPLEXITIES and uses_all and _is_tame(truth, X):
            formulas.append(Formula(f"random {seed}.{len(formulas) + 1}", truth, (span,) * inputs))
    return formulas


def _is_tame(truth: Expr, X: Array) -> bool:
    y = evaluate(truth, X)
    if not (np.abs(y).max() < _LARGEST and np.ptp(y) < _WIDEST * y.std()):
        return False
    steps = _NUDGE * np.eye(X.shape[1])
    effects = [np.std(evaluate(truth, X + step) - y) / y.std() for step in steps]
    return _LEAST_EFFECT < min(effects) <= max(effects) < _MOST_EFFECT


def _random_tree(rng: np.random.Generator, size: int, inputs: int) -> Expr:
    constant, kind = Const(round(rng.uniform(*_CONSTANTS), 2), free=True), rng.random()
    if size <= 1:
        return Var(rng.integers(inputs)) * (constant if kind < _SCALED_LEAVES else 1)
    if kind < _UNARY_NODES:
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
