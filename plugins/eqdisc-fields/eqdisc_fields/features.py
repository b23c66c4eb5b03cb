"""Features: the named fields, such as `u_xy`, that an equation takes as its inputs.

Each has a recipe in JSON: a variable's name, or a list of `["d", letter, order, recipe]`,
`["div", letter, recipe]`, `["mul", recipes...]` or `["add", recipes...]`.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import attrs
import xarray as xr

from eqdisc_fields.grid import Grid

Recipe = Any
Features = dict[str, Recipe]


class Kitchen:
    """Computes recipes on one dataset, each part once."""

    def __init__(self, grid: Grid, dataset: xr.Dataset, edges: bool) -> None:
        self._grid, self._dataset, self._edges = grid, dataset, edges
        self._made: dict[str, xr.DataArray] = {}

    def make(self, recipe: Recipe) -> xr.DataArray:
        if (key := json.dumps(recipe)) not in self._made:
            self._made[key] = self._cook(recipe)
        return self._made[key]

    def _cook(self, recipe: Recipe) -> Any:
        match recipe:
            case str(name):
                return self._grid.field(self._dataset, name)
            case ["d", letter, order, inner]:
                return self._grid.derivative(self.make(inner), letter, order, self._edges)
            case ["div", letter, inner]:
                return self._grid.divergence(self.make(inner), letter, self._edges)
            case [how, *parts]:
                return (math.prod if how == "mul" else sum)(map(self.make, parts))


def check_recipe(recipe: Recipe, grid: Grid, depth: int = 0) -> None:
    """Raise ValueError unless a recipe from a file is well formed."""
    match recipe:
        case str():
            return
        case ["d", str(letter), 1 | 2 | 3 | 4 | 5 | 6, inner] | ["div", str(letter), inner] if (
            letter in grid.axes and depth < 20
        ):
            parts = [inner]
        case ["mul" | "add", *parts] if parts and depth < 20:
            pass
        case _:
            raise ValueError("a feature's recipe cannot be read")
    for part in parts:
        check_recipe(part, grid, depth + 1)


def derivative_of(name: str, letters: Sequence[str]) -> Features:
    """The one feature such as `u_xy`."""
    recipe: Recipe = name
    for letter, order in sorted(Counter(letters).items()):
        recipe = ["d", letter, order, recipe]
    return {f"{name}_{''.join(sorted(letters))}".rstrip("_") if letters else name: recipe}


@attrs.frozen
class Menu:
    """What the user asked for. `velocity` maps an axis's letter to the variable along it."""

    grid: Grid
    fields: Sequence[str]
    velocity: dict[str, str]
    order: int
    degree: int
    nested: bool
    galilean: bool

    def derivatives(self, order: int) -> Features:
        """The fields and their derivatives, the lowest first."""
        features: Features = {}
        for count in range(order + 1):
            for name in self.fields:
                for letters in combinations_with_replacement(self.grid.space, count):
                    features |= derivative_of(name, letters)
        return features

    def advection(self, name: str) -> Recipe:
        return [
            "add",
            *(["mul", speed, ["d", letter, 1, name]] for letter, speed in self.velocity.items()),
        ]

    def laplacian(self, recipe: Recipe) -> Recipe:
        return ["add", *(["div", letter, ["d", letter, 1, recipe]] for letter in self.grid.space)]

    def nested_features(self) -> Features:
        """Each stands alone as a term. They hold the velocity itself, so none is Galilean
        invariant.
        """
        features: Features = {}
        for name in self.fields if self.nested else ():
            features[f"lap_lap_{name}"] = self.laplacian(self.laplacian(name))
            if self.velocity and not self.galilean:
                carried = features[f"adv_{name}"] = self.advection(name)
                features |= {
                    f"adv_{name}_{letter}": ["d", letter, 1, carried] for letter in self.grid.space
                }
                features[f"lap_adv_{name}"] = self.laplacian(carried)
        return features

    def products(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        usable = [name for name in names if not (self.galilean and name in self.velocity.values())]
        return [
            c
            for count in range(1, self.degree + 1)
            for c in combinations_with_replacement(usable, count)
        ]

    def fluxes(self) -> Features:
        """The divergence of each product, which sums to zero over a closed domain."""
        inner = self.derivatives(max(self.order - 1, 0))
        features = {
            f"div_{letter}({'*'.join(names)})": ["div", letter, ["mul", *map(inner.get, names)]]
            for names in self.products(list(inner))
            for letter in self.grid.space
        }
        return features | {
            k: v
            for k, v in self.nested_features().items()
            if not k.startswith("adv") or (k[-2] == "_" and k[4:] not in self.fields)
        }
