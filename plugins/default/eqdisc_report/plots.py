"""matplotlib figures. Each is made without pyplot, so it shows in a notebook
and needs no screen.
"""

import io
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import eqdisc
from eqdisc import expr as ex
from eqdisc.columns import input_matrix, observed
from eqdisc.modelfile import replacing
from eqdisc.numerics import Array, evaluate

BLUE, ORANGE, GREY, RED = "#2b6cb0", "#dd6b20", "#8a94a3", "#c53030"
_MAX_POINTS, _MAX_PANELS = 3000, 12


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        return image(self, "png")


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.4, 3.2), **shared: Any
) -> tuple[Figure, list[Any]]:
    """A figure and its axes, row by row. `size` is that of one panel."""
    figure = _Figure((size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: str) -> str:
    """Text that matplotlib shows as it is, not as maths."""
    return text.replace("$", r"\$")


def label(variable: eqdisc.Variable) -> str:
    return plain(f"{variable.name} [{variable.unit}]" if variable.unit else variable.name)


def image(figure: Figure, format: str) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(buffer := io.BytesIO(), format=format, dpi=130)
    return buffer.getvalue()


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure, whole or not at all, in the format that the path's ending names."""
    ending = Path(path).suffix.lower().lstrip(".")
    if ending not in ("png", "svg", "pdf"):
        raise eqdisc.OptionError(f"{path} must end in .png, .svg or .pdf")
    with replacing(path) as draft:
        draft.write_bytes(image(figure, ending))


def _losses(equations: Any) -> Array:
    """Losses for a log axis, on which an exact fit's 0 has no place."""
    losses = np.array([equation.loss for equation in equations])
    return np.maximum(losses, 1e-32 * np.nanmax(losses) or 1e-32)


def plot_front(result: eqdisc.Result) -> Figure:
    """Paired bars of each equation's loss and score. The pick is orange."""
    figure, (top, bottom) = new_figure(
        2, size=(max(4.4, 0.3 * len(result.front)), 1.7), sharex=True
    )
    places = range(len(result.front))
    colours = [ORANGE if equation == result.best else BLUE for equation in result.front]
    top.bar(places, _losses(result.front), color=colours, log=True)
    bottom.bar(places, [equation.score for equation in result.front], color=colours)
    top.set_ylabel("loss")
    bottom.set(ylabel="score", xlabel="complexity")
    bottom.set_xticks(places, [str(equation.complexity) for equation in result.front])
    return figure


def _rows(
    equation: eqdisc.Equation, X: Any, y: Any, outliers: Sequence[int]
) -> tuple[dict[int, Array], Array, Array, Array]:
    """Some rows: each input that the table has, the target, the prediction, and the outliers."""
    target = observed(X, y, equation.schema)
    rows = np.random.default_rng(0).choice(
        len(target), min(len(target), _MAX_POINTS), replace=False
    )
    rows = np.sort(rows)
    used, inputs = ex.inputs_of(equation.expr), {}
    matrix = np.zeros((len(rows), len(equation.schema.inputs)))
    for i in dict.fromkeys([*used, *range(min(len(equation.schema.inputs), _MAX_PANELS))]):
        try:
            inputs[i] = matrix[:, i] = input_matrix(X, equation.schema, [i])[rows, 0]
        except eqdisc.DataError:
            if i in used:
                raise
    return inputs, target[rows], evaluate(equation.expr, matrix), np.isin(rows, outliers)


def _dots(axis: Any, x: Array, y: Array, marked: Array) -> None:
    few = len(x) < 300
    axis.plot(x, y, ".", color=BLUE, markersize=6 if few else 2.5, alpha=0.8 if few else 0.5)
    if marked.any():
        axis.plot(x[marked], y[marked], "x", color=RED, label="outlier")
        axis.legend(frameon=False)


def plot_fit(
    equation: eqdisc.Equation, X: Any, y: Any = None, *, outliers: Sequence[int] = ()
) -> Figure:
    """The curve through the data if the equation has one input; else prediction against data."""
    (inputs, target, predicted, marked), schema = _rows(equation, X, y, outliers), equation.schema
    figure, (axis,) = new_figure()
    if len(used := ex.inputs_of(equation.expr)) == 1:
        x = inputs[used[0]]
        grid = np.linspace(np.nanmin(x), np.nanmax(x), 1500)
        _dots(axis, x, target, marked)
        axis.plot(
            grid, evaluate(equation.expr, np.tile(grid[:, None], used[0] + 1)), color=ORANGE, lw=1.2
        )
        axis.set(xlabel=label(schema.inputs[used[0]]), ylabel=label(schema.target))
    else:
        _dots(axis, target, predicted, marked)
        axis.plot(*[[np.nanmin(target), np.nanmax(target)]] * 2, color=ORANGE, lw=1.2)
        axis.set(xlabel=label(schema.target), ylabel="predicted")
    return figure


def plot_residuals(
    equation: eqdisc.Equation, X: Any, y: Any = None, *, outliers: Sequence[int] = ()
) -> Figure:
    """Residuals against each input, those that the equation uses first, up to twelve."""
    inputs, target, predicted, marked = _rows(equation, X, y, outliers)
    shown = list(inputs)[:_MAX_PANELS]
    columns = max(min(len(shown), 3 if len(shown) > 4 else 2), 1)
    size = (4.4, 3.2) if columns == 1 else (3.0, 2.4)
    figure, axes = new_figure(math.ceil(len(shown) / columns) or 1, columns, size, sharey=True)
    for axis, i in zip(axes, shown, strict=False):
        _dots(axis, inputs[i], target - predicted, marked)
        axis.axhline(0, color=ORANGE, lw=1)
        axis.set_xlabel(label(equation.schema.inputs[i]))
    for axis in axes[len(shown) :]:
        axis.set_visible(False)
    figure.supylabel("residual", fontsize="medium")
    return figure


def plot_coefficients(equation: eqdisc.Equation) -> Figure:
    """Each term's coefficient, with two standard errors either side where it was fitted."""
    names = equation.schema.names
    errors = equation.standard_errors if equation.uncertainty else {}
    rows = []
    for term in ex.terms(ex.name_constants(equation.expr, names)):
        factors = term.args if ex.is_call(term, "mul") else (term,)
        numbers = [factor for factor in factors if isinstance(factor, ex.Const)]
        body = ex.unname_constants(ex.mul(*(f for f in factors if not isinstance(f, ex.Const))))
        value, text = math.prod(number.value for number in numbers), ex.to_text(body, names)
        relative = math.hypot(*(errors.get(n.name, 0) / n.value for n in numbers if n.value))
        error = equation.details.get("posterior_errors", {}).get(text, abs(value) * relative)
        rows.append((plain(text if len(text) < 40 else f"{text[:37]}..."), value, 2 * error))
    texts, values, bars = zip(*rows, strict=True)
    figure, (axis,) = new_figure(size=(5.2, 1.1 + 0.3 * len(rows)))
    axis.errorbar(values, range(len(rows)), xerr=bars, fmt="o", color=BLUE, capsize=3)
    axis.axvline(0, color=GREY, lw=1)
    axis.set_yticks(range(len(rows)), texts)
    axis.set(xlabel="coefficient", ylim=(len(rows) - 0.5, -0.5))
    return figure


def plot_methods(results: Mapping[str, eqdisc.Result]) -> Figure:
    """The fronts of a comparison on one pair of axes. A star marks each pick."""
    figure, (axis,) = new_figure(size=(6.0, 3.6))
    floor = _losses([e for result in results.values() for e in result.front]).min()
    lines = []
    for result in results.values():
        sizes, losses = zip(
            *((e.complexity, max(e.loss, floor)) for e in result.front), strict=True
        )
        lines += axis.step(sizes, losses, ".-", where="post", lw=1.2)
        axis.plot(
            result.best.complexity,
            max(result.best.loss, floor),
            "*",
            ms=13,
            color=lines[-1].get_color(),
        )
    axis.set(xlabel="complexity", ylabel="loss", yscale="log")
    axis.legend(lines, [plain(name) for name in results], frameon=False)
    return figure
