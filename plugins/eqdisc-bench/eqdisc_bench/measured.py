"""Measured tables, which have no known law: an answer is scored on rows that it never saw."""

import zlib
from pathlib import Path

import attrs
import numpy as np

import eqdisc
from eqdisc.numerics import Array

_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_HELD_SHARE = 0.25  # as in SRBench's black-box track
WORST_R_SQUARED = -1.0
"""Lower or undefined scores count as this, so that one pole does not decide a mean."""


@attrs.frozen
class Measured:
    """The target is the column called `target`, or else the last."""

    name: str
    table: Array = attrs.field(eq=False)
    held: Array | None = attrs.field(eq=False)
    """The published test rows, if there are any."""

    @classmethod
    def in_folder(cls, folder: Path) -> list[Measured]:
        """`NAME-train` is scored on `NAME-test`."""
        paths = {p.stem: p for p in sorted(folder.iterdir()) if p.suffix.lower() in _ENDINGS}
        tests = {
            name: path
            for name in paths
            if name.endswith("-train") and (path := paths.get(name.removesuffix("train") + "test"))
        }
        if not paths:
            raise eqdisc.DataError(f"there is no table in {folder}")
        return [
            cls(name, _numbers(path), _numbers(tests[name]) if name in tests else None)
            for name, path in paths.items()
            if path not in tests.values()
        ]

    @property
    def identity(self) -> str:
        return f"checksum {zlib.crc32(self.table.tobytes()):08x}"

    def split(self, seed: int) -> tuple[Array, Array]:
        """The rows to fit and those to score on. The target is the last column of each."""
        if self.held is not None:
            return self.table, self.held
        shuffled = np.random.default_rng(seed).permutation(self.table)
        count = round(_HELD_SHARE * len(shuffled))
        return shuffled[count:], shuffled[:count]


def _numbers(path: Path) -> Array:
    frame = eqdisc.read_table(path)
    target = "target" if "target" in frame else frame.columns[-1]
    inputs = frame.drop(columns=target).select_dtypes(["number", "bool"])
    if inputs.empty or frame[target].dtype.kind not in "biuf":
        raise eqdisc.DataError(f"{path} needs numbers in {target!r} and in another column")
    return inputs.join(frame[target]).dropna().to_numpy(float)


def r_squared(truth: Array, predicted: Array) -> float:
    """Of one column, or of several together, each about its own mean."""
    with np.errstate(all="ignore"):
        error = np.square(truth - predicted).sum() / np.square(truth - truth.mean(axis=0)).sum()
    return float(np.fmax(1 - error, WORST_R_SQUARED))
