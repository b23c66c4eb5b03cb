"""Choosing a function to put round a value, with a scale and a shift that suit its range."""

import math
from typing import NamedTuple

from eqdisc.numerics.jit import Array, helper
from eqdisc_hybrid.chance import below, either_sign, log_uniform, uniform, weighted
from eqdisc_hybrid.form import ABS, ASIN, COS, EXP, LOG, RAMP, SIN, SUM, TANH, TERM, push
from eqdisc_hybrid.parts import Part, push_part

FUNCTION_SHARES = {
    SUM: 24,
    SIN: 18,
    COS: 18,
    EXP: 14,
    TANH: 13,
    LOG: 9,
    ABS: 1.5,
    RAMP: 1.5,
    ASIN: 2,
}
_EXPONENTS = (2.0, 2.0, 2.0, -1.0, -1.0, -1.0, 0.5, 0.5, -0.5, -2.0, 1.0)


class Wrap(NamedTuple):
    """`op(scale*u + shift)**exponent`."""

    op: int
    exponent: float
    scale: float
    shift: float


@helper
def draw_wrap(u: Array, shares: Array, max_turn: float, rng: Array) -> Wrap:
    """`shares` weighs each operator. A wave turns by up to `max_turn` over `u`'s spread."""
    low, high, total = math.inf, -math.inf, 0.0
    anchor = u[below(rng, len(u))]
    for i in range(len(u)):
        low, high, total = min(low, u[i]), max(high, u[i]), total + abs(u[i] - anchor)
    spread = total / len(u)
    op, shifted = weighted(rng, shares), uniform(rng) < 0.5
    if op in (SIN, COS):
        exponent = 2.0 if uniform(rng) < 0.08 else 1.0
        scale = (0.3 + uniform(rng) * max_turn) / spread
        return Wrap(op, exponent, scale, 2 * math.pi * uniform(rng) if shifted else 0.0)
    if op == EXP:
        if (low >= 0 or high <= 0) and shifted:  # a decay from zero
            return Wrap(op, 1.0, -log_uniform(rng, 0.3, 4.0) / anchor, 0.0)
        return Wrap(op, 1.0, either_sign(rng) * log_uniform(rng, 0.2, 2.5) / spread, 0.0)
    if op == TANH:
        scale = log_uniform(rng, 0.4, 4.0) / (spread if shifted else abs(anchor) + 0.3 * spread)
        return Wrap(op, 1.0, scale, -scale * anchor if shifted else 0.0)
    if op == ASIN:
        return Wrap(op, 1.0, (0.4 + 0.59 * uniform(rng)) / max(high, -low), 0.0)
    exponent = _EXPONENTS[below(rng, len(_EXPONENTS))] if op == SUM else 1.0
    if op in (ABS, RAMP) or (op == SUM and exponent >= 1):
        scale = either_sign(rng) / spread
        return Wrap(op, exponent, scale, -anchor * scale if shifted or op == RAMP else 0.0)
    # A root, a reciprocal or a logarithm needs its argument on one side of zero.
    if (low > 0 or high < 0) and not shifted:
        return Wrap(op, exponent, log_uniform(rng, 0.3, 5.0) / anchor, 0.0)
    gap = log_uniform(rng, 0.05, 3.0) * (spread if uniform(rng) < 0.7 else abs(anchor))
    if uniform(rng) < 0.7:
        return Wrap(op, exponent, 1 / spread, (gap - low) / spread)
    return Wrap(op, exponent, -1 / spread, (gap + high) / spread)


@helper
def push_wrapped(child: Array, parent: Array, part: Part, wrap: Wrap, depth: int) -> None:
    push(child, wrap.op, depth, wrap.exponent)
    push(child, TERM, depth + 1, wrap.scale)
    push_part(child, parent, part, depth + 2)
    push(child, TERM, depth + 1, wrap.shift)
