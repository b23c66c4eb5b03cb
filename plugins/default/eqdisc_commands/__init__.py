"""The commands that eqdisc ships with."""

import eqdisc
from eqdisc_commands.fit import Bootstrap, Compare, Fit, Refit
from eqdisc_commands.plugin_list import Plugins
from eqdisc_commands.saved_model import Export, Predict


@eqdisc.hookimpl
def eqdisc_commands() -> dict[str, type]:
    commands = Fit, Refit, Compare, Bootstrap, Predict, Export, Plugins
    return {command.__name__.lower(): command for command in commands}
