"""The hooks. Each returns a mapping from the names that users type to classes.

A plugin's module must be quick to import: load numpy and backends with `lazy import`.
"""

from collections.abc import Mapping

import pluggy

hookspec = pluggy.HookspecMarker("eqdisc")
hookimpl = pluggy.HookimplMarker("eqdisc")


@hookspec
def eqdisc_regressors() -> Mapping[str, type]:
    """Regressors, for `method=` and `--method`."""
    raise NotImplementedError


@hookspec
def eqdisc_feature_libraries() -> Mapping[str, type]:
    """Libraries of terms, for `library=` and `--library`."""
    raise NotImplementedError


@hookspec
def eqdisc_noise_models() -> Mapping[str, type]:
    """Noise models, for `noise=` and `--noise`."""
    raise NotImplementedError


@hookspec
def eqdisc_renderers() -> Mapping[str, type]:
    """Output formats, for `render` and `--format`."""
    raise NotImplementedError


@hookspec
def eqdisc_readers() -> Mapping[str, type]:
    """File formats, for `read_table` and the commands."""
    raise NotImplementedError


@hookspec
def eqdisc_unit_systems() -> Mapping[str, type]:
    """What reads units, and works out those of constants."""
    raise NotImplementedError


@hookspec
def eqdisc_stages() -> Mapping[str, type]:
    """Steps that stand round every search, such as templates and checkpoints."""
    raise NotImplementedError


@hookspec
def eqdisc_commands() -> Mapping[str, type]:
    """Subcommands of `eqdisc`."""
    raise NotImplementedError


@hookspec
def eqdisc_model_kinds() -> Mapping[str, type]:
    """What `load` returns for a model file that has a `plugins` section of this name."""
    raise NotImplementedError
