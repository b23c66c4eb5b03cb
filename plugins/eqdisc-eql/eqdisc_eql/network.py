"""The network, and the training of a batch of them side by side.

A layer is a matrix whose last row is the bias. Its outputs feed, in equal shares, identity, sine
and cosine units, and then the left and the right factors of product units. The last layer gives a
numerator and a denominator.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from eqdisc.numerics import Array

STEPS_PER_CALL = 100  # between looks at the clock: some hundredths of a second
_BATCH_ROWS = 32  # for a step; the noise of so few helps a network out of poor minima
_LEARNING_RATE = 0.02  # Adam's; high, since there are only thousands of steps
_COOLING, _COLDEST = 2.2, 0.03  # the rate falls over the penalty's second half, to this share
_LONGEST_GRADIENT = 2.0  # a row near a pole would otherwise throw a network off
_FREE_UNTIL, _PENALISED_UNTIL = 0.2, 0.9  # shares of the training, near those of Sahoo et al.
_SMALL_WEIGHT = 0.01  # above the jitter of a weight that the penalty holds at zero
_DENOMINATOR_SPREAD = 0.3  # of its first weights, so that it starts clear of the guard
# The guard falls as the root of the steps, as in Sahoo et al., from the first value to the last.
_FIRST_GUARD, _LOWEST_GUARD = 0.5, 0.01


class Batch(NamedTuple):
    """Each array has a leading axis over the networks."""

    layers: list[Any]
    optimiser: Any
    penalties: Any
    divides: Any


def activate(sums: Any, sine: Callable[[Any], Any], cosine: Callable[[Any], Any]) -> Any:
    """The outputs of each kind of unit. `sums` are numbers, or formulas, along the first axis."""
    share = (len(sums) - 2) // 5
    products = sums[3 * share : 4 * share + 1] * sums[4 * share + 1 :]
    return (
        sums[:share],
        sine(sums[share : 2 * share]),
        cosine(sums[2 * share : 3 * share]),
        products,
    )


def new_batch(
    inputs: int, layers: int, units: int, penalties: Array, divides: Array, rng: np.random.Generator
) -> Batch:
    fans_in, fans_out = [inputs] + [4 * units + 1] * layers, [5 * units + 2] * layers + [2]
    weights = [
        rng.normal(0, (fan_in + fan_out) ** -0.5, (len(penalties), fan_in + 1, fan_out))
        for fan_in, fan_out in zip(fans_in, fans_out, strict=True)
    ]
    for matrix in weights:
        matrix[:, -1] = 0
    weights[-1][:, :, 1] *= _DENOMINATOR_SPREAD * divides[:, None]
    weights[-1][:, -1, 1] = 1
    arrays = [jnp.asarray(matrix, jnp.float32) for matrix in weights]
    state = jax.vmap(optax.scale_by_adam().init)(arrays)
    return Batch(arrays, state, jnp.asarray(penalties, jnp.float32), jnp.asarray(divides))


def _loss(layers: list[Any], divides: Any, guard: Any, X: Any, y: Any, weights: Any) -> Any:
    values = X.T
    for matrix in layers[:-1]:
        values = jnp.concatenate(activate(matrix[:-1].T @ values + matrix[-1:].T, jnp.sin, jnp.cos))
    numerator, denominator = layers[-1][:-1].T @ values + layers[-1][-1:].T
    denominator = jnp.where(divides, denominator, 1.0)
    # Below the guard the unit gives 0, and a penalty pushes the denominator back above it.
    predicted = jnp.where(denominator > guard, numerator / jnp.maximum(denominator, guard), 0.0)
    return jnp.mean(weights * (y - predicted) ** 2 + jnp.maximum(guard - denominator, 0))


def _step(network: Batch, progress: Any, X: Any, y: Any, weights: Any) -> Batch:
    guard = _FIRST_GUARD / jnp.sqrt(1 + ((_FIRST_GUARD / _LOWEST_GUARD) ** 2 - 1) * progress)
    slopes = jax.grad(_loss)(network.layers, network.divides, guard, X, y, weights)
    penalty = network.penalties * ((progress > _FREE_UNTIL) & (progress < _PENALISED_UNTIL))
    slopes, _ = optax.clip_by_global_norm(_LONGEST_GRADIENT).update(slopes, optax.EmptyState())
    # Biases are free, since an input's origin is arbitrary.
    slopes = [
        g + penalty * jnp.sign(w).at[-1].set(0) for g, w in zip(slopes, network.layers, strict=True)
    ]
    moves, state = optax.scale_by_adam().update(slopes, network.optimiser)
    rate = _LEARNING_RATE * jnp.clip(_COOLING * (_PENALISED_UNTIL - progress), _COLDEST, 1)
    held = progress >= _PENALISED_UNTIL
    layers = [
        jnp.where(held & (jnp.abs(w) < _SMALL_WEIGHT), 0.0, w - rate * move)
        for w, move in zip(network.layers, moves, strict=True)
    ]
    return network._replace(layers=layers, optimiser=state)


@jax.jit
def train(batch: Batch, start: float, stop: float, rows: tuple[Any, ...], seed: int) -> Batch:
    """Some steps of every network, which take the training from one share of its length to another.

    It has three phases: no penalty, then L1, then none again with small weights held at zero.
    """
    progress = jnp.linspace(start, stop, STEPS_PER_CALL).astype(jnp.float32)  # even with x64 on
    drawn = jax.random.randint(
        jax.random.key(seed), (STEPS_PER_CALL, _BATCH_ROWS), 0, len(rows[1]), jnp.int32
    )

    def step(batch: Batch, now: tuple[Any, Any]) -> tuple[Batch, None]:
        own = [array[now[1]] for array in rows]
        return jax.vmap(lambda network: _step(network, now[0], *own))(batch), None

    return jax.lax.scan(step, batch, (progress, drawn))[0]


@jax.jit
def losses(batch: Batch, rows: tuple[Any, ...]) -> Any:
    return jax.vmap(lambda n: _loss(n.layers, n.divides, _LOWEST_GUARD, *rows))(batch)
