"""Gradient features (Al-Ghraibah et al. 2021, §2.1.2): the shape of the Sobel magnitude's distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from boneax.imaging.moments import summarise

NAMES = ("maximum", "skewness", "kurtosis")


def features(grey: UInt8[Array, "h w"]) -> Float[Array, " 3"]:
    summary = summarise(_magnitude(grey))
    return jnp.stack([summary.maximum, summary.skewness, summary.kurtosis])


def picture(grey: UInt8[Array, "h w"]) -> Float[Array, "h w"]:
    """The magnitude's square root, which keeps bone visible beside the far stronger edges of markers."""
    return jnp.pad(jnp.sqrt(_magnitude(grey)), 1)


def _magnitude(grey: UInt8[Array, "h w"]) -> Float[Array, "h-2 w-2"]:
    """√(Gx² + Gy²) wherever the 3×3 filters fit inside the image."""
    height, width = grey.shape

    def at(row: int, column: int) -> Array:
        return grey[row : height - 2 + row, column : width - 2 + column].astype(jnp.float32)

    across = at(0, 2) - at(0, 0) + 2 * (at(1, 2) - at(1, 0)) + at(2, 2) - at(2, 0)
    down = at(2, 0) - at(0, 0) + 2 * (at(2, 1) - at(0, 1)) + at(2, 2) - at(0, 2)
    return jnp.sqrt(across**2 + down**2)
