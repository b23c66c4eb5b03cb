"""Closures and PDEs from gridded fields: `discover_field`, filters, and two commands."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import eqdisc
from eqdisc_fields.commands import Field, PredictField
lazy from eqdisc_fields.equation import on_grid

_HOMES = {
    "discover_field": "discovery",
    "plot_maps": "equation",
    **dict.fromkeys(
        ("filter_field", "coarse_grain", "subgrid_stress", "subgrid_forcing"), "filters"
    ),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"eqdisc_fields.{_HOMES[name]}"), name)


class FieldKind:
    """Equations in the derivatives of gridded fields."""

    @classmethod
    def restore(cls, results: Mapping[str, eqdisc.Result]) -> Any:

        return on_grid(results)


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"field": Field, "predict-field": PredictField}


@eqdisc.hookimpl
def eqdisc_model_kinds() -> dict[str, type]:
    return {"eqdisc-fields": FieldKind}
