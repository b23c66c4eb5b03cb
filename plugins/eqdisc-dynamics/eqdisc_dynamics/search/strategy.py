"""The search on a record that is short enough to fit many times: cheap forms first."""

import itertools
from collections.abc import Mapping

import attrs
import numpy as np

import eqdisc
from eqdisc import expr as ex
from eqdisc.expr import ONE, Expr
from eqdisc.numerics import Array, evaluate
from eqdisc_dynamics.forcing import HOLDS
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.fit import Fit, fit_system
from eqdisc_dynamics.likelihood.path import Path
from eqdisc_dynamics.likelihood.rates import Exprs, Rates
from eqdisc_dynamics.likelihood.smoothing import Smoothed, roughness, smooth, with_slack
from eqdisc_dynamics.likelihood.steps import Steps
from eqdisc_dynamics.record import Record
from eqdisc_dynamics.search.contest import FIT_COST, Contest, replaced
from eqdisc_dynamics.search.diffusion import with_likeliest_shapes
from eqdisc_dynamics.search.known import Known, Prior
from eqdisc_dynamics.search.picture import Picture
from eqdisc_dynamics.search.regimes import (
    has_memory,
    leaves_noise,
    looks_stochastic,
    with_noise_near,
)
from eqdisc_dynamics.search.vocabulary import curves, polynomials, terms_of

_DEGREE = 3
_SLACKS = (1.0, 0.02)  # of the noise in a step: much suits a misleading smoother, little a good one
_MAX_DENSE = 90  # constants in a system with every quadratic term
_HOLD_NATS = 2.0  # by which another reading of a forcing must win
_PLAIN_CONSTANTS = 3  # in a rate that cannot be exact by chance; twice as many in a polynomial
_MAX_LIBRARY = 2000  # terms; the filter of a sample then holds about 200 MB
_NEW_TERMS = 30  # that one state takes from a regressor's formulas


@attrs.frozen
class Settings:
    regressor: eqdisc.Regressor
    prior: Prior
    holds: Mapping[int, str]
    """Those that the user gave, by the forcing's place."""
    order: int | None
    stochastic: bool | None


