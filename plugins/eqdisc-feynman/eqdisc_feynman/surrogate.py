"""A smooth stand-in for the law: two small tanh networks, whose difference shows their error."""

import math
from typing import Any, NamedTuple

import attrs
import numpy as np

from eqdisc import Rows, Run
from eqdisc.numerics import Array, gram_matrix, minimise

_WIDTH = 14  # about 300 weights, so that a step of the fitter takes milliseconds
_PASSES = 80  # by which the slopes are as good as the tests on them need
_FIRST_SPREAD, _SECOND_SPREAD = (
    0.6,
    0.8,
)  # of each layer's first sums: where tanh is nearly straight
# Added to each weight's curvature, and eased at each good step. Else the first steps, in which the
# errors are large, decay the hidden layers to nothing.
_CAUTION, _EASING = 10.0, 0.5
_TWINS = 2
_SMOOTH = 1e-3  # the twins' relative difference, under which no other fit is tried
_LOGARITHMS_SHARE = 0.6  # of the budget: the fit in logarithms is more often the one that is used
_CLOSE_ENOUGH = 1e-14  # a mean squared error, on a target of spread 1
_TINY = np.finfo(float).tiny


class _Network(NamedTuple):
    """Each matrix ends in a row of biases. The output sees the inputs too."""

    first: Array
    second: Array
    last: Array

    def with_weights(self, weights: Array) -> _Network:
        parts = np.split(weights, np.cumsum([a.size for a in self])[:-1])
        return _Network(*(part.reshape(a.shape) for a, part in zip(self, parts, strict=True)))

    def run(self, Z: Array) -> tuple[Array, list[Array], list[Array]]:
        """The output, what feeds each matrix, and the output's slopes in what each one gives."""
        ones = np.ones((len(Z), 1))
        fed = [np.hstack([Z, ones])]
        fed.append(np.hstack([inner := np.tanh(fed[0] @ self.first), ones]))
        fed.append(np.hstack([outer := np.tanh(fed[1] @ self.second), fed[0]]))
        to_second = self.last[:_WIDTH] * (1 - outer**2)
        to_first = to_second @ self.second[:-1].T * (1 - inner**2)
        return fed[2] @ self.last, fed, [to_first, to_second, ones]


def _trained(Z: Array, target: Array, roots: Array, rng: np.random.Generator, run: Run) -> _Network:
    """By Levenberg-Marquardt: on networks this small it gets digits further than gradient descent.

    Each weight has a standard normal prior, and the noise is unknown. So the loss is the squared
    error times `exp(weights @ weights / rows)`, and weights decay only as far as errors remain.
    """
    inputs, least, caution = Z.shape[1], math.inf, _CAUTION
    start = _Network(
        rng.normal(0, _FIRST_SPREAD / inputs**0.5, (inputs + 1, _WIDTH)),
        rng.normal(0, _SECOND_SPREAD / _WIDTH**0.5, (_WIDTH + 1, _WIDTH)),
        rng.normal(0, _FIRST_SPREAD / _WIDTH**0.5, _WIDTH + inputs + 1),
    )

    def linearise(weights: Array) -> Array | None:
        nonlocal least, caution
        if least < math.inf and run.seconds_left == 0:
            return None
        output, fed, slopes = start.with_weights(weights).run(Z)
        residual, prior = roots * (target - output), np.exp(weights @ weights / len(Z))
        if not (loss := prior * (residual @ residual)) < least:  # a failed step needs no slopes
            caution /= _EASING
            return None
        least, decay, caution = loss, np.mean(residual**2), caution * _EASING
        blocks = (a[:, :, None] * b[:, None] for a, b in zip(fed, slopes, strict=True))
        jacobian = np.hstack([block.reshape(len(Z), -1) for block in blocks]) * roots[:, None]
        gram = gram_matrix(jacobian, residual)
        gram[:-1, :-1] += (decay + caution) * np.eye(len(weights))
        gram[-1, :-1] = gram[:-1, -1] = gram[-1, :-1] - decay * weights
        run.spend(1)
        return prior * gram

    first = np.concatenate([matrix.ravel() for matrix in start])
    found = minimise(linearise, first, max_passes=_PASSES, least_gain=_CLOSE_ENOUGH * len(Z))
    return start.with_weights(found.values)


@attrs.frozen(eq=False)
class _Axes:
    """Standardises columns, after a logarithm for those of one sign, which tames power laws."""

    signs: Array
    """0 where no logarithm is taken."""
    means: Array
    spreads: Array

    @classmethod
    def of(cls, values: Array, logarithms: bool = True) -> _Axes:
        signs: Any = logarithms * (1.0 * (values > 0).all(axis=0) - (values < 0).all(axis=0))
        scales = np.abs(values).max(axis=0) + _TINY
        bent = cls(signs, np.zeros(len(signs)), np.where(signs, 1, scales)).forward(values)
        back = np.where(signs, 1, scales)
        return cls(signs, bent.mean(axis=0) * back, (bent.std(axis=0) + _TINY**0.25) * back)

    def forward(self, values: Array) -> Array:
        return (
            np.where(self.signs, np.log(np.abs(values) + _TINY), values) - self.means
        ) / self.spreads

    def backward(self, standard: Array) -> Array:
        bent = standard * self.spreads + self.means
        return np.where(self.signs, self.signs * np.exp(np.where(self.signs, bent, 0)), bent)

    def slopes(self, values: Array) -> Array:
        return 1 / (self.spreads * np.where(self.signs, values, 1))


@attrs.frozen(eq=False)
class Surrogate:
    networks: tuple[_Network, ...]
    inputs: _Axes
    target: _Axes

    @classmethod
    def fit(cls, rows: Rows, run: Run) -> Surrogate:
        """In logarithms; or without, if that is rough, as it is for a target that touches 0."""
        with run.share(_LOGARITHMS_SHARE) as part:
            first = cls._fit(rows, True, part)
        if first._roughness(rows.X) < _SMOOTH or run.expired:
            return first
        return min(first, cls._fit(rows, False, run), key=lambda own: own._roughness(rows.X))

    def _roughness(self, X: Array) -> float:
        one, other = self(X)[0]
        return float(np.median(np.abs(one - other) / (np.abs(one + other) + _TINY)))

    @classmethod
    def _fit(cls, rows: Rows, logarithms: bool, run: Run) -> Surrogate:
        inputs, target = _Axes.of(rows.X, logarithms), _Axes.of(rows.y[:, None], logarithms)
        Z, wanted = inputs.forward(rows.X), target.forward(rows.y[:, None])[:, 0]
        rng, networks = np.random.default_rng(run.seed), []
        for twin in range(_TWINS):
            # Each weighs the rows differently, so that they also differ where noise misleads.
            roots = np.sqrt(rows.weights * rng.gamma(1.0, 1.0, len(Z)))
            with run.share(1 / (_TWINS - twin)) as part:
                networks.append(_trained(Z, wanted, roots, rng, part))
        return cls(tuple(networks), inputs, target)

    def __call__(self, X: Array) -> tuple[Array, Array]:
        """Values by twin and row, and gradients by twin, row and input."""
        values, gradients = [], []
        for network in self.networks:
            output, _, slopes = network.run(self.inputs.forward(X))
            values.append(self.target.backward(output))
            standard = slopes[0] @ network.first[:-1].T + network.last[_WIDTH:-1]
            gradients.append(
                standard * self.inputs.slopes(X) / self.target.slopes(values[-1])[:, None]
            )
        return np.array(values), np.array(gradients)
