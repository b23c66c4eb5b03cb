"""Seeded properties: neither units nor the order of rows change what is found."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eqdisc
from eqdisc.expr import Var, add, call
from eqdisc.numerics import evaluate

WORK = {"time_limit": None, "max_evaluations": 20_000}
inputs = st.builds(Var, st.integers(0, 2))
coefficients = st.floats(0.5, 3).map(lambda value: round(value, 2) + 0.0037)
products = st.builds(lambda c, a, b: c * a * b, coefficients, inputs, inputs)
curves = st.builds(
    lambda name, c, a: call(name, c * a), st.sampled_from(["exp", "sin"]), coefficients, inputs
)
scales = st.lists(st.floats(-8, 8).map(lambda power: 10**power), min_size=4, max_size=4)


def form(equation):
    return set(eqdisc.Bootstrap((equation,)).terms)


@pytest.mark.parametrize(
    ("method", "terms"),
    [({}, products | curves), ({"method": "stepwise", "library": "polynomial"}, products)],
    ids=["hybrid", "sparse"],
)
@settings(max_examples=12)
@given(data=st.data(), scales=scales, seed=st.integers(0, 99))
def test_rescaling_columns_and_reordering_rows_keep_the_form(method, terms, data, scales, seed):
    rng = np.random.default_rng(seed)
    X, order = rng.uniform(0.5, 2, (150, 3)), rng.permutation(150)
    y = evaluate(add(data.draw(products), data.draw(terms)), X)
    plain = eqdisc.discover(X, y, **method, **WORK)
    assert eqdisc.discover(X[order], y[order], **method, **WORK).front == plain.front
    assert form(eqdisc.discover(X * scales[:3], y * scales[3], **method, **WORK).best) == form(
        plain.best
    )
