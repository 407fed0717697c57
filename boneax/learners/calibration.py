"""Scores into probabilities: softmax(scale · scores + offset), which for two classes is Platt's sigmoid."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy
from jaxtyping import ArrayLike, Float, Int


def fit(
    scores: Float[ArrayLike, "rows classes"],
    labels: Int[ArrayLike, " rows"],
    weights: Float[np.ndarray, " rows"] | None = None,
) -> dict[str, np.ndarray]:
    """Minimise cross-entropy. `scores` must come from a model that did not train on these rows."""
    scores, labels = np.asarray(scores, np.float64), np.asarray(labels)
    rows, classes = scores.shape
    share = (np.ones(rows) / rows if weights is None else weights / weights.sum())[:, None]
    spread = scores.std(axis=1).mean() or 1.0
    scores = scores / spread
    # Platt's soft targets keep the scale finite when the scores separate the classes.
    doubt = (1 / (np.bincount(labels, minlength=classes)[labels] + classes))[:, None]
    targets = doubt + np.eye(classes)[labels] * (1 - classes * doubt)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scale, offset = parameters[0], parameters[1:]
        log_probabilities = scipy.special.log_softmax(scale * scores + offset, axis=1)
        error = share * (np.exp(log_probabilities) - targets)
        # A unit normal prior on the offsets keeps a handful of rows from moving the boundaries.
        loss = -np.sum(share * targets * log_probabilities) + offset @ offset / (2 * rows)
        return loss, np.r_[np.sum(error * scores), error.sum(axis=0) + offset / rows]

    # A positive scale: calibration may flatten the scores' order but never reverse it.
    # Past two classes there are no offsets, so the best score stays the answer: fitted on a few patients,
    # each with a mix of classes of their own, offsets can hand every row to one class.
    bounds = [(1e-3, None)] + [(None, None) if classes == 2 else (0, 0)] * classes
    best = scipy.optimize.minimize(
        loss_and_gradient, np.r_[1.0, np.zeros(classes)], jac=True, bounds=bounds
    ).x
    return {"scale": np.asarray(best[0] / spread, np.float32), "offset": best[1:].astype(np.float32)}


def apply(params: Mapping[str, Any], scores: Float[ArrayLike, "rows classes"]) -> Any:
    """NumPy in, NumPy out: JAX would compile anew for each number of rows."""
    logits = params["scale"] * scores + params["offset"][None, :]
    odds = logits.__array_namespace__().exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
