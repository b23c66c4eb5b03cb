"""Reading what the user asked for: the targets, the inputs, and each dataset's mesh."""

import re
from collections.abc import Sequence

import attrs
import xarray as xr

from eqdisc import DataError, OptionError
from eqdisc.options import split_words
from eqdisc_fields.grids.conventions import Conventions, labels_of, variable
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.lines import dims_along
from eqdisc_fields.grids.mesh import Mesh, survey
from eqdisc_fields.search.sample import Source, Target

_RATE = re.compile(r"d(?P<second>2?)(?P<of>.+)/dt(?P=second)|(?P<name>.+)_t(?P<again>t?)")


@attrs.frozen(eq=False)
class Request:
    datasets: Sequence[Conventions]
    targets: Sequence[str]
    inputs: Sequence[str] | None = attrs.field(converter=split_words)
    periodic: Sequence[str] = attrs.field(converter=split_words)
    dims: Sequence[str] | None = attrs.field(converter=split_words)
    velocity: Sequence[str] | None = attrs.field(converter=split_words)
    mask: str | None = None
    groups: str | None = None
    accuracy: int | str | None = None
    forces: str | None = None

    @property
    def _first(self) -> xr.Dataset:
        return self.datasets[0].dataset

    def layout(self, name: str) -> Layout:
        """Everything about one target."""
        like, order = name, 0
        if name not in self._first and (match := _RATE.fullmatch(name)):
            like, order = match["of"] or match["name"], 1 + bool(match["second"] or match["again"])
        known, stated = self.datasets[0], (self.periodic, self.dims, self.mask, self.groups)
        candidates = self.inputs or [str(own) for own in self._first.data_vars]
        grid = Grid.of(known, [like, *candidates], *stated)
        if order and "t" not in grid.axes:
            raise DataError(f"{name} needs a dimension called t or time")
        inputs = self._inputs(grid, like)
        fields = [own for own in inputs if self._first[own].ndim]
        if not fields:
            raise DataError(f"there is no field from which to find {name!r}")
        along = dict(zip(grid.space, self.velocity or "uvw", strict=False))
        if self.velocity and not set(self.velocity) <= set(along.values()) & set(fields):
            raise OptionError("velocity must name inputs, one for each spatial axis")
        grid = attrs.evolve(grid, velocity=along if set(along.values()) <= set(fields) else {})
        names = [like, *fields, *self._scalars(), *filter(None, [self.forces])]
        letters = tuple(name.rpartition("_")[2]) if "_" in name else ()
        is_stress = not order and len(letters) == 2 and set(letters) <= set(grid.space)
        target = Target(name, ("d", "t", order, like) if order else like, like, letters * is_stress)
        grids = [survey(own, grid, names, self.accuracy) for own in self.datasets]
        meshes = [
            Mesh.of(own, attrs.evolve(surveyed, accuracy=grids[0].accuracy), names, target.is_rate)
            for own, surveyed in zip(self.datasets, grids, strict=True)
        ]
        datasets = [own.dataset for own in self.datasets]
        return Layout(target, datasets, meshes, inputs, fields, self._scalars())

    def _scalars(self) -> list[str]:
        """The variables with one value in each dataset, and not the same in all."""
        datasets = [own.dataset for own in self.datasets]
        return [
            str(name)
            for name in dict.fromkeys([*self._first.data_vars, *(self.inputs or ())])
            if all(name in own.variables for own in datasets) or name in (self.inputs or ())
            if self._first[name].ndim == 0 and self._first[name].dtype.kind in "fiu"
            if len({float(variable(own, str(name))) for own in datasets}) > 1
        ]

    def _inputs(self, grid: Grid, like: str) -> list[str]:
        """By default, every other variable that holds numbers on the target's dimensions."""
        known, allowed = self.datasets[0], set(self._first[like].dims)

        def stray(name: str) -> list[object]:
            along = dims_along(known, grid, name, list(grid.axes))
            return [dim for dim in self._first[name].dims if dim not in (*along, *allowed)]

        inputs = self.inputs or [
            name
            for name in map(str, self._first.data_vars)
            if name not in (*self.targets, self.mask) and not known.describes_the_grid(name)
            if self._first[name].dtype.kind in "fiub"
        ]
        for name in set(inputs) & set(self.targets):
            raise OptionError(f"{name!r} cannot be both a target and an input")
        for name in [*inputs, *filter(None, [self.mask, self.forces])]:
            if extra := stray(name):
                raise DataError(
                    f"{name!r} lies on {extra[0]!r}, which is not an axis of {like!r}: leave it "
                    "out of inputs, select one level, or give that coordinate an axis attribute"
                )
        return list(dict.fromkeys([*inputs, *self._scalars()]))


@attrs.frozen(eq=False)
class Layout:
    target: Target
    datasets: Sequence[xr.Dataset]
    meshes: Sequence[Mesh]
    inputs: Sequence[str]
    fields: Sequence[str]
    scalars: Sequence[str]

    @property
    def grid(self) -> Grid:
        return self.meshes[0].grid

    @property
    def labels(self) -> list[str]:
        """Of the groups in all the datasets."""
        return list(dict.fromkeys(label for own in self.datasets for label in self._labels(own)))

    def sources(self, member: int) -> list[Source]:
        return [
            Source(own, mesh, self.target, member, codes or [0])
            for own, mesh in zip(self.datasets, self.meshes, strict=True)
            for codes in [list(map(self.labels.index, self._labels(own)))]
        ]

    def _labels(self, dataset: xr.Dataset) -> list[str]:
        return labels_of(dataset, self.grid.groups) if self.grid.groups else []
