"""A system's right-hand sides, compiled for their values and slopes."""

from functools import lru_cache
from typing import NamedTuple

import attrs
import numpy as np

from eqdisc import expr as ex
from eqdisc.expr import Call, Const, Expr, Var
from eqdisc.numerics import Array
from eqdisc.numerics.tape import compile_tape
from eqdisc_dynamics.kernels.tapes import BLOCK, add_slopes

type Exprs = tuple[Expr, ...]


@attrs.frozen
class Form:
    """A key that is equal for formulas that differ only in the values of their free constants."""

    expr: Expr = attrs.field(eq=lambda expr: expr.shape)


class _Tape(NamedTuple):
    """A rate with a slot of 0 added to each use of a state, which gives its slope in that state."""

    instructions: Array
    meanings: Array
    """For each slot: a state, or the count of states plus a position among its constants."""
    n_constants: int
    linear: bool


@lru_cache(maxsize=1024)  # most of the systems that a search tries share all but one rate
def _compile(form: Form, states: int) -> _Tape:
    expr, meanings = form.expr, list[int]()
    met: set[str] = set()

    def with_slot(leaf: Expr) -> Expr:
        if isinstance(leaf, Var) and leaf.index < states:
            meanings.append(leaf.index)
            return Call("add", (leaf, Const(0, free=True)))
        if isinstance(leaf, Const) and leaf.free and leaf.name not in met:
            meanings.append(states + len(met))
            met.add(leaf.name or f"#{len(met)}")
        return leaf

    instructions = compile_tape(ex.map_leaves(expr, with_slot, normalise=False))[0]
    coefficients = sum(ex.split_term(term)[0].free for term in ex.terms(expr))
    return _Tape(instructions, np.array(meanings, int), len(met), coefficients == len(met))


class Slopes(NamedTuple):
    """The last index of each array is the point."""

    values: Array
    jacobian: Array
    """By rate and state."""
    by_constant: Array
    """By use of a constant in a rate: see `Rates.owners`."""


@attrs.frozen(eq=False)
class Rates:
    """Constants of one name are one constant, in whichever rates they stand."""

    exprs: Exprs
    tapes: list[_Tape]
    constants: Array
    owners: Array
    places: Array
    """For each use of a constant: the state whose rate it is in, and its place in `constants`."""

    @classmethod
    def of(cls, exprs: Exprs) -> Rates:
        tapes = [_compile(Form(expr), len(exprs)) for expr in exprs]
        uses = [
            (state, slot) for state, expr in enumerate(exprs) for slot in ex.free_constants(expr)
        ]
        known: dict[str | int, int] = {}
        places = [known.setdefault(slot.name or k, len(known)) for k, (_, slot) in enumerate(uses)]
        constants = np.zeros(len(known))
        constants[places] = [slot.value for _, slot in uses]
        owners = np.array([state for state, _ in uses], int)
        return cls(exprs, tapes, constants, owners, np.array(places, int))

    @property
    def linear(self) -> bool:
        """Whether every constant is the coefficient of a term."""
        return all(tape.linear for tape in self.tapes)

    def written(self, constants: Array) -> Exprs:
        supply = iter(constants[self.places].tolist())
        return tuple(ex.with_constants(expr, supply) for expr in self.exprs)

    def at(self, constants: Array, points: Array) -> Slopes:
        """`points` has a row for each state, and then for each forcing."""
        count = len(self.tapes)
        first = head = count + count * count
        out = np.zeros((head + len(self.owners), points.shape[1]))
        work = np.empty((3, max(len(tape.instructions) for tape in self.tapes) + 1, BLOCK))
        for state, (instructions, meanings, own, _) in enumerate(self.tapes):
            is_state, uses = meanings < count, np.arange(first, first + own)
            rows = np.concatenate([np.arange(count) + count * (state + 1), uses, [state]])
            slots = np.zeros(len(meanings))
            slots[~is_state] = constants[self.places[uses - head]]
            add_slopes(instructions, slots, rows[np.append(meanings, -1)], points, work, out)
            first += own
        return Slopes(out[:count], out[count:head].reshape(count, count, -1), out[head:])
