"""Random changes that leave an image's class as it is."""

from collections.abc import Callable
from functools import cache, partial

import dm_pix
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

CHANGES: dict[str, Callable[[PRNGKeyArray, Array], Array]] = {
    "mirror": dm_pix.random_flip_left_right,
    "flip": dm_pix.random_flip_up_down,
    "brightness": partial(dm_pix.random_brightness, max_delta=0.1),
    "contrast": partial(dm_pix.random_contrast, lower=0.85, upper=1.15),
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
