import sys

import attrs
import pytest

import eqdisc
from eqdisc import PluginError, Registry
from eqdisc.search import Stage
from eqdisc.testing import check_import_is_light

GOOD = """
import attrs, eqdisc
@attrs.frozen
class Mine: "Mine."
@eqdisc.hookimpl
def eqdisc_regressors(): return {{"{0}": Mine}}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[eqdisc]\nsame = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)
        registry = Registry()
        registry.load_entry_points()
        return registry

    return install


def test_listing_gives_the_owner(install):
    assert str(install("aardvark", GOOD.format("mine")).regressors.owner("mine")) == "aardvark 1.2"


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_backend",
        "raise SystemExit(3)",
        GOOD.format("mine").replace("eqdisc_regressors", "eqdisc_regresors"),
        GOOD.format("mine").replace("regressors()", "regressors(extra)"),
        GOOD.format("mine").replace(": Mine}", ": 3}"),
    ],
)
def test_a_broken_plugin_breaks_only_itself(install, source):
    registry = install("aardvark", source)
    assert [owner.name for owner in registry.failures] == ["aardvark"]
    assert "mine" not in registry.regressors
    assert registry.regressors["hybrid"]


def test_a_clash_names_both_owners(install):
    registry = install("aardvark", GOOD.format("hybrid"))
    with pytest.raises(PluginError, match=r"aardvark 1\.2 and eqdisc 0"):
        registry.regressors["hybrid"]
    assert registry.renderers["text"]


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(PluginError, match="Did you mean 'hybrid'"):
        eqdisc.default_registry().regressors["Hybird"]


def test_a_known_method_gets_its_install_command():
    with pytest.raises(
        PluginError, match=r"pip install \./plugins/eqdisc-polysine \./plugins/eqdisc-rvm"
    ):
        Registry().regressors["rvm"]


def test_registering_in_code(plane):
    @attrs.frozen
    class First:
        def propose(self, problem, run):
            yield eqdisc.Proposal(0.1 * eqdisc.expr.Var(0) + 0.1 * eqdisc.expr.Var(1))

    class Plugin:
        @eqdisc.hookimpl
        def eqdisc_regressors(self):
            return {"first": First}

    registry = Registry()
    registry.register(Plugin())
    registry.register(Plugin())  # a notebook's cell, run again
    assert str(eqdisc.discover(plane, "y", method="first", registry=registry).best) == "2*a - 3*b"
    with pytest.raises(PluginError, match=r"other offers .* which Plugin"):
        registry.register(Plugin(), "other")


def test_a_result_renders_with_the_registry_that_found_it(plane):
    @attrs.frozen
    class Loud:
        def render(self, model):
            return str(model.equations[0]).upper()

    class Plugin:
        @eqdisc.hookimpl
        def eqdisc_renderers(self):
            return {"loud": Loud}

    registry, method = Registry(), eqdisc.default_registry().regressors.build("hybrid")
    registry.register(Plugin())
    result = eqdisc.discover(plane, "y", method=method, registry=registry)
    assert result.render("loud") == result.select("best").best.render("loud") == "2*A - 3*B"
    assert result.render("text") == "y = 2*a - 3*b"


def test_a_stage_of_ones_own_stands_round_the_search(plane):
    class Counting(Stage):
        rank = 0

        def run(self, job, proceed):
            job.run.note(f"{job.problem.n_rows} rows")
            return proceed(job)

    class Plugin:
        @eqdisc.hookimpl
        def eqdisc_stages(self):
            return {"counting": Counting}

    (registry := Registry()).register(Plugin())
    fitted = eqdisc.fit_formula("k*a + m*b", plane, "y", registry=registry)
    assert fitted.details["notes"] == ["200 rows"]


def test_the_host_and_every_entry_point_import_nothing_heavy(tmp_path, monkeypatch):
    (tmp_path / "everything.py").write_text(
        "import eqdisc, eqdisc.cli\neqdisc.cli.build_parser()\nassert not "
        "eqdisc.default_registry().failures"
    )
    monkeypatch.chdir(tmp_path)
    check_import_is_light("everything")
