import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from eqdisc import EquationRegressor


@parametrize_with_checks([EquationRegressor(max_evaluations=300)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_and_cross_validation(plane):
    pipeline = make_pipeline(StandardScaler(), EquationRegressor())
    assert cross_val_score(pipeline, plane[["a", "b"]], plane.y, cv=3) == pytest.approx(1)


def test_in_a_grid_search(plane):
    grid = {"library": ["identity", "polynomial"]}
    search = GridSearchCV(EquationRegressor("lasso"), grid, cv=2).fit(
        plane[["a", "b"]], plane.a * plane.b
    )
    assert str(search.best_estimator_.equation_) == "a*b"
