"""The six statistics by which several feature groups sum up an array."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Summary(NamedTuple):
    mean: Array
    deviation: Array
    minimum: Array
    maximum: Array
    skewness: Array
    kurtosis: Array


def summarise(values: Float[Array, "..."]) -> Summary:
    """Population moments and excess kurtosis, as SciPy's. Equal values have skewness and kurtosis 0."""
    mean, minimum, maximum = values.mean(), values.min(), values.max()
    centred = values - mean
    second, third, fourth = (jnp.mean(centred**power) for power in (2, 3, 4))
    # A spread this small beside the mean is float32's rounding, whose shape means nothing.
    varies = second > (1e-5 * mean) ** 2
    variance = jnp.where(varies, second, 1)
    return Summary(
        mean=mean,
        deviation=jnp.where(varies, jnp.sqrt(variance), 0),
        minimum=minimum,
        maximum=maximum,
        skewness=jnp.where(varies, third / variance**1.5, 0),
        kurtosis=jnp.where(varies, fourth / variance**2 - 3, 0),
    )
