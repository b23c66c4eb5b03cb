"""The one forward selection: choosing a few columns of a linear problem."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from eqdisc.numerics.description_length import RESOLUTION
from eqdisc.numerics.jit import Array
from eqdisc.numerics.reduction import ReducedSystem

type Support = frozenset[int]

_ROUNDING_SHARE = (10 * RESOLUTION) ** 2  # of the target's sum of squares: an exact fit


def select_terms(
    system: ReducedSystem | Sequence[ReducedSystem],
    max_terms: int,
    beam: int = 1,
    *,
    start: Collection[int] = (),
    costs: Array | None = None,
    floor: float = 0.0,
    exchange: bool = False,
) -> Iterator[tuple[Support, float]]:
    """Sets of columns with their squared errors, grown from `start` a column at a time.

    At each size the best `beam` are kept and yielded, the best first. They are ranked by the nats
    of their errors, plus their columns' `costs` in nats. Errors below `floor` count alike.
    With `exchange`, the best set of each size then trades columns for others while that helps.
    Several systems share their columns, and each has its own constants and its own noise.
    """
    systems = [system] if isinstance(system, ReducedSystem) else system
    height, width = systems[0].matrix.shape
    prices = np.zeros(width) if costs is None else costs
    exact = [_ROUNDING_SHARE * own.squared_error(np.zeros(width)) for own in systems]
    found: dict[Support, tuple[float, float]] = {}

    def extend(support: Support, count: int) -> None:
        errors = [own.additions(support)[1] for own in systems]
        nats = prices + prices[list(support)].sum()
        for own, error, least in zip(systems, errors, exact, strict=True):
            nats += 0.5 * own.rows * np.log(error + floor + least + np.finfo(float).tiny)
        for j in np.argsort(nats, kind="stable")[:count].tolist():
            if (total := float(sum(own[j] for own in errors))) < np.inf:
                found.setdefault(support | {j}, (float(nats[j]), total))

    supports = [frozenset(start)]
    for _ in range(len(start), min(max_terms, height, width)):
        found.clear()
        for support in supports:
            extend(support, beam)
        traded = None
        while exchange and found and (best := min(found, key=found.__getitem__)) != traded:
            for column in (traded := best).difference(start):
                extend(best - {column}, 1)
        supports = sorted(found, key=found.__getitem__)[:beam]
        yield from ((support, found[support][1]) for support in supports)
        if not supports or found[supports[0]][1] <= sum(exact):
            return
