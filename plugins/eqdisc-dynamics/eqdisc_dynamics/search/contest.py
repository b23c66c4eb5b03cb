"""The systems that have been fitted, and the moves that lead from the best of them to others."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from eqdisc import MethodError, Run
from eqdisc import expr as ex
from eqdisc.expr import Expr
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.fit import Fit, fit_about, fit_system, refined
from eqdisc_dynamics.likelihood.noise import Noise
from eqdisc_dynamics.likelihood.path import Path
from eqdisc_dynamics.likelihood.rates import Exprs, Rates
from eqdisc_dynamics.search.exact_numbers import with_a_whole_number, without_slight_terms
from eqdisc_dynamics.search.known import Known
from eqdisc_dynamics.search.picture import Picture
from eqdisc_dynamics.search.regimes import calm, in_likeliest_regime, independence
from eqdisc_dynamics.search.vocabulary import Term, likeness

TIE_NATS = 6.0
"""A system this near the best is a rival: one record does not tell them apart."""
FIT_COST = 100
"""What a fitted system counts as, in evaluations."""
_SCREEN_COST = 25  # of that, for the first look under another system's filter
_LEAST_GAIN = 0.1  # nats; less is within the error of a fit
_SCREEN_NATS = 12.0  # by which a fit under another system's filter may be too gloomy
_SLIGHT = 2.0  # standard errors: a system is also tried without its terms that are smaller
_CALM_REACH = 0.7  # nats for each measurement: a system with twice the errors may yet be mended
_FRESH_NATS = 20.0  # a best that gains this much has other noise, under which all may try again
_SURE_CHANGES, _MAX_CHANGES = 4, 12  # for each state: tried always, and if they promise a tie
_MAX_CENTRES = 8  # rivals whose own neighbours are tried


class Contest:
    """`stochastic` says whether noise drives the system, or is None if that is to be found."""

    def __init__(self, known: Known, stochastic: bool | None) -> None:
        self.known, self.stochastic = known, stochastic
        self.offered: list[list[Term]] = [[] for _ in known.rates]
        self.champions: list[Fit] = []
        self._fits: dict[tuple[str, ...], Fit] = {}
        self._tried: set[tuple[str, ...]] = set()
        self._explored: set[tuple[str, ...]] = set()
        self._independence = 1.0

    @property
    def best(self) -> Fit:
        if not self.champions:
            raise MethodError(
                "no system could be fitted: each was undefined or blew up on the data"
            )
        return self.champions[-1]

    @property
    def rivals(self) -> list[Fit]:
        """The best, and then those that tie with it."""
        bar, best = self.nats(self.best) + TIE_NATS, _key(self.best.exprs)
        others = (f for key, f in self._fits.items() if key != best and self.nats(f) < bar)
        return [self.best, *sorted(others, key=self.nats)]

    @property
    def free(self) -> list[int]:
        """The states whose terms may change."""
        return [state for state, terms in enumerate(self.offered) if terms]

    def nats(self, fit: Fit) -> float:
        return fit.nats(self._independence) + self.known.nats(fit.rates.exprs)

    def offer(self, bodies: Iterable[Expr], states: Iterable[int] | None = None) -> None:
        """Add to the terms that rates may have."""
        terms = [Term(body, self.known.inputs) for body in bodies]
        for state in range(len(self.offered)) if states is None else states:
            self.offered[state] += [t for t in terms if self.known.allows_term(state, t.body)]
        self._explored.clear()

    def enter(self, exprs: Exprs, path: Path, noise: Noise, run: Run) -> Fit | None:
        """Fit a system from a path and a noise of its own, as none near it is known."""
        run.spend(FIT_COST)
        fit = fit_system(exprs, path, noise)
        return fit and self.judge(fit)

    def judge(self, fit: Fit) -> Fit | None:
        """Give a system its own mesh and its own noise, and make it the best if it then is."""
        if (found := refined(fit)) is None:
            return None
        settled = in_likeliest_regime(found, may_be_calm=self.stochastic is not True)
        found = found if settled is found else refined(settled)
        if found is not None:
            gain = self.nats(self.best) - self.nats(found) if self.champions else math.inf
            self._fits[_key(found.exprs)] = found
            if gain > 0:
                self.crown(found, afresh=gain > _FRESH_NATS)
        return found

    def crown(self, fit: Fit, afresh: bool = True) -> None:
        self.champions.append(fit)
        self._independence = independence(fit)
        if afresh:
            self._tried, self._explored, self._fits = set(), set(), {}
        self._fits[_key(fit.exprs)] = fit
        self._tried.add(_key(fit.exprs))

    def try_rates(self, candidates: Sequence[Sequence[Expr]], run: Run) -> None:
        """Try each state's first candidate all together, and then each candidate in the best."""
        centre, filter = self.best, self.best.filter()
        together = {state: own[0] for state, own in enumerate(candidates) if own}
        rows = itertools.zip_longest(*candidates)
        singles = [{state: expr} for row in rows for state, expr in enumerate(row) if expr]
        for changes in (together, *singles):
            if centre is not self.best:
                centre, filter = self.best, self.best.filter()
            if filter and not run.expired:
                self._try(replaced(centre.exprs, changes), centre, filter, run)

    def improve(self, run: Run, widely: bool = False) -> None:
        """Move from the best system, or `widely` from its rivals too, until no move helps."""
        while not run.expired:
            centres = self.rivals[: _MAX_CENTRES if widely else 1]
            centre = next((f for f in centres if _key(f.exprs) not in self._explored), None)
            if centre is None:
                return
            before = self.best
            self._move_from(centre, run)
            # Driving noise can stand in for missing terms, and so hide what they would gain.
            may_be_calm = centre is self.best and centre.noise.driven and not self.stochastic
            bar = centre.misfit + _CALM_REACH * centre.rows
            if may_be_calm and (twin := calm(centre, bar)) and twin.misfit < bar:
                self._tried = {_key(centre.exprs)}
                self._move_from(twin, run)
            if self.best is before:
                self._explored.add(_key(centre.exprs))

    def _move_from(self, centre: Fit, run: Run) -> None:
        """Try the moves in turn, until one gives a new best."""
        before, filter = self.best, None if run.expired else centre.filter()
        if filter is None:
            return
        for exprs in self._moves(centre, filter):
            if run.expired or self.best is not before:
                return
            self._try(exprs, centre, filter, run)

    def _moves(self, centre: Fit, filter: Filter) -> Iterator[Exprs]:
        exprs = centre.exprs
        picture = Picture.of(filter, Rates.of(exprs), self.offered)
        changes = [picture.changes(state, _MAX_CHANGES) for state in range(len(exprs))]
        gains = {own[0].state: own[0].expr for own in changes if own and own[0].nats < 0}
        yield replaced(exprs, gains)
        sure = 0 if centre.exact.all() else _SURE_CHANGES
        likely = [c for own in changes for k, c in enumerate(own) if k < sure or c.nats < TIE_NATS]
        for change in sorted(likely, key=lambda change: change.nats):
            yield replaced(exprs, {change.state: change.expr})
        yield from with_a_whole_number(centre, self.free, coefficients=False)
        for state in self.free:
            terms = ex.terms(exprs[state])
            for k in range(len(terms)):
                yield replaced(exprs, {state: ex.add(*terms[:k], *terms[k + 1 :])})
            if len(exprs) > 1:  # a closed budget: what the other states lose, this one gains
                others = ex.terms(ex.unname_constants(ex.add(*exprs[:state], *exprs[state + 1 :])))
                yield replaced(exprs, {state: ex.loosen(ex.add(*(-term for term in others)))})

    def _try(self, exprs: Exprs, centre: Fit, filter: Filter, run: Run) -> None:
        if not all(map(ex.is_finite, exprs)) or (key := _key(exprs)) in self._tried:
            return
        self._tried.add(key)
        bar, rates = self.nats(self.best) + TIE_NATS, Rates.of(exprs)
        run.spend(_SCREEN_COST)
        screened = fit_about(filter, rates, rates.constants)
        if screened is None:
            return
        if self._independence * (screened.misfit - self.best.misfit) < self.best.size_nats:
            self._try(without_slight_terms(screened, self.free, _SLIGHT), centre, filter, run)
            bar = self.nats(self.best) + TIE_NATS
        if self.nats(screened) > bar + _SCREEN_NATS:
            return
        run.spend(FIT_COST - _SCREEN_COST)
        most = screened.misfit + (bar - self.nats(screened)) / self._independence
        fit = fit_system(screened.exprs, centre.path, screened.noise, most)
        if fit is None or self.nats(fit) > bar:
            return
        key = _key(fit.exprs)
        self._tried.add(key)
        known, slack = self._fits.get(key), fit.noise.driven and not fit.noise.stochastic
        # Under noise that drives it, a system does not show all that it could do without.
        if self.nats(fit) < self.nats(self.best) - _LEAST_GAIN or (slack and not known):
            self.judge(fit)
        elif known is None:
            self._fits[key] = fit


def replaced(exprs: Exprs, changes: dict[int, Expr]) -> Exprs:
    return tuple(changes.get(state, expr) for state, expr in enumerate(exprs))


def _key(exprs: Exprs) -> tuple[str, ...]:
    return tuple(map(likeness, exprs))
