"""A bounded sample of data of any size: a few windows of it, and terms' values on them."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import attrs
import numpy as np
import xarray as xr

from eqdisc import DataError
from eqdisc.numerics import Array, evaluate
from eqdisc_fields.grids.mesh import Mesh
from eqdisc_fields.grids.plan import Plan
from eqdisc_fields.grids.recipes import Recipe, features_of, is_a, parts
from eqdisc_fields.grids.stencil import SPECTRAL, along
from eqdisc_fields.search.weak_form import bumps

_WINDOW_POINTS = 128**2  # small enough that a sample sees several snapshots and regions
_WINDOW_POINTS_IN_TIME = 64**3  # bumps need room along every axis
_SHORTEST_SIDE = 48  # of a window that is cut: nested stencils leave little of a shorter one
_PATCH_POINTS = 32_768  # windows are stacked up to this, which stays in the processor's cache
_MOST_DRAWS = 12  # times that more windows are drawn, in place of those that were land
_FEWEST_ROWS = 10
_KEPT_PARTS = 100  # arrays; a parent's own parts come first, and are the ones that are shared


class Target(NamedTuple):
    name: str
    recipe: Recipe
    like: str
    """The variable whose points it lies on."""
    component: tuple[str, ...]
    """The axes of a stress's component, if it is one."""

    @property
    def is_rate(self) -> bool:
        return self.recipe != self.like


class Source(NamedTuple):
    """One target in one dataset."""

    dataset: xr.Dataset
    mesh: Mesh
    target: Target
    member: int
    """The target's position among those that are tied."""
    groups: Sequence[int]
    """The code of the group at each position along the groups' dimension."""


@attrs.frozen(eq=False)
class Patch:
    """Windows at one position on the grid, of one source and one group."""

    source: Source
    group: int
    plan: Plan
    fields: Mapping[str, Array]
    shape: tuple[int, ...]
    integrals: Sequence[Any]
    """For the weak form, a matrix for each axis."""
    valid: Any = True
    """Which points, or integrals, are rows."""
    weight: float = 1.0

    def own(self, term: Recipe) -> Recipe:
        return term[1 + self.source.member] if is_a(term, "tied") else term

    def features(self, terms: Sequence[Recipe]) -> dict[Recipe, Array]:
        wanted = list(dict.fromkeys(f for term in terms for f in _features(self.own(term))))
        return dict(zip(wanted, self.plan.program(wanted)(self.fields), strict=True))

    def value(self, term: Recipe, kept: dict[int, Array]) -> Array:
        """One term's values. `kept` holds parts for the next term."""
        while len(kept) > _KEPT_PARTS:
            del kept[next(reversed(kept))]
        features = {f: self.plan.value(f, self.fields, kept) for f in features_of(term)}
        return _combined(term, features)

    def integrated(self, values: Array) -> Array:
        values = np.broadcast_to(values, self.shape)
        for axis, matrix in enumerate(self.integrals):
            values = along(matrix, values, -1 - axis)
        return values

    def rows(self, values: Array) -> Array:
        values = self.integrated(values)
        return values.reshape(-1) if self.valid is True else values[self.valid]

    def spread(self, rows: Array) -> Array:
        """The rows in their places, with zeros between."""
        if self.valid is True:
            return rows.reshape(self.integrated(np.zeros(())).shape)
        values = np.zeros(self.valid.shape)
        values[self.valid] = rows
        return values

    def table(self, terms: Sequence[Recipe]) -> Array:
        """A column for each term, and one for the target."""
        terms = [*terms, self.source.target.recipe]
        features = self.features(terms)
        table = np.empty((self.count, len(terms)), order="F")
        for column, term in zip(table.T, terms, strict=True):
            column[:] = self.rows(_combined(self.own(term), features))
        return table

    @property
    def count(self) -> int:
        if self.valid is not True:
            return int(self.valid.sum())
        return self.integrated(np.zeros(())).size if self.integrals else math.prod(self.shape)

    def within(self, terms: Sequence[Recipe]) -> Patch:
        """Only the rows on which these terms, and the target, have values."""
        features = self.features([*terms, self.source.target.recipe]).values()
        whole = reduce(operator.and_, map(np.isfinite, features))
        valid = np.isfinite(self.integrated(np.where(whole, 0.0, np.nan))) & self.valid
        return attrs.evolve(self, valid=True if valid.all() else valid)

    def thinned(self, stride: int) -> Patch:
        """A random share of the rows."""
        kept = self.spread(np.random.default_rng(0).integers(stride, size=self.count) == 0)
        return attrs.evolve(self, valid=kept > 0) if stride > 1 else self


type Sample = Sequence[Patch]


def draw(
    sources: Sequence[Source],
    terms: Sequence[Recipe],
    points: int,
    weak: bool,
    seed: int,
    most_groups: int | None = None,
) -> Sample:
    """About so many points on which the terms have values, and a window of each group at least.

    With `most_groups`, only so many are read, evenly spaced, and they are numbered afresh.
    """
    sample: list[Patch] = []
    count = max(code for source in sources for code in source.groups) + 1
    codes = np.linspace(0, count - 1, min(most_groups or count, count)).round().astype(int).tolist()
    share = points // len(sources) // len(codes)
    for dataset in {id(source.dataset): None for source in sources}:
        own = [
            attrs.evolve(patch, group=codes.index(code))
            for source in sources
            if id(source.dataset) == dataset
            for position, code in enumerate(source.groups)
            if code in codes
            for patch in _patches(source, position, terms, share, weak, seed)
        ]
        if not own:
            continue
        # Each dataset counts alike, though a wider filter gives a far larger stress.
        power = np.mean(np.square(np.concatenate([patch.table([]) for patch in own])))
        sample += [attrs.evolve(patch, weight=1 / (power or 1.0)) for patch in own]
    return sample


