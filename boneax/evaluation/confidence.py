"""Whether a model knows when it is wrong."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from boneax.evaluation.metrics import Scored
from boneax.lazy import sklearn

BINS = 10
SHARES = np.linspace(0, 1, 21)


def reliability(scored: Scored, positive: int | None) -> dict[str, Any]:
    """Of the positive class's probability or, with more classes, of the likeliest class's."""
    claimed = (
        scored.probabilities.argmax(axis=1) if positive is None else np.full(len(scored.labels), positive)
    )
    stated = np.clip(scored.probabilities[np.arange(len(claimed)), claimed], 0, 1)
    observed, mean_stated = sklearn.calibration.calibration_curve(
        scored.labels == claimed, stated, pos_label=True, n_bins=BINS, strategy="uniform"
    )
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], stated))
    counts = counts[counts > 0]
    error = float(np.average(np.abs(observed - mean_stated), weights=counts))
    return {"expected_calibration_error": error, "stated": mean_stated, "observed": observed, "n": counts}


def deferral(
    doubt: Float[np.ndarray, " rows"],
    right: Bool[np.ndarray, " rows"],
    right_if_passed: Bool[np.ndarray, " rows"],
) -> dict[str, list[float]]:
    """Accuracy as the most doubtful `SHARES` of the rows are passed on: of the rows kept, and of all."""
    order = np.argsort(-doubt, kind="stable")
    right, right_if_passed, passed = (
        right[order],
        right_if_passed[order],
        np.rint(SHARES * len(order)).astype(int),
    )
    return {
        "kept": [right[n:].mean() if n < len(order) else np.nan for n in passed],
        "all": [(right_if_passed[:n].sum() + right[n:].sum()) / len(order) for n in passed],
    }
