"""eqdisc as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from eqdisc.api.discovery import discover
from eqdisc.columns import Table
from eqdisc.numerics import Array, evaluate_columns
from eqdisc.plugin.protocols import FeatureLibrary
from eqdisc.plugin.registry import DEFAULT_METHOD
from eqdisc.search.regressor import Regressor


class EquationRegressor(RegressorMixin, BaseEstimator):
    """`discover` behind `fit` and `predict`. The parameters are those of `discover`.

    Input is checked by scikit-learn's rules: no missing values, and columns in the fitted order.
    After `fit`, `result_` has the front and `equation_` the pick.
    """

    def __init__(
        self,
        method: str | Regressor = DEFAULT_METHOD,
        *,
        library: str | FeatureLibrary | None = None,
        options: Mapping[str, Any] | None = None,
        time_limit: float | None = 10,
        max_evaluations: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        polish: bool = True,
        noise: Any = None,
    ) -> None:
        self.method = method
        self.library = library
        self.options = options
        self.time_limit = time_limit
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.polish = polish
        self.noise = noise

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> EquationRegressor:
        settings = self.get_params(deep=False) | {"n_jobs": self.n_jobs or 1}
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = self.random_state.randint(2**31)
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):
            X = dict(zip(self.feature_names_in_, X.T, strict=True))
        table = Table(X, {}, named=True) if isinstance(X, dict) else X  # headers stay as they are
        self.result_ = discover(table, y, sample_weight=sample_weight, **settings)
        self.equation_ = self.result_.best
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        unbounded = [(-np.inf, np.inf)] * X.shape[1]
        return evaluate_columns(self.equation_.expr, [*X.T], len(X), unbounded)[0]
