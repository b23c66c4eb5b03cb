"""An equation for a fitted black box, and how faithful it is."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
lazy import numpy as np
lazy import pandas

import eqdisc
lazy from eqdisc.columns import as_numbers

type Range = tuple[float, float]

_LEAST_SAMPLES = 16  # with fewer, the figures of fidelity mean nothing


@attrs.frozen(repr=False)
class Explanation:
    """The figures compare the pick with the black box, on points that the search never saw."""

    result: eqdisc.Result
    r_squared: float
    largest_error: float

    @property
    def equation(self) -> eqdisc.Equation:
        return self.result.best

    def __repr__(self) -> str:
        return (
            f"{self.result.render()}\nAgainst the model: R^2 = {self.r_squared:.4f}, "
            f"largest error {self.largest_error:.3g}"
        )


def explain(
    model: Any,
    ranges: Mapping[str, Range] | Sequence[Range],
    *,
    samples: int = 2048,
    method: str | eqdisc.Regressor = "metamodel",
    random_state: int = 0,
    **settings: Any,
) -> Explanation:
    """Explain `model.predict` over a box of inputs. `settings` go to `eqdisc.discover`.

    A model that was fitted on named columns gets them by name; any other gets an array.
    """

    if not callable(getattr(model, "predict", None)):
        raise eqdisc.OptionError("the model must have a predict method")
    if samples < _LEAST_SAMPLES:
        raise eqdisc.OptionError(f"samples must be at least {_LEAST_SAMPLES}, not {samples!r}")
    names, box = _box(model, ranges)
    points = np.random.default_rng(random_state).uniform(
        box[:, 0], box[:, 1], (2 * samples, len(names))
    )
    answers = _ask(model, names, points)
    fitted, unseen = (dict(zip(names, half.T, strict=True)) for half in np.split(points, 2))
    result = eqdisc.discover(
        fitted, answers[:samples], method=method, random_state=random_state, **settings
    )
    with warnings.catch_warnings(action="ignore", category=eqdisc.ExtrapolationWarning):
        errors = result.predict(unseen) - answers[samples:]
    spread = answers[samples:].var() or 1.0
    return Explanation(result, float(1 - np.mean(errors**2) / spread), float(np.abs(errors).max()))


def _box(model: Any, ranges: Mapping[str, Range] | Sequence[Range]) -> tuple[list[str], Any]:
    known = list(getattr(model, "feature_names_in_", ()))
    if isinstance(ranges, Mapping):
        names = known or list(ranges)
        if set(names) != set(ranges):
            raise eqdisc.OptionError(f"give a range for each of the model's inputs: {names}")
        ranges = [ranges[name] for name in names]
    else:
        names = known or [f"x{i}" for i in range(len(ranges))]
    try:
        box = np.array(ranges, float).reshape(len(names), 2)
    except (TypeError, ValueError) as error:
        raise eqdisc.OptionError(f"give a low and a high for each of {names}") from error
    if not (len(box) and np.isfinite(box).all() and (box[:, 0] <= box[:, 1]).all()):
        raise eqdisc.OptionError("each range must be finite, and run from low to high")
    return names, box


def _ask(model: Any, names: list[str], points: Any) -> Any:
    named = hasattr(model, "feature_names_in_")
    answers = model.predict(pandas.DataFrame(points, columns=names) if named else points)
    answers = as_numbers(answers, "the model's prediction")
    if len(answers) != len(points) or not (abs(answers) < float("inf")).all():
        raise eqdisc.DataError("the model must give one finite number for each point in the ranges")
    return answers
