"""An equation as a fast function of one snapshot's arrays, for a running model to call."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import xarray as xr

from eqdisc import DataError
from eqdisc.errors import suggestion
from eqdisc.expr import (
    Call,
    Const,
    Expr,
    Var,
    add,
    inputs_of,
    is_number,
    split_term,
    substitute,
    terms,
)
from eqdisc.numerics import Array, evaluator
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.mesh import Mesh
from eqdisc_fields.grids.plan import Plan
from eqdisc_fields.grids.recipes import GROUP, Recipe, is_a, parts, with_part

_MOST_SAVED = 100_000  # values of a mask or a curvilinear grid: a few megabytes of a model file


@attrs.frozen(eq=False)
class Frame:
    """What a closure remembers of the grid that it runs on."""

    mesh: Mesh
    dims: Mapping[str, Sequence[str]]
    """Each variable's spatial dimensions, in the order that it had them."""
    mask: Array | None

    @classmethod
    def of(cls, dataset: xr.Dataset, mesh: Mesh) -> Frame:
        count, grid = len(mesh.grid.space), mesh.grid
        own = {name: dims[:count] for name, dims in mesh.dims.items()}
        places = {name: place[:count] for name, place in mesh.places.items()}
        dims = {name: [str(d) for d in dataset[name].dims if d in own[name]] for name in own}
        mesh = attrs.evolve(
            mesh,
            letters=mesh.letters[:count],
            dims={f"{name}_t": along for name, along in own.items()} | own,
            places={f"{name}_t": place for name, place in places.items()} | places,
            globe=mesh.globe and (mesh.globe[0], mesh.globe[1][:count]),
        )
        mask = None
        if grid.mask:
            field = dataset[grid.mask].isel({grid.axes.get("t"): 0}, missing_dims="ignore")
            lead = [str(dim) for dim in field.dims if dim not in dims[grid.mask]]
            lead.sort(key=lambda dim: dim != grid.groups)
            mask = np.asarray(mesh.arranged(field, lead) > 0)
        return cls(mesh, {f"{name}_t": order for name, order in dims.items()} | dims, mask)

    @classmethod
    def assumed(cls, grid: Grid, names: Sequence[str]) -> Frame:
        """An even grid of any size, for a file of release 0.1, which holds no points."""
        letters, line = tuple(grid.space), np.arange(64.0)
        dims = tuple(grid.axes[letter] for letter in letters)
        periods = {a: 64.0 if grid.axes[a] in grid.periodic else None for a in letters}
        along = {name: (None,) * len(dims) if name == "width" else dims for name in names}
        places = dict.fromkeys(names, (0,) * len(dims))
        mesh = Mesh(grid, letters, {letter: [line] for letter in letters}, periods, along, places)
        return cls(mesh, dict.fromkeys(names, dims[::-1]), None)

    @property
    def is_whole(self) -> bool:
        grid = self.mesh.grid
        return not ((grid.mask and self.mask is None) or (grid.curvilinear and not self.mesh.globe))

    def to_json(self) -> dict[str, Any]:
        """Without the mask and the curvilinear points, if they are too many for a model file."""
        mesh, globe, mask = self.mesh, self.mesh.globe, self.mask
        if sum(own.size for own in (mask, globe and globe[0]) if own is not None) > _MOST_SAVED:
            globe = mask = None
        return {
            "lines": {a: [line.tolist() for line in mesh.lines[a]] for a in mesh.letters},
            "periods": {letter: mesh.periods[letter] for letter in mesh.letters},
            "variables": {n: [mesh.dims[n], mesh.places[n], self.dims[n]] for n in mesh.dims},
            "globe": globe and [np.nan_to_num(globe[0]).tolist(), globe[1]],
            "mask": None if mask is None else mask.astype(int).tolist(),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], grid: Grid) -> Frame:
        lines = {a: [np.array(line, float) for line in saved["lines"][a]] for a in grid.space}
        along, places, dims = (
            {name: tuple(own[i]) for name, own in dict(saved["variables"]).items()}
            for i in range(3)
        )
        globe = None
        if saved["globe"]:
            points = np.array(saved["globe"][0], float)
            globe = np.where(points.any(axis=0), points, np.nan), tuple(saved["globe"][1])
        mesh = Mesh(grid, tuple(grid.space), lines, saved["periods"], along, places, globe)
        return cls(mesh, dims, None if saved["mask"] is None else np.array(saved["mask"], bool))


