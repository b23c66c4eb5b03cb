"""Fitting a whole system by simulating it, a segment of the data at a time.

Every segment has its own free start. All segments, and a nudged copy for each unknown, advance
side by side as the rows of one tape, so one integration gives the residual and its Jacobian.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
from scipy.interpolate import CubicSpline

from eqdisc import expr as ex
from eqdisc.expr import Const, Expr, Var
from eqdisc.numerics import Array, digit_nats, evaluate
from eqdisc.numerics.interpreter import forward
from eqdisc.numerics.jit import kernel
from eqdisc.numerics.tape import compile_tape
from eqdisc_dynamics.series import Series

RESOLUTION = 3e-6
"""The share of a state's variation below which misfit may be the integrator's own."""
_NUDGE = 1e-7
_POOLED_POINTS = 15
_DEGREE_NATS, _SINGULAR_NATS = 1.0, 4.0
_RK4_WEIGHTS, _RK4_NODES = (1 / 6, 1 / 3, 1 / 3, 1 / 6), (0, 1, 1, 2)


@kernel
def _integrate(
    tapes: Array,
    ends: Array,
    columns: Array,
    steps: Array,
    forcing: Array,
    values: Array,
    work: Array,
    out: Array,
) -> None:
    """Classical Runge-Kutta. `columns` has states, forcing and constants, by segment and copy."""
    states, rows, segments = len(ends) - 1, columns.shape[1], steps.shape[1]
    substeps, copies = len(steps) // (len(out) - 1), rows // segments
    start, total, slope = work[0], work[1], work[2]
    for step in range(len(steps) + 1):
        for j in range(states):
            for i in range(rows):
                start[j, i] = total[j, i] = columns[j, i]
                out[(step + substeps - 1) // substeps, j, i] = columns[j, i]
        for stage in range(4 if step < len(steps) else 0):
            for j in range(forcing.shape[1]):
                for i in range(rows):
                    columns[states + j, i] = forcing[2 * step + _RK4_NODES[stage], j, i // copies]
            for j in range(states):
                forward(tapes[ends[j] : ends[j + 1]], work[0, 0], columns, 0, rows, values, True)
                for i in range(rows):
                    slope[j, i] = values[ends[j + 1] - ends[j] - 1, i]
            reach = 0.5 if stage < 2 else 1.0
            for j in range(states):
                for segment in range(segments):
                    for i in range(segment * copies, (segment + 1) * copies):
                        move = steps[step, segment] * slope[j, i]
                        total[j, i] += _RK4_WEIGHTS[stage] * move
                        columns[j, i] = total[j, i] if stage == 3 else start[j, i] + reach * move


class Fitted(NamedTuple):
    exprs: tuple[Expr, ...]
    nats: float
    """The description length of the data, given the segments."""
    misfits: Array
    """Each state's root mean squared error, as a share of its variation."""
    states: Array
    """The simulated states at every point."""
    growth: float
    """How much a typical segment magnifies an error in its start."""
    precisions: Array


