"""The stages of a search in turn, and the choice between first and second order."""

from contextlib import suppress

import numpy as np

import eqdisc
from eqdisc_dynamics.likelihood.smoothing import smooth
from eqdisc_dynamics.record import Record
from eqdisc_dynamics.search.contest import TIE_NATS, Contest
from eqdisc_dynamics.search.regimes import (
    has_memory,
)
from eqdisc_dynamics.search.strategy import Search, Settings, try_driving_noise
from eqdisc_dynamics.search.vocabulary import terms_of

# Shares of a rate's variance that first order leaves over: second order is tried; it is needed.
_SOME, _MUCH = 0.03, 0.3
_ONE_WAY = 0.9  # a state whose net move is more than this share of its travel hardly turns
_FAR_SHORTER = 0.6  # the share of a good first-order description that a second-order one may take


def find_system(record: Record, settings: Settings, run: eqdisc.Run) -> Contest:
    """Each stage has a share of the budget that is left, and most end well before it is used.

    Ctrl-C ends the search, once there is a system to return.
    """
    rates = {s: f"{record.names[s]}_t" for s in range(record.n_states)}
    named = [s for s, name in rates.items() if settings.prior.mentions(name, record)]
    if parents := list(rates) if settings.order == 2 else named * (settings.order is None):
        record = record.with_rates(parents, smooth(record).rates[:, parents])
    found, second = Search.of(record, settings), None
    try:
        with run.share(0.8 if found.contest.known.templated else 0.4) as part:
            found.try_sums(part)
        with run.share(0.2) as part:
            try_driving_noise(found.contest, part)
        if settings.order is None and not parents:
            with run.share(0.5) as part, suppress(eqdisc.MethodError):
                second = _second_order(found, part)
        if second and _turning(found, _MUCH):
            found, second = second, None
        with run.share(0.3) as part:
            found.try_curves(part)
        with run.share(0.4) as part:
            try_driving_noise(found.contest, part)
        found.try_formulas(run)
    except KeyboardInterrupt:
        if not found.contest.champions:
            raise
        run.interrupted = True
    return (second if second and _is_simply_better(second, found) else found).contest


def _is_simply_better(second: Search, first: Search) -> bool:
    """Any smooth record suits a long enough second-order equation. So that must leave only noise,
    and be no longer than the first-order one; or linear and far shorter, if that comes near."""
    one, two = first.contest.best, second.contest.best
    if first.unexplained(_SOME):
        is_short = two.size_nats < one.size_nats + TIE_NATS
    else:
        is_linear = all(term.degree <= 1 for expr in two.exprs for term in terms_of(expr, 1))
        is_short = is_linear and two.size_nats < _FAR_SHORTER * one.size_nats
    return _beats(second, first) and is_short and not has_memory(two).any()


def _second_order(first: Search, run: eqdisc.Run) -> Search | None:
    """The search with a state for each rate that first order may not explain, if it wins."""
    best, parents = first.contest.best, _turning(first, _SOME)
    if first.record.n_states == 1 and not first.contest.known.templated:
        parents = [0] * bool(best.noise.driven or has_memory(best)[0])
    if not parents:
        return None
    record = best.path.mesh.record.with_rates(parents, first.smoothed.rates[:, parents])
    second = Search.of(record, first.settings)
    with run.share(0.6) as part:
        second.try_sums(part)
    if _beats(second, first):
        first.try_curves(run)
    return second if _beats(second, first) else None


def _turning(first: Search, share: float) -> list[int]:
    """The unexplained states that both rise and fall, as an oscillator's position does."""
    rates = first.smoothed.rates
    turns = np.abs(rates.mean(axis=0)) < _ONE_WAY * np.abs(rates).mean(axis=0)
    return [state for state in first.unexplained(share) if turns[state]]


def _beats(one: Search, other: Search) -> bool:
    return one.contest.best.nats() < other.contest.best.nats() - TIE_NATS
