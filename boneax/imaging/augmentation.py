"""Random changes that leave an image's class as it is."""

from collections.abc import Callable
from functools import cache, partial

import dm_pix
import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float, PRNGKeyArray

from boneax.imaging import stain


def _turn(key: PRNGKeyArray, image: Float[Array, "height width 3"]) -> Array:
    """Up to 15° about the middle, with a zoom of up to 10% and a shift of up to 5%."""
    turn, zoom, *shift = jax.random.uniform(key, (4,), minval=-1)
    cos, sin = ((1 + 0.1 * zoom) * wave(turn * jnp.pi / 12) for wave in (jnp.cos, jnp.sin))
    middle_y, middle_x = ((side - 1) / 2 for side in image.shape[:2])
    y, x = jnp.indices(image.shape[:2]) - jnp.array([middle_y, middle_x])[:, None, None]
    places = [
        middle_y * (1 + 0.1 * shift[0]) + cos * y - sin * x,
        middle_x * (1 + 0.1 * shift[1]) + sin * y + cos * x,
    ]
    # Not dm_pix's affine transform, which also interpolates between the channels, at several times the cost.
    sample = partial(map_coordinates, coordinates=places, order=1, mode="nearest")
    return jax.vmap(sample, in_axes=2, out_axes=2)(image)


def _transpose(key: PRNGKeyArray, image: Float[Array, "side side 3"]) -> Array:
    """With mirror and flip, this gives a square's eight orientations."""
    return jnp.where(jax.random.bernoulli(key), image.swapaxes(0, 1), image)


CHANGES: dict[str, Callable[[PRNGKeyArray, Array], Array]] = {
    "mirror": dm_pix.random_flip_left_right,
    "flip": dm_pix.random_flip_up_down,
    "transpose": _transpose,
    "turn": _turn,
    "brightness": partial(dm_pix.random_brightness, max_delta=0.1),
    "contrast": partial(dm_pix.random_contrast, lower=0.85, upper=1.15),
    "stain": stain.jitter,
}


@cache  # The same function for the same changes, so that a training step compiles once.
def augmenter(changes: tuple[str, ...]) -> Callable[[PRNGKeyArray, Array], Array]:
    """(key, images from 0 to 255) → images, each changed on its own."""

    def change(key: PRNGKeyArray, image: Float[Array, "height width 3"]) -> Array:
        image = image / 255
        for index, name in enumerate(changes):
            image = CHANGES[name](jax.random.fold_in(key, index), image)
        return 255 * jnp.clip(image, 0, 1)

    return lambda key, images: jax.vmap(change)(jax.random.split(key, len(images)), images)