@attrs.frozen(eq=False)
class Search:
    """The search for a system with one set of states."""

    settings: Settings
    smoothed: Smoothed
    contest: Contest

    @classmethod
    def of(cls, record: Record, settings: Settings) -> Search:
        smoothed = smooth(record)
        known = Known.read(settings.prior, record, smoothed.path.at_points, smoothed.rates)
        return cls(settings, smoothed, Contest(known, settings.stochastic))

    @property
    def record(self) -> Record:
        return self.smoothed.path.mesh.record

    @property
    def _sparse(self) -> eqdisc.SparseRegressor | None:
        regressor = self.settings.regressor
        return regressor if isinstance(regressor, eqdisc.SparseRegressor) else None

    def try_sums(self, run: eqdisc.Run) -> None:
        """Polynomials, or the terms of a sparse method's library; and what the user knows."""
        record, contest = self.record, self.contest
        bodies = polynomials(len(record.variables), _DEGREE)
        if sparse := self._sparse:
            library = run.registry.libraries.build(sparse.library)
            if library.count(schema := eqdisc.Schema(record.variables)) > _MAX_LIBRARY:
                raise eqdisc.OptionError(f"the library may have at most {_MAX_LIBRARY:,} terms")
            bodies = [*[ONE] * sparse.intercept, *library.terms(schema)]
        contest.offer(bodies)
        for note in (note for rate in contest.known.rates if rate for note in rate.notes):
            run.note(note)
        given = [rate.guesses if rate else [] for rate in contest.known.rates]
        if templated := contest.known.templated:
            with run.share(0.7) as part:
                for state, filled in enumerate(self._searched(templated, False, part)):
                    given[state] = filled or given[state]
        bound = {state: given[state][0] for state in templated}
        self._enter(replaced(record.at_rest, bound), given, run)
        contest.try_rates(
            [[] if s in bound and len(own) < 2 else own for s, own in enumerate(given)], run
        )
        self._improve(run)

    def try_curves(self, run: eqdisc.Run) -> None:
        """Sums with curves in them. A curve of the wrong scale ranks low, so while more than noise
        is left, each is also fitted in full."""
        contest = self.contest
        if self._sparse:
            return
        contest.offer(curves(self.smoothed.path.at_points))
        with run.share(0.4) as part:
            self._improve(part)
        best, filter = contest.best, contest.best.filter()
        if filter and self._open_states and (best.exact.any() or not leaves_noise(best)):
            picture = Picture.of(filter, Rates.of(best.exprs), contest.offered)
            states = [state for state in self._open_states if contest.offered[state]]
            sums = [list(picture.dense(s)) if s in states else [] for s in range(len(best.exprs))]
            with run.share(0.7) as part:
                contest.try_rates(sums, part)
        self._improve(run)

    def try_formulas(self, run: eqdisc.Run) -> None:
        """Whatever the regressor finds for the estimated rates, while the best is in doubt."""
        contest, before = self.contest, None
        for turn, share in enumerate((0.45, 1.0)):
            with run.share(0.2) as part:
                contest.improve(part, widely=not self._is_exact and not self._is_beyond_doubt)
            if self._is_beyond_doubt or run.expired:
                return
            if contest.best is before and leaves_noise(before):
                break
            before = contest.best
            with run.share(share) as whole:
                bound = contest.known.templated
                states = [s for s in self._open_states if not self._sparse or s in bound]
                with whole.share(0.6) as part:
                    found = self._searched(states, turn > 0, part)
                for state, exprs in enumerate(found):
                    terms = [t for expr in exprs for t in terms_of(expr, contest.known.inputs)]
                    new = {term.likeness: term.body for term in terms if term.degree > _DEGREE}
                    contest.offer(list(new.values())[:_NEW_TERMS], [state])
                contest.try_rates(found, whole)
                self._improve(whole)
                try_driving_noise(contest, whole)
        contest.improve(run, widely=True)

    def unexplained(self, share: float) -> list[int]:
        """The states whose errors have a memory, and leave this share of their rate's variance."""
        best, rates = self.contest.best, self.smoothed.rates
        left = rates - np.column_stack([evaluate(e, best.path.at_points) for e in best.exprs])
        much = has_memory(best) & (left.var(axis=0) > share * rates.var(axis=0))
        return [s for s in np.flatnonzero(much).tolist() if s not in self.contest.known.templated]

    @property
    def _is_exact(self) -> bool:
        return bool(self.contest.best.exact.all())

    @property
    def _open_states(self) -> list[int]:
        """All but those whose rate is exact, and too plain to be an imitation of another."""
        best, shown = self.contest.best, self.record.shown_by

        def is_plain(expr: Expr) -> bool:
            is_polynomial = all(term.degree <= _DEGREE for term in terms_of(expr, 1))
            return len(ex.free_constants(expr)) <= _PLAIN_CONSTANTS * (1 + is_polynomial)

        closed = best.exact[shown] & np.array(list(map(is_plain, best.exprs)))
        return [state for state in self.record.sought if not closed[state]]

    @property
    def _is_beyond_doubt(self) -> bool:
        """Whether the errors are noise, and the rivals only add terms to one of them."""
        if not self._open_states or (self._sparse and not self.contest.known.templated):
            return True
        if self.contest.best.exact.any():
            return False
        forms = [_forms(rival.exprs) for rival in self.contest.rivals]
        return leaves_noise(self.contest.best) and set.intersection(*forms) in forms

    def _enter(self, base: Exprs, given: list[list[Expr]], run: eqdisc.Run) -> None:
        """Fit the first systems, which the smoothed states suggest."""
        contest, path, states = self.contest, self.smoothed.path, range(len(base))
        slack, starts = with_slack(self.smoothed, _SLACKS[0]), list[Exprs]()
        quadratic = [[term for term in own if term.degree <= 2] for own in contest.offered]
        offers = [contest.offered] if self._sparse else [quadratic, contest.offered]
        filters = self._filters(base)
        for filter, offered in itertools.product(filters, offers):
            if not (starts and run.expired):
                starts.append(self._likeliest(Picture.of(filter, Rates.of(base), offered)))
        # Where the states turn within a few samples, smoothing misleads; a whole fit does not.
        most = min(_MAX_DENSE, path.mesh.counts.sum() / 2)
        if filters and not run.expired and 0 < sum(map(len, quadratic)) <= most:
            picture = Picture.of(filters[0], Rates.of(base), quadratic)
            dense = replaced(base, {s: next(picture.dense(s)) for s in states if quadratic[s]})
            run.spend(3 * FIT_COST)
            if (fit := fit_system(dense, path, slack)) and (own := fit.filter()):
                starts.append(self._likeliest(Picture.of(own, Rates.of(fit.exprs), quadratic)))
        guessed = {state: own[0] for state, own in enumerate(given) if own}
        starts += [replaced(starts[0], guessed)] if starts else []
        forms = {tuple(expr.shape for expr in exprs): exprs for exprs in (*starts, base)}
        for exprs in forms.values():
            if not (contest.champions and (run.expired or self._is_exact)):
                contest.enter(exprs, path, slack, run)

    def _filters(self, exprs: Exprs) -> list[Filter]:
        rates, smoothed = Rates.of(exprs), self.smoothed
        steps = Steps.of(rates, rates.constants, smoothed.path)
        if steps is None:
            return []
        filters = [Filter.of(steps, with_slack(smoothed, share)) for share in _SLACKS]
        return [*filters, Filter.of(steps, filters[0].noise, roughness(smoothed.path))]

    def _likeliest(self, picture: Picture) -> Exprs:
        found = (picture.changes(state, 1, self._sparse) for state in range(len(picture.terms)))
        return replaced(picture.rates.exprs, {c.state: c.expr for c in itertools.chain(*found)})

    def _improve(self, run: eqdisc.Run) -> None:
        self._read_forcing(run)
        self.contest.improve(run)
        if self._read_forcing(run):
            self.contest.improve(run)

    def _read_forcing(self, run: eqdisc.Run) -> bool:
        """Try what else each forcing might do between its samples. Whether any reading changed."""
        contest, first = self.contest, self.contest.best
        for place in set(range(len(self.record.holds))) - self.settings.holds.keys():
            best, rivals = contest.best, []
            holds, used = best.path.mesh.record.holds, map(ex.inputs_of, best.exprs)
            if self._is_exact or self.record.n_states + place not in itertools.chain(*used):
                continue
            for hold in (hold for hold in HOLDS if hold != holds[place]):
                run.spend(FIT_COST)
                path = best.path.with_holds((*holds[:place], hold, *holds[place + 1 :]))
                rivals.append(fit_system(best.exprs, path, best.noise))
            rival = min(filter(None, rivals), key=Fit.nats, default=best)
            if rival.nats() < best.nats() - _HOLD_NATS:
                contest.crown(rival)
                contest.judge(rival)
        return contest.best is not first

    def _searched(self, states: list[int], closely: bool, run: eqdisc.Run) -> list[list[Expr]]:
        points, rates = self._rate_table(closely)
        found: list[list[Expr]] = [[] for _ in range(self.record.n_states)]
        for done, state in enumerate(states):
            known = self.contest.known.rates[state]
            assert known
            with run.share(1 / (len(states) - done)) as part:
                found[state] = known.search(points, rates[:, state], self.settings.regressor, part)
        return found

    def _rate_table(self, closely: bool) -> tuple[Array, Array]:
        """The inputs and the rates as smoothed; or, `closely`, as the best system sees them."""
        points, rates = self.smoothed.path.at_points, self.smoothed.rates
        best = self.contest.best if self.contest.champions else None
        if best and (best.noise.stochastic or (closely and best.noise.driven)):
            return rate_table(best)
        return (best.path.at_points if best and not best.noise.driven else points), rates


