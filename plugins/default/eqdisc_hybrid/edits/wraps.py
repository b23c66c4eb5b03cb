"""Choosing a function to put round a value, with a scale and a shift that suit its range."""

import math
from typing import NamedTuple

from eqdisc.numerics.jit import Array, helper
from eqdisc.numerics.tape import ATAN, COSH, ERF, SINH, TAN
from eqdisc_hybrid.edits.chance import (
    EVENLY,
    SELDOM,
    SOMETIMES,
    USUALLY,
    below,
    either_sign,
    happens,
    log_uniform,
    uniform,
    weighted,
)
from eqdisc_hybrid.edits.parts import Part, push_part
from eqdisc_hybrid.forms.nodes import (
    ABS,
    ACOS,
    ASIN,
    COS,
    EXP,
    RAMP,
    SIN,
    SUM,
    TANH,
    TERM,
    function_value,
    push,
)

_EXPONENTS = (
    2.0,
    2.0,
    2.0,
    -1.0,
    -1.0,
    -1.0,
    0.5,
    0.5,
    -0.5,
    -2.0,
    1.0,
)  # as often as laws have them
# How far an argument moves over its spread. Less is nearly a line, and more nearly a step or spike.
_BEND = (0.3, 4.0)
_GROWTH = (0.2, 2.5)  # the same for an exponential, which a few rows soon dominate
_PEAK_SHARPNESS = (1.0, 25.0)  # from one broad hump to one of a dozen
_GAP = (0.05, 3.0)  # in spreads, from the data to a root's or a logarithm's zero
_DOMAIN_SHARE = (0.4, 0.99)  # of the way to the edge of an arcsine or a tangent


class Wrap(NamedTuple):
    """`op(scale*u + shift)**exponent`; or, for a peak, `exp(-(scale*u + shift)**2)`."""

    op: int
    exponent: float
    scale: float
    shift: float
    is_peak: bool


@helper
def draw_wrap(u: Array, shares: Array, max_turn: float, rng: Array) -> Wrap:
    """`shares` weighs each function. A wave turns by up to `max_turn` over `u`'s spread."""
    low, high, total = math.inf, -math.inf, 0.0
    anchor = u[below(rng, len(u))]
    for i in range(len(u)):
        low, high, total = min(low, u[i]), max(high, u[i]), total + abs(u[i] - anchor)
    spread = total / len(u)
    op, shifted = weighted(rng, shares), happens(rng, EVENLY)
    exponent, shift, is_peak = 1.0, 0.0, False
    if op == SUM:
        exponent = _EXPONENTS[below(rng, len(_EXPONENTS))]
    if op in (SIN, COS):
        exponent = 2.0 if happens(rng, SELDOM) else 1.0
        scale = (_BEND[0] + uniform(rng) * max_turn) / spread
        shift = 2 * math.pi * uniform(rng) * shifted
    elif op == EXP and happens(rng, SOMETIMES):
        scale, is_peak = log_uniform(rng, _PEAK_SHARPNESS) / spread, True
        shift = -scale * anchor
    elif op == EXP and shifted and (low >= 0 or high <= 0):  # a decay from zero
        scale = -log_uniform(rng, _BEND) / anchor
    elif op in (EXP, SINH, COSH):
        scale = either_sign(rng) * log_uniform(rng, _GROWTH) / spread
        shift = -scale * anchor * (shifted and op != EXP)
    elif op in (TANH, ATAN, ERF):
        scale = log_uniform(rng, _BEND) / (spread if shifted else abs(anchor) + _BEND[0] * spread)
        shift = -scale * anchor * shifted
    elif op in (ASIN, ACOS, TAN):
        scale = (
            log_uniform(rng, _DOMAIN_SHARE) * (math.pi / 2 if op == TAN else 1) / max(high, -low)
        )
    elif op in (ABS, RAMP) or (op == SUM and exponent >= 1):
        scale = either_sign(rng) / spread
        shift = -scale * anchor * (shifted or op == RAMP)
    elif (low > 0 or high < 0) and not shifted:  # the rest need an argument on one side of zero
        scale = log_uniform(rng, _BEND) / anchor
    else:
        gap = log_uniform(rng, _GAP) * (spread if happens(rng, USUALLY) else abs(anchor))
        scale = (1 if happens(rng, USUALLY) else -1) / spread
        shift = (gap - low if scale > 0 else gap + high) / spread
    return Wrap(op, exponent, scale, shift, is_peak)


@helper
def wrapped_value(wrap: Wrap, u: float) -> float:
    argument = wrap.scale * u + wrap.shift
    value = function_value(wrap.op, -argument * argument if wrap.is_peak else argument)
    return value if wrap.exponent == 1 else math.pow(value, wrap.exponent)


@helper
def push_wrapped(child: Array, parent: Array, part: Part, wrap: Wrap, depth: int) -> None:
    push(child, wrap.op, depth, wrap.exponent)
    if wrap.is_peak:
        push(child, TERM, depth + 1, -1.0)
        push(child, SUM, depth + 2, 2.0)
        depth += 2
    push(child, TERM, depth + 1, wrap.scale)
    push_part(child, parent, part, depth + 2)
    push(child, TERM, depth + 1, wrap.shift)
