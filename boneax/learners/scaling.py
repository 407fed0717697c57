"""Fill gaps with the median, then give each feature zero mean and unit variance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float

LIMIT = 1e6
"""Standard deviations past which a value is held, so that its square stays finite."""


def fit(
    features: Float[np.ndarray, "rows columns"],
    weights: Float[np.ndarray, " rows"] | None = None,
    *,
    together: bool = False,
) -> dict[str, np.ndarray]:
    """`together` divides all features by one number, which keeps their relative sizes."""
    features = np.asarray(features, np.float64)
    gaps = np.isnan(features)
    fill = (
        np.nanmedian(np.where(gaps.all(axis=0), 0, features), axis=0)
        if gaps.any()
        else np.median(features, axis=0)
    )
    filled = np.where(gaps, fill, features)
    mean = np.average(filled, axis=0, weights=weights)
    deviation = np.sqrt(np.average((filled - mean) ** 2, axis=0, weights=weights))
    deviation = np.full_like(mean, np.sqrt(np.mean(deviation**2))) if together else deviation
    constant = deviation <= 1e-12 * np.abs(mean)
    return {"fill": fill, "mean": mean, "scale": np.where(constant, 1.0, deviation)}


def apply(
    params: Mapping[str, Any], features: Float[np.ndarray, "rows columns"]
) -> Float[np.ndarray, "rows columns"]:
    """In float64, so that a large offset such as a year or a timestamp costs no digits."""
    standard = (np.where(np.isnan(features), params["fill"], features) - params["mean"]) / params["scale"]
    return np.clip(standard, -LIMIT, LIMIT).astype(np.float32)


_SHARES = (np.arange(64) + 0.5) / 64


def fit_ranks(features: Float[np.ndarray, "rows columns"]) -> dict[str, np.ndarray]:
    known = np.where(np.isnan(features).all(axis=0), 0, features)
    return {"quantiles": np.nanquantile(known, _SHARES, axis=0)}


def normal_scores(
    params: Mapping[str, Any], features: Float[np.ndarray, "rows columns"]
) -> Float[np.ndarray, "rows columns"]:
    """Each value's place among the training rows, as a quantile of the normal distribution. Gaps stay."""

    def share(x: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        # Interpolated from both ends, a value that many rows share gets the middle of their places.
        return (np.interp(x, quantiles, _SHARES) + np.interp(-x, -quantiles[::-1], _SHARES[::-1])) / 2

    return scipy.special.ndtri(np.column_stack(list(map(share, features.T, params["quantiles"].T))))


def robust_deviation(params: Mapping[str, Any]) -> Float[np.ndarray, " columns"]:
    """The units of a feature for each unit of its normal score, between the quartiles. Infinite if none."""
    lower, upper = len(_SHARES) // 4, -1 - len(_SHARES) // 4
    width = params["quantiles"][upper] - params["quantiles"][lower]
    return np.where(width > 0, width, np.inf) / (
        scipy.special.ndtri(_SHARES[upper]) - scipy.special.ndtri(_SHARES[lower])
    )
