"""The docs' examples, a page at a time, and the tutorial's package."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from eqdisc.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [*sorted(ROOT.glob("docs/*.md")), ROOT / "README.md"]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if '"gfortran"' in code and not shutil.which("gfortran"):
            pytest.skip("gfortran is not installed")
        if language == "python":
            exec(compile(code, page.name, "exec", dont_inherit=True), scope)
        for line in code.splitlines() if language == "console" else ():
            assert main(shlex.split(line)[1:]) == 0, line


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
