"""The kit must fail a plugin that is broken on purpose, and pass the same one mended."""

import time
from typing import ClassVar

import attrs
import numpy as np
import pytest

import eqdisc
from eqdisc import testing
from eqdisc.expr import Printer, Var


@attrs.frozen
class Plane:
    """Least squares on two inputs."""

    supports: ClassVar = {eqdisc.Capability.WEIGHTS}
    fault: str = eqdisc.option("", "what it gets wrong")

    def propose(self, problem, run):
        X, y, weights = problem.sample(1000)
        roots = np.ones(len(y)) if self.fault == "weights" else np.sqrt(weights)
        a, b = np.linalg.lstsq(X * roots[:, None], y * roots)[0].tolist()
        jitter = np.random.default_rng(None if self.fault == "seed" else run.seed).normal(0, 1e-3)
        yield eqdisc.Proposal((a + jitter) * Var(0) + b * Var(1))
        if self.fault == "sleeps":
            time.sleep(6)
        while self.fault == "never ends":
            yield eqdisc.Proposal(a * Var(0))


@pytest.mark.parametrize("check", testing.REGRESSOR_CHECKS)
def test_a_sound_regressor_passes(check):
    check(Plane())


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("weights", testing.check_regressor_honours_or_refuses_weights),
        ("seed", testing.check_regressor_repeats_with_a_seed),
        ("sleeps", testing.check_regressor_stops_on_time),
        ("never ends", testing.check_regressor_stops_on_time),
    ],
)
def test_a_broken_regressor_fails(fault, check):
    assert check in testing.REGRESSOR_CHECKS
    with pytest.raises(AssertionError):
        check(Plane(fault))


def test_a_renderer_that_drops_brackets_fails():
    class Flat(Printer):
        def group(self, text):
            return text

    @attrs.frozen
    class Careless:
        def render(self, model):
            return Flat(model.schema.names).print(model.equations[0].numeric)

    with pytest.raises(AssertionError, match="brackets"):
        testing.check_renderer_keeps_brackets(Careless())


def test_a_noise_model_that_ignores_the_rows_weights_fails():
    @attrs.frozen
    class Careless:
        def misfit(self, y, predicted, weights):
            return eqdisc.Misfit(float(np.sum((y - predicted) ** 2)), np.ones(len(y)))

    with pytest.raises(AssertionError, match="rows' own"):
        testing.check_noise_model_leads_a_fit(Careless())


def test_a_misspelt_capability_is_refused(plane):
    class Misspelt(Plane):
        supports: ClassVar = {"wieghts"}

    with pytest.raises(eqdisc.PluginError, match="Did you mean 'weights'"):
        eqdisc.discover(plane, "y", method=Misspelt())
