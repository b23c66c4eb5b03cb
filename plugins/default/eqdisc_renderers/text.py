"""Plain text, as `eqdisc.expr.parse` reads it."""

import attrs

import eqdisc
from eqdisc.expr import definitions_of, quote


@attrs.frozen
class Text:
    """Plain text."""

    def render(self, model: eqdisc.Model) -> str:
        lines = [f"{quote(e.schema.target.name)} = {e}" for e in model.equations]
        return "\n".join([*lines, *definitions_of(*(e.expr for e in model.equations))])