def try_driving_noise(contest: Contest, run: eqdisc.Run) -> None:
    """Take the driving noise as real if it looks so, and find how its size varies."""
    stochastic = contest.stochastic
    for _ in range(2):  # the terms and the shape of the noise each depend on the other
        best = contest.best
        if not (looks_stochastic(best) if stochastic is None else stochastic):
            return
        real = with_noise_near(best, attrs.evolve(best.noise, stochastic=True)) or best
        rate = next(filter(None, contest.known.rates))
        contest.crown(with_likeliest_shapes(real, rate.knowledge.admits))
        run.spend(10 * FIT_COST)
        crowned = contest.best
        contest.improve(run)
        if contest.best is crowned or run.expired:
            return


def rate_table(fit: Fit) -> tuple[Array, Array]:
    """The inputs in each step, and the rates there that would have met the next measurement."""
    path, moving = fit.path, fit.path.mesh.steps > 0
    jumps = (path.nodes - path.forecasts)[:, moving]
    points = np.vstack([path.stages[:, 1], path.mesh.forcing[:, 1]])[:, moving]
    points[: len(jumps)] += jumps / 2 * (not fit.noise.stochastic)
    rates = np.array([evaluate(expr, points.T) for expr in fit.exprs])
    return points.T, (rates + jumps / path.mesh.steps[moving]).T


def _forms(exprs: Exprs) -> set[tuple[int, str]]:
    return {(k, term.body.shape) for k, expr in enumerate(exprs) for term in terms_of(expr, 1)}


def reconsidered(contest: Contest, fit: Fit, path: Path, run: eqdisc.Run) -> Contest | None:
    """The contest moved to a longer record, through which the fit has this path."""
    larger = Contest(contest.known, contest.stochastic)
    larger.offered = [
        [term for term in own if term.degree <= _DEGREE] or own for own in contest.offered
    ]
    if larger.enter(fit.exprs, path, fit.noise, run) is None:
        return None
    larger.improve(run)
    try_driving_noise(larger, run)
    return larger
