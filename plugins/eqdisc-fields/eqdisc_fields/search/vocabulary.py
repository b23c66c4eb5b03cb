"""The terms that a search may use: a library to start from, and the ways to grow a term."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from itertools import product as every

import attrs

from eqdisc import OptionError
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.recipes import (
    MAX_ORDER,
    OPERATORS,
    Recipe,
    degree,
    gradient,
    is_a,
    parts,
    product,
    size,
    walk,
    with_part,
)

MAX_LIBRARY = 1500  # the selection's time grows with the square of this
_SCALAR_POWERS = (0, 1, 2, 4)  # a filter's Taylor series is even in its width; 1 is for the rest


@attrs.frozen
class Vocabulary:
    grid: Grid
    fields: Sequence[str]
    scalars: Sequence[str]
    """Variables with one value in each dataset, such as a filter's width."""
    order: int
    degree: int
    """The most factors in a term of the library."""
    grown_degree: int
    depth: int
    """The most operators in a grown term."""
    galilean: bool
    flux_form: bool
    intercept: bool
    divergence_free: bool = False
    extras: Sequence[Recipe] = ()
    """Further factors, such as `u_t` for `u_tt`."""

    def features(self, order: int | None = None) -> list[Recipe]:
        """The fields and their derivatives, the lowest first."""
        every_one = [
            gradient(name, *letters)
            for count in range((self.order if order is None else order) + 1)
            for name in self.fields
            for letters in combinations_with_replacement(self.grid.space, count)
        ]
        speeds = self.grid.velocity.values() if self.galilean else ()
        return [f for f in every_one if f not in speeds and not self.is_redundant(f)]

    def is_redundant(self, feature: Recipe) -> bool:
        """With no divergence `v_y` is `-u_x`, and so on for its derivatives."""
        if not (self.divergence_free and is_a(feature, "grad")):
            return False
        letter, speed = list(self.grid.velocity.items())[-1]
        return feature[1] == speed and letter in feature[2:]

    def library(self) -> list[Recipe]:
        """Every product of the features, or in flux form the divergence of each."""
        factors = [*self.features(max(self.order - self.flux_form, 0)), *self.extras]
        terms: list[Recipe] = []
        for count in range(1, self.degree + 1):
            for chosen in combinations_with_replacement(factors, count):
                terms.append(product(*chosen))
                _check_count(len(terms))
        if self.flux_form:
            terms = [("div", letter, term) for term in terms for letter in self.grid.space]
        terms = [scaled for term in terms for scaled in self.scaled(term)]
        _check_count(len(terms))
        return terms

    def tensors(self, components: Sequence[tuple[str, ...]]) -> list[Recipe]:
        """Terms that transform as a symmetric tensor, as `("tied", components...)`."""
        columns = zip(*(self._tensor_terms(i, j) for i, j in components), strict=True)
        return [
            ("tied", *scaled)
            for column in columns
            for scaled in zip(*map(self.scaled, column), strict=True)
        ]

    def scaled(self, term: Recipe) -> list[Recipe]:
        powers = [[name] * power for name in self.scalars for power in _SCALAR_POWERS]
        return list(dict.fromkeys(product(term, *factors) for factors in powers)) or [term]

    def seeds(self) -> list[Recipe]:
        """Where growth starts, beside the best terms of the library."""
        return [*self.fields, *every(self._operators, self.fields)]

    def offspring(self, term: Recipe) -> Iterator[Recipe]:
        """The admissible terms that are one edit away."""
        factors = parts(term) if is_a(term, "mul") else [term]
        if (body := product(*(f for f in factors if f not in self.scalars))) == 1:
            return
        edited = [body, *self._edits(body), *(product(body, f) for f in self.features(1))]
        for child in filter(self._admits, edited):
            yield from self.scaled(child)

    @property
    def _operators(self) -> Sequence[str]:
        """Advection holds the velocity itself, so it is not Galilean invariant."""
        return OPERATORS if self.grid.velocity and not self.galilean else ["lap"]

    def _edits(self, term: Recipe) -> Iterator[Recipe]:
        """An operator put in, taken out or changed at any depth, or one variable for another."""
        for operator in self._operators:
            yield (operator, term)
        for letter in self.grid.space:
            yield gradient(term, letter)
            if self.flux_form and not is_a(term, "div"):
                yield ("div", letter, term)
        if isinstance(term, str):
            yield from self.fields
            yield from (product(term, feature) for feature in self.features(1))
        elif is_a(term, *OPERATORS):
            yield from ((operator, term[1]) for operator in self._operators)
        elif is_a(term, "grad"):
            yield from (gradient(term[1], *term[3:], a) for a in self.grid.space)
            yield gradient(term[1], *term[3:])
        for place, part in enumerate(parts(term)):
            yield part
            yield from (with_part(term, place, edited) for edited in self._edits(part))

    def _admits(self, term: Recipe) -> bool:
        nodes, speeds = list(walk(term)), self.grid.velocity.values()
        names = sum(isinstance(node, str) for node in nodes)
        bare = (part for node in nodes if is_a(node, "mul") for part in parts(node))
        return (
            size(term) - names <= self.depth
            and degree(term) <= self.grown_degree
            and not any(is_a(node, "grad") and len(node) - 2 > MAX_ORDER for node in nodes)
            and not any(map(self.is_redundant, nodes))
            and not (self.galilean and any(part in speeds for part in (term, *bare)))
            and (not self.flux_form or is_a(term, "div", "lap", "divflux"))
        )

    def _tensor_terms(self, i: str, j: str) -> list[Recipe]:
        """The `ij` component of each term, in one order for all components."""

        def g(along: str, *letters: str) -> Recipe:
            return gradient(self.grid.velocity[along], *letters)

        axes = self.grid.space
        pairs = list(every(axes, axes))
        sums = [
            [g(i, j), g(j, i)],
            [product(g(i, k), g(j, k)) for k in axes],
            [product(g(k, i), g(k, j)) for k in axes],
            [product(g(a, k), g(k, b)) for k in axes for a, b in ((i, j), (j, i))],
            [product(g(k, m), g(k, m)) for k, m in pairs if i == j],
            [product(g(k, m), g(m, k)) for k, m in pairs if i == j],
        ]
        if self.order > 1:
            sums.append([product(g(i, k, m), g(j, k, m)) for k, m in pairs])
            sums.append([product(g(i, k, k), g(j, m, m)) for k, m in pairs])
        if self.order > 2:
            sums.append([g(a, b, k, k) for k in axes for a, b in ((i, j), (j, i))])
        return [("add", *own) if own else 0 for own in sums]


def _check_count(count: int) -> None:
    if not 0 < count <= MAX_LIBRARY:
        raise OptionError(
            f"there would be {'no' if not count else f'over {MAX_LIBRARY:,}'} terms; choose "
            f"order, degree and inputs to give 1 to {MAX_LIBRARY:,}"
        )
