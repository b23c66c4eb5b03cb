import numpy as np
import pytest
from eqdisc_gplearn import OPERATORS, Gplearn
from eqdisc_gplearn.evolution import to_expr
from gplearn.genetic import SymbolicRegressor

import eqdisc
from eqdisc.numerics import evaluate
from eqdisc.testing import REGRESSOR_CHECKS


@pytest.mark.parametrize("check", REGRESSOR_CHECKS)
def test_conformance(check):
    check(Gplearn(population_size=300, generations=3))


@pytest.mark.parametrize("scale", [1, 2e-3])
def test_programs_convert_exactly_even_inside_the_guards(scale):
    X = scale * np.random.default_rng(0).normal(size=(50, 2))
    model = SymbolicRegressor(
        population_size=150,
        generations=1,
        function_set=OPERATORS,
        init_depth=(1, 3),
        random_state=0,
    )
    for program in model.fit(X, X[:, 0])._programs[-1]:
        found = evaluate(to_expr(iter(program.program), X), X)
        np.testing.assert_allclose(found, program.execute(X), rtol=1e-6, atol=1e-9)


def test_tiny_inputs_give_the_equation_that_is_scored():
    X = np.random.default_rng(0).uniform(1e-4, 3e-4, size=(100, 2))
    result = eqdisc.discover(X, X[:, 0] / X[:, 1], method="gplearn", max_evaluations=1500)
    assert str(result.best) == "x0/x1"
    assert len(result.front) > 1


@pytest.mark.parametrize(
    "given",
    [{"p_crossover": 0.9}, {"p_point_mutation": 1}, {"p_crossover": 0.8, "p_hoist_mutation": 0.2}],
)
def test_chances_that_are_not_given_make_room(plane, given):
    method = Gplearn(population_size=30, generations=2, **given)
    assert {name: method.chances[name] for name in given} == pytest.approx(given)
    assert eqdisc.discover(plane, "y", method=method).front


def test_chances_above_one_in_all_are_refused():
    with pytest.raises(eqdisc.OptionError, match="at most 1"):
        Gplearn(p_crossover=0.9, p_point_mutation=0.2)
