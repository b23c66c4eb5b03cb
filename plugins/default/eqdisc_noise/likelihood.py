"""Scoring a residual under the noise model that explains it best, or under the user's."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Self

import attrs
import numpy as np

from eqdisc import Misfit, Rows, Uncertainty
from eqdisc.expr import Expr, free_constants
from eqdisc.numerics import RESOLUTION, Array, Fit, evaluate, gaussian_nats, root_mean_square
from eqdisc.search import Likelihood, Verdict
from eqdisc_noise import outliers, series
from eqdisc_noise.choice import Choice, Request, are_counts, is_binary, shortlist
from eqdisc_noise.details import Details
from eqdisc_noise.error_bars import error_bars
from eqdisc_noise.families import Gauge, Gaussian
from eqdisc_noise.input_errors import orthogonal_misfit
from eqdisc_noise.rounding import Rounding
from eqdisc_noise.verdict import verdict_on

_PLAIN = Choice(Gaussian(), "gaussian")
_MEMORY_NATS = 3.0  # to state a correlation: chance gains as much once in 140 tries
_CHANCE_NATS = 2.0  # the most that a constant commonly gains from white noise
_MAX_INFLATION = 20.0  # past it, the residual is a missing term rather than noise
_TRIAL_ROWS = 2500  # at which a model's price for each row is far above chance
_WIDE = 1e3  # the target's root mean square over its median size
_CANCELLED = 1e-10  # the relative error that differences within a true law may leave
_OUTLIER_NATS = 3.0  # for each, beside its place and its value
_OUTLIER_WEIGHT = 1e-30  # not 0, so that a weight can be divided by
_LIGHT_TAILS = 0.75  # a mean error over its root mean square: a Gaussian has 0.8
_LIGHT_PEAK = 4.0  # the largest error, in standard deviations
_FINE_ROUNDING = 3e-3  # of the target's spread: within coarser rounding, many formulas would fit
_ROUNDING_SLACK, _ROUNDING_PEAK = (
    1.3,
    4.0,
)  # an exact fit's errors and its largest, in their spreads


@attrs.frozen(eq=False, slots=False)
class NoiseLikelihood(Likelihood):
    request: Request | None = None
    """None to choose from the residual."""
    sigma: float | None = None
    """The error of the target on a row of weight 1, if it is known."""
    input_errors: Mapping[int, float] = frozendict()
    doubt: float = 0.0
    """Further nats that any model but least squares must gain."""

    def holding(self, misfit: Misfit) -> Self:
        choice = attrs.evolve(misfit.details.choice, correlated=False)
        return attrs.evolve(self, request=Request(choice))

    def within(self, same_target: bool) -> Self:
        return type(self)(self.request if same_target else None)

    @property
    def _rows(self) -> Rows:
        assert self.rows is not None
        return self.rows

    @cached_property
    def _gauges(self) -> list[tuple[Choice, Gauge]]:
        y = self._rows.y
        choices = self.request.choices(y) if self.request else shortlist(y)
        return [
            (c, c.model.gauge(y) if hasattr(c.model, "gauge") else partial(c.model.misfit, y))
            for c in choices
        ]

    @property
    def is_binary(self) -> bool:
        model = self.request.choice.model if self.request else None
        return (
            getattr(model, "support", "") == "binary"
            if model
            else is_binary(self._rows.y) and not (self.sigma or self.input_errors)
        )

    @cached_property
    def _orders(self) -> list[Array]:
        return series.orders(self._rows.X, self.positions)

    @cached_property
    def _rounding(self) -> Rounding | None:
        return Rounding.of(self._rows)

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        """The target's root mean square, and its standard deviation."""
        y = self._rows.y
        return root_mean_square(y) or 1.0, root_mean_square(y - y.mean())

    @cached_property
    def _is_wide(self) -> bool:
        """Whether the rounding of its largest values would swamp most of the others."""
        return bool(self._sizes[0] > _WIDE * np.median(np.abs(self._rows.y)) > 0)

    @cached_property
    def _is_discrete(self) -> bool:
        return are_counts(self._rows.y)

    def misfit(self, expr: Expr, predicted: Array | None = None) -> Misfit:
        X, y, weights = self._rows
        with np.errstate(all="ignore"):
            predicted = evaluate(expr, X) if predicted is None else predicted
            if self.sigma or self.input_errors:
                return self._known(expr, predicted)
            rms = root_mean_square(np.sqrt(weights) * (y - predicted))
            is_close = rms < 10 * RESOLUTION * self._sizes[0]
            if is_close and not self._is_wide:
                plain = super().misfit(expr, predicted)
                return attrs.evolve(plain, is_exact=True, details=Details(_PLAIN, predicted))
            best = self._likeliest(predicted)
            if best.is_exact:
                return best
            if is_close and best.sigma < _CANCELLED * root_mean_square(np.sqrt(best.weights) * y):
                return attrs.evolve(best, is_exact=True)
            best = self._with_memory(best, expr)
            return (
                self._beside_rounding(best, expr) if rms < _FINE_ROUNDING * self._sizes[1] else best
            )

    def _known(self, expr: Expr, predicted: Array) -> Misfit:
        _, y, weights = self._rows
        if self.input_errors:
            misfit, doubts = orthogonal_misfit(expr, self._rows, self.input_errors, self.sigma)
            assert misfit.working
            linearised = y - misfit.working[1] + evaluate(expr, misfit.working[0])
            return attrs.evolve(misfit, details=Details(_PLAIN, linearised, doubts=doubts))
        assert self.sigma
        chi = root_mean_square(np.sqrt(weights) * (y - predicted) / self.sigma)
        nats, is_exact = (
            gaussian_nats(self.sigma, len(y)) + len(y) * (chi * chi - 1) / 2,
            chi * self.sigma < 10 * RESOLUTION * self._sizes[0],
        )
        return Misfit(
            nats, weights, self.sigma, is_exact=is_exact, details=Details(_PLAIN, predicted)
        )

    def _contenders(self, predicted: Array) -> list[tuple[Choice, Gauge]]:
        """On many rows, some of them settle how the errors grow, and only that is tried on all."""
        if self.request or len(predicted) < 2 * _TRIAL_ROWS:
            return self._gauges
        likeliest = self._trial._likeliest(predicted[self._tried_rows]).details.choice
        kinds = {_PLAIN.kind, likeliest.kind}
        return [(choice, gauge) for choice, gauge in self._gauges if choice.kind in kinds]

    @property
    def _tried_rows(self) -> slice:
        return slice(None, None, len(self._rows.y) // _TRIAL_ROWS)

    @cached_property
    def _trial(self) -> Self:
        return self.on(self._rows.take(self._tried_rows))

    def _likeliest(self, predicted: Array) -> Misfit:
        _, y, weights = self._rows
        found: list[tuple[float, Choice, Misfit]] = []
        plain: dict[float, Misfit] = {}
        for choice, gauge in self._contenders(predicted):
            if choice.is_robust:
                misfit = self._robust(choice, gauge, predicted, plain.get(choice.model.floor))
            elif type(choice.model) is Gaussian:
                misfit = plain[choice.model.floor] = gauge(predicted, weights)
            else:
                misfit = gauge(predicted, weights)
            if misfit and not math.isnan(misfit.nats):
                found.append((self._priced(choice, misfit), choice, misfit))
        # Of exact fits the plainest is taken: rounding error has a pattern, but is worth no model.
        found.sort(key=lambda own: -math.inf if own[2].is_exact else own[0])
        allowed = (own for own in found if not self._weighs_down_signal(*own[1:]))
        nats, choice, misfit = next(allowed, (math.inf, _PLAIN, Misfit(0, weights)))
        sigma = (
            misfit.sigma
            or root_mean_square(np.sqrt(misfit.weights) * (y - predicted))
            or RESOLUTION
        )
        return attrs.evolve(
            misfit,
            nats=nats,
            sigma=sigma,
            name=choice.name(False),
            details=Details(choice, predicted),
        )

    def _priced(self, choice: Choice, misfit: Misfit) -> float:
        rows, nats = len(misfit.weights), misfit.nats
        if self.request:
            return nats
        if self._is_discrete and misfit.support in ("real", "positive"):
            # A density says too much of whole numbers: it is widened by their spacing.
            nats = 0.5 * rows * np.logaddexp(2 * nats / rows, math.log(2 * math.pi * math.e / 12))
        return nats + choice.price(rows) + self.doubt * (choice != _PLAIN)

    def _robust(
        self, choice: Choice, gauge: Gauge, predicted: Array, plain: Misfit | None
    ) -> Misfit | None:
        """None if there are no rows to weigh down. Its `details` are the standardised errors."""
        _, y, weights = self._rows
        roots = np.sqrt(plain.weights if plain else weights / choice.model.variance(y)(predicted))
        residual = roots * (y - predicted)
        if plain:
            sizes = np.abs(residual) / root_mean_square(residual)
            if sizes.mean() > _LIGHT_TAILS and sizes.max() < _LIGHT_PEAK:
                return None
        scores = outliers.standardised(residual, RESOLUTION * root_mean_square(roots * y))
        is_stray = outliers.are_far(scores)
        if not choice.with_outliers:
            far = is_stray if is_stray.any() else None
            return attrs.evolve(gauge(predicted, weights), outliers=far, details=scores)
        if not (is_stray.any() and (self.request or outliers.stand_apart(scores))):
            return gauge(predicted, weights) if self.request else None
        rest = choice.model.misfit(y[~is_stray], predicted[~is_stray], weights[~is_stray])
        widths = np.log(2 * np.abs(y - predicted)[is_stray] * np.sqrt(weights[is_stray]))
        nats = rest.nats + float(np.sum(widths + _OUTLIER_NATS + math.log(len(y) / len(widths))))
        return Misfit(
            nats,
            roots * roots * np.where(is_stray, _OUTLIER_WEIGHT, 1),
            rest.sigma,
            is_exact=rest.sigma < 10 * RESOLUTION * root_mean_square((roots * y)[~is_stray]),
            outliers=is_stray,
        )

    def _weighs_down_signal(self, choice: Choice, misfit: Misfit) -> bool:
        """It is slow to tell, so it is asked only of a model that would win."""
        if self.request or not choice.is_robust:
            return False
        if choice.with_outliers and misfit.outliers is not None:
            return outliers.lie_together(misfit.outliers, self._rows.X)
        return not outliers.is_symmetric(misfit.details, self._rows.X)

    def _with_memory(self, misfit: Misfit, expr: Expr) -> Misfit:
        choice = misfit.details.choice
        if choice.correlated is False:
            return misfit
        memory = series.strongest_memory(misfit.details.scores(self._rows.y, misfit), self._orders)
        price = 0.0 if choice.correlated else _MEMORY_NATS + math.log(len(self._orders) or 1)
        if memory is None or memory.gain() < price:
            return misfit
        details, change = misfit.details._replace(memory=memory), price - memory.gain()
        if misfit.support not in ("real", "positive"):
            # A run of equal values would seem to be explained by the one before. Here correlation
            # saves nothing, and each constant pays for what it could gain from such errors.
            change = (
                _CHANCE_NATS * len(free_constants(expr)) * min(memory.inflation - 1, _MAX_INFLATION)
            )
        return attrs.evolve(
            misfit,
            nats=misfit.nats + change,
            name=choice.name(True),
            details=details,
        )

    def _beside_rounding(self, best: Misfit, expr: Expr) -> Misfit:
        """Or the misfit under the data's own rounding, if that explains the residual better."""
        (X, y, _), predicted = self._rows, best.details.predicted
        if self._rounding is None:
            return best
        spreads = self._rounding.spreads(expr, X, predicted)
        scores, typical = (y - predicted) / spreads, root_mean_square(spreads)
        size = root_mean_square(scores)
        is_exact = (
            size < _ROUNDING_SLACK
            and np.abs(scores).max() < _ROUNDING_PEAK
            and typical < _FINE_ROUNDING * self._sizes[1]
        )
        nats = gaussian_nats(size, len(y)) + float(np.log(spreads).sum())
        if self.request or not nats < best.nats:
            return attrs.evolve(best, is_exact=bool(is_exact))
        return Misfit(
            nats,
            np.square(typical / spreads),
            size * typical,
            is_exact=bool(is_exact),
            details=Details(_PLAIN, predicted),
        )

    def uncertainty(self, fit: Fit, misfit: Misfit, rows: int) -> Uncertainty:
        with np.errstate(all="ignore"):
            return error_bars(
                fit,
                misfit,
                self._rows,
                rows,
                self.sigma,
                checked=self.request != Request(attrs.evolve(_PLAIN, correlated=False)),
            )

    def verdict(self, expr: Expr, misfit: Misfit) -> Verdict:
        with np.errstate(all="ignore"):
            return verdict_on(expr, misfit, self._rows, known=bool(self.sigma))
