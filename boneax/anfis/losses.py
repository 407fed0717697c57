"""What trainers minimise. A loss scores one row: (outputs, targets) → a number."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from boneax.anfis.rows import FITTING, VALIDATION, Rows, weights_in
from boneax.settings.plugins import resolve

Loss = Callable[[Array, Array], Array]


def squared_error(outputs: Array, targets: Array) -> Array:
    return jnp.sum((outputs - targets) ** 2)


def _lead(outputs: Array, one_hot: Array) -> Array:
    """How far the true class's output is ahead of the best other."""
    return jnp.sum(outputs * one_hot) - jnp.max(jnp.where(one_hot > 0, -jnp.inf, outputs))


def error_rate(outputs: Array, one_hot: Array) -> Array:
    """Eq. 10, in percent. A tie or a NaN is an error."""
    return jnp.where(_lead(outputs, one_hot) > 0, 0.0, 100.0)


def margin(outputs: Array, one_hot: Array) -> Array:
    """A smooth error rate: the squared shortfall of the true class's lead from ½."""
    return jnp.maximum(0.5 - _lead(outputs, one_hot), 0) ** 2


BUILT_IN = {"squared_error": squared_error, "error_rate": error_rate, "margin": margin}


def get(fitness: Any) -> Loss:
    return resolve("anfis_fitness", fitness, BUILT_IN)


def mean(
    loss: Loss, outputs: Float[Array, "outputs rows"], rows: Rows, weights: Float[Array, " rows"]
) -> Array:
    each = jax.vmap(loss, 1)(outputs, rows.targets.T)
    return jnp.sum(jnp.where(weights > 0, weights * each, 0)) / jnp.maximum(weights.sum(), 1e-12)


def curve_point(outputs: Float[Array, "outputs rows"], rows: Rows) -> dict[str, Array]:
    """One point of the training and validation curves. Accuracy means something for classes only."""
    point = {}
    for part, folds in (("train", FITTING), ("validation", VALIDATION)):
        weights = weights_in(rows, folds)
        point[f"{part}_loss"] = mean(squared_error, outputs, rows, weights)
        point[f"{part}_accuracy"] = 1 - mean(error_rate, outputs, rows, weights) / 100
    return point
