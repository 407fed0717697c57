"""Training rows, arranged so that folds of similar size share one compiled program."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

INNER_FOLDS = 4
"""Inner folds choose the ridge and the sharpness. The first is also the validation part."""


class Rows(NamedTuple):
    """The inner folds one after another, padded to one length by rows that weigh nothing."""

    x: Float[Array, "rows inputs"]
    targets: Float[Array, "rows outputs"]
    weights: Float[Array, " rows"]


def padded_length(length: int) -> int:
    """Round up, by an eighth at most."""
    step = max(8, 2 ** (length.bit_length() - 4))
    return -(-length // step) * step


def places(inner: Int[np.ndarray, " rows"]) -> tuple[Int[np.ndarray, " rows"], int]:
    """Where each row goes in `Rows`, and how long that is."""
    length = padded_length(int(np.bincount(inner).max()))
    place = np.empty(len(inner), int)
    for fold in range(INNER_FOLDS):
        place[inner == fold] = fold * length + np.arange(np.sum(inner == fold))
    return place, INNER_FOLDS * length


def arrange(x: np.ndarray, targets: np.ndarray, weights: np.ndarray, inner: np.ndarray) -> Rows:
    place, length = places(inner)

    def spread(values: np.ndarray) -> np.ndarray:
        padded = np.zeros((length, *values.shape[1:]), np.float32)
        padded[place] = values
        return padded

    return Rows(*map(spread, (x, targets, weights / weights.mean())))  # type: ignore[arg-type]


ALL = np.ones(INNER_FOLDS, np.float32)
VALIDATION = np.eye(INNER_FOLDS, dtype=np.float32)[0]
FITTING = ALL - VALIDATION


def weights_in(rows: Rows, folds: np.ndarray) -> Float[Array, " rows"]:
    """The rows' weights, zero outside the marked folds."""
    return (rows.weights.reshape(INNER_FOLDS, -1) * folds[:, None]).ravel()
