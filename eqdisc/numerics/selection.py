"""The one forward selection: choosing a few columns of a linear problem."""

from collections.abc import Collection, Iterator

import numpy as np

from eqdisc.numerics.description_length import RESOLUTION
from eqdisc.numerics.jit import Array
from eqdisc.numerics.reduction import ReducedSystem

type Support = frozenset[int]

_ROUNDING_SHARE = (10 * RESOLUTION) ** 2  # of the target's sum of squares: an exact fit


def select_terms(
    system: ReducedSystem,
    max_terms: int,
    beam: int = 1,
    *,
    start: Collection[int] = (),
    costs: Array | None = None,
    floor: float = 0.0,
) -> Iterator[tuple[Support, float]]:
    """Sets of columns with their squared errors, grown from `start` a column at a time.

    At each size the best `beam` are kept and yielded, the best first. They are ranked by the nats
    of their errors, plus their columns' `costs` in nats. Errors below `floor` count alike.
    """
    prices = np.zeros(system.matrix.shape[1]) if costs is None else costs
    exact = _ROUNDING_SHARE * system.squared_error(np.zeros(len(prices)))
    supports = [frozenset(start)]
    for _ in range(len(start), min(max_terms, *system.matrix.shape)):
        found: dict[Support, tuple[float, float]] = {}
        for support in supports:
            errors = system.additions(support)[1]
            nats = 0.5 * system.rows * np.log(errors + floor + exact + np.finfo(float).tiny)
            nats += prices + prices[list(support)].sum()
            for j in np.argsort(nats, kind="stable")[:beam].tolist():
                if errors[j] < np.inf:
                    found[support | {j}] = float(nats[j]), float(errors[j])
        supports = sorted(found, key=found.__getitem__)[:beam]
        yield from ((support, found[support][1]) for support in supports)
        if not supports or found[supports[0]][1] <= exact:
            return
