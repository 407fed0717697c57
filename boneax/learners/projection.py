"""Principal components, partly whitened: few inputs for the fuzzy layers, the weak ones still heard."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, ArrayLike, Float


def fit(
    features: Float[np.ndarray, "rows columns"], *, components: int, whitening: float
) -> dict[str, np.ndarray]:
    """`features` are centred. A component is divided by its deviation to the power `whitening`."""
    x = np.asarray(features, np.float64)
    wide = x.shape[0] < x.shape[1]
    gram = x @ x.T if wide else x.T @ x
    count = min(components, len(gram))
    variances, vectors = scipy.linalg.eigh(gram, subset_by_index=(len(gram) - count, len(gram) - 1))
    real = variances > 1e-9 * variances[-1]
    real[-1] = True
    deviations, vectors = np.sqrt(np.maximum(variances[real][::-1], 1e-30)), vectors[:, real][:, ::-1]
    axes = x.T @ vectors / deviations if wide else vectors
    # An axis's sign is arbitrary, so it is fixed for the same rules on every machine.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    axes = axes / deviations**whitening
    return {"axes": (axes / (np.sqrt(np.mean((x @ axes) ** 2)) or 1.0)).astype(np.float32)}


def apply(
    params: Mapping[str, Any], features: Float[ArrayLike, "rows columns"]
) -> Float[Array, "rows components"]:
    return jnp.matmul(features, params["axes"], precision="highest")
