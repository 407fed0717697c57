"""Principal component features (Al-Ghraibah et al. 2021, §2.1.4): six statistics of the first component.

The image's rows are the observations and its columns the variables.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, UInt8

from boneax.imaging.moments import Summary, summarise

NAMES = Summary._fields
_MAX_SQUARINGS = 16
_POWER_STEPS = 4


def features(grey: UInt8[Array, "h w"]) -> Float[Array, " 6"]:
    """Statistics of the rows' coordinates on the first principal axis, divided by √width."""
    means, scores, axis = _first_component(grey)
    # The coordinates are those of the uncentred rows, or their mean would always be zero.
    coordinates = scores + jnp.sum(means * axis)
    return jnp.stack(summarise(coordinates / grey.shape[1] ** 0.5))


def picture(grey: UInt8[Array, "h w"]) -> Float[Array, "h w"]:
    """The image as rebuilt from its first component."""
    means, scores, axis = _first_component(grey)
    return jnp.clip(means[None, :] + jnp.outer(scores, axis), 0, 255)


def _first_component(grey: UInt8[Array, "h w"]) -> tuple[Array, Array, Array]:
    """The columns' means, the centred rows' scores, and the axis, signed so that its sum is positive."""
    pixels = grey.astype(jnp.float32)
    # Taking off the first row leaves a constant column exactly zero, however its mean would round.
    relative = pixels - pixels[:1]
    offsets = relative.mean(axis=0)
    centred = relative - offsets[None, :]
    axis = _leading_eigenvector(_product(centred.T, centred))
    axis = jnp.where(axis.sum() < 0, -axis, axis)
    return pixels[0] + offsets, _product(centred, axis), axis


def _leading_eigenvector(scatter: Float[Array, "w w"]) -> Float[Array, " w"]:
    """Square the matrix until one eigenvalue dominates: a few products in place of a whole decomposition."""
    # Equal rows have no principal axis. They get the uniform one, which measures their brightness.
    total = jnp.trace(scatter)
    scatter = jnp.where(total > 0, scatter / total, 1 / len(scatter))

    def is_mixed(state: tuple[Array, Array, Array]) -> Array:
        _, purity, squarings = state
        return (purity < 0.75) & (squarings < _MAX_SQUARINGS)

    def square(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        matrix, _, squarings = state
        squared = _product(matrix, matrix)
        purity = jnp.trace(squared)  # The sum of the squares of eigenvalues that add up to 1.
        return squared / purity, purity, squarings + 1

    matrix, _, _ = lax.while_loop(is_mixed, square, (scatter, jnp.float32(0), jnp.int32(0)))
    # The second eigenvalue is now under 3% of the first, so each step gains a digit and a half.
    vector = matrix[jnp.argmax(jnp.diagonal(matrix))]
    for _ in range(_POWER_STEPS):
        vector = _product(matrix, vector)
    return vector / jnp.linalg.norm(vector)


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")
