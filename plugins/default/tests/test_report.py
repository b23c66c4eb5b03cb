import os
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

import eqdisc
from eqdisc.cli import main
from eqdisc_report import plots

NAME = '<img src=x onerror="document.title=1"> $a$'


@pytest.fixture
def table(plane):
    return plane.assign(y=plane.y + np.random.default_rng(1).normal(0, 0.1, 200)).rename(
        columns={"a": NAME}
    )


def test_plots_show_the_results_own_figures(table):
    result = eqdisc.discover(table, "y", method="rvm")
    assert [bar.get_height() for bar in plots.plot_front(result).axes[0].patches] == [
        e.loss for e in result.front
    ]
    residuals = plots.plot_residuals(result.best, table).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(residuals, table.y - result.predict(table))
    np.testing.assert_allclose(
        plots.plot_coefficients(result.best).axes[0].lines[0].get_xdata().astype(float),
        [2, -3],
        atol=0.05,
    )


@pytest.mark.parametrize(
    "arguments", ["front", "coefficients", "methods", "fit --data t.csv", "residuals --data t.csv"]
)
def test_the_plot_command(table, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    eqdisc.discover(table, "y", method="ols").save("m.json")
    kind, *rest = arguments.split()
    assert main(["plot", kind, "m.json", *rest, "-o", "p.png"]) == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("command", ["fit --method rvm", "compare --methods rvm,ols"])
def test_the_report_in_chromium(table, tmp_path, command):
    if not os.environ.get("EQDISC_REQUIRE_TOOLS") and not (
        shutil.which("chromium") and find_spec("playwright")
    ):
        pytest.skip("needs Chromium and Playwright")
    from playwright.sync_api import sync_playwright

    table.to_csv(tmp_path / "t.csv", index=False)
    assert (
        main(
            [
                *command.split(),
                str(tmp_path / "t.csv"),
                "--target",
                "y",
                "--report",
                str(tmp_path / "r.html"),
            ]
        )
        == 0
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 380, "height": 800}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        shown = page.locator("#section-1 .maths:visible")
        assert NAME in shown.text_content()
        page.locator("#section-1 .front tbody tr").first.click()
        assert NAME not in shown.text_content()
        assert page.title() == "Equations for y"
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
