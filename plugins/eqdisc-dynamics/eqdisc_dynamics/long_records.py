"""Records too long to fit many times: samples to search, and a pass over every point."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from scipy import ndimage

from eqdisc_dynamics.likelihood.description import inverse
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.fit import Fit, coarse_steps
from eqdisc_dynamics.likelihood.noise import Noise
from eqdisc_dynamics.likelihood.path import Mesh, Path
from eqdisc_dynamics.likelihood.rates import Rates
from eqdisc_dynamics.likelihood.steps import Steps
from eqdisc_dynamics.record import Record, variation
from eqdisc_dynamics.search.contest import TIE_NATS, replaced
from eqdisc_dynamics.search.picture import Picture
from eqdisc_dynamics.search.vocabulary import Term

_STRIDE_MOVE = 0.2  # standard deviations that the fastest input moves between the points kept
_JUMP = 0.1  # standard deviations of a forcing; the points on both sides of a larger move are kept
_POINTS_PER_RUN = 16  # that thinning leaves at least
_WINDOWS = 16  # into which a sample is divided, so that it sees each part of the record
_PROBES = 50_000  # pairs of points, from which the speed of the record is judged
_PIECE_CELLS = 150_000  # points times states squared that are held at once: about 30 MB
_LEAST_PIECE = 500  # points, for a system of many states
_SPARE = 1.5  # a sample may be this much larger than asked, to save cutting it into windows
_REFINED = 1.1  # nodes for each point in the sample's mesh, above which the pieces are refined too
_SETTLED = 0.1  # a path that moved less than this share of the variation is next within 0.01
_MAX_PASSES = 8  # to settle a path, or to refine its mesh
_LINEAR_ERROR = 1e-5  # nats for each measurement, that a false term may gain from a path's error
_MAX_SWEEPS = 3  # each change of terms is checked by another


def piece_points(record: Record) -> int:
    return max(_PIECE_CELLS // max(record.n_states, 2) ** 2, _LEAST_PIECE)


def stride(record: Record) -> int:
    """How many samples it takes the record to move appreciably, noise aside."""
    values, run = (
        np.hstack([record.joined[:, : record.n_measured], record.inputs]),
        np.cumsum(record.firsts),
    )
    probes = np.arange(0, len(run), max(len(run) // _PROBES, 1))
    sizes, lag, noise = variation(values[probes]), 1, None
    while len(pairs := probes[probes + 2 * lag < len(run)]):
        pairs = pairs[run[pairs] == run[pairs + 2 * lag]]
        if 2 * len(pairs) < len(probes):
            break
        near, far = (
            np.square((values[pairs + k] - values[pairs]) / sizes).mean(axis=0)
            for k in (lag, 2 * lag)
        )
        noise = np.maximum(2 * near - far, 0) if noise is None else noise
        if (far - noise).max() > _STRIDE_MOVE**2:
            break
        lag *= 2
    return lag


def sample(record: Record, points: int) -> Record:
    """About so many points from all over the record: thinned as far as its speed allows, and
    then in windows, among which are those with each input's extremes."""
    total = len(record.t)
    if total <= points:
        return record
    run, starts = np.cumsum(record.firsts) - 1, np.flatnonzero(record.firsts)
    lengths = np.diff(starts, append=total)
    strides = np.clip(lengths // _POINTS_PER_RUN, 1, min(stride(record), math.ceil(total / points)))
    kept = (np.arange(total) - starts[run]) % strides[run] == 0
    if record.holds:
        jumps = np.abs(np.diff(record.inputs, axis=0)) > _JUMP * variation(record.inputs)
        kept |= np.convolve(jumps.any(axis=1), [1, 1]) > 0
    for measured in ~np.isnan(record.states[:, : record.n_measured]).T:
        kept[
            np.flatnonzero(measured)[:: max(strides.max() * measured.sum() // total, 1)]
        ] |= not measured.all()
    places = np.flatnonzero(kept)
    if len(places) <= _SPARE * points:
        return record.take(places) if len(places) < total else record
    position = np.arange(len(places)) - places.searchsorted(starts)[run[places]]
    window = np.cumsum(position % (points // _WINDOWS) == 0) - 1
    count = window[-1] + 1
    chosen = np.linspace(0, count - 1, max(count * points // len(places), 1)).round()
    values = np.hstack([record.joined[places, : record.n_measured], record.inputs[places]])
    extremes = window[np.append(values.argmin(axis=0), values.argmax(axis=0))[: _WINDOWS // 2]]
    taken = np.isin(window, np.append(chosen, extremes))
    return record.take(places[taken], np.diff(window[taken], prepend=-2) > 1)


def like(record: Record, fit: Fit) -> Record:
    """The record with the states and the reading of the forcing that this fit has."""
    model = fit.path.mesh.record
    hidden = np.full((len(record.t), len(model.parents)), np.nan)
    states = np.hstack([record.states, hidden]) if model.parents else record.states
    return attrs.evolve(model, t=record.t, states=states, given=record.given, firsts=record.firsts)


def path_through(record: Record, fit: Fit, width: int) -> Path | None:
    """The path of a fitted system through another record, whose `stride` is `width`."""
    travelled = (
        ndimage.uniform_filter1d(record.joined, width, axis=0) if width > 1 else record.joined
    )
    path: Path | None = Path.straight(Mesh.of(record, travelled), record.joined)
    rates, noise = Rates.of(fit.exprs), fit.noise
    if record.parents and path:  # a rate that was not measured starts at 0, which needs some slack
        slack = np.square(record.sizes) / record.usual_step / width * _SETTLED**2
        slack[: record.n_measured] = 0
        path = _settled(rates, path, attrs.evolve(noise, driving=noise.driving + slack), True)
    path = path and _settled(rates, path, noise, False)
    for _ in range(_MAX_PASSES * (len(fit.path.mesh.t) > _REFINED * len(fit.path.mesh.record.t))):
        if (
            path is None
            or (coarse := coarse_steps(rates, path, fit.spreads)) is None
            or not coarse.any()
        ):
            break
        path = _settled(rates, path.split(coarse), noise, False)
    return path


def _settled(rates: Rates, path: Path, noise: Noise, hindsight: bool) -> Path | None:
    for _ in range(_MAX_PASSES):
        if (steps := Steps.of(rates, rates.constants, path)) is None:
            return None
        filter = Filter.of(steps, noise)
        before, path = path, filter.next_path(filter.own, steps.slopes.values, hindsight)
        if path.distance(before) < _SETTLED and (path.doubts is None or before.doubts is not None):
            return path
    return None


def swept(record: Record, fit: Fit, offered: list[list[Term]]) -> tuple[Fit, int]:
    """The fit's terms and constants as all of the record has them; and the count of points that
    the system could not follow. Its path and its errors stay those of the sample."""
    width = stride(record)
    for sweep in range(_MAX_SWEEPS):
        last = sweep == _MAX_SWEEPS - 1
        picture, lost = _whole_picture(record, fit, [[] if last else own for own in offered], width)
        if picture is None:
            break
        fit = _stepped(fit, picture)
        doubt = TIE_NATS + _LINEAR_ERROR * picture.counts.sum()
        changes = (picture.changes(state, 1) for state in range(record.n_states))
        gains = {own[0].state: own[0].expr for own in changes if own and own[0].nats < -doubt}
        if not gains:
            break
        rates = Rates.of(replaced(fit.exprs, gains))
        unknown = np.zeros((len(rates.constants),) * 2)
        fit = attrs.evolve(fit, rates=rates, constants=rates.constants, information=unknown)
    return fit, lost


def _whole_picture(
    record: Record, fit: Fit, offered: list[list[Term]], width: int
) -> tuple[Picture | None, int]:
    rates, total, lost = Rates.of(fit.exprs), None, 0
    gram: Any = 0
    sums: Any = 0
    for piece in _pieces(record):
        path = path_through(piece, fit, width)
        if not (steps := path and Steps.of(rates, rates.constants, path)):
            lost += len(piece.t)
            continue
        total = Picture.of(Filter.of(steps, fit.noise), rates, offered)
        gram = gram + total.matrix.T @ total.matrix
        sums = sums + np.array([total.squares, total.unresolved, total.counts])
    if total is None:
        return None, lost
    norms = np.sqrt(np.diag(gram)) + np.finfo(float).tiny ** 0.25
    spectrum, axes = np.linalg.eigh(gram / norms / norms[:, None])
    root = np.sqrt(spectrum.clip(0))[:, None] * axes.T * norms
    return attrs.evolve(
        total, matrix=root, squares=sums[0], unresolved=sums[1], counts=sums[2]
    ), lost


def _pieces(record: Record) -> Iterator[Record]:
    count = math.ceil(len(record.t) / piece_points(record))
    edges = np.linspace(0, len(record.t), count + 1).astype(int).tolist()
    return (record.take(slice(*span)) for span in itertools.pairwise(edges))


def _stepped(fit: Fit, picture: Picture) -> Fit:
    """One Gauss-Newton step, which is enough from constants that a sample has fitted."""
    slopes, errors = picture.matrix[:, : len(fit.constants)], picture.matrix[:, -1]
    information = slopes.T @ slopes
    step = inverse(information) @ (slopes.T @ errors)
    explained = float(step @ information @ step) / picture.squares.sum()
    scales = np.where(picture.counts, picture.squares * (1 - explained) / picture.counts, 1.0)
    noise = fit.noise.scaled(scales, fit.path.mesh.record) if fit.noise.driven else fit.noise
    rates = Rates.of(fit.exprs)
    return attrs.evolve(
        fit, rates=rates, constants=rates.constants + step, information=information, noise=noise
    )
