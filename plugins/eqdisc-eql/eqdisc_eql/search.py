"""The search: batch after batch is trained, and its best networks are read out."""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np

from eqdisc import Problem, Proposal, Rows, Run, Scaling
from eqdisc.expr import Expr, Var, complexity
from eqdisc.numerics import description_nats, fit_nats, gaussian_nats
lazy from eqdisc_eql import EquationLearner
lazy from eqdisc_eql.network import STEPS_PER_CALL, losses, new_batch, train
lazy from eqdisc_eql.readout import read_out, recombined, thinned

_ROWS = 2048  # that training draws from; the host refits on all
_FITTED_ROWS = 300  # for reading out and thinning, which fit hundreds of formulas
_UNLIMITED_BATCHES = 3  # for a run with no limit at all
_LONGEST = 8  # times the first batch's steps; beyond it, fresh seeds gain more than training does
_LEAST_CALLS = 10  # of training, so that each of its three phases has one
_TRAINING_SHARE = 0.6  # of the time that is left; the rest is for reading out
_START_UP_SHARE = 0.4  # of the time limit, which JAX's start may take before the clock stops for it
_DIVIDING_EVERY = 3  # most laws have no division, and such networks train worse
_READ_NETWORKS = 8  # of a batch: reading them takes about as long as training it
_JUDGED_ROWS = 100  # a network is ranked as if on so few: its errors are of training, not noise
_WEIGHT_NATS = 3.0  # a weight's place, and its one digit that means anything
_TRAINING_ERROR = 0.01  # of the target's spread: what the steps' own jitter leaves
_PROPOSED = 4  # of one network's formulas; each costs the host a polish
_PROGRESS = 0.95  # of the least error at its size, under which a formula is worth polishing
_EXACT = 1e-10  # rounding error, on a target of size 1


def learn(method: EquationLearner, problem: Problem, run: Run) -> Iterator[Proposal]:
    raw, rng = problem.sample(_ROWS, run.seed), np.random.default_rng(run.seed)
    scaling = Scaling.of(raw)
    rows = scaling.apply(raw).take(rng.permutation(len(raw.y)))
    few = rows.take(slice(_FITTED_ROWS))
    unlimited = run.deadline == math.inf and run.max_evaluations is None
    records: dict[int, float] = {}
    for turn in range(_UNLIMITED_BATCHES) if unlimited else itertools.count():
        formulas = _trained(method, rows, method.steps * min(2**turn, _LONGEST), rng, run)
        for expr in itertools.chain(recombined(formulas, few, run), formulas):
            fits = list(thinned(expr, few, run))
            fits.sort(key=lambda fit: fit_nats(fit, len(few.y), few.X.shape[1], _EXACT))
            for fit in fits[:_PROPOSED]:
                size = complexity(fit.expr)
                if all(
                    fit.rms < _PROGRESS * rms for other, rms in records.items() if other <= size
                ):
                    records[size] = fit.rms
                    yield from scaling.proposals(fit.expr, run)
                if records and run.seconds_left == 0:
                    return
            if fits and fits[0].rms < _EXACT:
                return
        if run.expired:
            return


def _trained(
    method: EquationLearner, rows: Rows, steps: int, rng: np.random.Generator, run: Run
) -> list[Expr]:
    """The formulas of a new batch's best networks.

    They are trained on centred columns: on others, a unit's weight and its bias do nearly the same,
    and gradient steps cannot tell them apart.
    """
    columns = np.column_stack([rows.X, rows.y])
    means, spreads = columns.mean(axis=0), columns.std(axis=0)
    spreads[spreads == 0] = 1
    # One shape for any count of rows, so that JAX compiles once.
    order = np.arange(_ROWS) % len(rows.y)
    centred = ((columns - means) / spreads)[order]
    data = tuple(
        a.astype(np.float32) for a in (centred[:, :-1], centred[:, -1], rows.weights[order])
    )
    penalties = np.geomspace(method.lowest_penalty, method.highest_penalty, method.networks)
    divides = (np.arange(method.networks) % _DIVIDING_EVERY == 1) & method.division
    allowance, excused = _START_UP_SHARE * run.seconds_left, run.start_up_seconds
    with run.off_the_clock():
        batch = new_batch(rows.X.shape[1], method.layers, method.units, penalties, divides, rng)
        losses(train(batch, 0.0, 0.0, data, 0), data).block_until_ready()
    run.excuse(-min(run.start_up_seconds - excused, allowance))

    started, seconds = time.monotonic(), _TRAINING_SHARE * run.seconds_left
    calls = math.ceil(steps / STEPS_PER_CALL)
    if run.max_evaluations is not None:
        affordable = (run.max_evaluations - run.evaluations) // method.networks
        calls = min(calls, max(affordable, _LEAST_CALLS))
    progress = 0.0
    while progress < 1:
        # If time is short, all three phases are hurried, and none is cut off.
        spent = (time.monotonic() - started) / seconds if seconds else 1.0
        stop = min(max(progress + 1 / calls, spent), 1.0)
        batch = train(batch, progress, stop, data, int(rng.integers(np.iinfo(np.int32).max)))
        batch.penalties.block_until_ready()
        run.spend(method.networks)
        progress = stop

    layers = [np.asarray(matrix, float) for matrix in batch.layers]
    sizes = np.sum([np.count_nonzero(matrix[:, :-1], axis=(1, 2)) for matrix in layers], axis=0)
    nats = list(map(_network_nats, np.asarray(losses(batch, data)).tolist(), sizes, strict=True))
    inputs = [(Var(i) - means[i].item()) * (1 / s) for i, s in enumerate(spreads[:-1].tolist())]
    formulas: list[Expr] = []
    for i in np.argsort(nats)[:_READ_NETWORKS]:
        if np.isfinite(nats[i]) and not (formulas and run.seconds_left == 0):
            own = [matrix[i] for matrix in layers]
            formula = read_out(own, bool(divides[i]), inputs, rows.X[:_FITTED_ROWS])
            formulas.append(formula.rescaled(float(spreads[-1]), float(means[-1])))
    return formulas


def _network_nats(loss: float, weights: int) -> float:
    misfit = gaussian_nats(math.sqrt(loss + _TRAINING_ERROR**2), _JUDGED_ROWS)
    return description_nats(misfit, _WEIGHT_NATS * weights, np.zeros(0), _JUDGED_ROWS)
