"""What the user knows: operators, guesses, constraints, templates, units, groups, held-out rows.

Each is a stage, and most hand smaller problems to any regressor. See `docs/knowledge.md`.
"""

import eqdisc
from eqdisc_knowledge.stages import Constraints, Dimensions, Groups, Holdout, Prior, Templates


@eqdisc.hookimpl
def eqdisc_stages() -> dict[str, type]:
    return {
        stage.__name__.lower(): stage
        for stage in (Holdout, Prior, Templates, Groups, Dimensions, Constraints)
    }
