"""Whether noise drives a system, and what its errors say about it."""

import math

import attrs
import numpy as np
from scipy import special

from eqdisc.expr import ONE
from eqdisc.numerics import Array
from eqdisc_dynamics.likelihood.fit import Fit, fit_system
from eqdisc_dynamics.likelihood.noise import RESOLUTION, Noise
from eqdisc_dynamics.likelihood.variances import likeliest_noise

_REVIVED_SHARE = 0.1  # of the errors' variance, from which each kind of noise is sought afresh
_LEAST_FREEDOM = 1.0  # a driving noise that bends the path less than one constant would is none
_LAGS = 5
_CHANCE = 1e-4  # that errors with no memory seem to have one
_SMOOTH = 0.5  # errors that are more alike than this from step to step are a misfit, not noise
_LEAST_NOISE = 30 * RESOLUTION  # rough errors below this are a solver's
_FINE = 0.01  # of the variation: smooth errors below this are a solver's, or a near miss
_LEAST_INDEPENDENCE = 0.15  # so that an exact system still beats a near miss that is shorter


def autocorrelations(fit: Fit) -> tuple[Array, Array]:
    """Of each measured state's errors, by lag; and the count of pairs behind each."""
    mesh = fit.path.mesh
    sums, counts = np.zeros((2, _LAGS, mesh.record.n_measured))
    for state in np.flatnonzero(~fit.exact):
        tests = mesh.tests[:, state]
        errors, stretch = fit.errors[tests, state], np.cumsum(mesh.restarts)[tests]
        for lag in range(1, _LAGS + 1):
            pairs = (errors[lag:] * errors[:-lag])[stretch[lag:] == stretch[:-lag]]
            # The spread of the products, not 1, so that noise of changing size does not mislead.
            counts[lag - 1, state] = len(pairs) ** 2 / max(pairs @ pairs, len(pairs), 1)
            sums[lag - 1, state] = pairs.sum() / max(len(pairs), 1)
    return sums, counts


def has_memory(fit: Fit) -> Array:
    """For each measured state, whether its errors foretell the next ones (the Box-Pierce test)."""
    correlations, counts = autocorrelations(fit)
    chance = special.chdtrc(_LAGS, (counts * np.square(correlations)).sum(axis=0))
    return (chance < _CHANCE) | (correlations[0] > _SMOOTH)


def looks_stochastic(fit: Fit) -> bool:
    """Whether what drives it is as rough as noise. The error of a wrong formula is smooth."""
    rough = autocorrelations(fit)[0][0] < _SMOOTH
    return fit.noise.driven and bool(rough.all()) and fit.spreads.max() > _LEAST_NOISE


def leaves_noise(fit: Fit) -> bool:
    return fit.noise.driven == fit.noise.stochastic and not has_memory(fit).any()


def independence(fit: Fit) -> float:
    """The share of its errors that count as independent."""
    likeness = autocorrelations(fit)[0][0].max(where=fit.spreads < _FINE, initial=0.0)
    return max((1 - likeness) / (1 + likeness), _LEAST_INDEPENDENCE) if likeness > _SMOOTH else 1.0


def in_likeliest_regime(fit: Fit, may_be_driven: bool = True, may_be_calm: bool = True) -> Fit:
    """The same form with the noise that suits it best, driving the system or not."""
    fits = [fit] * (may_be_driven if fit.noise.driven else may_be_calm)
    if may_be_driven and not fit.exact.all() and (driven := _driven(fit)):
        fits += [driven] * (driven.noise.driven or may_be_calm)
    if may_be_calm:
        lead = min(fits, key=Fit.nats, default=fit)
        fits += filter(None, [calm(lead, lead.nats() - lead.size_nats / 2 if fits else math.inf)])
    return min(fits, key=Fit.nats, default=fit)


def calm(fit: Fit, bar: float = math.inf) -> Fit | None:
    """The same form with no noise that drives it, if its misfit can get under `bar`."""
    found: Fit | None = fit
    if fit.noise.driven:
        noise, count = fit.noise, len(fit.noise.driving)
        measuring = np.maximum(noise.measuring, _usual_variances(fit) / _growth(fit))
        quiet = Noise(measuring, noise.floors, np.zeros(count), (ONE,) * count)
        found = fit_system(fit.exprs, attrs.evolve(fit.path, doubts=None), quiet, bar)
    return found and (with_noise_near(found, found.noise) or found)


def with_noise_near(fit: Fit, noise: Noise) -> Fit | None:
    """The same form, refitted with the likeliest noise near this one."""
    if (own := fit.filter()) is None:
        return None
    found = likeliest_noise(own.steps, noise)
    noise = found.noise
    if noise.driven:
        matters = found.shares()[1, 1].sum(axis=0) > _LEAST_FREEDOM
        noise = attrs.evolve(noise, driving=noise.driving * matters)
        noise = attrs.evolve(noise, stochastic=noise.stochastic and noise.driven)
    return fit_system(fit.exprs, fit.path, noise)


def _driven(fit: Fit) -> Fit | None:
    record, noise, least = fit.path.mesh.record, fit.noise, _REVIVED_SHARE * _usual_variances(fit)
    is_level = np.array([shape == ONE for shape in noise.shapes])
    revived = attrs.evolve(
        noise,
        measuring=np.maximum(noise.measuring, least / _growth(fit)),
        driving=np.maximum(noise.driving, is_level * least / record.usual_step),
    )
    return with_noise_near(fit, revived)


def _usual_variances(fit: Fit) -> Array:
    record = fit.path.mesh.record
    return np.square(fit.spreads[record.shown_by] * record.sizes)


def _growth(fit: Fit) -> Array:
    """The usual factor by which the variance of a measurement exceeds that of a 0."""
    return np.exp(np.log1p(np.square(fit.path.nodes.T / fit.noise.floors)).mean(axis=0))
