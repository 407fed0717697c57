"""Mutual information between each feature and the class, by nearest neighbours (Ross 2014).

    I = ψ(N) + ⟨ψ(k)⟩ − ⟨ψ(N_class)⟩ − ⟨ψ(m)⟩

where m counts the rows of any class, the row itself among them, that are nearer to a row than the k-th
nearest of its own class. On a line all of that follows from sorting. The work is NumPy's: it sorts far faster
than XLA on a CPU, and compiles nothing for each fold's number of rows.
"""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import scipy
from jaxtyping import ArrayLike, Float, Int, PRNGKeyArray

from boneax.data.batching import THREADS
from boneax.errors import UsageError

_BLOCK = 2**16  # Values that a thread handles at once: they stay in its cache.
_JITTER = 1e-10  # As scikit-learn's, relative to the feature's size.


def scores(
    key: PRNGKeyArray,
    features: Float[ArrayLike, "rows columns"],
    labels: Int[ArrayLike, " rows"],
    neighbours: int = 3,
) -> Float[np.ndarray, " columns"]:
    """Each column's information in nats, never below 0, as scikit-learn's `mutual_info_classif`.

    `key` breaks ties. A constant column scores 0. A class of one row is left out, and a class with too few
    rows uses as many neighbours as it has.
    """
    table, labels = np.asarray(features), np.asarray(labels)
    if table.ndim != 2 or labels.shape != table.shape[:1]:
        raise UsageError(f"Features {table.shape} and labels {labels.shape} differ: give one label a row.")
    if neighbours < 1:
        raise UsageError(f"Mutual information can't use {neighbours} neighbours: give 1 or more.")
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    members = [rows for rows in members if len(rows) > 1]
    if len(members) < 2 or not table.size:
        return np.zeros(table.shape[1])

    order = np.concatenate(members)
    sizes = np.array([len(rows) for rows in members])
    ks = np.minimum(neighbours, sizes - 1)
    psi = scipy.special.digamma(np.maximum(np.arange(len(order) + 1), 1))
    ceiling = psi[len(order)] + np.average(psi[ks] - psi[sizes], weights=sizes)
    seed = np.asarray(jax.random.bits(key, (2,))).tolist()
    step = max(_BLOCK // len(order), 8)

    def score_block(start: int) -> np.ndarray:
        values = np.ascontiguousarray(table[order, start : start + step].T, np.float64)
        if not np.isfinite(values).all():
            raise UsageError("Some features are NaN or infinite: fill them in or drop their rows.")
        positions = _untied_integers(np.random.default_rng([*seed, start]), values)
        information = ceiling - psi[_rows_nearer(positions, sizes, ks)].mean(axis=1)
        return np.where(np.ptp(values, axis=1) > 0, np.maximum(information, 0), 0)

    with ThreadPoolExecutor(min(THREADS, 8)) as pool:
        return np.concatenate(list(pool.map(score_block, range(0, table.shape[1], step))))


def _untied_integers(random: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """Jittered values on a 59-bit grid, where x ± radius is exact and so lands on the neighbour itself."""
    largest = np.abs(values).max(axis=1, keepdims=True)
    scaled = values * (2.0**59 / np.where(largest > 0, largest, 1))
    size = np.sqrt(np.mean(scaled**2, axis=1, keepdims=True))
    jitter = random.standard_normal(values.shape) * (_JITTER * size)
    return scaled.astype(np.int64) + jitter.astype(np.int64)


def _rows_nearer(positions: np.ndarray, sizes: np.ndarray, ks: np.ndarray) -> np.ndarray:
    """The formula's m. `positions` has a line for each feature, with the classes one after another."""
    classes = [np.sort(part, axis=1) for part in np.split(positions, np.cumsum(sizes)[:-1], axis=1)]
    centres = np.hstack(classes)
    radii = np.hstack([_distance_to_neighbour(part, k) for part, k in zip(classes, ks, strict=True)])
    lines = zip(np.sort(centres, axis=1), centres - radii, centres + radii, strict=True)
    counts = [line.searchsorted(high, "left") - line.searchsorted(low, "right") for line, low, high in lines]
    return np.maximum(counts, 1)


def _distance_to_neighbour(ordered: np.ndarray, k: int) -> np.ndarray:
    """A value and its k nearest are k + 1 in a row: of the runs that hold it, take the one of least reach."""
    runs = ordered.shape[1] - k
    first, last = ordered[:, :runs], ordered[:, k:]
    radii = np.full_like(ordered, np.iinfo(np.int64).max)
    for place in range(k + 1):
        value, radius = ordered[:, place : place + runs], radii[:, place : place + runs]
        np.minimum(radius, np.maximum(value - first, last - value), out=radius)
    return radii
