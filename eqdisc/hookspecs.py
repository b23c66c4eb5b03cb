"""The hooks. Each returns a mapping from the names that users type to classes.

A plugin's module must be quick to import: load numpy and backends inside methods.
"""

from collections.abc import Mapping

import pluggy

from eqdisc.contract import Command, FeatureLibrary, ModelKind, Reader, Regressor, Renderer

hookspec = pluggy.HookspecMarker("eqdisc")
hookimpl = pluggy.HookimplMarker("eqdisc")


@hookspec
def eqdisc_regressors() -> Mapping[str, type[Regressor]]:
    """Methods, for `method=` and `--method`."""
    raise NotImplementedError


@hookspec
def eqdisc_feature_libraries() -> Mapping[str, type[FeatureLibrary]]:
    """Libraries of terms, for `library=` and `--library`."""
    raise NotImplementedError


@hookspec
def eqdisc_renderers() -> Mapping[str, type[Renderer]]:
    """Output formats, for `render` and `--format`."""
    raise NotImplementedError


@hookspec
def eqdisc_readers() -> Mapping[str, type[Reader]]:
    """File formats, for `read_table` and the commands."""
    raise NotImplementedError


@hookspec
def eqdisc_commands() -> Mapping[str, type[Command]]:
    """Subcommands of `eqdisc`."""
    raise NotImplementedError


@hookspec
def eqdisc_model_kinds() -> Mapping[str, type[ModelKind]]:
    """What `load` returns for a model file that has a `plugins` section of this name."""
    raise NotImplementedError
