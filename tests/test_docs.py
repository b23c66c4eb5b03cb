"""The manual shows what its examples print and its docstrings say; the tutorial's package works."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from eqdisc_dynamics import discover_ode
from eqdisc_fields import discover_field

import eqdisc
from eqdisc.plugin import hookspecs

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "docs" / "tools"))
import pages  # noqa: E402
from reference import REFERENCE, python_reference  # noqa: E402

REWRITE = "run `python docs/tools/pages.py`, and check that the text still holds"
FRONT = """\
   complexity  loss   score  equation
   2           3.917  0      3.6
>  7           0.25   5.664  6.2824*sqrt(x)

y = 6.2824*sqrt(x)
"""


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, tool):
    if '"gfortran"' in page.read_text("utf-8"):
        tool("gfortran")
    stale = [example for example in pages.run_examples(page, tmp_path) if example.is_stale]
    shown = "".join(example.match["shown"] or "" for example in stale)
    assert shown == "".join(example.printed for example in stale), REWRITE


@pytest.mark.parametrize(
    ("old", "new", "agrees"),
    [
        ("6.2824", "6.283", True),
        ("3.6\n", "3.6\n   4           2.4    0.2    11.3/x\n", True),
        ("5.664", "1.2", True),
        ("6.2824", "6.9", False),
        ("0.25", "0.35", False),
        ("sqrt", "log", False),
        ("y = ", "y = -", False),
    ],
)
def test_an_output_is_stale_only_if_its_answer_changes(old, new, agrees):
    assert pages.agree(FRONT, FRONT.replace(old, new)) == agrees


def test_the_reference_follows_the_docstrings():
    assert REFERENCE.read_text("utf-8") == python_reference(), REWRITE


@pytest.mark.parametrize(
    "function", [eqdisc.discover, eqdisc.fit_formula, discover_ode, discover_field]
)
def test_every_argument_is_explained(function):
    entries = re.findall(r"^ {4}(\w[\w, ]*): ", inspect.getdoc(function), re.MULTILINE)
    assert set(", ".join(entries).split(", ")) == inspect.signature(function).parameters.keys()


def test_the_manual_has_every_hook():
    text = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    hooks = [name for name in vars(hookspecs) if name.startswith("eqdisc_")]
    assert [name for name in hooks if f"`{name}`" not in text] == []


def test_the_tutorials_package_is_found_by_entry_point(tmp_path):
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", tmp_path, ROOT / "docs" / "tutorial-plugin"], check=True)
    code = """
import eqdisc
from eqdisc import testing
registry = eqdisc.default_registry()
print(registry.regressors.owner("onepower"))
testing.check_import_is_light("eqdisc_tutorial")
for checks, plugin in [
    (testing.REGRESSOR_CHECKS, registry.regressors["onepower"]),
    (testing.LIBRARY_CHECKS, registry.libraries["ratios"]),
    (testing.RENDERER_CHECKS, registry.renderers["carets"]),
]:
    for check in checks:
        check(plugin())
"""
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "eqdisc-tutorial 0.1.0\n", done.stderr
    assert done.returncode == 0, done.stderr
