"""The errors that eqdisc raises on purpose. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable


class EqdiscError(Exception):
    """The base of all of them."""


class DataError(EqdiscError, ValueError):
    """The table or arrays cannot be used."""


class FormulaError(EqdiscError, ValueError):
    """A formula's text cannot be read."""


class OptionError(EqdiscError, ValueError):
    """A setting is unknown, out of range, or not supported by the method."""


class ModelFileError(EqdiscError, ValueError):
    """A model file is damaged or too new."""


class PluginError(EqdiscError, LookupError):
    """A plugin is unknown, not installed, broken, or in a clash of names."""


class MethodError(EqdiscError, RuntimeError):
    """A method failed, or proposed nothing usable."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest choice or else lists them."""
    by_lower_case = {choice.lower(): choice for choice in sorted(choices)}
    if close := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f" Did you mean {by_lower_case[close[0]]!r}?"
    shown = [repr(choice) for choice in by_lower_case.values()]
    more = ", ..." if len(shown) > 20 else ""
    return f" Choose from {', '.join(shown[:20])}{more}." if shown else ""


class ExtrapolationWarning(UserWarning):
    """Some rows lie outside the range that an equation was fitted on."""
