"""pysindy's sparse optimisers, run on the reduced system."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import attrs
lazy import numpy as np
lazy import pysindy

import eqdisc
lazy from eqdisc.numerics import ReducedSystem

# Three to a decade where noise sets the cut, and one below that, where only exact data reach.
_THRESHOLDS = tuple(10 ** (-k / 3) for k in range(1, 10)) + tuple(10.0**-k for k in range(4, 10))
_STRONG_RIDGE = 1e-3  # for each row: it steadies columns that are much alike
_WEAK_RIDGE = 1e-13  # for each row: it leaves an exact fit exact
_PYSINDY_RIDGE = 0.05  # its own default, which those who give a threshold expect
_RELAXATION = 100  # over the rows: SR3's tie to the sparse solution is then 1% of the data's pull


def _fit(name: str, system: ReducedSystem, **options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a sweep is bound to meet settings that keep no term
        # pysindy's own refit cuts off small singular values, so ours is used in its place.
        return getattr(pysindy, name)(unbias=False, **options).fit(system.matrix, system.target)


def _refitted(system: ReducedSystem, coefficients: Any) -> eqdisc.Coefficients:
    return eqdisc.Coefficients(system.refit(coefficients.ravel() != 0))


def _stepped(name: str, system: ReducedSystem, steps: int) -> list[Any]:
    """The solution at each step, the sparsest first.

    pysindy's history never has the one with every term, so that is added.
    """
    history = _fit(name, system, alpha=_WEAK_RIDGE * system.rows, max_iter=steps).history_
    return [*sorted(history, key=np.count_nonzero), np.ones(system.matrix.shape[1])]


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
        ridges = [_STRONG_RIDGE * system.rows, _WEAK_RIDGE * system.rows]
        swept = ridges if self.scaled else [_PYSINDY_RIDGE]
        for threshold in self.thresholds:
            for alpha in swept if self.alpha is None else [self.alpha]:
                yield _refitted(
                    system, _fit("STLSQ", system, threshold=threshold, alpha=alpha).coef_
                )


@attrs.frozen(kw_only=True)
class Sr3(_Thresholded):
    """Sparse relaxed regularised regression."""

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        relaxation = _RELAXATION / system.rows if self.scaled else 1.0
        for threshold in self.thresholds:
            weight = threshold**2 / (2 * relaxation)
            fitted = _fit("SR3", system, reg_weight_lam=weight, relax_coeff_nu=relaxation)
            yield _refitted(system, fitted.coef_)


@attrs.frozen(kw_only=True)
class Ssr(eqdisc.SparseRegressor):
    """Stepwise sparse regression: drop the smallest term, again and again."""

    backend: ClassVar = "pysindy"

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        steps = _stepped("SSR", system, system.matrix.shape[1] + 1)
        return (_refitted(system, coefficients) for coefficients in steps)


@attrs.frozen(kw_only=True)
class Frols(eqdisc.SparseRegressor):
    """Forward regression with orthogonal least squares: add the best term, again and again."""

    backend: ClassVar = "pysindy"

    max_steps: int = eqdisc.option(40, "the most terms that are added one at a time", low=1)

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        steps = _stepped("FROLS", system, min(*system.matrix.shape, self.max_steps))
        return (_refitted(system, coefficients) for coefficients in steps)


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"stlsq": Stlsq, "sr3": Sr3, "ssr": Ssr, "frols": Frols}
