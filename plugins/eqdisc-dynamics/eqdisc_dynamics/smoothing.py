"""A smooth curve through noisy states: a quintic spline, stiffened by cross-validation."""

import math
from typing import NamedTuple

import numpy as np
from scipy import interpolate, linalg

from eqdisc.numerics import Array, NoiseModel
from eqdisc_dynamics.series import Series, Stretch

_PIECE = 200  # points smoothed at once


class Smoothed(NamedTuple):
    """Each array has a row for every point of every stretch, and a column for each state."""

    states: Array
    rates: Array
    spreads: Array
    """How the noise's size varies from point to point."""
    noise: float
    """Its share of the states' variation."""


def smooth(series: Series) -> Smoothed:
    pieces = [
        Stretch(stretch.t[part], stretch.values[part, : series.n_states])
        for stretch in series.stretches
        for part in np.array_split(np.arange(len(stretch.t)), math.ceil(len(stretch.t) / _PIECE))
    ]
    raw = np.vstack([piece.values for piece in pieces])
    states, rates = map(np.vstack, zip(*map(_smooth_piece, pieces), strict=True))
    noise = float(((raw - states).std(axis=0) / (raw.std(axis=0) + 1e-300)).max())
    spreads = noise_spreads(raw, states, 0.05) if noise > 1e-3 else np.ones_like(raw)
    return Smoothed(states, rates, spreads, noise)


def noise_spreads(raw: Array, states: Array, lowest: float) -> Array:
    """The noise's size at each point: level, or growing with the state from a floor.

    The floor is at least the `lowest` share of the state's usual size.
    """
    spreads, ones = np.ones_like(raw), np.ones(len(raw))
    for j, (seen, level) in enumerate(zip(raw.T, states.T, strict=True)):
        floors = (np.abs(level).mean() + 1e-300) * np.geomspace(lowest, 1, 6)
        model = min(
            map(NoiseModel, [math.inf, *floors]),
            key=lambda noise: noise.misfit(seen, level, ones, level).nats + noise.nats(0),
        )
        spreads[:, j] = np.hypot(1, level / model.floor)
    return spreads


def _smooth_piece(piece: Stretch) -> tuple[Array, Array]:
    """Smoothed values and slopes, with a penalty on the third derivative."""
    count, step = len(piece.t), np.ptp(piece.t) / len(piece.t)
    t = (piece.t - piece.t[0]) / step
    cardinal = interpolate.make_interp_spline(t, np.eye(count), k=5)
    nodes = (t[:-1, None] + np.diff(t)[:, None] * [0.113, 0.5, 0.887]).ravel()
    roughness = cardinal(nodes, 3) * np.sqrt(np.outer(np.diff(t), [0.278, 0.444, 0.278])).reshape(
        -1, 1
    )
    stiffness, modes = linalg.eigh(roughness.T @ roughness)
    removed = np.logspace(-4, 9, 40)[:, None] * np.maximum(stiffness, 0)
    removed /= 1 + removed
    amounts = modes.T @ piece.values
    # Generalised cross-validation, made a little stricter, since it tends to follow the noise.
    freedom = np.maximum(count - 1.2 * (count - removed.sum(axis=1)), 0.2 * removed.sum(axis=1))
    scores = np.square(removed) @ np.square(amounts) / np.square(freedom)[:, None]
    best = scores.argmin(axis=0)
    roughest = np.median(np.abs(amounts[-count // 4 :]), axis=0)
    exact = roughest < 1e-3 * piece.values.std(axis=0)  # nothing at the finest scale: no noise
    values = piece.values - modes @ (removed[best].T * amounts * ~exact)
    return values, cardinal(t, 1) @ values / step
