"""Wavelet features (Al-Ghraibah et al. 2021, §2.1.1): detail energy at five levels of a Haar transform."""

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

LEVELS = 5
NAMES = tuple(f"energy_{level}" for level in range(1, LEVELS + 1))


def features(grey: UInt8[Array, "h w"]) -> Float[Array, " levels"]:
    """For each level, finest first, the mean of |horizontal| + |vertical| + |diagonal|."""
    approximation, energies = grey, []
    for _ in range(LEVELS):
        approximation, details = _haar(approximation)
        energies.append(jnp.mean(sum(jnp.abs(band) for band in details)))
    return jnp.stack(energies)


def picture(grey: UInt8[Array, "h w"]) -> Float[Array, "h w"]:
    """The first level's four bands side by side: the approximation, then the details' magnitudes."""
    approximation, details = _haar(grey)
    # The square root brings out faint detail.
    bands = [approximation, *(jnp.sqrt(jnp.abs(band)) for band in details)]
    a, b, c, d = (band / jnp.maximum(band.max(), 1) for band in bands)
    return jnp.block([[a, b], [c, d]])[: grey.shape[0], : grey.shape[1]]


def _haar(image: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """One level, from each 2×2 block [[a, b], [c, d]]. An odd side repeats its last pixel."""
    image = jnp.pad(image, [(0, side % 2) for side in image.shape], mode="edge")
    a, b, c, d = (image[row::2, column::2].astype(jnp.float32) for row in (0, 1) for column in (0, 1))
    return (a + b + c + d) / 2, ((a + b - c - d) / 2, (a - b + c - d) / 2, (a - b - c + d) / 2)
