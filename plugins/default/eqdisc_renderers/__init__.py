"""The default renderers: text, LaTeX, and code in four languages."""

import eqdisc
from eqdisc_renderers.c import C
from eqdisc_renderers.fortran import Fortran
from eqdisc_renderers.julia import Julia
from eqdisc_renderers.latex import Latex
from eqdisc_renderers.python import Python
from eqdisc_renderers.text import Text


@eqdisc.hookimpl
def eqdisc_renderers() -> dict[str, type]:
    return {
        "text": Text,
        "latex": Latex,
        "python": Python,
        "fortran": Fortran,
        "c": C,
        "julia": Julia,
    }