def _patches(
    source: Source, position: int, terms: Sequence[Recipe], points: int, weak: bool, seed: int
) -> list[Patch]:
    mesh, like = source.mesh, source.dataset[source.target.like]
    sides = _window_sides(mesh)
    lead = [dim for dim in like.dims if dim not in (*mesh.dims[like.name], mesh.grid.groups)]
    tiles = [math.ceil(len(mesh.lines[letter][0]) / side) for letter, side in sides.items()]
    counts, each = [*tiles, *(like.sizes[dim] for dim in lead)], math.prod(sides.values())
    wanted, total = max(round(points / each), 1), math.prod(counts)
    order = np.random.default_rng(seed).choice(total, min(total, _MOST_DRAWS * wanted), False)
    patches: list[Patch] = []
    for start in range(0, len(order), wanted):
        by_tile: dict[tuple[int, ...], list[dict[Any, int]]] = {}
        for index in zip(*np.unravel_index(np.sort(order[start : start + wanted]), counts)):  # noqa: B905
            where = dict(zip(lead, index[len(tiles) :], strict=True))
            by_tile.setdefault(index[: len(tiles)], []).append(where | {mesh.grid.groups: position})
        for tile, snapshots in by_tile.items():
            window = dict(_window(mesh, sides, tile))
            plan, stack = Plan(mesh.cut(window)), max(_PATCH_POINTS // each, 1)
            for i in range(0, len(snapshots), stack):
                patch = _read(source, position, plan, window, snapshots[i : i + stack], weak)
                patches += [patch for patch in [patch.within(terms)] if patch.count]
        rows = sum(patch.count for patch in patches)
        if rows >= (_FEWEST_ROWS if weak else points / 2):
            break
    if rows < _FEWEST_ROWS:
        where_ = f" at position {position} of {mesh.grid.groups!r}" if mesh.grid.groups else ""
        raise DataError(
            f"too few points have a whole stencil of values around them{where_}: is most of the "
            "grid masked?"
        )
    return patches


def _window_sides(mesh: Mesh) -> dict[str, int]:
    """Whole axes if they fit, and always for spectral derivatives."""
    sides = {letter: len(lines[0]) for letter, lines in mesh.lines.items()}
    divisible = [a for a in sides if a == "t" or mesh.grid.accuracy != SPECTRAL]
    most = _WINDOW_POINTS_IN_TIME if "t" in sides else _WINDOW_POINTS
    while divisible and math.prod(sides.values()) > most:
        if sides[longest := max(divisible, key=sides.__getitem__)] < 2 * _SHORTEST_SIDE:
            break
        sides[longest] = math.ceil(sides[longest] / 2)
    return sides


def _window(
    mesh: Mesh, sides: Mapping[str, int], tile: Sequence[int]
) -> Iterator[tuple[str, slice]]:
    for (letter, side), place in zip(sides.items(), tile, strict=True):
        if side < (count := len(mesh.lines[letter][0])):
            start = min(place * side, count - side)
            yield letter, slice(start, start + side)


def _read(
    source: Source,
    position: int,
    plan: Plan,
    window: Mapping[str, slice],
    snapshots: Sequence[Mapping[Any, int]],
    weak: bool,
) -> Patch:
    mesh, fields = plan.mesh, {}
    for name in mesh.dims.keys() - set(mesh.grid.curvilinear):
        cut = {
            d: window[a] for a, d in zip(mesh.letters, mesh.dims[name], strict=True) if a in window
        }
        field = source.dataset[name].reset_coords(drop=True)
        own = [field.variable.isel({**cut, **at}, missing_dims="ignore") for at in snapshots]
        stacked = xr.DataArray(xr.Variable.concat(own, "window"), name=name, attrs=field.attrs)
        stacked.encoding = field.encoding
        fields[name] = np.ascontiguousarray(mesh.arranged(stacked.compute(), ["window"]))
    like = fields[source.target.like]
    integrals = [bumps(like, mesh.axis(a), bool(mesh.periods[a])) for a in mesh.letters if weak]
    return Patch(source, source.groups[position], plan, fields, like.shape, integrals)


def _features(term: Recipe) -> Iterator[Recipe]:
    return iter(term[2]) if is_a(term, "formula") else features_of(term)


def _combined(term: Recipe, features: Mapping[Recipe, Array]) -> Any:
    """A term may also be `("formula", expr, features)`, from a method that is not linear."""
    if is_a(term, "formula"):
        columns = np.array(np.broadcast_arrays(*map(features.__getitem__, term[2])))
        return evaluate(term[1], columns.reshape(len(columns), -1).T).reshape(columns.shape[1:])
    if is_a(term, "add", "mul"):
        return reduce(getattr(operator, term[0]), (_combined(p, features) for p in parts(term)))
    return term if isinstance(term, int) else features[term]
