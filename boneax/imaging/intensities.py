"""Plain statistics of the grey levels, wherever in the image they lie."""

import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Float, UInt8

from boneax.imaging.moments import Summary, summarise

NAMES = (*Summary._fields, "median", "entropy")


def features(grey: UInt8[Array, "h w"]) -> Float[Array, " 8"]:
    counts = jnp.bincount(grey.ravel().astype(jnp.int32), length=256)
    lower_median = jnp.sum(2 * jnp.cumsum(counts) < grey.size)
    entropy = jnp.sum(entr(counts / grey.size))
    return jnp.stack([*summarise(grey.astype(jnp.float32)), lower_median.astype(jnp.float32), entropy])


def picture(grey: UInt8[Array, "h w"]) -> UInt8[Array, "h w"]:
    return grey
