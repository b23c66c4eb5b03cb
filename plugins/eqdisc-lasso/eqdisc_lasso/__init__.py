"""The lasso and ordinary least squares, on scikit-learn."""

import warnings
from collections.abc import Iterator
from typing import ClassVar

import attrs
lazy import numpy as np
lazy from sklearn import linear_model
lazy from sklearn.exceptions import ConvergenceWarning

import eqdisc
lazy from eqdisc.numerics import RESOLUTION, ReducedSystem, select_terms

_MAGNIFIED = 1e6  # lars_path stops at an absolute penalty of 1e-7, which would hide small terms
_MAX_SWEEPS = 100_000  # of coordinate descent, which is slow on columns that are much alike


@attrs.frozen(kw_only=True)
class Lasso(eqdisc.SparseRegressor):
    """The lasso: least squares with a penalty on the sum of the coefficients' sizes."""

    backend: ClassVar = "sklearn.linear_model"

    alpha: float | None = eqdisc.option(
        None, "the penalty; default: sweep it", kind=float, low=1e-300
    )

    @property
    def scaled(self) -> bool:
        return self.alpha is None

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        # scikit-learn divides the squared error by the rows that it is given.
        share = system.rows / len(system.target)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # LARS says so on dropping a twin
            if self.alpha is None:
                target = _MAGNIFIED * system.target
                path = (
                    linear_model.lars_path(system.matrix, target, method="lasso")[2].T / _MAGNIFIED
                )
            else:
                model = linear_model.Lasso(
                    self.alpha * share, fit_intercept=False, max_iter=_MAX_SWEEPS
                )
                path = [model.fit(system.matrix, system.target).coef_]
        return map(eqdisc.Coefficients, path)


@attrs.frozen(kw_only=True)
class LeastSquares(eqdisc.SparseRegressor):
    """Ordinary least squares on every term."""

    backend: ClassVar = "sklearn.linear_model"

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        # The default `tol` cuts off singular values that an exact fit may need.
        model = linear_model.LinearRegression(fit_intercept=False, tol=RESOLUTION)
        yield eqdisc.Coefficients(model.fit(system.matrix, system.target).coef_)


@attrs.frozen(kw_only=True)
class Stepwise(eqdisc.SparseRegressor):
    """Least squares on the best few terms, found by a beam search."""

    max_terms: int = eqdisc.option(12, "the most terms", low=1)
    beam: int = eqdisc.option(12, "sets of terms kept at each size", low=1)

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:
        columns = np.arange(system.matrix.shape[1])
        for support, _ in select_terms(system, self.max_terms, self.beam):
            yield eqdisc.Coefficients(system.refit(np.isin(columns, list(support))))


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"lasso": Lasso, "ols": LeastSquares, "stepwise": Stepwise}
