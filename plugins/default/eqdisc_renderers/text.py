"""Plain text, as `eqdisc.expr.parse` reads it."""

import attrs

import eqdisc
from eqdisc.expr import quote


@attrs.frozen
class Text:
    """Plain text."""

    def render(self, model: eqdisc.Model) -> str:
        return "\n".join(f"{quote(e.schema.target.name)} = {e}" for e in model.equations)
