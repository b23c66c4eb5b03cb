"""Fixtures shared by the host's tests and the plugins'."""

import os
import shutil

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from eqdisc.expr import OPERATORS, Const, Var, call, walk

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def plane():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "c"])
    return frame.assign(y=2 * frame.a - 3 * frame.b)


@pytest.fixture
def worked_example():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    return X, X[:, 0] ** 2 - 0.5 * X[:, 1] ** 2 + np.sin(0.5 * X[:, 0] * X[:, 1])


@pytest.fixture
def halved_example(worked_example):
    X, y = worked_example
    return pd.DataFrame({"x0": X[:, 0], "x1h": X[:, 1] / 2, "y": y})


@pytest.fixture(scope="session")
def random_exprs():
    """A function that gives seeded formulas, each defined and tame on the rows of `X`."""
    from eqdisc.numerics import evaluate

    def draw(rng, inputs, size):
        if size <= 1:
            if rng.random() < 0.7:
                return Var(rng.integers(inputs))
            exact = Const(rng.choice([-1, 2, 0.5, 1 / 3, np.pi, 0.25 / np.pi]))
            return exact if rng.random() < 0.5 else Const(rng.uniform(-3, 3), free=True)
        name = rng.choice(
            [*sorted(OPERATORS.keys() - {"select"}), *["add", "mul"] * 8, *["power"] * 5]
        )
        if name == "power":
            return draw(rng, inputs, size - 1) ** float(rng.choice([-2, -1, -0.5, 0.5, 2, 3, 0.37]))
        arity = OPERATORS[name].arity or 2
        return call(name, *(draw(rng, inputs, rng.integers(1, size)) for _ in range(arity)))

    def formulas(X, count, seed=0):
        rng, found = np.random.default_rng(seed), []
        while len(found) < count:
            expr = draw(rng, X.shape[1], 6)
            parts = np.abs([evaluate(node, X) for node in walk(expr)])
            if len(parts) > 3 and parts.max() < 50 and parts.min() > 1e-3:
                found.append(expr)
        return found

    return formulas


@pytest.fixture
def tool():
    """Finds a compiler. Without it the test is skipped, except in CI."""

    def find(name):
        if not (path := shutil.which(os.environ.get(f"EQDISC_{name.upper()}", name))):
            missing = pytest.fail if os.environ.get("EQDISC_REQUIRE_TOOLS") else pytest.skip
            missing(f"{name} is not installed")
        return path

    return find
