"""How the size of the noise that drives each state depends on the states and the forcing."""

import itertools
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.expr import ONE, Expr, Var, call
from eqdisc.numerics import Array, evaluate, fit_constants
from eqdisc_dynamics.likelihood.description import form_nats
from eqdisc_dynamics.likelihood.fit import Fit
from eqdisc_dynamics.search.regimes import with_noise_near

_ROUNDS = 2  # the noise that is found in each step depends on the shape that was assumed
_REWEIGHTINGS = 5
_RIVALS = 2  # shapes for each state that get a full fit
_DIGIT_NATS = 4.0


def with_likeliest_shapes(fit: Fit, allowed: Callable[[Expr], bool]) -> Fit:
    """The fit, with whichever shape of its driving noise describes the record most briefly."""
    for _ in range(_ROUNDS):
        before = fit
        for state in np.flatnonzero(fit.noise.driving).tolist():
            rivals = [_reshaped(fit, state, *found) for found in _shapes(fit, state, allowed)]
            fit = min(fit, *filter(None, rivals), fit, key=Fit.nats)
        if fit is before:
            break
    return fit


def _reshaped(fit: Fit, state: int, shape: Expr, variance: float) -> Fit | None:
    shapes, driving = list(fit.noise.shapes), fit.noise.driving.copy()
    shapes[state], driving[state] = shape, variance
    return with_noise_near(fit, attrs.evolve(fit.noise, shapes=tuple(shapes), driving=driving))


def _shapes(fit: Fit, state: int, allowed: Callable[[Expr], bool]) -> list[tuple[Expr, float]]:
    """The shapes, with their variances, that best suit the noise that was found in each step."""
    if (filter := fit.filter()) is None:
        return []
    found, expected = filter.shares()[1, :, :, state]
    used, path, present = expected > 0, fit.path, fit.noise.shapes[state]
    points = np.asfortranarray(np.vstack([path.starts, path.mesh.forcing[:, 0]]).T[used])
    weights = expected[used]
    variances = fit.noise.driving[state] * np.square(evaluate(present, points))
    squares = np.nan_to_num(variances * found[used] / weights)
    ranked = []
    for form in itertools.filterfalse(lambda form: not allowed(form), _forms(points, state)):
        nats, shape, variance = _fitted(form, points, squares, weights)
        nats += _DIGIT_NATS * len(ex.free_constants(shape))
        nats += (shape != ONE) * form_nats(shape, points.shape[1])
        if np.isfinite(nats):
            ranked.append((nats, shape, variance))
    ranked.sort(key=lambda entry: entry[0])
    if not ranked or ranked[0][1] == present == ONE:
        return []
    return [(shape, variance) for _, shape, variance in ranked[:_RIVALS]]


def _forms(points: Array, state: int) -> Iterator[Expr]:
    """Each starts nearly level, if it can."""
    yield ONE
    inputs = [Var(i) for i, column in enumerate(points.T) if np.ptp(column) > 0]
    for x in inputs:
        values = points[:, x.index]
        slight = 0.1 / float(np.abs(values).max())
        yield from (call("abs", x) if values.min() < 0 else x, 1 + slight * x)
        yield from (call("sqrt", 1 + slight * x), call("sqrt", 1 + slight**2 * x**2))
        yield from (1 + slight**2 * x**2, call("exp", slight * x))
        yield call("sqrt", 1 + slight * x + slight**2 * x**2)
        if values.min() > 0:
            yield from (call("sqrt", x), ex.power(x, ex.Const(0.75, free=True)))
            yield call("sqrt", x * (1 - slight * x))
        if x.index != state:
            yield from (x * Var(state), call("sqrt", x * Var(state)))


def _fitted(form: Expr, points: Array, squares: Array, weights: Array) -> tuple[float, Expr, float]:
    """The misfit, shape and variance under which `squares` are likeliest: a gamma regression."""
    for last in (*[False] * (_REWEIGHTINGS * bool(ex.free_constants(form))), True):
        shapes = np.square(evaluate(form, points))
        variance = float(weights @ (squares / shapes) / weights.sum())
        if not 0 < variance < np.inf:
            return np.inf, form, variance
        if not last:
            model = ex.Call(
                "mul", (ex.Const(variance, free=True), ex.Call("pow", (form, ex.Const(2))))
            )
            fit = fit_constants(model, points, squares, weights / np.square(shapes), max_passes=4)
            form = ex.with_constants(form, fit.constants[1:].tolist())
    return 0.5 * float(weights @ np.log(variance * shapes)), form, variance
