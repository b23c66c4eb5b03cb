"""Fitting constants with no starting values: many starts, drawn at the data's own scales."""

import math
from collections.abc import Mapping

import numpy as np

from eqdisc.expr import Const, Expr, free_constants, inputs_of, named_constants, with_constants
from eqdisc.numerics.fitting import Fit, fit_constants, root_mean_square
from eqdisc.numerics.jit import Array
from eqdisc.numerics.tape import compile_tape

Bounds = Mapping[str, tuple[float, float]]

_ROWS = 400
_ELITE = 8
_SAME_FIT = 1e-7
_STARTS_PER_NONLINEAR_SLOT = 300


def fit_within(expr: Expr, X: Array, y: Array, weights: Array, bounds: Bounds, passes: int) -> Fit:
    """A fit in which each named constant that crosses a bound is fixed there."""
    while True:
        fit = fit_constants(
            expr, X, y, weights, max_passes=passes, tolerance=1e-4 if passes < 99 else 1e-14
        )
        slots = free_constants(fit.expr)
        held = [
            min(max(s.value, bounds[s.name][0]), bounds[s.name][1]) if s.name in bounds else s.value
            for s in slots
        ]
        if held == [slot.value for slot in slots]:
            return fit
        starts = zip(free_constants(expr), slots, held, strict=True)
        expr = with_constants(
            expr, [s if h == f.value else Const(h, False, s.name) for s, f, h in starts]
        )


def fit_from_anywhere(
    expr: Expr,
    X: Array,
    y: Array,
    weights: Array,
    *,
    bounds: Bounds | None = None,
    keep: frozenset[str] = frozenset(),
    effort: float = 1.0,
    seed: int = 0,
) -> Fit:
    """The best fit from the present values and from many others. Those in
    `keep` start as they are.
    """
    rng, bounds, slots = np.random.default_rng(seed), bounds or {}, free_constants(expr)
    tape = compile_tape(expr)[0]
    nonlinear = set(tape["slot"][(tape["slot"] >= 0) & ~tape["linear"]].tolist())
    drawn = [i for i, slot in enumerate(slots) if i in nonlinear and slot.name not in keep]
    rows = np.sort(rng.permutation(len(y))[:_ROWS]) if len(y) > _ROWS else slice(None)
    sample = np.asfortranarray(X[rows]), y[rows], weights[rows]
    sources = [*sample[0].T[inputs_of(expr)], sample[1]]
    given = np.array([slot.value for slot in slots])
    limits = np.array([bounds.get(slot.name, (-math.inf, math.inf)) for slot in slots]).reshape(
        -1, 2
    )

    elite: list[Fit] = []
    starts = int(effort * _STARTS_PER_NONLINEAR_SLOT * min(len(drawn), 6) ** 1.2)
    for attempt in range(starts + 1):
        values, changed = given.copy(), drawn if attempt else []
        if elite and 3 * attempt > starts and rng.random() < 0.7:  # later, vary a good fit
            values = _values(elite[rng.integers(len(elite))], slots)
            changed = rng.permutation(drawn)[: rng.integers(1, 3)].tolist()
        for i in changed:
            bounded = np.isfinite(limits[i]).all() and rng.random() < 0.5
            values[i] = rng.uniform(*limits[i]) if bounded else _draw(sources, rng)
        fit = fit_within(with_constants(expr, values.clip(*limits.T).tolist()), *sample, bounds, 30)
        if fit.rms < math.inf or not elite:
            elite = _admit(elite, fit)
        if elite[0].rms < 1e-13 * elite[0].scale and 10 * attempt > starts:
            break

    finals = [fit_within(fit.expr, *sample, bounds, 2000) for fit in elite]
    best = min(finals, key=lambda fit: fit.rms)
    close = [
        f for f in finals if f.rms <= best.rms * (1 + 10 * _SAME_FIT + 0.05 * (len(y) > _ROWS))
    ]
    if len(y) > _ROWS:
        close = [
            min(
                (fit_within(f.expr, X, y, weights, bounds, 100) for f in close[:2]),
                key=lambda f: f.rms,
            )
        ]
    return min(close, key=_strangeness)


def _values(fit: Fit, slots: list[Const]) -> Array:
    if len(fit.constants) == len(slots):
        return fit.constants.copy()
    named, unnamed = named_constants(fit.expr), (s for s in free_constants(fit.expr) if not s.name)
    return np.array([(named[slot.name] if slot.name else next(unnamed)).value for slot in slots])


def _draw(sources: list[Array], rng: np.random.Generator) -> float:
    """A plain number, or a value, a width or a rate on the scale of a column or two."""
    kind, sign = rng.random(), 1 if rng.random() < 0.7 else -1
    if kind < 0.2:
        return sign * 10 ** rng.uniform(-2, 1)
    column = sources[rng.integers(len(sources) - (rng.random() < 0.9 and len(sources) > 1))]
    first, second = column[rng.integers(len(column), size=2)].tolist()
    if kind < 0.4:
        return first if sign > 0 else -first
    size = (abs(first - second) if rng.random() < 0.6 else abs(first)) or 1.0
    if kind > 0.92:
        size *= (root_mean_square(sources[rng.integers(len(sources))]) or 1.0) ** rng.choice(
            [-1, 1]
        )
    return sign * size ** (1 if rng.random() < 0.55 else -1) * 10 ** rng.uniform(-1, 1.2)


def _strangeness(fit: Fit) -> float:
    """Among equal fits, prefer positive constants that need few digits: no aliased frequency."""
    digits = np.log1p(np.abs(fit.constants) * fit.precisions(fit.scale * 1e-3))
    return float(digits.sum() + (fit.constants < 0).sum())


def _admit(elite: list[Fit], fit: Fit) -> list[Fit]:
    if len(elite) == _ELITE and fit.rms > elite[-1].rms:
        return elite
    twins = [other for other in elite if math.isclose(other.rms, fit.rms, rel_tol=1e-4)]
    rest = [other for other in elite if other not in twins]
    return sorted([*rest, min([*twins, fit], key=_strangeness)], key=lambda f: f.rms)[:_ELITE]
