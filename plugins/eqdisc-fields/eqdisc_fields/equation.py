"""An equation that computes its own derivatives, and so predicts on a grid."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import xarray as xr

import eqdisc
from eqdisc.expr import Var, inputs_of, substitute
from eqdisc.numerics import Array, evaluate
from eqdisc_fields.features import Kitchen, check_recipe
from eqdisc_fields.grid import Grid
lazy from eqdisc_report import plots

SECTION = "eqdisc-fields"


@attrs.frozen(repr=False)
class FieldEquation(eqdisc.Equation):
    section: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """The grid, and the recipe of each input and of the target."""

    @property
    def grid(self) -> Grid:
        return Grid(**self.section["grid"])

    def predict(self, X: Any) -> Any:
        """On a Dataset, a DataArray on its grid, lazy if the data is; on a table of features,
        an array.
        """
        if not isinstance(X, xr.Dataset):
            return super().predict(X)
        for dim in (self.grid.axes[letter] for letter in self.grid.space):
            if dim not in X.dims:
                raise eqdisc.DataError(f"the dataset has no dimension {dim!r}")
        kitchen, used, names = (
            Kitchen(self.grid, X, edges=True),
            inputs_of(self.expr),
            self.schema.names,
        )
        expr = substitute(
            self.expr, [Var(used.index(i) if i in used else 0) for i in range(len(names))]
        )
        fields = [kitchen.make(self.section["features"][names[i]]) for i in used or [0]]

        def pointwise(*blocks: Array) -> Array:
            blocks = np.broadcast_arrays(*blocks)
            return evaluate(expr, np.array([block.ravel() for block in blocks]).T).reshape(
                blocks[0].shape
            )

        predicted = xr.apply_ufunc(pointwise, *fields, dask="parallelized", output_dtypes=[float])
        return predicted.rename(self.schema.target.name.replace("/", "_"))


def on_grid(results: Mapping[str, eqdisc.Result]) -> Any:
    """The results with equations that predict on a grid: one `Result`, or `Results`."""
    revived = {}
    for name, result in results.items():
        section = result.plugins[SECTION]
        for recipe in (
            section["target"],
            *(section["features"][key] for key in result.best.schema.names),
        ):
            check_recipe(recipe, Grid(**section["grid"]))
        front = tuple(
            FieldEquation(**attrs.asdict(e, recurse=False), section=section) for e in result.front
        )
        revived[name] = attrs.evolve(
            result, front=front, best=front[result.front.index(result.best)]
        )
    return eqdisc.Results(revived) if len(revived) > 1 else next(iter(revived.values()))


def plot_maps(equation: FieldEquation, dataset: xr.Dataset) -> Any:
    """The truth, the prediction and their difference, at the first index of any
    further dimension.
    """

    grid = equation.grid
    truth = Kitchen(grid, dataset, edges=True).make(equation.section["target"])
    shown = [dim for dim in grid.axes.values() if dim in truth.dims][:2]
    first = {dim: 0 for dim in truth.dims if dim not in shown}
    truth, predicted = (
        field.isel(first, missing_dims="ignore").compute()
        for field in (truth, equation.predict(dataset))
    )
    figure, axes = plots.new_figure(1, 3, size=(3.8, 3.2), sharex=True, sharey=True)
    name, reach = plots.plain(equation.schema.target.name), float(abs(truth).max())
    for axis, field, title in zip(
        axes, (truth, predicted, predicted - truth), (name, "predicted", "difference"), strict=True
    ):
        if len(shown) == 1:
            axis.plot(field[shown[0]], field)
        else:
            limit = float(abs(field).max()) if title == "difference" else reach
            mesh = axis.pcolormesh(
                field[shown[0]],
                field[shown[1]],
                field.transpose(*shown[::-1]),
                cmap="RdBu_r",
                vmin=-limit,
                vmax=limit,
            )
            figure.colorbar(mesh, ax=axis)
        axis.set(title=title, xlabel=plots.plain(shown[0]))
    axes[0].set_ylabel(plots.plain(shown[-1]) if len(shown) > 1 else name)
    return figure
