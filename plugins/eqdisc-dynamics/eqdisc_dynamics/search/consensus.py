"""Breaking a near tie: one run fits many systems alike, and they part ways from other starts."""

from collections.abc import Sequence

import numpy as np

from eqdisc_dynamics.likelihood.fit import Fit
from eqdisc_dynamics.simulation import fixed_step_paths

_MAX_RIVALS, _STARTS, _MAX_NODES = 24, 40, 300
_TEMPERATURE = 2.0  # nats; a description length is only a rough posterior
_PRICE = 0.03  # of a nat, in disagreement
_APART = 0.1  # paths whose squared gap is this share of their variance half disagree
_VARIANCES = (1e-2, 1e3)  # of a path, in the record's own: no stiller or wilder one counts as such


def most_central(rivals: Sequence[Fit], nats: Sequence[float]) -> list[Fit]:
    """The rivals, in order of how well they agree with the rest from new starts.

    A system that blows up agrees with none, itself included.
    """
    rivals, excess = rivals[:_MAX_RIVALS], np.subtract(nats[:_MAX_RIVALS], min(nats))
    path, rng = rivals[0].path, np.random.default_rng(0)
    mesh, record = path.mesh, path.mesh.record
    seen = np.take_along_axis(
        path.nodes, rng.integers(len(mesh.t), size=(len(path.nodes), _STARTS)), 1
    )
    starts = seen * np.exp(rng.uniform(-1, 1, seen.shape))
    edges = np.flatnonzero(np.append(mesh.restarts, True))
    first = edges[np.argmax(np.diff(edges))]
    nodes = slice(first, first + min(np.diff(edges).max(), _MAX_NODES))
    t, samples = mesh.t[nodes], mesh.samples[nodes]

    def forcing(steps: np.ndarray, times: np.ndarray) -> np.ndarray:
        return record.forcing.within(samples[steps], times)

    pairs = np.ones(len(t) - 1, int)
    paths = np.array([fixed_step_paths(fit.exprs, (), starts, t, pairs, forcing) for fit in rivals])
    paths /= record.sizes[:, None]
    spreads = np.minimum(paths.var(axis=1).sum(axis=1), _VARIANCES[1]) + _VARIANCES[0]
    gaps = np.array([np.square(paths - own).mean(axis=1).sum(axis=1) / spreads for own in paths])
    disagreement = np.nan_to_num(gaps / (gaps + _APART), nan=1.0).mean(axis=2)
    beliefs = np.exp(-excess / _TEMPERATURE)
    risks = disagreement @ beliefs / beliefs.sum() + _PRICE * excess
    return [rivals[i] for i in np.argsort(risks, kind="stable")]
