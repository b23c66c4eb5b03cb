"""Maps of a closure beside its target."""

from typing import Any

import xarray as xr

from eqdisc_fields.equation import FieldEquation
from eqdisc_report import plots


def plot_maps(equation: FieldEquation, dataset: xr.Dataset) -> Any:
    """The truth, the prediction and their difference. Of any further dimension the first index
    is shown; or the middle time, for a rate.
    """
    truth = equation.truth(dataset)
    shown = [dim for dim in equation.grid.axes.values() if dim in truth.dims][:2]
    is_rate = equation.section["target"] != equation.section["like"]
    clock = is_rate and equation.grid.axes["t"]
    at = {d: truth.sizes[d] // 2 if d == clock else 0 for d in truth.dims if d not in shown}
    truth, predicted = (
        field.isel(at, missing_dims="ignore").compute()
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
