"""The lasso and ordinary least squares, on scikit-learn."""

import warnings
from collections.abc import Iterator
from typing import ClassVar

import attrs
lazy import numpy as np
lazy from sklearn import linear_model
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LinearRegression

import eqdisc
lazy from eqdisc.numerics import ReducedSystem

_MAGNIFIED = 1e6  # lars_path stops at an absolute penalty of 1e-7, which would hide small terms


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
                    self.alpha * share, fit_intercept=False, max_iter=100_000
                )
                path = [model.fit(system.matrix, system.target).coef_]
        return map(eqdisc.Coefficients, path)


@attrs.frozen(kw_only=True)
class LeastSquares(eqdisc.SparseRegressor):
    """Ordinary least squares on every term."""

    backend: ClassVar = "sklearn.linear_model"

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:

        model = LinearRegression(fit_intercept=False)
        if "tol" in model.get_params():  # from 1.9 on, small singular values are cut off at `tol`
            model.set_params(tol=1e-13)
        yield eqdisc.Coefficients(model.fit(system.matrix, system.target).coef_)


@attrs.frozen(kw_only=True)
class Stepwise(eqdisc.SparseRegressor):
    """Least squares on the best few terms, found by a beam search."""

    max_terms: int = eqdisc.option(12, "the most terms", low=1)
    beam: int = eqdisc.option(12, "sets of terms kept at each size", low=1)

    def path(self, system: ReducedSystem) -> Iterator[eqdisc.Coefficients]:

        matrix, width = system.matrix, system.matrix.shape[1]
        norms, supports = np.square(matrix).sum(axis=0), [frozenset[int]()]
        for _ in range(min(self.max_terms, *matrix.shape)):
            errors = {}
            for support in supports:
                basis = np.linalg.qr(matrix[:, sorted(support)])[0]
                left, residual = (a - basis @ (basis.T @ a) for a in (matrix, system.target))
                novelty = np.square(left).sum(axis=0)
                gains = np.square(residual @ left) / np.where(
                    novelty > 1e-20 * norms, novelty, np.inf
                )
                for j in np.argsort(-gains, kind="stable")[: self.beam].tolist():
                    if gains[j] > 0:
                        errors[support | {j}] = np.square(
                            residual - left[:, j] * (residual @ left[:, j]) / novelty[j]
                        ).sum()
            supports = sorted(errors, key=errors.__getitem__)[: self.beam]
            for support in supports:
                yield eqdisc.Coefficients(system.refit(np.isin(np.arange(width), list(support))))
            if not supports or errors[supports[0]] < 1e-24 * (system.target @ system.target):
                return


@eqdisc.hookimpl
def eqdisc_regressors() -> dict[str, type]:
    return {"lasso": Lasso, "ols": LeastSquares, "stepwise": Stepwise}
