"""What it takes to write a system down: the host's rule, with what is usual in dynamics."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from eqdisc import expr as ex
from eqdisc.expr import ONE, Const, Expr, Var
from eqdisc.numerics import Array, description_nats, digit_nats
from eqdisc_dynamics.likelihood.noise import Noise
from eqdisc_dynamics.likelihood.path import Path
from eqdisc_dynamics.likelihood.rates import Form, Rates
from eqdisc_dynamics.likelihood.variances import RELATIVE_NATS

# One run seldom tells steep or singular terms from tamer ones, and they fail from other starts.
_DEGREE_NATS = 2.0  # for each degree of a term above the second
_SINGULAR_NATS = 4.0  # for a power of an input that is not smooth at 0
_WAVE_NATS = 3.0  # for a wave of a fitted frequency, part of which can imitate any hump
_REPEAT_NATS = 1.5  # to name a term that an earlier rate has: what leaves one state enters another
_KNOWN_NATS = 1.5  # to say that a coefficient is 1, or that of the same term in an earlier rate
_DRAIN_NATS = 2.0  # for a term that goes on draining a positive state once that is empty
_DRIVEN_NATS = 3.0  # to say that noise drives a state, apart from its digits
_VAGUE = 0.1  # a coefficient with a larger variance is as near to 2 as to 1
_TWIN = 1e-10  # constants that differ in their effects by less than this count as one


class _Term(NamedTuple):
    shape: str
    slot: int
    """The place of its coefficient among the rate's free constants, or -1 if that is fixed."""
    saving: float
    """The nats that it saves if an earlier rate has it."""
    factors: frozenset[int]
    """The inputs that it uses."""


def size_nats(
    rates: Rates, constants: Array, information: Array, noise: Noise, path: Path
) -> float:
    """All of a fitted system's description but its misfit."""
    record, rows = path.mesh.record, int(path.mesh.counts.sum())
    inputs = len(record.variables)
    least = 0.5 * math.log(rows / record.n_measured + 1)  # no slight term is cheap
    digits = np.maximum(_digits(constants, information), least)
    covariance, structure, met = inverse(information), 0.0, dict[str, int]()
    for state, expr in enumerate(rates.exprs):
        own, terms = _read(Form(expr), inputs)
        places = np.append(rates.places[rates.owners == state], -1)
        structure += own - sum(term.saving for term in terms if term.shape in met)
        for term in (term for term in terms if term.slot >= 0):
            place = places[term.slot]
            known = _known_nats(place, met.get(term.shape, -1), constants, covariance)
            digits[place] = min(digits[place], known)
            drains = constants[place] < 0 and state not in term.factors
            structure += _DRAIN_NATS * (drains and path.mesh.positive[state])
        met |= {term.shape: places[term.slot] for term in terms}
    structure += RELATIVE_NATS * np.isfinite(noise.floors).sum()
    for shape in (noise.shapes[state] for state in np.flatnonzero(noise.driving)):
        structure += _DRIVEN_NATS + (shape != ONE) * form_nats(shape, inputs)
        digits = np.append(digits, np.full(1 + len(ex.free_constants(shape)), least))
    return description_nats(0.0, structure, digits, rows)


def _digits(constants: Array, information: Array) -> Array:
    """Constants that trade off are cheaper together, each given those before it, than apart."""
    alone = np.sqrt(np.diag(information)) + np.finfo(float).tiny
    correlation = np.nan_to_num(information / alone / alone[:, None]).clip(-1, 1)
    unshared = np.diag(np.linalg.qr(correlation + _TWIN * np.eye(len(alone)), mode="r"))
    return digit_nats(constants, alone * np.abs(unshared) ** 0.25)


def _known_nats(place: int, twin: int, constants: Array, covariance: Array) -> float:
    """The price of a coefficient as 1, or as its twin's, with the misfit that this would add."""
    size, variance = abs(constants[place]), covariance[place, place]
    gaps = [(size - 1) ** 2 / variance] if variance < _VAGUE else []
    if twin >= 0 and twin != place:
        sign = np.sign(constants[place] * constants[twin])
        variance += covariance[twin, twin] - 2 * sign * covariance[place, twin]
        gaps.append((size - abs(constants[twin])) ** 2 / abs(variance))
    return _KNOWN_NATS + 0.5 * min(gaps, default=math.inf)


@lru_cache(maxsize=1024)  # most of the systems that a search tries share all but one rate
def _read(form: Form, inputs: int) -> tuple[float, list[_Term]]:
    expr = form.expr
    slots, terms = ex.free_constants(expr), []
    for number, factors in map(ex.split_term, ex.terms(expr)):
        body, slot = ex.mul(*factors), next((k for k, s in enumerate(slots) if s is number), -1)
        saving = max(form_nats(body, inputs) - _REPEAT_NATS, 0) * isinstance(body, ex.Call)
        terms.append(_Term(body.shape, slot, saving, frozenset(ex.inputs_of(body))))
    return form_nats(expr, inputs), terms


def form_nats(expr: Expr, inputs: int) -> float:
    steepness = sum(max(_degree(term) - 2, 0) for term in ex.terms(expr))
    powers = map(ex.split_power, ex.walk(expr))
    singular = sum(isinstance(x, Var) and (p.value < 0 or not ex.is_whole(p)) for x, p in powers)
    waves = sum(ex.is_call(n, "sin", "cos") and bool(ex.free_constants(n)) for n in ex.walk(expr))
    extra = _DEGREE_NATS * steepness + _SINGULAR_NATS * singular + _WAVE_NATS * waves
    return ex.structure_nats(expr, inputs) + extra if expr != Const(0) else 0.0


def _degree(expr: Expr) -> float:
    if not isinstance(expr, ex.Call):
        return float(isinstance(expr, Var))
    base, exponent = ex.split_power(expr)
    if base is not expr:
        return exponent.value * _degree(base)
    return (sum if expr.operator == "mul" else max)(map(_degree, expr.args))


def inverse(information: Array) -> Array:
    """A covariance, which is huge but finite along whatever the data do not tell."""
    norms = np.sqrt(np.diag(information)) + np.finfo(float).tiny ** 0.25
    spectrum, axes = np.linalg.eigh(np.nan_to_num(information / norms / norms[:, None]))
    return (axes / np.maximum(spectrum, np.finfo(float).eps)) @ axes.T / norms / norms[:, None]
