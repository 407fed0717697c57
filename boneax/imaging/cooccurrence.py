"""Haralick's texture features, from the grey-level co-occurrence matrix (GLCM)."""

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Float, UInt8

LEVELS = 32
DISTANCES = (1, 4)
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
PROPERTIES = ("contrast", "dissimilarity", "homogeneity", "energy", "correlation", "variance", "entropy")
NAMES = tuple(f"{name}_{distance}" for distance in DISTANCES for name in PROPERTIES)


def features(grey: UInt8[Array, "h w"]) -> Float[Array, " 14"]:
    """Each property at each distance, averaged over the four directions."""
    matrices = jnp.stack([_matrices(grey, distance) for distance in DISTANCES])
    return jax.vmap(jax.vmap(_properties))(matrices).mean(axis=1).ravel()


def picture(grey: UInt8[Array, "h w"]) -> Float[Array, "h w"]:
    """The logarithm of the adjacent pixels' matrix, enlarged to the image's size."""
    counts = _matrices(grey, DISTANCES[0]).mean(axis=0) * grey.size
    return jax.image.resize(jnp.log1p(counts), grey.shape, "nearest")


def _matrices(grey: UInt8[Array, "h w"], distance: int) -> Float[Array, "directions levels levels"]:
    """How often two levels lie `distance` apart, in either order, as a share of all such pairs."""
    levels = (grey // (256 // LEVELS)).astype(jnp.int32)
    height, width = grey.shape
    matrices = []
    for row_step, column_step in DIRECTIONS:
        length = (row_step**2 + column_step**2) ** 0.5
        down, across = round(distance * row_step / length), round(distance * column_step / length)
        left, right = max(-across, 0), max(across, 0)
        pairs = levels[: height - down, left : width - right] * LEVELS + levels[down:, right : width - left]
        counts = jnp.bincount(pairs.ravel(), length=LEVELS**2).reshape(LEVELS, LEVELS)
        matrices.append((counts + counts.T) / (2 * pairs.size))
    return jnp.stack(matrices)


def _properties(p: Float[Array, "levels levels"]) -> Float[Array, " properties"]:
    i, j = jnp.indices(p.shape, jnp.float32)
    mean = jnp.sum(p * i)
    variance = jnp.sum(p * (i - mean) ** 2)
    covariance = jnp.sum(p * (i - mean) * (j - mean))
    values = {
        "contrast": jnp.sum(p * (i - j) ** 2),
        "dissimilarity": jnp.sum(p * jnp.abs(i - j)),
        "homogeneity": jnp.sum(p / (1 + (i - j) ** 2)),
        "energy": jnp.sqrt(jnp.sum(p**2)),
        "correlation": jnp.where(variance > 1e-9, covariance / variance, 1),
        "variance": variance,
        "entropy": jnp.sum(entr(p)),
    }
    return jnp.stack([values[name] for name in PROPERTIES])
