"""A long, rough fit is no law, so nothing says that it may run away where there are no rows."""

import math
from functools import cached_property

import attrs
import numpy as np

from eqdisc import Rows
from eqdisc.expr import Const, Expr, call, free_constants, is_plane
from eqdisc.knowledge import Knowledge
from eqdisc.numerics import Array, evaluate

_LONG = 6  # constants: a rough fit with fewer may well be a law under much noise
_ROUGH = 0.05  # of the target's variance, left unexplained
_WILD, _ROOM = 4.0, 0.25  # in the target's ranges beyond its ends: what is wild, and the bound


@attrs.frozen(eq=False, slots=False)
class Tamer:
    """Bounds such a fit, on each side where an unusual mix of inputs makes it wild."""

    rows: Rows
    known: Knowledge

    def __call__(self, expr: Expr) -> Expr:
        if len(free_constants(expr)) < _LONG or is_plane(expr):
            return expr
        X, y, _ = self.rows
        if not np.var(y - (fitted := evaluate(expr, X))) > _ROUGH * y.var():
            return expr
        values, span, tamed = evaluate(expr, self._probes), float(np.ptp(y)), expr
        for name, sign in (("min", 1), ("max", -1)):
            end = max((sign * y).max(), (sign * fitted).max())
            if (sign * values > end + _WILD * span).any():
                places = 1 - math.floor(math.log10(span))
                tamed = call(name, tamed, Const(sign * round(end + _ROOM * span, places)))
        return tamed if self.known.admits(tamed) else expr

    @cached_property
    def _probes(self) -> Array:
        """The rows, each with one of its inputs taken from another row."""
        rng, probes = np.random.default_rng(0), self.rows.X.copy()
        rows, inputs = np.arange(len(probes)), rng.integers(probes.shape[1], size=len(probes))
        probes[rows, inputs] = probes[rng.permutation(rows), inputs]
        return probes
