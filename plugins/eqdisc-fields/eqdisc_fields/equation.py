"""An equation that computes its own derivatives, and so predicts on a grid."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr

import eqdisc
from eqdisc.expr import Expr, Var, inputs_of
from eqdisc.options import split_words
from eqdisc_fields.closure import Closure, Closures, Frame, compiled, in_one_snapshot
from eqdisc_fields.grids.blocks import over_snapshots
from eqdisc_fields.grids.conventions import Conventions, labels_of
from eqdisc_fields.grids.grid import Grid
from eqdisc_fields.grids.mesh import Mesh
from eqdisc_fields.grids.plan import Plan
from eqdisc_fields.grids.recipes import GROUP, Recipe, from_json, is_in_time, walk
lazy from eqdisc_fields.export.program import with_stencils

SECTION = "eqdisc-fields"


@attrs.frozen(repr=False)
class FieldEquation(eqdisc.Equation):
    """An `Equation` in fields and their derivatives, which it computes as the fit did."""

    section: Mapping[str, Any] = attrs.field(factory=dict, hash=False, kw_only=True)
    """The grid, and the recipe of each input and of the target."""
    frame: Frame | None = attrs.field(default=None, eq=False, kw_only=True)

    @property
    def grid(self) -> Grid:
        return Grid(**self.section["grid"])

    @property
    def recipes(self) -> list[Recipe]:
        """How each input of the schema is made from the fields."""
        features, letters = self.section["features"], list(self.grid.axes)
        inputs = self.schema.inputs
        return [GROUP if v.labels else from_json(features[v.name], letters) for v in inputs]

    @property
    def variables(self) -> Sequence[str]:
        """The inputs of the search, whether or not it uses them."""
        return self.section.get("variables") or self._names

    @property
    def labels(self) -> Sequence[str]:
        """The labels of the groups."""
        return self.schema.inputs[-1].labels

    def predict(self, X: Any, periodic: Sequence[str] | None = None) -> Any:
        """On a Dataset, a DataArray on the target's points, lazy if the data are; on a table of
        features, an array. `periodic` names the axes that wrap, if they are not those of the fit.
        """
        if not isinstance(X, xr.Dataset):
            return super().predict(X)
        predicted = self._over(X, self.expr, self.recipes, periodic)
        return predicted.rename(self.schema.target.name.replace("/", "_"))

    def truth(self, dataset: xr.Dataset) -> xr.DataArray:
        """The target itself, which for a time derivative is computed from the dataset."""
        target = from_json(self.section["target"], list(self.grid.axes))
        return self._over(dataset, Var(0), [target], None)

    def function(
        self, dataset: xr.Dataset | None = None, periodic: Sequence[str] | None = None
    ) -> Closure:
        """The closure as a fast function of one snapshot, on the grid of the fit or of a dataset.

        It takes each input by keyword, used or not, as an array with the groups first and the
        spatial axes last. For several targets, `Results.function` gives one that returns a dict.
        """
        recipes, frame = list(map(in_one_snapshot, self.recipes)), self.frame
        if dataset is not None:
            frame = Frame.of(*self._mesh(dataset, False, periodic))
        elif frame is None or not frame.is_whole or periodic is not None:
            raise eqdisc.OptionError(
                "this equation does not hold the points of that grid: give function a dataset"
            )
        text = f"{self.schema.target.name} = {self}"
        like, groups = self.section["like"], len(self.labels)
        return Closure(text, self.numeric, recipes, frame, like, self.variables, groups)

    def render(self, format: Any = "text", **options: Any) -> str:
        """With `stencils=True`, code that takes the fields and computes the derivatives."""
        return FieldModel((self,)).render(format, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        eqdisc.Result((self,), self, plugins={SECTION: self.section}).save(path)

    @property
    def _names(self) -> list[str]:
        """The variables that any of its features is made from."""
        nodes = (node for recipe in self.recipes for node in walk(recipe))
        named = {node for node in nodes if isinstance(node, str) and node != GROUP}
        return sorted(named | set(self.grid.velocity.values()))

    def _mesh(
        self, dataset: xr.Dataset, in_time: bool, periodic: Sequence[str] | None
    ) -> tuple[xr.Dataset, Mesh]:
        """The dataset, with a stand-in for the target if it has none, and its mesh."""
        grid, like = self.grid, self.section["like"]
        dims = [grid.axes[letter] for letter in (*grid.space, *["t"] * in_time)][::-1]
        for dim in dims:
            if dim not in dataset.dims:
                raise eqdisc.DataError(f"the dataset has no dimension {dim!r}")
        if like not in dataset:
            blank = np.broadcast_to(np.nan, [dataset.sizes[dim] for dim in dims])
            dataset = dataset.assign(
                {like: (dims, blank, {"coordinates": " ".join(grid.curvilinear)})}
            )
        known, names = Conventions.of(dataset), [name for name in self._names if name in dataset]
        if periodic is not None:
            periodic = [known.roles.get(word, word) for word in split_words(periodic)]
            for letter in set(periodic) - set(grid.space):
                raise eqdisc.DataError(f"the grid has no axis {letter!r}")
        return dataset, Mesh.of(known, grid, [like, *names], in_time, periodic)

    def _over(
        self, dataset: xr.Dataset, expr: Expr, recipes: Sequence[Recipe], periodic: Any
    ) -> xr.DataArray:
        in_time = is_in_time(*(recipes[i] for i in inputs_of(expr)))
        dataset, mesh = self._mesh(dataset, in_time, periodic)
        names, compute = compiled(expr, recipes, Plan(mesh))
        if GROUP in names:
            dataset = dataset.assign({GROUP: self._codes(dataset)})
            mesh = attrs.evolve(mesh, dims={**mesh.dims, GROUP: (None,) * len(mesh.letters)})
        if not inputs_of(expr):  # a constant still has a value for each snapshot
            names = [name for name in self._names if name in dataset]
        return over_snapshots(compute, dataset, mesh, names or [self.section["like"]])

    def _codes(self, dataset: xr.Dataset) -> xr.Variable:
        dim = str(self.grid.groups)
        if dim not in dataset.dims and dim not in dataset.coords:
            raise eqdisc.DataError(f"the dataset has no dimension {dim!r}")
        labels = labels_of(dataset, dim)
        if not set(labels) <= set(self.labels) or (
            dim not in dataset.coords and len(labels) != len(self.labels)
        ):
            raise eqdisc.DataError(
                f"the closure has constants for {dim} {', '.join(self.labels)}, but the dataset "
                f"has {', '.join(labels)}"
            )
        codes = np.array(list(map(self.labels.index, labels)), float)
        return xr.Variable(dataset[dim].dims, codes.reshape(dataset[dim].shape))


@attrs.frozen
class FieldModel(eqdisc.Model):
    def render(self, format: Any = "text", **options: Any) -> str:
        if options.pop("stencils", False):
            return with_stencils(self, format, options)
        return super().render(format, **options)


def _as_field_model(model: eqdisc.Model) -> FieldModel:
    return FieldModel(**attrs.asdict(model, recurse=False))


@attrs.frozen(repr=False)
class FieldResult(eqdisc.Result):
    def model(self, data: Any = None) -> FieldModel:
        return _as_field_model(super().model(data))


@attrs.frozen(repr=False)
class FieldResults(eqdisc.Results):
    def model(self, data: Any = None) -> FieldModel:
        return _as_field_model(super().model(data))

    def function(self, dataset: xr.Dataset | None = None) -> Closures:
        """The picks as one function, which gives a dict by target."""
        equations: list[Any] = list(self.model().equations)
        return Closures({e.schema.target.name: e.function(dataset) for e in equations})


def gathered(results: Mapping[str, eqdisc.Result]) -> Any:
    """One `Result`, or `Results` for several targets."""
    own = {name: FieldResult(**attrs.asdict(r, recurse=False)) for name, r in results.items()}
    return FieldResults(own) if len(own) > 1 else next(iter(own.values()))


def restored(result: eqdisc.Result) -> eqdisc.Result:
    """A result from a file, with equations that predict on a grid. Raises if it is damaged."""
    section = result.plugins[SECTION]
    grid = Grid(**section["grid"])
    frame = Frame.from_json(section["frame"], grid) if section.get("frame") else None
    front = tuple(
        FieldEquation(**attrs.asdict(equation, recurse=False), section=section, frame=frame)
        for equation in result.front
    )
    if not (front[0].recipes and from_json(section["target"], list(grid.axes)) and section["like"]):
        raise ValueError("it has no features or no target")
    return attrs.evolve(result, front=front, best=front[result.front.index(result.best)])
