"""Terms that transform as a symmetric tensor, so that a stress's components can
share coefficients.
"""

from collections.abc import Callable, Sequence
from itertools import product

from eqdisc.expr import Const, Expr, add

Gradient = Callable[..., Expr]
"""`gradient(i, j, k)` is the velocity along `i`, differentiated along `j` and `k`."""


def tensor_terms(gradient: Gradient, i: str, j: str, axes: Sequence[str], order: int) -> list[Expr]:
    """The `ij` component of each term, in one order for all components."""
    g, pairs, diagonal = gradient, list(product(axes, axes)), Const(i == j)
    terms = [
        g(i, j) + g(j, i),
        add(*(g(i, k) * g(j, k) for k in axes)),
        add(*(g(k, i) * g(k, j) for k in axes)),
        add(*(g(i, k) * g(k, j) + g(j, k) * g(k, i) for k in axes)),
        diagonal * add(*(g(k, m) ** 2 for k, m in pairs)),
        diagonal * add(*(g(k, m) * g(m, k) for k, m in pairs)),
    ]
    if order > 1:
        terms.append(add(*(g(i, k, m) * g(j, k, m) for k, m in pairs)))
        terms.append(add(*(g(i, k, k) * g(j, m, m) for k, m in pairs)))
    if order > 2:
        terms.append(add(*(g(i, j, k, k) + g(j, i, k, k) for k in axes)))
    return terms
