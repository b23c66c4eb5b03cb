"""Expression trees as the program sees them: a symbol at each node of a binary tree.

The root is node 1, and the children of node `n` are `2*n` and `2*n + 1`. A sum is
`left + c*right`, and the whole tree has a factor. With constants in just those places, no change
of units changes the tree, and there is no need for a minus sign.
"""

from collections.abc import Mapping
from typing import NamedTuple

from eqdisc.expr import ONE, Const, Expr, Var, call

UNIT = "1"
BINARY, UNARY = ("add", "mul", "div"), ("sqrt",)
"""A unary operator has only a left child."""

Symbol = int | str
"""An input's position, `UNIT`, or an operator."""


class Tree(NamedTuple):
    symbols: Mapping[int, Symbol]
    constants: Mapping[int, float]
    """Each sum's, by its node; and the tree's factor, at 0."""

    @property
    def depth(self) -> int:
        return depth_of(max(self.symbols))

    def named_expr(self, node: int = 0) -> Expr:
        """The formula, in which the constant of node `n` is called `cn`."""
        symbol = self.symbols.get(node)
        constant = Const(self.constants.get(node, 1.0), True, f"c{node}")
        if node == 0:
            return constant * self.named_expr(1)
        if isinstance(symbol, int) or symbol == UNIT:
            return Var(symbol) if isinstance(symbol, int) else ONE
        left = self.named_expr(2 * node)
        if symbol in UNARY:
            return call(symbol, left)
        right = self.named_expr(2 * node + 1)
        return (
            left + constant * right
            if symbol == "add"
            else left * right ** (1 if symbol == "mul" else -1)
        )

    def under(self, node: int) -> Tree:
        """The same tree, with the branch at `node` moved down to be that node's left child."""

        def moved(n: int) -> int:
            steps = depth_of(n) - depth_of(node)
            return n + (node << steps) if steps >= 0 and n >> steps == node else n

        return Tree(*({moved(n): value for n, value in own.items()} for own in self))  # type: ignore[arg-type]


def depth_of(node: int) -> int:
    return node.bit_length() - 1


def nodes_below(node: int, levels: int) -> list[int]:
    """The node, and a full tree of so many levels under it."""
    return [n for level in range(levels + 1) for n in range(node << level, (node + 1) << level)]
