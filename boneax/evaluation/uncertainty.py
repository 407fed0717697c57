"""How far to trust a score, or a difference between two. Groups, not rows, are the independent units."""

from collections.abc import Sequence

import numpy as np
import scipy
from jaxtyping import Float, Int

from boneax.evaluation.metrics import Scored, defined_mean, ratio

FEWEST_GROUPS = 10
"""With fewer, a bootstrap says less than the groups' own scores."""
RESAMPLES = 1000
_SIGN_FLIPS = 10_000
_CHUNK = 100


def weighted_headline(scored: Scored, weights: Float[np.ndarray, "samples rows"]) -> dict[str, np.ndarray]:
    """The headline scores under many weightings of the rows at once: scikit-learn takes one a call."""
    labels, predicted, probabilities = scored
    one_hot = np.eye(probabilities.shape[1])
    n, actual, claimed = weights.sum(axis=1), weights @ one_hot[labels], weights @ one_hot[predicted]
    hits = (weights * (labels == predicted)) @ one_hot[labels]
    accuracy, chance = hits.sum(axis=1) / n, np.sum(actual * claimed, axis=1) / n**2

    def auc(c: int) -> np.ndarray:
        level = np.unique(probabilities[:, c], return_inverse=True)[1]
        at_level = scipy.sparse.csr_array((np.ones(len(level)), (np.arange(len(level)), level)))
        inside, outside = (weights * (labels == c)) @ at_level, (weights * (labels != c)) @ at_level
        return ratio(
            np.sum(inside * (outside.cumsum(axis=1) - outside / 2), axis=1), actual[:, c] * (n - actual[:, c])
        )

    return {
        "accuracy": accuracy,
        "balanced_accuracy": defined_mean(ratio(hits, actual), axis=1),
        "kappa": ratio(accuracy - chance, 1 - chance),
        "auc": defined_mean(np.array([auc(c) for c in range(len(one_hot))]), axis=0),
    }


def intervals(scored: Scored, groups: Int[np.ndarray, " rows"], seed: int) -> dict[str, list[float]]:
    """95% percentile intervals from a bootstrap over groups; none if the groups are a handful."""
    names, groups = np.unique(groups, return_inverse=True)
    if len(names) < FEWEST_GROUPS:
        return {}
    random, evenly = np.random.default_rng(seed), np.full(len(names), 1 / len(names))
    chunks = [
        weighted_headline(scored, random.multinomial(len(names), evenly, _CHUNK)[:, groups].astype(float))
        for _ in range(RESAMPLES // _CHUNK)
    ]
    samples = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    defined = {name: values[~np.isnan(values)] for name, values in samples.items()}
    return {
        name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in defined.items() if len(values)
    }


def paired_p(
    one: Sequence[Scored], other: Sequence[Scored], groups: Sequence[Int[np.ndarray, " rows"]]
) -> float:
    """Two-sided p that two models have the same balanced accuracy on the same rows, a `Scored` for each seed.

    It swaps the models within groups at random. A group's seeds are summed first, so repeats are not
    mistaken for new patients.
    """
    differences = np.zeros(max(numbers.max() for numbers in groups) + 1)
    for a, b, numbers in zip(one, other, groups, strict=True):
        gain = (a.predicted == a.labels).astype(float) - (b.predicted == b.labels)
        np.add.at(differences, numbers, gain / np.bincount(a.labels)[a.labels])
    differences, random = differences[differences != 0], np.random.default_rng(0)
    flipped = [
        random.choice([-1, 1], (_CHUNK, len(differences))) @ differences for _ in range(_SIGN_FLIPS // _CHUNK)
    ]
    return float((1 + np.sum(np.abs(flipped) >= abs(differences.sum()) - 1e-12)) / (1 + _SIGN_FLIPS))
