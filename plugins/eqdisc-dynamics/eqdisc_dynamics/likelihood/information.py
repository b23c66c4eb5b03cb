"""The covariance of a stochastic system's constants, in which drift and noise trade off."""

import math

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.expr import Const, Expr
from eqdisc.numerics import Array
from eqdisc_dynamics.likelihood.description import inverse
from eqdisc_dynamics.likelihood.filter import Filter
from eqdisc_dynamics.likelihood.fit import Fit
from eqdisc_dynamics.likelihood.noise import Noise
from eqdisc_dynamics.likelihood.rates import Rates

_NUDGE = 1e-5  # of a constant, to find slopes by differences
_LEAST_FREEDOM = 1.0  # noise in the measurements that matters less than one constant is held at 0


def diffusion(noise: Noise) -> tuple[Expr, ...]:
    """The standard deviation that each state gains in unit time."""
    sizes = np.sqrt(noise.driving * noise.stochastic).tolist()
    return tuple(
        Const(size, free=size > 0) * shape for size, shape in zip(sizes, noise.shapes, strict=True)
    )


def joint_covariance(fit: Fit) -> Array:
    """Of the drift's constants, and then of those of each state's `diffusion`."""
    filter = fit.filter() if fit.noise.stochastic else None
    if filter is None:
        count = sum(len(ex.free_constants(expr)) for expr in diffusion(fit.noise))
        return np.pad(fit.covariance, (0, count))
    spreads = Rates.of(diffusion(fit.noise))
    noisy = np.flatnonzero(filter.shares()[0, 1].sum(axis=0) > _LEAST_FREEDOM)
    values = np.append(spreads.constants, fit.noise.measuring[noisy])

    def outcome(values: Array) -> tuple[Array, Array]:
        measuring = fit.noise.measuring.copy()
        measuring[noisy], shapes = values[len(spreads.constants) :], spreads.written(values)
        driving = 1.0 * (fit.noise.driving > 0)
        noise = attrs.evolve(fit.noise, measuring=measuring, driving=driving, shapes=shapes)
        own = Filter.of(filter.steps, noise)
        return own.own.errors * np.sqrt(own.variances), np.log(own.variances)

    (errors, logs), tests = outcome(values), fit.path.mesh.tests
    drift = filter.of_system(fit.rates, filter.steps.slopes).columns[tests][:, :-1]
    columns = list(np.vstack([drift, np.zeros_like(drift)]).T)
    for nudge, unit in zip(_NUDGE * values, np.eye(len(values)), strict=True):
        moved, widened = outcome(values + nudge * unit)
        slopes = (errors - moved) / np.exp(logs / 2), (widened - logs) / math.sqrt(2)
        columns.append(np.concatenate([slope[tests] for slope in slopes]) / nudge)
    information = np.nan_to_num(np.array(columns) @ np.array(columns).T)
    # The fit may know its constants from a longer record than its path goes through.
    count = len(fit.constants)
    more = np.sqrt(np.diag(fit.information) / np.diag(information)[:count])
    more = np.append(more, [np.median(more) if count else 1.0] * len(spreads.constants))
    return inverse(information)[: len(more), : len(more)] / more / more[:, None]
