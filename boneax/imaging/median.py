"""The median filter, DTBV's denoising step."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Real

from boneax.errors import UsageError

MAX_SIZE = 15  # The work per pixel grows as size⁴.


@partial(jax.jit, static_argnames="size")
def median(images: Real[ArrayLike, "*batch h w c"], size: int = 3) -> Real[Array, "*batch h w c"]:
    """Each channel's median over a size × size window, with the border repeated, as `cv2.medianBlur`."""
    if size % 2 == 0 or not 1 <= size <= MAX_SIZE:
        raise UsageError(f"A median window of {size} pixels won't do: give an odd size up to {MAX_SIZE}.")
    images = jnp.asarray(images)
    *batch, height, width, channels = images.shape
    reach = (size // 2, size // 2)
    padded = jnp.pad(images, [*[(0, 0)] * len(batch), reach, reach, (0, 0)], mode="edge")
    # With the channels folded into the rows every shift is one contiguous run, and the barrier stops XLA
    # from redoing the padding for each of them.
    rows = lax.optimization_barrier(padded.reshape(*batch, height + size - 1, (width + size - 1) * channels))

    def shifted(place: int | Array) -> Array:
        start = [*[0] * len(batch), place // size, place % size * channels]
        return lax.dynamic_slice(rows, start, (*batch, height, width * channels))

    window = [shifted(place) for place in range(size * size)]
    if size == 3:
        return _median_of_nine(window).reshape(images.shape)

    def raise_to(place: Array, best: Array) -> Array:
        # The median is the largest value that has at most half of the window below it.
        candidate = shifted(place)
        below = sum((value < candidate).astype(jnp.uint8) for value in window)
        return jnp.where(below <= len(window) // 2, jnp.maximum(best, candidate), best)

    return lax.fori_loop(0, len(window), raise_to, reduce(jnp.minimum, window)).reshape(images.shape)


def _median_of_nine(window: list[Array]) -> Array:
    """The middle of: the rows' largest minimum, their middle median and their smallest maximum."""
    rows = [window[:3], window[3:6], window[6:]]
    return _median_of_three(
        reduce(jnp.maximum, [reduce(jnp.minimum, row) for row in rows]),
        _median_of_three(*[_median_of_three(*row) for row in rows]),
        reduce(jnp.minimum, [reduce(jnp.maximum, row) for row in rows]),
    )


def _median_of_three(a: Array, b: Array, c: Array) -> Array:
    return jnp.maximum(jnp.minimum(a, b), jnp.minimum(jnp.maximum(a, b), c))
