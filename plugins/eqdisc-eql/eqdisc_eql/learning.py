"""Training batch after batch, and proposing what the best networks of each say."""

import itertools
import math
import time
from collections.abc import Iterator

import numpy as np

from eqdisc import Problem, Proposal, Rows, Run, Scaling
from eqdisc.expr import complexity
from eqdisc_eql import network
from eqdisc_eql.reading import read_out, thinned
lazy from eqdisc_eql import EquationLearner

_ROWS, _PROBE_ROWS = 2048, 128
_UNLIMITED_BATCHES = 3
_TRAINING_SHARE = 0.7  # of the time that is left; the rest is for reading out
_READ_NETWORKS = 8
_WEIGHT_PRICE, _SYMBOL_PRICE = 0.08, 0.05  # in log loss
_SLIGHT = 0.01
_EXACT = 1e-10


def learn(method: EquationLearner, problem: Problem, run: Run) -> Iterator[Proposal]:
    raw, rng = problem.sample(_ROWS, run.seed), np.random.default_rng(run.seed)
    scaling = Scaling.of(raw)
    rows = scaling.apply(raw).take(rng.permutation(len(raw.y)))
    unlimited = run.deadline == math.inf and run.max_evaluations is None
    records: dict[int, float] = {}
    for turn in range(_UNLIMITED_BATCHES) if unlimited else itertools.count():
        steps = method.steps * min(2**turn, 8)
        for layers, divides in _trained(method, rows, steps, rng, run):
            expr = read_out(layers, divides, rows.X[:_PROBE_ROWS], _SLIGHT)
            fits = list(thinned(expr, rows))
            fits.sort(key=lambda f: math.log(f.rms + _EXACT) + _SYMBOL_PRICE * complexity(f.expr))
            for fit in fits[:4]:
                size = complexity(fit.expr)
                if all(fit.rms < 0.95 * rms for other, rms in records.items() if other <= size):
                    records[size] = fit.rms
                    yield from scaling.proposals(fit.expr, run)
            if (fits and fits[0].rms < _EXACT) or (records and run.seconds_left == 0):
                return
        if run.expired:
            return


def _trained(
    method: EquationLearner, rows: Rows, steps: int, rng: np.random.Generator, run: Run
) -> Iterator[tuple[list[np.ndarray], bool]]:
    """The layers of a new batch's best networks, and whether each divides."""
    # One shape for any count of rows, so that JAX compiles once.
    data = tuple(a.astype(np.float32) for a in rows.take(np.arange(_ROWS) % len(rows.y)))
    penalties = np.geomspace(method.lowest_penalty, method.highest_penalty, method.networks)
    divides = (np.arange(method.networks) % 3 == 1) & method.division
    with run.off_the_clock():
        batch = network.new_batch(
            rows.X.shape[1], method.layers, method.units, penalties, divides, rng
        )
        network.losses(network.train(batch, 0.0, 0.0, data, 0), data).block_until_ready()
    started, seconds = time.monotonic(), _TRAINING_SHARE * run.seconds_left
    calls = math.ceil(steps / network.STEPS_PER_CALL)
    if run.max_evaluations is not None:
        calls = min(calls, max((run.max_evaluations - run.evaluations) // method.networks, 10))
    progress = 0.0
    while progress < 1:
        # If time is short, all three phases are hurried, and none is cut off.
        stop = min(max(progress + 1 / calls, (time.monotonic() - started) / (seconds + 1e-9)), 1.0)
        batch = network.train(batch, progress, stop, data, int(rng.integers(2**31)))
        batch.penalties.block_until_ready()
        run.spend(method.networks)
        progress = stop
    layers = [np.asarray(matrix, float) for matrix in batch.layers]
    sizes = sum(np.count_nonzero(matrix, axis=(1, 2)) for matrix in layers)
    scores = np.log(np.asarray(network.losses(batch, data)) + 1e-4) + _WEIGHT_PRICE * sizes
    for i in np.argsort(scores)[:_READ_NETWORKS]:
        if np.isfinite(scores[i]):
            yield [matrix[i] for matrix in layers], bool(divides[i])
