"""Moving a fit's constants as little as it takes to obey the constraints.

This is sequential quadratic programming. Each step takes the fit's own quadratic model of the
error, and the constraints as linear in the constants at the places where they are tightest.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import nnls

from eqdisc.expr import Const, Expr, Var, map_leaves, with_constants
from eqdisc.numerics import RESOLUTION, Array, Fit, evaluate
from eqdisc_knowledge.constraints import Constraint

MAX_CONSTANTS = 60
"""With more, a step would take longer than the search; such a formula is only checked."""
_STEPS = 12  # the constraints are met in two or three, unless they cannot be
_HALVINGS = 4  # of a step that leaves the formula's domain
_TIGHTEST, _SPREAD = (
    24,
    40,
)  # places of a constraint that a step heeds: its worst, and from all over
_NUDGE = 1e-6  # of a constant, for a slope by central differences
_RIDGE = 1e-10  # of each constant's curvature, for those that the data do not tell apart
# A fit stays this far inside, so that it obeys between the places too, and once it is rounded.
_CLEARANCE_ERRORS, _MOST_CLEARANCE = 0.05, 1e-3  # in standard errors, and as a share of the target
_SETTLED = 0.01  # a step's size in chi-squared, below which the fit is done
_FEASIBLE = 1e-10  # the least last residual of a solvable least-distance problem


def constrained(constraints: Sequence[Constraint], fit: Fit, measure: Callable[[Expr], Fit]) -> Fit:
    """The best fit near `fit` that obeys; or `fit` itself, if it obeys or none is found."""
    if not 0 < len(fit.constants) <= MAX_CONSTANTS or all(c.holds(fit.expr) for c in constraints):
        return fit
    best, now, heeded = None, fit, [np.zeros(0, int)] * len(constraints)
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            placed = [constraint.placed_for(now.expr) for constraint in constraints]
            heeded = [_tight(c, now.expr, own) for c, own in zip(placed, heeded, strict=True)]
            step = _step(now, [c.at(own) for c, own in zip(placed, heeded, strict=True)])
            if step is None or not (moved := _moved(now, step, measure)):
                break
            size, now = step @ now.information @ step * (now.scale / _noise(now)) ** 2, moved
            if all(constraint.holds(now.expr) for constraint in constraints):
                if best and now.rms > best.rms:
                    break
                best = now
                if size < _SETTLED:
                    break
    return best or fit


def _noise(fit: Fit) -> float:
    return fit.rms + RESOLUTION * fit.scale


def _tight(constraint: Constraint, expr: Expr, before: Array) -> Array:
    """The places to heed. Those of earlier steps stay, or the fit would swing between them."""
    margins = constraint.margins(expr)
    spread = np.arange(0, len(margins), len(margins) // _SPREAD + 1)
    places = np.unique(np.concatenate([before, np.argsort(margins)[:_TIGHTEST], spread]))
    return places if constraint.kind == "at" else places[~np.isnan(margins[places])]


def _moved(fit: Fit, step: Array, measure: Callable[[Expr], Fit]) -> Fit | None:
    for halving in range(_HALVINGS):
        values = fit.constants + step / 2**halving
        if (moved := measure(with_constants(fit.expr, values.tolist()))).rms < np.inf:
            return moved
    return None


def _step(fit: Fit, constraints: Sequence[Constraint]) -> Array | None:
    """The change of the constants with the least error, among those that meet the constraints."""
    norms = np.sqrt(np.diag(fit.information))
    norms = np.where(norms > 0, norms, 1 / (np.abs(fit.constants) + _NUDGE))
    spectrum, axes = np.linalg.eigh(np.nan_to_num(fit.information / norms / norms[:, None]))
    # In these coordinates the error is the squared distance from the free step.
    whitening = axes / np.sqrt(np.abs(spectrum) + _RIDGE) / norms[:, None]
    free = whitening.T @ fit.gradient
    normals, needs = [], []
    for constraint in constraints:
        margins, slopes = _linearised(constraint, fit)
        slopes = slopes @ whitening
        if constraint.kind == "at":
            normals += [slopes, -slopes]
            needs += [-margins - constraint.tolerance / 10, margins - constraint.tolerance / 10]
            continue
        errors = np.linalg.norm(slopes, axis=1) * _noise(fit) / fit.scale
        clearance = np.minimum(_CLEARANCE_ERRORS * errors, _MOST_CLEARANCE * fit.scale)
        normals.append(slopes)
        needs.append(clearance - margins - constraint.tolerance / 2)
    normal = np.vstack(normals)
    shift = _least_distance(normal, np.concatenate(needs) - normal @ free)
    return None if shift is None else whitening @ (free + shift)


def _linearised(constraint: Constraint, fit: Fit) -> tuple[Array, Array]:
    """The margin at each place, and its slope in each constant."""
    (terms, places, inputs), count = constraint.points.shape, len(fit.constants)
    nudges = _NUDGE * np.where(fit.constants == 0, 1, np.abs(fit.constants))
    constants = fit.constants + np.vstack([np.zeros(count), np.diag(nudges), -np.diag(nudges)])
    points = np.tile(constraint.points.reshape(-1, inputs), (len(constants), 1))
    X = np.hstack([points, np.repeat(constants, terms * places, axis=0)])
    values = evaluate(_with_constants_as_inputs(fit.expr, count, inputs), X)
    sums = np.asarray(constraint.stencil) @ values.reshape(len(constants), terms, places)
    changes = sums[1 : count + 1] - sums[count + 1 :]
    # Where a constant has no effect, as on the bend of a line, what is left is rounding error.
    sizes = np.abs(values[: terms * places]).reshape(terms, places).max(axis=0)
    changes = np.where(np.abs(changes) > RESOLUTION / 10 * sizes, changes, 0)
    return sums[0] - constraint.floor, changes.T / (2 * nudges)


def _with_constants_as_inputs(expr: Expr, count: int, inputs: int) -> Expr:
    def swapped(leaf: Expr) -> Expr:
        return Var(inputs + int(leaf.value)) if isinstance(leaf, Const) and leaf.free else leaf

    return map_leaves(with_constants(expr, range(count)), swapped, normalise=False)


def _least_distance(normals: Array, needs: Array) -> Array | None:
    """The shortest `x` with `normals @ x >= needs`, or None if there is none.

    By way of non-negative least squares, as in Lawson and Hanson (1974).
    """
    lengths = np.linalg.norm(normals, axis=1)
    is_movable = np.isfinite(needs / lengths) & np.isfinite(lengths)
    if not (needs[~is_movable] <= 0).all() or not is_movable.any():
        return None
    system = np.column_stack([normals, needs])[is_movable] / lengths[is_movable, None]
    if (unit := system[:, -1].max()) <= 0:
        return np.zeros(normals.shape[1])
    system[:, -1] /= unit
    target = np.eye(system.shape[1])[-1]
    try:
        residual = system.T @ nnls(system.T, target)[0] - target
    except RuntimeError:  # it did not converge
        return None
    return -unit * residual[:-1] / residual[-1] if abs(residual[-1]) > _FEASIBLE else None
