"""Filling in the report's template."""

import base64
import json
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

import eqdisc
from eqdisc import expr as ex
from eqdisc_report import plots
from eqdisc_report.mathml import to_mathml

_LANGUAGES = {
    "text": "Text",
    "latex": "LaTeX",
    "python": "Python",
    "fortran": "Fortran",
    "c": "C",
    "julia": "Julia",
}
_PLOTTED_NEIGHBOURS = 2  # of the pick, on each side: plots take most of a report's time and size


def _source(figure: Any) -> str:
    return "data:image/png;base64," + base64.b64encode(plots.image(figure, "png")).decode()


def _panel(
    equation: eqdisc.Equation, data: Any, with_terms: bool, outliers: Sequence[int]
) -> dict[str, Any]:
    figures = {}
    if data is not None:
        figures = {
            "Fit against data": plots.plot_fit(equation, data, outliers=outliers),
            "Residuals": plots.plot_residuals(equation, data, outliers=outliers),
        }
    if with_terms and len(ex.terms(equation.expr)) > 1:
        figures["Coefficients, with two standard errors"] = plots.plot_coefficients(equation)
    return {
        "equation": equation,
        "maths": Markup(to_mathml(equation)),
        "errors": equation.standard_errors if equation.uncertainty else {},
        "units": equation.constant_units,
        "figures": {title: _source(figure) for title, figure in figures.items()},
        "code": {title: equation.render(name) for name, title in _LANGUAGES.items()},
    }


def _section(name: str, result: eqdisc.Result, data: Any, neighbours: int) -> dict[str, Any]:
    pick, sparse = result.front.index(result.best), "library" in result.origin.get("options", {})
    # Of a table that is not in memory the report has only a sample, whose rows have other places.
    is_whole = data is not None and np.size(
        data[result.best.schema.target.name]
    ) >= result.origin.get("rows", 0)
    outliers = result.outliers if is_whole else ()
    panels = [
        _panel(
            equation, data if abs(i - pick) <= neighbours else None, sparse and i == pick, outliers
        )
        for i, equation in enumerate(result.front)
    ]
    settings = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in result.origin.items()
    }
    return {
        "name": name,
        "result": result,
        "pick": pick,
        "panels": panels,
        "front": _source(plots.plot_front(result)) if len(panels) > 1 else None,
        "settings": settings | {"python": platform.python_version()},
    }


def render_page(model: eqdisc.Model) -> str:
    results = model.results or {
        e.schema.target.name: eqdisc.Result((e,), e) for e in model.equations
    }
    neighbours = _PLOTTED_NEIGHBOURS if len(results) == 1 else 0
    targets = list(dict.fromkeys(equation.schema.target.name for equation in model.equations))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        targets=targets,
        sections=[
            _section(name, result, model.data, neighbours) for name, result in results.items()
        ],
        methods=_source(plots.plot_methods(results)) if len(results) > len(targets) else None,
        failures=getattr(results, "failures", {}),
    )
