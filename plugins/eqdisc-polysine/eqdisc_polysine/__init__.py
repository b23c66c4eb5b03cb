"""Libraries of terms for the sparse regressors."""

import math
from collections.abc import Iterable
from itertools import combinations_with_replacement

import attrs

import eqdisc
from eqdisc.expr import Call, Expr, Var, call, mul, parse

_DEFAULT_COLUMNS = 800  # two rounds on six inputs, which the sparse methods solve in seconds
_COUNTABLE = 20_000  # terms that can be built, and so counted exactly, in a moment


def _inputs(schema: eqdisc.Schema) -> list[Expr]:
    return [Var(i) for i in range(len(schema.inputs))]


def _unmerged_count(inputs: int, depth: int) -> int:
    count = inputs
    for _ in range(depth):
        count = inputs + count + count * (count + 1) // 2
    return count


@attrs.frozen
class PolySine:
    """Each round adds the sine of every term and the product of every pair."""

    depth: int | None = eqdisc.option(
        None, "rounds; default: 2, or 1 with more than six inputs", kind=int, low=0, high=12
    )
    merged: bool = eqdisc.option(True, "keep one of each set of algebraically equal terms")

    def _rounds(self, schema: eqdisc.Schema) -> int:
        if self.depth is not None:
            return self.depth
        return 2 if _unmerged_count(len(schema.inputs), 2) <= _DEFAULT_COLUMNS else 1

    def count(self, schema: eqdisc.Schema) -> int:
        bound = _unmerged_count(len(schema.inputs), self._rounds(schema))
        return len(self.terms(schema)) if self.merged and bound <= _COUNTABLE else bound

    def terms(self, schema: eqdisc.Schema) -> list[Expr]:
        terms = _inputs(schema)
        for _ in range(self._rounds(schema)):
            pairs = combinations_with_replacement(terms, 2)
            products = [mul(*pair) if self.merged else Call("mul", pair) for pair in pairs]
            terms = list(dict.fromkeys([*terms, *(call("sin", term) for term in terms), *products]))
        return terms


@attrs.frozen
class Polynomial:
    """Every monomial up to a degree."""

    degree: int = eqdisc.option(3, "the highest total degree", low=1, high=100)

    def count(self, schema: eqdisc.Schema) -> int:
        return math.comb(len(schema.inputs) + self.degree, self.degree) - 1

    def terms(self, schema: eqdisc.Schema) -> Iterable[Expr]:
        for degree in range(1, self.degree + 1):
            for factors in combinations_with_replacement(_inputs(schema), degree):
                yield mul(*factors)


@attrs.frozen
class Identity:
    """The columns as given."""

    def count(self, schema: eqdisc.Schema) -> int:
        return len(schema.inputs)

    def terms(self, schema: eqdisc.Schema) -> Iterable[Expr]:
        return _inputs(schema)


@attrs.frozen
class Terms:
    """Formulas that you list."""

    formulas: tuple[str, ...] = eqdisc.option((), "the terms, such as: a, a*b, exp(-b)")

    def count(self, schema: eqdisc.Schema) -> int:
        return len(self.formulas)

    def terms(self, schema: eqdisc.Schema) -> Iterable[Expr]:
        if not self.formulas:
            raise eqdisc.OptionError("the terms library needs its option: formulas=a,a*b,exp(-b)")
        return list(dict.fromkeys(parse(formula, schema.names) for formula in self.formulas))


@eqdisc.hookimpl
def eqdisc_feature_libraries() -> dict[str, type]:
    return {"polysine": PolySine, "polynomial": Polynomial, "identity": Identity, "terms": Terms}
