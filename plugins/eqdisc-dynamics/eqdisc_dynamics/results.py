"""From a fit to the equations that users get."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import eqdisc
from eqdisc import expr as ex
from eqdisc.numerics import Array
from eqdisc_dynamics.forcing import SMOOTH
from eqdisc_dynamics.likelihood.fit import Fit
from eqdisc_dynamics.likelihood.information import diffusion, joint_covariance
from eqdisc_dynamics.likelihood.rates import Rates
from eqdisc_dynamics.reading import MIN_POINTS
from eqdisc_dynamics.search.regimes import independence
from eqdisc_dynamics.system import SECTION, System

_STEP_SHARE = 0.05  # of the fastest time scale: the step of a random path, and its error at worst
_PROBED_NODES = 500  # at which that time scale is measured
_JUDGED_NODES = 5000  # for the verdict, whose power then hardly grows


def as_system(fit: Fit, notes: Sequence[str], origin: Mapping[str, Any]) -> System:
    record, count = fit.path.mesh.record, fit.path.mesh.record.n_states
    states, spreads = range(count), diffusion(fit.noise) if fit.noise.stochastic else ()
    targets = [eqdisc.Variable(record.rate_name(s), unit=record.rate_unit(s)) for s in states]
    targets += [
        eqdisc.Variable(f"diffusion({record.names[s]})", unit=record.rate_unit(s, 0.5))
        for s in range(len(spreads))
    ]
    noise = Rates.of(spreads)
    owners = np.append(fit.rates.owners, count + noise.owners)
    places = np.append(fit.rates.places, len(fit.constants) + noise.places)
    covariance = joint_covariance(fit) / independence(fit)
    freedom = max(fit.rows - len(covariance), 1)
    losses = [*_losses(fit), *[math.nan] * (len(targets) - record.n_measured)]
    section = {
        "holds": list(record.holds),
        "parents": list(record.parents),
        "step": _path_step(fit, spreads) if spreads else None,
        "measurement_noise": _measurement_noise(fit),
    }
    origin = {"system": True, **({"states": count} if spreads else {}), **origin}
    verdicts = [_verdict(fit, state) for state in range(record.n_measured)]
    results, all_notes = {}, (*notes, *_notes(fit))
    for k, (expr, target) in enumerate(zip((*fit.exprs, *spreads), targets, strict=True)):
        own = covariance[np.ix_(places[owners == k], places[owners == k])]
        uncertainty = eqdisc.Uncertainty(tuple(map(tuple, own.tolist())), 0.0, freedom)
        schema = eqdisc.Schema(record.variables, target)
        shared = any(slot.name for slot in ex.free_constants(expr))
        expr = expr if shared else uncertainty.rounded(expr)
        verdict = verdicts[record.shown_by[k]] if k < count else None
        if verdict is eqdisc.Verdict.WITHIN_NOISE and not ex.inputs_of(expr) and k in record.sought:
            verdict = eqdisc.Verdict.NO_RELATION
        equation = eqdisc.Equation(
            expr, schema, losses[k], uncertainty=uncertainty, verdict=verdict
        )
        results[target.name] = eqdisc.Result(
            (equation,), equation, all_notes, origin, {SECTION: section}
        )
    return System(results)


def _verdict(fit: Fit, state: int) -> eqdisc.Verdict | None:
    """On the errors with which a measured state is predicted, as for a table."""
    path, record = fit.path, fit.path.mesh.record
    if fit.exact[state]:
        return eqdisc.Verdict.EXACT
    if fit.noise.driving[state] and not fit.noise.stochastic:
        return eqdisc.Verdict.APPROXIMATE
    nodes = np.flatnonzero(path.mesh.tests[:, state])[:_JUDGED_NODES]
    if len(nodes) < MIN_POINTS:
        return None
    inputs = np.vstack([path.forecasts, path.mesh.forcing[:, -1]]).T[nodes]
    measured = path.mesh.data[nodes, state]
    errors = fit.errors[nodes, state] * fit.spreads[state] * record.sizes[state]
    return eqdisc.judge_residual(np.column_stack([inputs, nodes]), measured, measured - errors)


def _losses(fit: Fit) -> list[float]:
    """The mean squared error of each simulated state; or, if noise drives it, of its forecasts."""
    record = fit.path.mesh.record
    if fit.noise.driven:
        return np.square(fit.spreads * record.sizes[: record.n_measured]).tolist()
    errors = (fit.path.nodes.T - fit.path.mesh.data)[:, : record.n_measured]
    return np.nanmean(np.square(errors), axis=0).tolist()


def _measurement_noise(fit: Fit) -> list[float]:
    variances = fit.noise.of_measurements(fit.path)[:, : fit.path.mesh.record.n_measured]
    return np.sqrt(np.nanmean(variances, axis=0)).tolist()


def _path_step(fit: Fit, spreads: Sequence[ex.Expr]) -> float:
    record = fit.path.mesh.record
    points = np.ascontiguousarray(fit.path.at_points[:: len(record.t) // _PROBED_NODES + 1].T)

    def fastest(exprs: Sequence[ex.Expr]) -> float:
        rates = Rates.of(tuple(exprs))
        jacobians: Array = np.moveaxis(rates.at(rates.constants, points).jacobian, -1, 0)
        speeds = np.abs(np.linalg.eigvals(np.nan_to_num(jacobians, posinf=0, neginf=0))).max(axis=1)
        return float(np.quantile(speeds, 0.9))

    return min(
        _STEP_SHARE / (fastest(fit.exprs) + fastest(spreads) ** 2 + 1e-300), record.usual_step
    )


def _notes(fit: Fit) -> list[str]:
    record = fit.path.mesh.record
    names, forcing = record.names, record.names[record.n_states :]
    notes = [
        f"The equation for {names[parent]} is of second order: {names[hidden]} is its rate."
        for hidden, parent in enumerate(record.parents, start=record.n_measured)
    ]
    holds = zip(forcing, record.holds, strict=True)
    notes += [
        f"Between samples, {name} is taken as {hold}." for name, hold in holds if hold != SMOOTH
    ]
    return notes
