"""Scores by study: a study's views are pooled into one answer."""

import numpy as np
from jaxtyping import Float, Int

from boneax.evaluation.metrics import Scored


def pool(
    scored: Scored,
    studies: Int[np.ndarray, " rows"],
    positive: int | None,
    thresholds: Float[np.ndarray, " rows"],
) -> Scored:
    """A row for each of the studies, numbered from 0, with the mean of its views' probabilities.

    With two classes a study is diseased if any view is. With more it takes its commonest label.
    """
    views = np.bincount(studies)

    def mean(columns: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(studies, column) / views for column in columns.T])

    probabilities, shares = (
        mean(scored.probabilities),
        mean(np.eye(scored.probabilities.shape[1])[scored.labels]),
    )
    if positive is None:
        return Scored(shares.argmax(axis=1), probabilities.argmax(axis=1), probabilities)
    called = mean(scored.probabilities[:, [positive]] - thresholds[:, None])[:, 0] >= 0
    labels, predicted = (
        np.where(found, positive, 1 - positive) for found in (shares[:, positive] > 0, called)
    )
    return Scored(labels, predicted, probabilities)
