"""A plugin's options: the fields of its attrs class, each with one line of help."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import attrs

from eqdisc.errors import OptionError, suggestion


def option(
    default: Any,
    help: str,
    *,
    kind: type | None = None,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Collection[str] | None = None,
) -> Any:
    """A checked field. `kind` is the default's type unless given; None passes if it is the default.

    A `tuple` option holds words, and also takes a list or text with commas.
    """
    kind = kind or type(default)
    accepted: Any = {int: Integral, float: Real}.get(kind, kind)

    def check(_: object, field: attrs.Attribute[Any], value: Any) -> None:
        if value is None and default is None:
            return
        fits, is_flag = isinstance(value, accepted), type(value) is bool
        if not fits or (is_flag and kind in (int, float)):
            raise OptionError(f"{field.name} must be of type {kind.__name__}, not {value!r}")
        if kind in (int, float) and not low <= value <= high:
            raise OptionError(f"{field.name} must be from {low:g} to {high:g}, not {value!r}")
        for word in value if kind is tuple else [value]:
            if choices is not None and word not in choices:
                raise OptionError(
                    f"{field.name} cannot be {word!r}.{suggestion(str(word), choices)}"
                )

    converter = split_words if kind is tuple else None
    return attrs.field(
        default=default, validator=check, converter=converter, metadata={"help": help}
    )


def split_words(value: Any) -> Any:
    """A tuple from a list, or from text split at the commas outside brackets and backticks."""
    if not isinstance(value, str):
        return tuple(value) if isinstance(value, list | set | frozenset) else value
    words, depth, quoted = [""], 0, False
    for character in value:
        quoted ^= character == "`"
        depth += 0 if quoted else (character == "(") - (character == ")")
        if character == "," and depth == 0 and not quoted:
            words.append("")
        else:
            words[-1] += character
    return tuple(word.strip() for word in words if word.strip())


def option_fields(cls: type) -> dict[str, attrs.Attribute[Any]]:
    return dict(attrs.fields_dict(cls)) if attrs.has(cls) else {}


def with_options[Plugin](plugin: Plugin, options: Mapping[str, Any], name: str) -> Plugin:
    """A copy of a plugin with some options changed. `name` is for the error."""
    known = option_fields(type(plugin))
    for key in options:
        if key not in known:
            raise OptionError(f"{name} has no option {key!r}.{suggestion(key, known)}")
    return attrs.evolve(plugin, **options) if options else plugin  # type: ignore[misc]


def describe_options(value: Any) -> Any:
    """A plugin's settings as JSON values."""
    if attrs.has(type(value)):
        return {name: describe_options(getattr(value, name)) for name in option_fields(type(value))}
    if isinstance(value, tuple | list):
        return [describe_options(item) for item in value]
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return int(value) if isinstance(value, Integral) else float(value)
    return value if isinstance(value, str | bool | None) else str(value)


def configure(method: Any, library: Any, options: Mapping[str, Any], registry: Any) -> Any:
    """The regressor with its options set. Those that it lacks go to its library, if it has one."""
    regressor: Any = registry.regressors.build(method)
    name, own = registry.regressors.name_of(regressor), option_fields(type(regressor))
    if isinstance(regressor, type) or not hasattr(regressor, "propose"):
        raise OptionError(f"method must be a name or a regressor instance, not {method!r}")
    if "library" not in own:
        if library is not None:
            raise OptionError(f"{name} does not use a library")
        return with_options(regressor, options, name)
    chosen = registry.libraries.build(library or options.get("library") or regressor.library)
    theirs = {k: v for k, v in options.items() if k not in own and k in option_fields(type(chosen))}
    ours = {key: value for key, value in options.items() if key not in theirs}
    return with_options(regressor, ours | {"library": with_options(chosen, theirs, name)}, name)