@attrs.frozen(eq=False)
class Segments:
    """Arrays by point of a segment, state and segment. Short segments are
    padded, with no weight.
    """

    places: Array
    real: Array
    observed: Array
    weights: Array
    steps: Array
    forcing: Array
    sizes: Array
    """Each state's variation."""
    pooling: float

    @classmethod
    def of(
        cls, series: Series, spreads: Array, noisy: bool, length: int, substeps: int
    ) -> Segments:
        states, parts, first = series.n_states, [], 0
        for t, values in series.stretches:
            curve = CubicSpline(t, values[:, states:]) if values.shape[1] > states else None
            parts += [
                (part + first, curve)
                for part in np.array_split(np.arange(len(t)), math.ceil(len(t) / length))
            ]
            first += len(t)
        longest = max(len(part) for part, _ in parts)
        places = np.array([np.pad(part, (0, longest - len(part)), "edge") for part, _ in parts]).T
        real = np.arange(longest)[:, None] < [len(part) for part, _ in parts]
        times = np.concatenate([t for t, _ in series.stretches])[places]
        raw = np.vstack([values[:, :states] for _, values in series.stretches])
        halves = np.arange(2 * substeps * (longest - 1) + 1) / (2 * substeps)
        forcing = np.zeros((len(halves), len(series.names) - states, len(parts)))
        for s, (_, curve) in enumerate(parts):
            forcing[:, :, s] = (
                curve(np.interp(halves, np.arange(longest), times[:, s])) if curve else 0
            )
        sizes = np.where(raw.std(axis=0) > 0, raw.std(axis=0), np.abs(raw).max(axis=0) + 1e-100)
        spreads = spreads / np.exp(np.log(spreads).mean(axis=0))
        weights = (real[..., None] / spreads[places] / sizes).transpose(0, 2, 1)
        steps = np.ascontiguousarray(np.repeat(np.diff(times, axis=0) / substeps, substeps, axis=0))
        pooling = _POOLED_POINTS / (_POOLED_POINTS + len(raw)) * noisy
        return cls(
            places, real, raw[places].transpose(0, 2, 1), weights, steps, forcing, sizes, pooling
        )

    @property
    def n_inputs(self) -> int:
        return len(self.sizes) + self.forcing.shape[1]

    def simulate(
        self, program: tuple[Array, Array], constants: Array, starts: Array, nudges: Array
    ) -> Array:
        """States by point, state, segment and copy. Copy `k + 1` has unknown `k` nudged."""
        (points, states, segments), copies = self.observed.shape, len(nudges) + 1
        columns = np.zeros((states + self.forcing.shape[1] + len(constants), segments, copies))
        columns[:states], columns[len(columns) - len(constants) :] = (
            starts[..., None],
            constants[:, None, None],
        )
        unknowns = [*range(len(columns) - len(constants), len(columns)), *range(states)][
            : len(nudges)
        ]
        columns[unknowns, :, np.arange(1, copies)] += nudges[:, None]
        rows, (tapes, ends) = segments * copies, program
        out, values, work = (
            np.empty((points, states, rows)),
            np.empty((np.diff(ends).max(), rows)),
            np.empty((3, states, rows)),
        )
        _integrate(
            tapes, ends, columns.reshape(-1, rows), self.steps, self.forcing, values, work, out
        )
        return out.reshape(points, states, segments, copies)

    def fit(
        self, exprs: tuple[Expr, ...], guide: Array, passes: int, bar: float = math.inf
    ) -> Fitted | None:
        """Levenberg-Marquardt from the present constants, and from starts taken from `guide`.

        Gives up once a description of `bar` nats is out of reach. None if the system blows up.
        """
        (_, states, segments), points = self.observed.shape, int(self.real.sum())
        program, constants = compile_system(exprs, self.n_inputs)
        slots = len(constants)
        trial = np.concatenate([constants, guide[self.places[0]].ravel()])
        nudges = _NUDGE * np.concatenate([np.abs(constants) + 1e-30, self.sizes])
        structure = sum(form_nats(expr, self.n_inputs) for expr in exprs)
        own = np.column_stack(
            [
                np.tile(np.arange(slots), (segments, 1)),
                slots + np.arange(segments * states).reshape(segments, states),
            ]
        )
        best, damping, misfit = None, 1e-6, math.inf
        for turn in range(passes):
            paths = self.simulate(
                program, trial[:slots], trial[slots:].reshape(segments, states).T, nudges
            )
            residual = self.weights * (self.observed - paths[..., 0])
            variances = np.square(residual).sum(axis=(0, 2)) / points + RESOLUTION**2
            # On few points, one state's noise is judged partly by the others'.
            variances += self.pooling * (variances.mean() - variances)
            slopes = (paths[..., 1:] - paths[..., :1]) / nudges
            new = 0.5 * points * float(np.log(variances).sum())
            if new < misfit and np.isfinite(slopes).all():
                scaled = (
                    np.concatenate([slopes * self.weights[..., None], residual[..., None]], axis=3)
                    / np.sqrt(variances)[:, None, None]
                )
                by_segment = scaled.transpose(2, 0, 1, 3).reshape(segments, -1, len(nudges) + 1)
                grams = by_segment.transpose(0, 2, 1) @ by_segment
                normal, gradient = np.zeros((len(trial), len(trial))), np.zeros(len(trial))
                np.add.at(normal, (own[:, :, None], own[:, None, :]), grams[:, :-1, :-1])
                np.add.at(gradient, own, grams[:, :-1, -1])
                best, misfit, damping = (
                    (trial, variances, paths, slopes, np.diag(normal)),
                    new,
                    damping / 10,
                )
            elif best is None:
                return None
            else:
                damping = max(damping * 50, 1e-5)
            norms = np.sqrt(best[4]) + 1e-150
            try:
                step = (
                    np.linalg.solve(
                        normal / norms / norms[:, None] + max(damping, 1e-13) * np.eye(len(norms)),
                        gradient / norms,
                    )
                    / norms
                )
            except np.linalg.LinAlgError:
                break
            gain = 0.5 * float(step @ gradient)
            hopeless = (
                turn > 1 and gain < 0.1 * points and misfit + structure + slots - 3 * gain > bar
            )
            if not gain > 0.1 or hopeless:
                break
            trial = best[0] + step
        assert best is not None
        unknowns, variances, paths, slopes, information = best
        precisions = np.sqrt(information[:slots])
        # Constants that trade off are cheaper together, each given those before it, than apart.
        chained = precisions * _unshared(normal, slots)
        each = sum(digit_nats(unknowns[:slots], own) for own in (precisions, chained)) / 2
        digits = float(np.maximum(each, 0.5 * math.log(points)).sum())  # no slight term is cheap
        supply = iter(unknowns[:slots].tolist())
        simulated = np.empty_like(guide)
        simulated[self.places[self.real]] = paths[..., 0].transpose(0, 2, 1)[self.real]
        magnified = np.abs(slopes[..., slots:] * self.sizes / self.sizes[:, None, None]).max(
            axis=(0, 1, 3)
        )
        fitted = tuple(ex.with_constants(expr, supply) for expr in exprs)
        return Fitted(
            fitted,
            misfit + structure + digits,
            np.sqrt(variances),
            simulated,
            float(np.median(magnified)),
            precisions,
        )

    def responses(
        self, fitted: Fitted, states: Sequence[int], bodies: Sequence[Expr]
    ) -> tuple[Array, Array] | None:
        """How the residual answers to a little of each body in its state's rate, and the residual.

        Both are weighted, and rid of what the segments' starts could explain.
        """
        rates = [[_frozen(expr)] for expr in fitted.exprs]
        for j, (state, body) in enumerate(zip(states, bodies, strict=True)):
            rates[state].append(Var(self.n_inputs + j) * _frozen(body))
        program, _ = compile_system(tuple(ex.add(*parts) for parts in rates), self.n_inputs)
        given = np.broadcast_to(np.abs(self.forcing).max(axis=(0, 2)), (1, self.forcing.shape[1]))
        points = np.hstack([fitted.states, given.repeat(len(fitted.states), axis=0)])
        peaks = np.array([np.abs(evaluate(body, points)).max() for body in bodies])
        usable = (peaks > 0) & np.isfinite(peaks)
        reach = self.sizes[list(states)] / self.steps.sum(axis=0).max() / np.where(usable, peaks, 1)
        nudges = _NUDGE * np.concatenate([reach, self.sizes])
        starts = fitted.states[self.places[0]].T
        paths = self.simulate(program, np.zeros(len(bodies)), starts, nudges)
        slopes = (paths[..., 1:] - paths[..., :1]) / nudges
        stacked = np.concatenate([slopes, (self.observed - paths[..., 0])[..., None]], axis=3)
        stacked *= (self.weights / fitted.misfits[:, None])[..., None]
        by_segment = stacked.transpose(2, 0, 1, 3).reshape(starts.shape[1], -1, len(nudges) + 1)
        if not np.isfinite(by_segment[..., len(bodies) :]).all():
            return None
        basis = np.linalg.qr(by_segment[..., len(bodies) : -1])[0]
        left = by_segment - basis @ (basis.transpose(0, 2, 1) @ by_segment)
        left = left.reshape(-1, len(nudges) + 1)
        return left[:, : len(bodies)], left[:, -1]

    def stays_bounded(self, fitted: Fitted) -> bool:
        """Whether it does so from each segment's fitted start, and from its measured one."""
        program, constants = compile_system(fitted.exprs, self.n_inputs)
        return all(
            (np.abs(paths[..., 0] - self.observed) < 100 * self.sizes[:, None]).all()
            for starts in (fitted.states[self.places[0]].T, self.observed[0])
            for paths in [self.simulate(program, constants, starts, np.zeros(0))]
        )


