"""Differential equations from time series: `discover_ode`, and the `ode` command."""

from collections.abc import Mapping
from typing import Any

import eqdisc
from eqdisc_dynamics.command import Ode
lazy from eqdisc_dynamics.discovery import discover_ode
lazy from eqdisc_dynamics.system import System

__all__ = ["System", "discover_ode"]


class SystemKind:
    """A system of differential equations."""

    @classmethod
    def restore(cls, results: Mapping[str, eqdisc.Result]) -> Any:
        return System(results)


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    return {"ode": Ode}


@eqdisc.hookimpl
def eqdisc_model_kinds() -> dict[str, type]:
    return {"eqdisc-dynamics": SystemKind}
