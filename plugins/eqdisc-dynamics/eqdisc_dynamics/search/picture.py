"""How each possible term would change a system's errors, to first order.

Near one system the errors are linear in every coefficient, so thousands of sums of terms can be
ranked for the price of one pass of its filter, with the noise weighed as that filter weighs it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

import eqdisc
from eqdisc.expr import Const, Expr, add
from eqdisc.numerics import Array, ReducedSystem, select_terms
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.rates import Rates
from eqdisc_dynamics.search.vocabulary import Term, terms_of

MAX_SUM = 7
"""Terms in one rate, unless it has more already; a longer sum mostly imitates a curve."""
_BEAM = 4
_TRUSTED_SHARE = 1e-5  # of the present squared error: the picture says nothing below it
_HOPELESS_NATS = 4.0  # a sum stops growing once a longer one is this much worse than a shorter
_DIGIT_NATS = 1.5  # for a constant, beyond half the log of the count of measurements
_SHARED_NATS = 2.5  # the price of a term that another rate has

type Support = frozenset[int]


class Change(NamedTuple):
    """A new rate for one state, and by how much it should lengthen the description."""

    nats: float
    state: int
    expr: Expr


@attrs.frozen(eq=False)
class Picture:
    rates: Rates
    terms: list[list[Term]]
    """For each state, those that its rate has and then those that it might have."""
    matrix: Array
    """The slopes of the predictions in each constant, each whole rate and each term; the errors."""
    squares: Array
    """The errors' sum of squares for each measured state."""
    unresolved: Array
    counts: Array
    measured_by: list[int]
    """For each state, the measured one that shows its errors."""

    @classmethod
    def of(cls, filter: Filter, rates: Rates, offered: Sequence[Sequence[Term]]) -> Picture:
        """`filter` is that of `rates`. A state that is offered no terms keeps its rate."""
        path, slopes, record = filter.path, filter.steps.slopes, filter.path.mesh.record
        terms = [
            _distinct([*terms_of(expr, len(record.variables)), *new]) if new else []
            for expr, new in zip(rates.exprs, offered, strict=True)
        ]
        known: dict[Expr, Array] = {}
        for term in itertools.chain(*terms):
            if term.body not in known:
                values = path.mean(term.evaluate(path.inputs.T))
                known[term.body] = values if np.isfinite(values).all() else np.zeros_like(values)
        columns = [*slopes.values, *(known[term.body] for term in itertools.chain(*terms))]
        states = np.arange(record.n_states)
        owners = np.concatenate([rates.owners, states, states.repeat(list(map(len, terms)))])
        places = np.append(rates.places, len(rates.constants) + np.arange(len(columns)))
        stacked = np.array([*slopes.by_constant, *columns])
        whitened = filter.whitened(filter.steps.own_ends, stacked, owners, places)
        sums = np.square(whitened.errors).sum(axis=0), filter.unresolved, path.mesh.counts
        return cls(rates, terms, whitened.matrix, *sums, record.shown_by)

    def problem(self, state: int) -> tuple[ReducedSystem, Array]:
        """The choice of one state's terms, with the other rates' constants free; and the sizes by
        which its columns were divided."""
        slots, rates = len(self.rates.constants), self.rates
        first = slots + len(self.terms) + sum(map(len, self.terms[:state]))
        others = np.setdiff1d(rates.places, rates.places[rates.owners == state])
        columns = [*others, *range(first, first + len(self.terms[state])), slots + state, -1]
        chosen = np.nan_to_num(self.matrix[:, columns], posinf=0, neginf=0)
        factor = np.linalg.qr(chosen, mode="r")[len(others) :, len(others) :]
        matrix, errors = factor[:-2, :-2], factor[:-2, -1]
        if len(factor) < factor.shape[1]:  # there are fewer measurements than terms
            matrix, errors = factor[:, :-2], factor[:, -1]
        sizes = np.linalg.norm(matrix, axis=0) + np.finfo(float).tiny
        # The errors of the other states say little about this rate, and would hide its gains.
        shown = self.measured_by[state]
        squares, rows = self.squares[shown], int(self.counts[shown])
        leftover = max(squares - errors @ errors, _TRUSTED_SHARE * squares) + self.unresolved[shown]
        target = errors + factor[: len(errors), -2]
        return ReducedSystem(matrix / sizes, target, leftover, rows), sizes

    def changes(
        self, state: int, most: int, regressor: eqdisc.SparseRegressor | None = None
    ) -> list[Change]:
        """The likeliest sums for one state; by a regressor's own path, if one is given."""
        if not (terms := self.terms[state]):
            return []
        (system, sizes), costs = self.problem(state), self._costs(state)
        present = frozenset(
            range(len(_distinct(terms_of(self.rates.exprs[state], terms[0].inputs))))
        )
        present &= set(np.flatnonzero(system.matrix.any(axis=0)).tolist())

        nats = partial(_nats, system, costs)
        found = dict(
            _path(system, regressor) if regressor else _walks(system, costs, present, terms)
        )
        now = nats(present, system.additions(present)[0])
        changes = []
        for support in sorted(found.keys() - {present}, key=lambda s: nats(s, found[s]))[:most]:
            expr = _sum(terms, system.refit(np.isin(range(len(terms)), list(support))) / sizes)
            changes.append(Change(nats(support, found[support]) - now, state, expr))
        return changes

    def dense(self, state: int) -> Iterator[Expr]:
        """The least-squares sum of every quadratic term; then, of those and each curve in turn."""
        (system, sizes), terms = self.problem(state), self.terms[state]
        usable, degrees = system.matrix.any(axis=0), np.array([term.degree for term in terms])
        base = usable & (degrees <= 2)
        errors = system.additions(np.flatnonzero(base).tolist())[1]
        curves = [j for j in np.argsort(errors) if errors[j] < degrees[j] == math.inf]
        for support in (base, *(base | (np.arange(len(terms)) == j) for j in curves)):
            yield _sum(terms, system.refit(support) / sizes)

    def _costs(self, state: int) -> Array:
        terms, exprs = self.terms[state], self.rates.exprs
        others = (terms_of(expr, terms[0].inputs) for k, expr in enumerate(exprs) if k != state)
        shared = {term.body.shape for term in itertools.chain(*others) if term.degree > 1}
        digits = _DIGIT_NATS + 0.5 * math.log(self.counts[self.measured_by[state]] + 1)
        forms = [_SHARED_NATS if term.body.shape in shared else term.nats for term in terms]
        return np.add(forms, [digits * term.n_constants for term in terms])


