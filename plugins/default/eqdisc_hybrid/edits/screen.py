"""Scoring a page of pieces against a residual in one pass, so that only the best get a real fit.

Adding `c*piece` somewhere moves the output by about `c*direction*piece`. The gain is how much of
the target that explains, beyond what the basis (the constants already there) can.
"""

import math
from typing import NamedTuple

import numpy as np

from eqdisc.numerics.jit import Array, helper
from eqdisc.numerics.least_squares import aligned_zeros, dot
from eqdisc_hybrid.edits.bank import PAGE, ROW_GROUP, Bank, padded
from eqdisc_hybrid.edits.chance import uniform

_MAX_BASIS = 40  # constants that are projected out; beyond them, gains are only underrated
PICK = np.dtype(
    [("page", np.int64), ("place", np.int64), ("score", np.float64), ("coefficient", np.float64)]
)
_UNRESOLVED = 3e-6  # float32 cannot tell a smaller share of a piece from the basis
_DEPENDENT = 1e-22  # of its square: a vector that keeps no more is rounding error
_MAX_GAIN = 0.999  # float32 cannot rank pieces that explain more
_JOINING_COST = 6.0  # added to a piece's own, so that the shortest are not all that is tried
_JITTER = 0.2  # of a score, so that near ties take turns


class Screen(NamedTuple):
    """One thread's scratch."""

    basis: Array
    probes: Array
    sums: Array
    picks: Array


def new_screen(rows: int, picks: int) -> Screen:
    return Screen(
        np.zeros((_MAX_BASIS + 1, rows)),
        np.zeros((_MAX_BASIS + 4, padded(rows)), np.float32),
        aligned_zeros(_MAX_BASIS + 4, PAGE, np.float32),
        np.zeros(picks, PICK),
    )


@helper
def _orthonormalise(basis: Array, count: int) -> float:
    """Make row `count` a unit vector at right angles to those before. Returns
    the length it kept.
    """
    vector, rows = basis[count], basis.shape[1]
    before = dot(vector, vector, rows)
    for j in range(count):
        other = basis[j]
        overlap = dot(vector, other, rows)
        for i in range(rows):
            vector[i] -= overlap * other[i]
    after = dot(vector, vector, rows)
    if not _DEPENDENT * before < after < math.inf:
        return 0.0
    inverse = 1 / math.sqrt(after)
    for i in range(rows):
        vector[i] *= inverse
    return 1 / inverse


@helper
def extend_basis(basis: Array, count: int, vector: Array) -> int:
    """Add a vector to the first `count` rows of the basis, and return the new count."""
    for i in range(len(vector)):
        basis[count, i] = vector[i]
    return count + int(count < _MAX_BASIS and _orthonormalise(basis, count) > 0)


@helper
def _project(values: Array, probes: Array, count: int, sums: Array) -> None:
    """sums[0] = probes[0] @ values**2, and sums[j] = probes[j] @ values for 0 < j < count."""
    for j in range(count + 1):
        for place in range(PAGE):
            sums[j, place] = 0
    for i in range(0, len(values), ROW_GROUP):
        a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
        norms, (p0, p1, p2, p3) = sums[0], _four(probes[0], i)
        for k in range(PAGE):
            norms[k] += p0 * a[k] * a[k] + p1 * b[k] * b[k] + p2 * c[k] * c[k] + p3 * d[k] * d[k]
        for j in range(1, count, 2):
            first, (p0, p1, p2, p3) = sums[j], _four(probes[j], i)
            second, (q0, q1, q2, q3) = sums[j + 1], _four(probes[j + 1], i)
            for k in range(PAGE):
                w, x, y, z = a[k], b[k], c[k], d[k]
                first[k] = first[k] + p0 * w + p1 * x + p2 * y + p3 * z
                second[k] = second[k] + q0 * w + q1 * x + q2 * y + q3 * z


@helper
def _four(row: Array, i: int) -> tuple[float, float, float, float]:
    return row[i], row[i + 1], row[i + 2], row[i + 3]


@helper
def best_pieces(
    bank: Bank, pages: int, direction: Array, target: Array, count: int, screen: Screen, rng: Array
) -> None:
    """Fill `screen.picks`, best first, from the pages in the bit mask `pages`.

    `count` rows of `screen.basis` are in use. A pick that was not filled has a score of 0.
    """
    basis, probes, sums, picks = screen
    rows = len(target)
    for rank in range(len(picks)):
        picks[rank]["score"] = 0.0
    for i in range(rows):
        basis[count, i] = target[i]
    unexplained, length = _orthonormalise(basis, count), math.sqrt(dot(direction, direction, rows))
    if not (unexplained > 0 and 0 < length < math.inf):
        return
    inverse = 1 / length
    for i in range(rows):
        probes[0, i] = (direction[i] * inverse) ** 2
    for j in range(count + 1):
        for i in range(rows):
            probes[j + 1, i] = direction[i] * inverse * basis[j, i]

    for page in range(len(bank.values)):
        if not pages >> page & 1:
            continue
        _project(bank.values[page], probes, count + 2, sums)
        novelty, overlap = sums[count + 2], sums[count + 1]
        for place in range(PAGE):
            novelty[place] = sums[0, place] * np.float32(1 + _UNRESOLVED)
        for j in range(1, count + 1):
            for place in range(PAGE):
                novelty[place] -= sums[j, place] * sums[j, place]
        merits, one = sums[0], np.float32(1)
        for place in range(PAGE):
            gain = min(overlap[place] * overlap[place] / novelty[place], np.float32(_MAX_GAIN))
            merits[place] = gain / np.sqrt(one - gain)  # near -log(1 - gain)
        for place in range(PAGE):
            facts, rank = bank.facts[page, place], len(picks) - 1
            length = facts["cost"] + _JOINING_COST
            if not (1 + _JITTER) * merits[place] > picks[rank]["score"] * length:
                continue
            score = merits[place] / length
            score *= 1 + _JITTER * (2 * uniform(rng) - 1)
            if score <= picks[rank]["score"]:
                continue
            while rank > 0 and score > picks[rank - 1]["score"]:
                picks[rank] = picks[rank - 1]
                rank -= 1
            pick = picks[rank]
            pick["page"], pick["place"], pick["score"] = page, place, score
            pick["coefficient"] = (
                overlap[place] / novelty[place] * unexplained * inverse / facts["scale"]
            )
