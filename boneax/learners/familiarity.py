"""Whether a row is like the training rows, by its features and, for an image, by its colours.

A classifier gives any input a class. These two tests say when that answer means nothing.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from boneax.learners import scaling

Table = Float[np.ndarray, "rows columns"]

SKETCH = 64
MOST_COLUMNS = 512
"""Of a table of features. The covariance of more would be slow, and mostly noise."""
USUAL_SHARE, MARGIN = 0.99, 1.1
"""Unfamiliar is further than MARGIN times the distance that holds USUAL_SHARE of the held-out rows."""
LEAST_TOLERANCE = 4.0  # grey levels: radiographs all have a colourfulness of zero


def appearance(images: UInt8[np.ndarray, "batch height width 3"]) -> Float[np.ndarray, "batch 6"]:
    """The mean and deviation of brightness, of red against green, and of blue against green."""
    step = max(1, images.shape[1] // 64)
    red, green, blue = np.moveaxis(images[:, ::step, ::step].astype(np.float32), 3, 0)
    planes = np.stack([green, red - green, blue - green], axis=1)
    return np.hstack([planes.mean(axis=(2, 3)), planes.std(axis=(2, 3))])


def sketch(features: Table) -> Table:
    """A network's many features as sums of neighbours: few enough for a covariance to be estimated.

    Only their direction counts. By length, a nearly blank tile lies further from the rest than an X-ray does.
    """
    directions = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    return np.add.reduceat(directions, np.arange(SKETCH) * features.shape[1] // SKETCH, axis=1)


def _gaussian(features: Table) -> dict[str, Any]:
    scales = scaling.fit(features)
    scaled, (rows, columns) = scaling.apply(scales, features), features.shape
    shrinkage = max(columns / (rows + columns), 0.05)
    variances, axes = np.linalg.eigh((1 - shrinkage) * scaled.T @ scaled / rows + shrinkage * np.eye(columns))
    return {"scaling": scales, "whitening": (axes / np.sqrt(variances)).astype(np.float32)}


def distances(params: Mapping[str, Any], features: Table) -> Float[np.ndarray, " rows"]:
    """Mahalanobis's, from the mean of the training rows."""
    return np.linalg.norm(scaling.apply(params["scaling"], features) @ params["whitening"], axis=1)


def fit(features: Table, colours: Table | None, inner: Int[np.ndarray, " rows"]) -> dict[str, Any]:
    """The limit comes from rows that were left out, as new patients are further off than known ones."""
    held_out = [distances(_gaussian(features[inner != f]), features[inner == f]) for f in np.unique(inner)]
    params = _gaussian(features) | {"limit": MARGIN * np.quantile(np.concatenate(held_out), USUAL_SHARE)}
    if colours is None:
        return params
    low, high = np.quantile(colours, [1 - USUAL_SHARE, USUAL_SHARE], axis=0)
    tolerance = np.maximum((high - low) / 2, LEAST_TOLERANCE)
    return params | {"lowest": low - tolerance, "highest": high + tolerance}


def is_unfamiliar(
    params: Mapping[str, Any], features: Table, colours: Table | None
) -> Bool[np.ndarray, " rows"]:
    far = distances(params, features) > params["limit"]
    if colours is None:
        return far
    return far | np.any((colours < params["lowest"]) | (colours > params["highest"]), axis=1)
