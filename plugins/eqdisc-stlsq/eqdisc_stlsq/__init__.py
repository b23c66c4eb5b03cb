"""pysindy's sparse optimisers, run on the reduced system."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import attrs
lazy import pysindy

import eqdisc
lazy from eqdisc.numerics import ReducedSystem

_THRESHOLDS = tuple(10 ** (-k / 3) for k in range(1, 10)) + tuple(10.0**-k for k in range(4, 10))
_RIDGES_PER_ROW = (1e-3, 1e-13)  # a strong one steadies alike columns; a weak one is exact
_MAX_GREEDY_STEPS = 40


def _fit(name: str, system: ReducedSystem, **options: Any) -> Any:

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a sweep is bound to meet settings that keep no term
        # pysindy's own refit cuts off small singular values, so ours is used in its place.
        return getattr(pysindy, name)(unbias=False, **options).fit(system.matrix, system.target)


def _refitted(system: ReducedSystem, coefficients: Any) -> eqdisc.Coefficients:
    return eqdisc.Coefficients(system.refit(coefficients.ravel() != 0))


@attrs.frozen(kw_only=True)
class _Thresholded(eqdisc.SparseRegressor):
    backend: ClassVar = "pysindy"

    threshold: float | None = eqdisc.option(
        None, "the smallest coefficient to keep; default: sweep it", kind=float, low=0
    )

    @property
    def scaled(self) -> bool:
        return self.threshold is None

    @property
    def thresholds(self) -> tuple[float, ...]:
        return _THRESHOLDS if self.threshold is None else (self.threshold,)


@attrs.frozen(kw_only=True)
class Stlsq(_Thresholded):
    """Sequentially thresholded least squares, as in SINDy."""

    alpha: float | None = eqdisc.option(
        None, "the ridge penalty; default: 0.05 with a threshold, else swept", kind=float, low=0
    )

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        swept = [ridge * system.rows for ridge in _RIDGES_PER_ROW] if self.scaled else [0.05]
        for threshold in self.thresholds:
            for alpha in swept if self.alpha is None else [self.alpha]:
                yield _refitted(
                    system, _fit("STLSQ", system, threshold=threshold, alpha=alpha).coef_
                )


@attrs.frozen(kw_only=True)
class Sr3(_Thresholded):
    """Sparse relaxed regularised regression."""

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        relaxation = 100 / system.rows if self.scaled else 1.0
        for threshold in self.thresholds:
            weight = threshold**2 / (2 * relaxation)
            fitted = _fit("SR3", system, reg_weight_lam=weight, relax_coeff_nu=relaxation)
            yield _refitted(system, fitted.coef_)


@attrs.frozen(kw_only=True)
class Ssr(eqdisc.SparseRegressor):
    """Stepwise sparse regression: drop the smallest term, again and again."""

    backend: ClassVar = "pysindy"

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        steps = _fit("SSR", system, alpha=1e-13 * system.rows, max_iter=system.matrix.shape[1] + 1)
        return (_refitted(system, coefficients) for coefficients in reversed(steps.history_))


@attrs.frozen(kw_only=True)
class Frols(eqdisc.SparseRegressor):
    """Forward regression with orthogonal least squares: add the best term, again and again."""

    backend: ClassVar = "pysindy"

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        count = min(*system.matrix.shape, _MAX_GREEDY_STEPS)
        steps = _fit("FROLS", system, alpha=1e-13 * system.rows, max_iter=count)
        return (_refitted(system, coefficients) for coefficients in steps.history_[:count])


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"stlsq": Stlsq, "sr3": Sr3, "ssr": Ssr, "frols": Frols}
