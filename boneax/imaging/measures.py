"""The groups of named features. Each group's own file says what it measures in one grey image.

>>> GROUPS["edge"].names
('edge_fraction', 'edge_components')
>>> GROUPS["wavelet"].measure(np.zeros((3, 256, 256, 3), np.uint8)).shape
(3, 5)
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import cv2
import jax
import numpy as np
from jaxtyping import ArrayLike, Float32, UInt8

from boneax.errors import UsageError
from boneax.imaging import components, cooccurrence, edges, gradients, intensities, wavelets

SIZE = 256  # Features are comparable only between images of one size: this is the usual one.
MIN_SIZE = 8
_BATCH = 8


class Group(NamedTuple):
    names: tuple[str, ...]
    measure: Callable[[UInt8[ArrayLike, "n h w 3"]], Float32[np.ndarray, "n names"]]
    picture: Callable[[UInt8[ArrayLike, "h w 3"]], UInt8[np.ndarray, "h w"]]


def _group(name: str, module: ModuleType, *, in_jax: bool = True) -> Group:
    names = tuple(f"{name}_{feature}" for feature in module.NAMES)
    # One image after another, so that each one's intermediate arrays stay in the cache.
    compiled = jax.jit(partial(jax.lax.map, module.features))
    draw = jax.jit(module.picture) if in_jax else module.picture

    def measure(images: UInt8[ArrayLike, "n h w 3"]) -> Float32[np.ndarray, "n names"]:
        images = _checked(images)
        if not len(images):
            return np.empty((0, len(names)), np.float32)
        if not in_jax:
            return np.stack([module.features(_grey(image)) for image in images])
        # JAX works on one batch while the next is made grey.
        batches = [compiled(_grey_batch(images[at : at + _BATCH])) for at in range(0, len(images), _BATCH)]
        return np.concatenate(batches, dtype=np.float32)[: len(images)]

    def picture(image: UInt8[ArrayLike, "h w 3"]) -> UInt8[np.ndarray, "h w"]:
        values = np.asarray(draw(_grey(_checked(np.asarray(image)[None])[0])), np.float32)
        return np.rint(values * (255 / (values.max() or 1))).astype(np.uint8)

    return Group(names, measure, picture)


def _checked(images: ArrayLike) -> np.ndarray:
    images = np.asarray(images)
    shape = images.shape
    if images.dtype != np.uint8 or len(shape) != 4 or shape[3] != 3 or min(shape[1:3]) < MIN_SIZE:
        raise UsageError(
            f"Can't measure {images.dtype} images of shape {shape}: "
            f"give uint8 RGB of shape (images, height, width, 3), at least {MIN_SIZE} pixels a side."
        )
    return images


def _grey(image: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "h w"]:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _grey_batch(images: UInt8[np.ndarray, "n h w 3"]) -> UInt8[np.ndarray, "batch h w"]:
    """Filled up with black images, so that one compilation serves any number."""
    batch = np.zeros((_BATCH, *images.shape[1:3]), np.uint8)
    for place, image in enumerate(images):
        batch[place] = _grey(image)
    return batch


GROUPS: dict[str, Group] = {
    "wavelet": _group("wavelet", wavelets),
    "gradient": _group("gradient", gradients),
    "edge": _group("edge", edges, in_jax=False),
    "component": _group("component", components),
    "glcm": _group("glcm", cooccurrence),
    "statistics": _group("statistics", intensities),
}
