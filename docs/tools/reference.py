"""Writes the Python reference from the signatures and docstrings that `help` shows."""

import ast
import inspect
import pkgutil
import re
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

REFERENCE = Path(__file__).parents[1] / "api.md"
_INTRODUCTION = """\
# Python reference

<!-- Written by docs/tools/pages.py. To change it, edit the docstrings. -->

This page is made from the signatures and docstrings, so `help(eqdisc.discover)` says the same.
The [glossary](glossary.md) explains the terms.
[Writing a plugin](plugins.md#the-public-names) has the names that only plugins need.
"""
_SECTIONS = {
    "Finding and fitting equations": {
        "eqdisc": "discover fit_formula compare bootstrap judge_residual EquationRegressor"
    },
    "Results": {"eqdisc": "Result Equation Verdict Results Comparison Bootstrap"},
    "Files": {"eqdisc": "read_table open_table read_chunks load"},
    "Plots": {
        "eqdisc_report.plots": "plot_front plot_fit plot_residuals plot_coefficients plot_methods"
    },
    "Differential equations": {"eqdisc_dynamics": "discover_ode System"},
    "Gridded fields": {
        "eqdisc_fields": "discover_field filter_field subgrid_stress subgrid_forcing "
        "coarse_grain plot_maps",
        "eqdisc_fields.equation": "FieldEquation",
    },
    "Black boxes": {"eqdisc_metamodel": "explain"},
    "Errors and warnings": {
        "eqdisc": "EqdiscError DataError FormulaError OptionError ModelFileError PluginError "
        "MethodError ExtrapolationWarning"
    },
}
_FOR_PLUGINS = frozenset({"model", "registry", "plugins", "section", "frame", "recipes", "numeric"})
_ENTRIES = re.compile(r"^(Args|Attributes):\n((?: {4}.*\n?)+)", re.MULTILINE)
_WIDTH = 88  # of a signature, which a browser does not wrap


def python_reference() -> str:
    """The text of the page."""
    parts, listed = [_INTRODUCTION.rstrip()], list[Any]()
    for title, modules in _SECTIONS.items():
        parts.append(f"## {title}")
        for module, names in modules.items():
            for name in names.split():
                listed.append(thing := pkgutil.resolve_name(f"{module}:{name}"))
                parts += [f"### `{name}`", *_describe(f"{module}.{name}", thing, listed)]
    return "\n\n".join(parts) + "\n"


def _describe(name: str, thing: Any, listed: list[Any]) -> Iterator[str]:
    if not inspect.isclass(thing) or hasattr(thing, "get_params"):
        call = textwrap.fill(name + _signature(thing), _WIDTH, subsequent_indent="    ")
        yield f"```py\n{call}\n```"
    yield _ENTRIES.sub(_entries_table, inspect.getdoc(thing) or "").strip()
    if inspect.isclass(thing) and (members := _members(thing, listed)):
        yield _table("Member", members)


def _signature(function: Any) -> str:
    """With the defaults, and without the types, which the docstrings give in words."""
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    plain = [p.replace(annotation=p.empty) for p in parameters.values() if p.name != "self"]
    return str(inspect.Signature(plain))


def _entries_table(section: re.Match[str]) -> str:
    entries = re.split(r"^ {4}(?=\S)", section[2], flags=re.MULTILINE)[1:]
    pairs = (entry.split(": ", 1) for entry in entries)
    rows = {names.replace(", ", "`, `"): text for names, text in pairs}
    return _table("Argument" if section[1] == "Args" else "Attribute", rows) + "\n"


def _members(cls: type, listed: list[Any]) -> dict[str, str]:
    """Those with a docstring, but for what it inherits from a class that is on the page already."""
    shown = {base for other in listed[:-1] if other in cls.__mro__ for base in other.__mro__}
    members: dict[str, str] = {}
    for base in cls.__mro__:
        if base.__module__.startswith("eqdisc") and base not in shown:
            members |= {k: text for k, text in _documented(base) if k not in members}
    return members


def _documented(cls: type) -> Iterator[tuple[str, str]]:
    source = ast.parse(inspect.getsource(inspect.getmodule(cls)))
    body = next(n.body for n in source.body if getattr(n, "name", "") == cls.__name__)
    for node, after in pairwise([*body, None]):
        match node, after:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                call = ""
            case ast.FunctionDef(name=name), _ if text := ast.get_docstring(node):
                member = getattr(cls, name)
                call = _signature(member) if callable(member) else ""
            case _:
                continue
        if name[0] != "_" and name not in _FOR_PLUGINS:
            yield name + call, text


def _table(title: str, rows: dict[str, str]) -> str:
    lines = (f"| `{name}` | {' '.join(text.split())} |" for name, text in rows.items())
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *lines])
