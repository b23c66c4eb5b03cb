"""Closures and PDEs from gridded fields: `discover_field`, filters, and two commands."""

from collections.abc import Mapping
from typing import Any

import eqdisc
from eqdisc_fields.commands import Field, PredictField
lazy from eqdisc_fields.coarse_grid import coarse_grain
lazy from eqdisc_fields.discovery import discover_field
lazy from eqdisc_fields.equation import gathered, restored
lazy from eqdisc_fields.filters import filter_field, subgrid_forcing, subgrid_stress
lazy from eqdisc_fields.plots import plot_maps

__all__ = [
    "coarse_grain",
    "discover_field",
    "filter_field",
    "plot_maps",
    "subgrid_forcing",
    "subgrid_stress",
]


class FieldKind:
    """Equations in the derivatives of gridded fields."""

    @classmethod
    def restore(cls, results: Mapping[str, eqdisc.Result]) -> Any:
        return gathered({name: restored(result) for name, result in results.items()})


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"field": Field, "predict-field": PredictField}


@eqdisc.hookimpl
def eqdisc_model_kinds() -> dict[str, type]:
    return {"eqdisc-fields": FieldKind}
