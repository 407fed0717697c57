"""Principal component features (Al-Ghraibah et al. 2021, §2.1.4): six statistics of the first component.

The image's rows are the observations and its columns the variables.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, UInt8

from boneax.imaging.moments import Summary, summarise

NAMES = Summary._fields
_LANCZOS_STEPS = 8
_MAX_RESTARTS = 50
_TOLERANCE = 3e-6


def features(grey: UInt8[Array, "h w"]) -> Float[Array, " 6"]:
    """Statistics of the rows' coordinates on the first principal axis, divided by √width."""
    _, _, axis = _first_component(grey)
    # The coordinates are those of the uncentred rows, or their mean would always be zero.
    # Summed directly, a black row's is exactly zero, and not rounding that a rank would amplify.
    coordinates = jnp.sum(grey.astype(jnp.float32) * axis[None, :], axis=1)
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
    axis = _leading_axis(centred)
    axis = jnp.where(axis.sum() < 0, -axis, axis)
    return pixels[0] + offsets, _product(centred, axis), axis


def _leading_axis(centred: Float[Array, "h w"]) -> Float[Array, " w"]:
    """By restarted Lanczos: a few products with vectors in place of a whole decomposition."""
    width = centred.shape[1]

    def unit(vector: Array) -> Array:
        return vector * lax.rsqrt(jnp.maximum(jnp.sum(vector**2), 1e-30))

    def extend(step: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        basis, images, vector = state
        # As sums, because XLA's product of a matrix and a vector is several times slower on a CPU.
        image = jnp.sum(centred * jnp.sum(centred * vector[None, :], axis=1)[:, None], axis=0)
        basis = basis.at[step].set(vector)
        fresh = image - _product(_product(basis, image), basis)
        # Again, for what rounding left. If that is most of it, the basis already spans the answer.
        again = fresh - _product(_product(basis, fresh), basis)
        return basis, images.at[step].set(image), unit(again) * (4 * jnp.sum(again**2) > jnp.sum(fresh**2))

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        vector, _, restarts = state
        empty = jnp.zeros((_LANCZOS_STEPS, width), jnp.float32)
        basis, images, _ = lax.fori_loop(0, _LANCZOS_STEPS, extend, (empty, empty, vector), unroll=True)
        values, vectors = jnp.linalg.eigh(_product(basis, images.T))
        vector, image = _product(vectors[:, -1], basis), _product(vectors[:, -1], images)
        # Equal rows have no principal axis. They get the uniform one, which measures their brightness.
        vector = unit(jnp.where(values[-1] > 0, vector, 1))
        return vector, jnp.linalg.norm(image - values[-1] * vector) > _TOLERANCE * values[-1], restarts + 1

    # Nearly uniform, as most first axes are, yet orthogonal to none of an image's regular patterns.
    start = unit(jnp.asarray(np.random.default_rng(0).uniform(0.5, 1.5, width), jnp.float32))
    state = (start, jnp.bool(True), jnp.int32(0))
    return lax.while_loop(lambda state: state[1] & (state[2] < _MAX_RESTARTS), improve, state)[0]


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")