def _sum(terms: list[Term], values: Array) -> Expr:
    return add(*(Const(values[j], True) * terms[j].body for j in np.flatnonzero(values)))


def _distinct(terms: list[Term]) -> list[Term]:
    firsts: dict[str, Term] = {}
    return [term for term in terms if firsts.setdefault(term.likeness, term) is term]


def _size(found: tuple[Support, float]) -> int:
    return len(found[0])


def _nats(system: ReducedSystem, costs: Array, support: Support, error: float) -> float:
    return 0.5 * system.rows * math.log(error) + float(costs[list(support)].sum())


def _walks(
    system: ReducedSystem, costs: Array, present: Support, terms: list[Term]
) -> Iterator[tuple[Support, float]]:
    """Sums grown from nothing, and from the present terms with up to one of them left out."""
    degrees = np.array([term.degree for term in terms])
    # Along one trajectory, higher powers and curves can pass for lower powers and crowd them out.
    for highest in np.unique(np.maximum(degrees, 2)):
        own, least = np.flatnonzero(degrees <= highest), math.inf
        fewer = attrs.evolve(system, matrix=system.matrix[:, own])
        sizes = itertools.groupby(select_terms(fewer, MAX_SUM, _BEAM, costs=costs[own]), _size)
        for _, alike in sizes:
            found = [(frozenset(own[list(support)].tolist()), error) for support, error in alike]
            yield from found
            nats = _nats(system, costs, *found[0])
            if nats > (least := min(least, nats)) + _HOPELESS_NATS:
                break
    for start in (present, *(present - {j} for j in present)):
        yield start, system.additions(start)[0]
        longest = min(len(start) + 2, max(MAX_SUM, len(present) + 1))
        yield from select_terms(system, longest, _BEAM, start=start, costs=costs)
    # Terms that nearly cancel are useless one at a time, but survive the thinning of a long sum.
    quadratic = frozenset(np.flatnonzero((degrees <= 2) & system.matrix.any(axis=0)).tolist())
    for start in (present, quadratic | present):
        yield from _thinned(system, start)


def _thinned(system: ReducedSystem, support: Support) -> Iterator[tuple[Support, float]]:
    """The sum less its least useful term, again and again."""
    kept = sorted(support)
    while 0 < len(kept) <= len(system.target):
        inverse = np.linalg.pinv(system.matrix[:, kept])
        values = inverse @ system.target
        residual = system.target - system.matrix[:, kept] @ values
        if len(kept) <= 2 * MAX_SUM:
            yield frozenset(kept), float(residual @ residual) + system.leftover
        del kept[np.argmin(np.square(values) / np.square(inverse).sum(axis=1))]


def _path(
    system: ReducedSystem, regressor: eqdisc.SparseRegressor
) -> Iterator[tuple[Support, float]]:
    """A regressor is given columns and a target with a mean square of 1."""
    own, root = np.flatnonzero(system.matrix.any(axis=0)), math.sqrt(system.rows)
    scale = root / math.sqrt(system.squared_error(np.zeros(system.matrix.shape[1])))
    leftover = system.leftover * scale**2
    scaled = ReducedSystem(
        system.matrix[:, own] * root, system.target * scale, leftover, system.rows
    )
    for point in regressor.path(scaled):
        support = frozenset(own[np.ravel(point.values) != 0].tolist())
        yield support, system.additions(support)[0]
