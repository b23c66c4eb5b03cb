"""How often each function and each edit is drawn."""

from typing import NamedTuple

import numpy as np

from eqdisc.numerics.least_squares import Data
from eqdisc_hybrid.edits.vocabulary import DIVISION, REAL_POWER, ROOT, Vocabulary
from eqdisc_hybrid.forms.nodes import FIRST_CALL, MAX, MIN, POW, RAMP, WHERE
from eqdisc_hybrid.search import generation as g
from eqdisc_hybrid.search.pool import Pool

# About as often as laws have them. A bracket is "add", and a hinge, max(u, 0), is "ramp".
_FUNCTIONS = {
    "add": 24,
    "sin": 18,
    "cos": 18,
    "exp": 16,
    "tanh": 13,
    "log": 9,
    "ramp": 3,
    "abs": 1.5,
    "asin": 2,
}
# Where no law holds: those that level off or stay straight. Cycles come from the periodogram.
_TAME_FUNCTIONS = {"add": 24, "tanh": 26, "ramp": 20, "log": 14, "exp": 12, "abs": 4}
_NAMED_SHARE = 12  # of any function that the user lists: as of a common one
_DEFINED_ODDS, _POW_ODDS = 0.5, 0.1  # that a piece is a call of the user's operators, or a**b
# Most edits add or replace a term, as most parts of a law are terms; the rest reach other shapes.
_EDITS = {
    g.WIDEN: 24,
    g.REPLACE: 14,
    g.INVERT: 3,
    g.WRAP: 18,
    g.DROP: 14,
    g.LOOSEN: 4,
    g.MUTATE: 9,
    g.GATHER: 8,
    g.SPREAD: 6,
    g.BOUND: 3,
    g.SPLIT: 1.5,
}
# Where no law holds, terms are added one at a time, as in boosting.
_TAME_EDITS = _EDITS | {g.WIDEN: 40, g.LOOSEN: 1, g.INVERT: 1.5, g.GATHER: 4, g.SPREAD: 3}
_ADDITIVE_EDITS = {g.WIDEN: 4, g.REPLACE: 3, g.DROP: 2, g.MUTATE: 1}
_TAME_POWER, _MAX_POWER = 4.0, 24.0  # a steeper power fits a few rows, or stands for an exponential
_TAME_LOOSENING = 0.3  # free exponents suit few measured inputs, and make each fit slow
# The odds that a narrow epoch has each family. Most laws need one or none, and the others would
# only approximate it. A function that the user names is always kept.
_FAMILIES = {
    ("sin", "cos"): 0.4,
    ("exp",): 0.55,
    ("log",): 0.25,
    ("tanh",): 0.15,
    ("asin",): 0.1,
    ("abs", "max", "min", "where"): 0.2,
}


class Style(NamedTuple):
    """How a colony narrows what the user allows."""

    tame: bool = False
    loosening: bool = True
    """Whether edits free exponents."""
    plain: bool = False
    """Whether coefficients near 1 are favoured."""
    without: frozenset[str] = frozenset()
    nests: bool = True
    family: str = ""
    """If given, forms are sums of monomials and of this function of single inputs."""

    @classmethod
    def sum_of(cls, family: str) -> Style:
        return cls(loosening=False, nests=False, family=family)


def draw_left_out(rng: np.random.Generator) -> frozenset[str]:
    return frozenset(
        name for names, odds in _FAMILIES.items() if rng.random() > odds for name in names
    )


def vocabulary(pool: Pool, data: Data, style: Style) -> Vocabulary:
    tame, loosening, plain = style[:3]
    codec, known = pool.codec, pool.codec.known
    allowed = np.zeros(len(codec.arities), bool)
    functions, calls = np.zeros((2, len(allowed)))
    for code, name in codec.operators.items():
        is_named = name in (known.operators or ())
        allowed[code] = known.allows(name) and (is_named or name not in style.without)
        if code < FIRST_CALL:
            usual = (_TAME_FUNCTIONS if tame else _FUNCTIONS).get(
                "ramp" if code == RAMP else name, 0
            )
            usual = max(usual, _NAMED_SHARE * is_named)
            functions[code] = allowed[code] * (name == style.family if style.family else usual)
        elif code >= POW:
            calls[code] = is_named * (_POW_ODDS if code == POW else _DEFINED_ODDS)
    shares = _ADDITIVE_EDITS if style.family else _TAME_EDITS if tame else _EDITS
    edits = np.array([shares.get(edit, 0) for edit in range(len(_EDITS))], float)
    edits[g.LOOSEN] *= loosening
    edits[g.BOUND] *= allowed[MIN] or allowed[MAX]
    edits[g.SPLIT] *= allowed[WHERE]
    scales = [*codec.scaling.inputs, codec.scaling.target] if plain else []
    powers = {"div": DIVISION, "sqrt": ROOT, "pow": REAL_POWER}
    return Vocabulary(
        inputs=pool.inputs,
        input_shares=np.ones(len(pool.inputs)),
        function_shares=functions,
        call_shares=calls,
        arities=codec.arities,
        allowed=allowed,
        additive=bool(style.family),
        nests=style.nests,
        edit_shares=edits,
        loosening=loosening * (_TAME_LOOSENING if tame else 1.0),
        powers=sum(flag for name, flag in powers.items() if known.allows(name)),
        max_power=_TAME_POWER if tame else _MAX_POWER,
        log_scales=np.log(np.abs(scales)),
        logs=np.log(np.maximum(np.abs(data.columns), np.finfo(float).tiny)),
    )
