"""Fill gaps with the median, then give each feature zero mean and unit variance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

LIMIT = 1e6
"""Standard deviations past which a value is held, so that its square stays finite."""


def fit(
    features: Float[np.ndarray, "rows columns"], weights: Float[np.ndarray, " rows"] | None = None
) -> dict[str, np.ndarray]:
    features = np.asarray(features, np.float64)
    gaps = np.isnan(features)
    fill = np.nanmedian(np.where(gaps.all(axis=0), 0, features), axis=0) if gaps.any() else np.median(features, axis=0)
    filled = np.where(gaps, fill, features)
    mean = np.average(filled, axis=0, weights=weights)
    deviation = np.sqrt(np.average((filled - mean) ** 2, axis=0, weights=weights))
    constant = deviation <= 1e-12 * np.abs(mean)
    return {"fill": fill, "mean": mean, "scale": np.where(constant, 1.0, deviation)}


def apply(params: Mapping[str, Any], features: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """In float64, so that a large offset such as a year or a timestamp costs no digits."""
    standard = (np.where(np.isnan(features), params["fill"], features) - params["mean"]) / params["scale"]
    return np.clip(standard, -LIMIT, LIMIT).astype(np.float32)
