"""Units, by pint and the CF conventions."""

import attrs

import eqdisc
from eqdisc.expr import Expr
lazy from eqdisc_units.analysis import Units
lazy from eqdisc_units.unit import parse_unit


@attrs.frozen
class Standard:
    """The units of physics and of climate files."""

    def parse(self, text: str) -> object:
        return parse_unit(text)

    def of_constants(self, expr: Expr, schema: eqdisc.Schema) -> dict[str, str]:
        return Units(schema).of_constants(expr)


@eqdisc.hookimpl
def eqdisc_unit_systems() -> dict[str, type]:
    return {"standard": Standard}