def _unshared(normal: Array, slots: int) -> Array:
    """The share of each constant's effect that the starts and the earlier constants lack."""
    order = np.roll(np.arange(len(normal)), -slots)
    norms = np.sqrt(np.diag(normal)) + 1e-150
    correlation = np.nan_to_num(normal / norms / norms[:, None])[np.ix_(order, order)]
    try:
        factor = np.linalg.cholesky(correlation + 1e-10 * np.eye(len(order)))
    except np.linalg.LinAlgError:
        return np.ones(slots)
    return np.diag(factor)[len(order) - slots :]


def form_nats(expr: Expr, inputs: int) -> float:
    """A rate's description, but for its digits.

    Terms above the second degree cost more, as do powers that are singular at 0. One run seldom
    tells them from tamer ones, and they are what fails from another start.
    """
    steepness = sum(max(_degree(term) - 2, 0) for term in ex.terms(expr))
    exponents = [ex.split_power(node) for node in ex.walk(expr)]
    singular = sum(isinstance(x, Var) and (p.value < 0 or not ex.is_whole(p)) for x, p in exponents)
    return ex.structure_nats(expr, inputs) + _DEGREE_NATS * steepness + _SINGULAR_NATS * singular


def _degree(expr: Expr) -> float:
    if not isinstance(expr, ex.Call):
        return float(isinstance(expr, Var))
    base, exponent = ex.split_power(expr)
    if base is not expr:
        return abs(exponent.value) * _degree(base)
    return (sum if expr.operator == "mul" else max)(map(_degree, expr.args))


def _frozen(expr: Expr) -> Expr:
    return ex.map_leaves(expr, lambda leaf: Const(leaf.value) if isinstance(leaf, Const) else leaf)


def compile_system(exprs: tuple[Expr, ...], inputs: int) -> tuple[tuple[Array, Array], Array]:
    """The tapes end to end, with each free constant read as a further input; and their values."""
    constants = [slot.value for expr in exprs for slot in ex.free_constants(expr)]
    places = iter(range(inputs, inputs + len(constants)))

    def as_input(leaf: Expr) -> Expr:
        return Var(next(places)) if isinstance(leaf, Const) and leaf.free else leaf

    tapes = [compile_tape(ex.map_leaves(expr, as_input, normalise=False))[0] for expr in exprs]
    return (
        np.concatenate(tapes, dtype=tapes[0].dtype),
        np.cumsum([0, *map(len, tapes)]),
    ), np.array(constants)
