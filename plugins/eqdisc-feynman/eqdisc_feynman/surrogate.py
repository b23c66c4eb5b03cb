"""A smooth stand-in for the law: two small tanh networks, whose difference shows their error."""

from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import linalg

from eqdisc import Rows, Run
from eqdisc.numerics import Array

_WIDTH = 14
_PASSES = 70
_DECAY = 1.0  # of the weights, in units of the mean squared error
_TWINS = 2
_SMOOTH = 1e-3  # the relative difference of the twins


class _Network(NamedTuple):
    """Each matrix ends in a row of biases. The output sees the inputs too."""

    first: Array
    second: Array
    last: Array

    def moved(self, step: Array) -> _Network:
        parts = np.split(step, np.cumsum([a.size for a in self])[:-1])
        return _Network(*(a + part.reshape(a.shape) for a, part in zip(self, parts, strict=True)))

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
    """Levenberg-Marquardt: on networks this small it gets digits further than gradient descent."""
    inputs = Z.shape[1]
    network = _Network(
        rng.normal(0, 0.6 / inputs**0.5, (inputs + 1, _WIDTH)),
        rng.normal(0, 0.8 / _WIDTH**0.5, (_WIDTH + 1, _WIDTH)),
        np.zeros(_WIDTH + inputs + 1),
    )
    damping = 1.0
    for _ in range(_PASSES):
        output, fed, slopes = network.run(Z)
        residual, weights = roots * (target - output), np.concatenate([a.ravel() for a in network])
        blocks = (a[:, :, None] * b[:, None] for a, b in zip(fed, slopes, strict=True))
        jacobian = np.hstack([block.reshape(len(Z), -1) for block in blocks]) * roots[:, None]
        decay = _DECAY * np.mean(residual**2)
        normal, gradient = jacobian.T @ jacobian, jacobian.T @ residual - decay * weights
        loss = residual @ residual + decay * weights @ weights
        while damping < 1e8:
            factor = linalg.cho_factor(
                normal + (damping + decay) * np.eye(len(normal)), check_finite=False
            )
            trial = network.moved(step := linalg.cho_solve(factor, gradient, check_finite=False))
            left = roots * (target - trial.run(Z)[0])
            if left @ left + decay * np.square(weights + step).sum() < loss:
                network, damping = trial, max(damping / 5, 1e-9)
                break
            damping *= 4
        run.spend(1)
        if loss < 1e-14 * len(Z) or damping >= 1e8 or run.seconds_left == 0:
            break
    return network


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
        scales = np.abs(values).max(axis=0) + 1e-300
        bent = cls(signs, np.zeros(len(signs)), np.where(signs, 1, scales)).forward(values)
        back = np.where(signs, 1, scales)
        return cls(signs, bent.mean(axis=0) * back, (bent.std(axis=0) + 1e-100) * back)

    def forward(self, values: Array) -> Array:
        return (
            np.where(self.signs, np.log(np.abs(values) + 1e-300), values) - self.means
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
        with run.share(0.6) as part:
            first = cls._fit(rows, True, part)
        if first._roughness(rows.X) < _SMOOTH or run.expired:
            return first
        return min(first, cls._fit(rows, False, run), key=lambda own: own._roughness(rows.X))

    def _roughness(self, X: Array) -> float:
        one, other = self(X)[0]
        return float(np.median(np.abs(one - other) / (np.abs(one + other) + 1e-300)))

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