def compiled(
    expr: Expr, recipes: Sequence[Recipe], plan: Plan
) -> tuple[list[str], Callable[[Mapping[str, Array]], Array]]:
    """The variables that an expression in the recipes reads, and a function of their arrays."""
    expr, recipes = _with_one_sum(expr, recipes)
    used = inputs_of(expr)
    places = [Var(used.index(i) if i in used else 0) for i in range(len(recipes))]
    features, formula = [recipes[i] for i in used] or [0], substitute(expr, places)
    program, ready = plan.program(features), list[Callable[[Array], Array]]()

    def compute(fields: Mapping[str, Array]) -> Array:
        if isinstance(formula, Var):
            return program(fields)[0]
        columns = np.array(np.broadcast_arrays(*program(fields)))
        # An evaluator serves one thread at a time, so each call borrows one.
        try:
            evaluate = ready.pop()
        except IndexError:
            evaluate = evaluator(formula)
        values = evaluate(columns.reshape(len(columns), -1).T).reshape(columns.shape[1:])
        ready.append(evaluate)
        return values

    return plan.variables(features), compute


def _with_one_sum(expr: Expr, recipes: Sequence[Recipe]) -> tuple[Expr, list[Recipe]]:
    """The terms that are a constant times one feature become one further feature, which a plan
    can compute in fewer steps.
    """
    weighted, rest = list[Recipe](), list[Expr]()
    for term in terms(expr):
        match split_term(term):
            case Const(value), [Var(index)]:
                weighted.append((value, recipes[index]))
            case Const(1), [Var(index), Call("select", [_, *own])] if all(map(is_number, own)):
                values = [number.value for number in own if is_number(number)]
                weighted.append((("levels", *values), recipes[index]))
            case _:
                rest.append(term)
    return add(*rest, *[Var(len(recipes))] * bool(weighted)), [*recipes, ("weighted", *weighted)]


def in_one_snapshot(recipe: Recipe) -> Recipe:
    """With the variable `u_t` in place of the rate of `u`, which a snapshot does not show."""
    if is_a(recipe, "d") and recipe[1] == "t":
        return f"{recipe[3]}_t"
    for place, part in enumerate(parts(recipe)):
        if (changed := in_one_snapshot(part)) != part:
            return in_one_snapshot(with_part(recipe, place, changed))
    return recipe


@attrs.frozen(eq=False, slots=False, repr=False)
class Closure:
    """Takes each input by keyword, with the groups along the first axis, and gives the target."""

    text: str
    expr: Expr
    recipes: Sequence[Recipe]
    frame: Frame
    like: str
    inputs: Sequence[str]
    groups: int

    def __call__(self, **given: Any) -> Array:
        (names, compute), mesh = self._compiled, self.frame.mesh
        for name in given.keys() - {*self.inputs, *mesh.dims}:
            raise DataError(f"the closure has no input {name!r}.{suggestion(name, self.inputs)}")
        if missing := [name for name in self.needs if name not in given]:
            raise DataError(f"the closure needs {', '.join(missing)}")
        fields = {name: self._arranged(name, given[name]) for name in self.needs}
        shapes = [
            np.shape(own)[: -len(self.frame.dims.get(n, ())) or None] for n, own in given.items()
        ]
        lead = np.broadcast_shapes(*shapes, (self.groups,) * (self.groups > 0 and not any(shapes)))
        if self.groups and lead[0] != self.groups:
            raise DataError(f"the first axis must hold the {self.groups} groups, not {lead[0]}")
        shape = lead + mesh.shape(mesh.home)
        if GROUP in names:
            fields[GROUP] = np.arange(float(self.groups)).reshape(-1, *[1] * (len(shape) - 1))
        if mesh.grid.mask and self.frame.mask is not None:
            fields[mesh.grid.mask] = self.frame.mask
        result = compute(fields)
        result = result if result.shape == shape else np.array(np.broadcast_to(result, shape))
        own = [-1 - mesh.dims[self.like].index(dim) for dim in self.frame.dims[self.like]]
        return result.transpose(*range(len(lead)), *own)

    @cached_property
    def needs(self) -> list[str]:
        """The inputs that it uses."""
        return [
            name for name in self._compiled[0] if name not in (GROUP, self.frame.mesh.grid.mask)
        ]

    @cached_property
    def _compiled(self) -> tuple[list[str], Callable[[Mapping[str, Array]], Array]]:
        return compiled(self.expr, self.recipes, Plan(self.frame.mesh))

    def _arranged(self, name: str, given: Any) -> Array:
        mesh, dims, values = self.frame.mesh, self.frame.dims[name], np.asarray(given, float)
        along, sizes = mesh.dims[name][::-1], mesh.shape(mesh.places[name])
        wanted, lead = tuple(sizes[along.index(dim)] for dim in dims), values.ndim - len(dims)
        if lead < 0 or values.shape[lead:] != wanted:
            raise DataError(f"{name} must end with the shape {wanted}, but has {values.shape}")
        values = values.transpose(*range(lead), *(lead + dims.index(d) for d in along if d))
        return values[(..., *(slice(None) if dim else None for dim in along))]

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __repr__(self) -> str:
        return f"<Closure {self.text}>"


@attrs.frozen(eq=False)
class Closures:
    """The closures of several targets as one function, which gives a dict."""

    by_target: Mapping[str, Closure]

    def __call__(self, **given: Any) -> dict[str, Array]:
        return {name: closure(**given) for name, closure in self.by_target.items()}
