"""Fitting constants with no starting values: many starts, drawn at the data's own scales."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from eqdisc.expr import Const, Expr, free_constants, inputs_of, named_constants, with_constants
from eqdisc.numerics.fitting import Fit, fit_constants, root_mean_square
from eqdisc.numerics.jit import Array
from eqdisc.numerics.tape import compile_tape

type Bounds = Mapping[str, tuple[float, float]]

# The effort below is the least at which NIST's nonlinear regression sets were solved on every seed.
_ROWS = 400  # on which starts are tried
_STARTS_PER_NONLINEAR_SLOT = 300
_CROWDING, _MOST_SLOTS = 1.2, 6  # starts grow as this power of the slots, up to so many
_ROUGH, _FINE = (30, 1e-4), (2000, 1e-14)  # the passes and tolerance of a start, and of a finalist
_ELITE = 8  # distinct fits that are kept, varied and finished
_FRESH_SHARE = 1 / 3  # of the starts, before good fits are varied too
_VARIED_SHARE = 0.7  # of the later starts
_SURE_SHARE = 0.1  # of the starts, after which an exact fit is taken to be the plainest one
_EXACT = 1e-13  # a residual, as a share of the target
_SAME_START, _SAME_FIT, _SAME_ON_A_SAMPLE = 1e-4, 1e-6, 0.05  # relative differences of residuals
# How often a draw is a plain number, a column's value, a width or rate, or one in mixed units.
_KINDS = np.cumsum([0.2, 0.2, 0.52, 0.08])
_PLAIN_DECADES, _SCALED_DECADES = (-2, 1), (-1, 1.2)
_POSITIVE_SHARE = 0.7  # people mostly write formulas so that their constants are positive
_INPUT_SHARE = 0.9  # of scales that come from an input for sure, and not perhaps from the target
_GAP_SHARE = 0.6  # of scales that are the gap between two values, and not a value
_WIDTH_SHARE = 0.55  # of scales that are used as they are, and not as a rate
_COMPARED_NOISE = 1e-3  # a share of the target, at which the digits of equal fits are counted


def fit_within(fit: Callable[[Expr], Fit], expr: Expr, bounds: Bounds) -> Fit:
    """`fit(expr)`, with each named constant that crosses a bound fixed there."""
    while True:
        fitted = fit(expr)
        slots = free_constants(fitted.expr) if bounds else []
        held = [
            min(max(s.value, bounds[s.name][0]), bounds[s.name][1]) if s.name in bounds else s.value
            for s in slots
        ]
        if held == [slot.value for slot in slots]:
            return fitted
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
    """The best fit from the present values and many others. Those in `keep` start as they are."""
    rng, limits_by_name, slots = np.random.default_rng(seed), bounds or {}, free_constants(expr)
    tape = compile_tape(expr)[0]
    nonlinear = set(tape["slot"][(tape["slot"] >= 0) & ~tape["linear"]].tolist())
    drawn = [i for i, slot in enumerate(slots) if i in nonlinear and slot.name not in keep]
    rows = np.sort(rng.choice(len(y), _ROWS, replace=False)) if len(y) > _ROWS else slice(None)
    sample = np.asfortranarray(X[rows]), y[rows], weights[rows]
    sources = [*sample[0].T[inputs_of(expr)], sample[1]]
    given = np.array([slot.value for slot in slots])
    limits = np.reshape([limits_by_name.get(s.name, (-math.inf, math.inf)) for s in slots], (-1, 2))

    def fit_to(data: tuple[Array, Array, Array], start: Expr, passes: int, tolerance: float) -> Fit:
        fit = partial(fit_constants, X=data[0], y=data[1], weights=data[2])
        return fit_within(
            partial(fit, max_passes=passes, tolerance=tolerance), start, limits_by_name
        )

    elite: list[Fit] = []
    starts = int(effort * _STARTS_PER_NONLINEAR_SLOT * min(len(drawn), _MOST_SLOTS) ** _CROWDING)
    for attempt in range(starts + 1):
        values, changed = given.copy(), drawn if attempt else []
        if elite and attempt > _FRESH_SHARE * starts and rng.random() < _VARIED_SHARE:
            values = _values(elite[rng.integers(len(elite))], slots)
            changed = rng.permutation(drawn)[: rng.integers(1, 3)].tolist()
        for i in changed:
            bounded = np.isfinite(limits[i]).all() and rng.random() < 0.5
            values[i] = rng.uniform(*limits[i]) if bounded else _draw(sources, rng)
        fit = fit_to(sample, with_constants(expr, values.clip(*limits.T).tolist()), *_ROUGH)
        if fit.rms < math.inf or not elite:
            elite = _admit(elite, fit)
        if elite[0].rms < _EXACT * elite[0].scale and attempt > _SURE_SHARE * starts:
            break

    # Signs often cancel, as in a*sin(w*x), so the best is also tried with none.
    unsigned = np.abs(_values(elite[0], slots)).clip(*limits.T).tolist()
    forms = [fit.expr for fit in elite] + [with_constants(expr, unsigned)] * (
        bool(drawn) and not keep
    )
    finals = sorted((fit_to(sample, form, *_FINE) for form in forms), key=lambda fit: fit.rms)
    slack = _SAME_ON_A_SAMPLE if len(y) > _ROWS else _SAME_FIT
    close = [fit for fit in finals if fit.rms <= finals[0].rms * (1 + slack) + _EXACT * fit.scale]
    if len(y) <= _ROWS:
        return min(close, key=_strangeness)
    return min((fit_to((X, y, weights), f.expr, *_FINE) for f in close[:2]), key=lambda f: f.rms)


def _values(fit: Fit, slots: list[Const]) -> Array:
    if len(fit.constants) == len(slots):
        return fit.constants.copy()
    named, unnamed = named_constants(fit.expr), (s for s in free_constants(fit.expr) if not s.name)
    return np.array([(named[slot.name] if slot.name else next(unnamed)).value for slot in slots])


def _draw(sources: list[Array], rng: np.random.Generator) -> float:
    """A plain number, or a value, a width or a rate on the scale of a column or two."""
    kind, sign = _KINDS.searchsorted(rng.random()), 1 if rng.random() < _POSITIVE_SHARE else -1
    if kind == 0:
        return sign * 10 ** rng.uniform(*_PLAIN_DECADES)
    column = sources[
        rng.integers(len(sources) - (rng.random() < _INPUT_SHARE and len(sources) > 1))
    ]
    first, second = column[rng.integers(len(column), size=2)].tolist()
    if kind == 1:
        return sign * first
    size = (abs(first - second) if rng.random() < _GAP_SHARE else abs(first)) or 1.0
    if kind == 3:
        other = root_mean_square(sources[rng.integers(len(sources))]) or 1.0
        size *= other ** rng.choice([-1, 1])
    size **= 1 if rng.random() < _WIDTH_SHARE else -1
    return sign * size * 10 ** rng.uniform(*_SCALED_DECADES)


def _strangeness(fit: Fit) -> float:
    """Among equal fits, prefer positive constants that need few digits: no aliased frequency."""
    digits = np.log1p(np.abs(fit.constants) * fit.precisions(fit.scale * _COMPARED_NOISE))
    return float(digits.sum() + (fit.constants < 0).sum())


def _admit(elite: list[Fit], fit: Fit) -> list[Fit]:
    if len(elite) == _ELITE and fit.rms > elite[-1].rms:
        return elite
    twins = [other for other in elite if math.isclose(other.rms, fit.rms, rel_tol=_SAME_START)]
    rest = [other for other in elite if other not in twins]
    return sorted([*rest, min([*twins, fit], key=_strangeness)], key=lambda f: f.rms)[:_ELITE]
