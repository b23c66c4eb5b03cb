"""Breaking a near tie: one run fits many systems alike, and they part ways from other starts."""

from collections.abc import Sequence

import attrs
import numpy as np

from eqdisc_dynamics.shooting import Fitted, Segments, compile_system

TIE_NATS = 6.0
_MAX_RIVALS, _STARTS = 24, 40
_TEMPERATURE = 2.0  # nats; a description length is only a rough posterior
_PRICE = 0.03  # of a nat, in disagreement


def most_central(rivals: Sequence[Fitted], whole: Segments) -> list[Fitted]:
    """The systems near the best, in order of how well they agree with the rest from new starts.

    A system that blows up agrees with none, itself included. One that cannot replay the first run
    from its measured start is marked down too.
    """
    rivals = sorted(rivals, key=lambda fitted: fitted.nats)[:_MAX_RIVALS]
    rivals = [fitted for fitted in rivals if fitted.nats < rivals[0].nats + TIE_NATS]
    seen, rng = rivals[0].states, np.random.default_rng(0)
    points = np.take_along_axis(seen, rng.integers(len(seen), size=(_STARTS, seen.shape[1])), 0)
    starts = (points * np.exp(rng.uniform(-1, 1, points.shape))).T
    starts[:, 0] = whole.observed[0, :, 0]
    first = [0] * _STARTS
    runs = attrs.evolve(
        whole,
        observed=whole.observed[..., first],
        steps=np.ascontiguousarray(whole.steps[:, first]),
        forcing=np.ascontiguousarray(whole.forcing[..., first]),
    )
    programs = (compile_system(fitted.exprs, whole.n_inputs) for fitted in rivals)
    paths = np.array([runs.simulate(*program, starts, np.zeros(0))[..., 0] for program in programs])
    paths /= whole.sizes[:, None]
    spreads = np.minimum(paths.var(axis=1).sum(axis=1), 1e3) + 1e-2
    gaps = np.array([np.square(paths - path).mean(axis=1).sum(axis=1) / spreads for path in paths])
    disagreement = np.nan_to_num(gaps / (gaps + 0.1), nan=1.0).mean(axis=2)
    measured = whole.observed[..., 0] / whole.sizes
    misses = np.square(paths[..., 0] - measured).mean(axis=(1, 2))
    excess = np.array([fitted.nats - rivals[0].nats for fitted in rivals])
    beliefs = np.exp(-excess / _TEMPERATURE)
    risks = disagreement @ beliefs / beliefs.sum() + _PRICE * excess
    risks += np.nan_to_num(misses / (misses + 0.5), nan=1.0)
    return [rivals[i] for i in np.argsort(risks, kind="stable")]
