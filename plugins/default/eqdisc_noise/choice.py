"""A choice of noise model, what it costs to state, and those worth trying on a target."""

import math
from typing import Any

import attrs
import numpy as np

from eqdisc import OptionError, Registry
from eqdisc.errors import suggestion
from eqdisc.numerics import Array
from eqdisc.options import split_words
from eqdisc_noise import outliers
from eqdisc_noise.families import Bernoulli, Gamma, Gaussian, Poisson, Student, Tweedie

MODIFIERS = ("growing", "correlated", "with outliers")
# What a model must gain over least squares to be believed. A residual is never quite Gaussian, so
# the price has a part for each row too: a gain of 0.05 a row is a tenth of the squared error.
_PRICE, _PRICE_PER_ROW = 2.5, 0.05
_FLOORS = (1.0, 0.03)  # shares of the target's median size, past which errors may grow
_MIN_ROWS_GROWING, _MIN_ROWS_HEAVY = 5, 30  # fewer show neither
_ATOM_SHARE = 0.1  # of rows at one value, from which on a narrow spike there would always win
_LARGEST_COUNT = 1e6  # larger whole numbers are just numbers


@attrs.frozen
class Choice:
    model: Any
    family: str
    correlated: bool | None = None
    """None if the residual is to decide."""
    with_outliers: bool = False

    @property
    def is_growing(self) -> bool:
        return isinstance(self.model, Gaussian) and self.model.floor < math.inf

    @property
    def kind(self) -> str:
        """How its errors grow: it is the same for a model and its robust variants."""
        return (
            ("level", "growing")[self.is_growing]
            if isinstance(self.model, Gaussian)
            else self.family
        )

    @property
    def is_robust(self) -> bool:
        return self.with_outliers or isinstance(self.model, Student)

    def name(self, correlated: bool) -> str:
        flags = self.is_growing, correlated, self.with_outliers
        return ", ".join(
            [self.family, *(word for word, on in zip(MODIFIERS, flags, strict=True) if on)]
        )

    def price(self, rows: int) -> float:
        """In nats. Outliers pay for themselves, one by one."""
        if isinstance(self.model, Poisson | Bernoulli):
            return 0.0
        return ((self.family != "gaussian") + self.is_growing) * (
            _PRICE + _PRICE_PER_ROW * rows
        ) + _PRICE * self.is_robust


@attrs.frozen
class Request:
    """What the user asked for: a model, perhaps with modifiers."""

    choice: Choice
    grows: bool = False

    @classmethod
    def read(cls, noise: Any, registry: Registry) -> Request:
        """From an instance, or from text such as `gaussian, growing, correlated`."""
        first, *words = (split_words(noise.lower()) or [""]) if isinstance(noise, str) else [noise]
        model = registry.noise_models.build(first)
        if isinstance(model, type) or not hasattr(model, "misfit"):
            raise OptionError(f"noise must be a name or a noise model's instance, not {noise!r}")
        if unknown := [word for word in words if word not in MODIFIERS]:
            raise OptionError(f"noise cannot be {unknown[0]!r}.{suggestion(unknown[0], MODIFIERS)}")
        grows, correlated, with_outliers = (word in words for word in MODIFIERS)
        if (grows and not isinstance(model, Gaussian)) or (
            with_outliers and type(model) is not Gaussian
        ):
            raise OptionError(
                "only gaussian and student noise can be growing, and only gaussian with outliers"
            )
        return cls(
            Choice(model, registry.noise_models.name_of(model), correlated, with_outliers), grows
        )

    def choices(self, y: Array) -> list[Choice]:
        if not self.grows:
            return [self.choice]
        models = (attrs.evolve(self.choice.model, floor=floor) for floor in _floors(y))
        return [attrs.evolve(self.choice, model=model) for model in models]


def _floors(y: Array) -> list[float]:
    typical = float(np.median(np.abs(y)) or np.abs(y).mean() or 1.0)
    return [share * typical for share in _FLOORS]


def are_counts(y: Array) -> bool:
    return bool(y.min() >= 0 and y.max() < _LARGEST_COUNT and (y == y.round()).all())


def is_binary(y: Array) -> bool:
    return bool(y.min() == 0 and y.max() == 1 and (y == y.round()).all())


def shortlist(y: Array) -> list[Choice]:
    """The models that the target's values allow, least squares first."""
    if is_binary(y):
        return [Choice(Bernoulli(), "bernoulli")]
    values, counts = np.unique(y, return_counts=True)
    models: list[Any] = [Gaussian()]
    has_atom = counts.max() > max(_ATOM_SHARE * len(y), 2)
    if len(y) >= _MIN_ROWS_GROWING and len(values) > 1:
        growing: list[Any] = [] if has_atom else [Gaussian(floor) for floor in _floors(y)]
        growing += [Gamma()] * bool(values[0] > 0)
        # If the target's size hardly varies, neither could the noise's.
        models += [m for m in growing if np.var(np.log(m.variance(y)(y))) / 4 > _PRICE_PER_ROW / 2]
        models += [Poisson()] * are_counts(y) + [Tweedie()] * bool(values[0] == 0 and counts[0] > 1)
    choices = [Choice(model, type(model).__name__.lower()) for model in models]
    for model in (m for m in models if isinstance(m, Gaussian) and not has_atom):
        choices += [Choice(model, "gaussian", with_outliers=True)] * (len(y) >= outliers.MIN_ROWS)
        choices += [Choice(Student(model.floor), "student")] * (len(y) >= _MIN_ROWS_HEAVY)
    return choices
