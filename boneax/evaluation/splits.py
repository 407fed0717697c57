"""Stratified splits that keep each group on one side. Labels and groups are numbered from 0."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Int

from boneax.lazy import sklearn

Numbers = Int[np.ndarray, " rows"]
_HOLDOUT_DRAWS = 200


class Fold(NamedTuple):
    train: Numbers
    test: Numbers


def merged_groups(*keys: Sequence[str] | np.ndarray) -> Numbers:
    """Rows that share any key, directly or through other rows, are one group. "" matches nothing."""
    rows = np.arange(len(keys[0]))
    links = []
    for key in keys:
        _, first, same = np.unique(key, return_index=True, return_inverse=True)
        links.append(np.where(np.asarray(key) == "", rows, first[same]))
    graph = scipy.sparse.coo_array(
        (np.ones(len(rows) * len(keys)), (np.tile(rows, len(keys)), np.concatenate(links))), (len(rows),) * 2
    )
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def fold_numbers(labels: Numbers, groups: Numbers, folds: int, seed: int) -> Numbers:
    """Each row's fold. There must be at least as many groups as folds."""
    names, groups = np.unique(groups, return_inverse=True)
    # The grouped splitters take groups in order, so renaming them is the shuffle.
    groups = np.random.default_rng(seed).permutation(len(names))[groups]
    splitters = [sklearn.model_selection.GroupKFold(folds)]
    if np.bincount(labels).max() >= folds:
        ungrouped = len(names) == len(labels)
        splitters.insert(
            0,
            sklearn.model_selection.StratifiedKFold(folds, shuffle=True, random_state=seed)
            if ungrouped
            else sklearn.model_selection.StratifiedGroupKFold(folds),
        )
    numbers = np.empty(len(labels), int)
    for splitter in splitters:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a class with fewer rows than there are folds
            for fold, (_, test) in enumerate(splitter.split(labels, labels, groups)):
                numbers[test] = fold
        if len(np.unique(numbers)) == folds:  # stratifying a few groups can leave a fold empty
            break
    return numbers


def kfold(labels: Numbers, groups: Numbers, folds: int, seed: int) -> list[Fold]:
    numbers = fold_numbers(labels, groups, folds, seed)
    return [Fold(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in range(folds)]


def holdout(labels: Numbers, groups: Numbers, test_fraction: float, seed: int) -> Fold:
    """Of many random draws of whole groups, the one closest to `test_fraction` of every class."""
    count, totals = len(np.unique(groups)), np.bincount(labels)
    test_groups = int(np.clip(round(test_fraction * count), 1, count - 1))
    draws = sklearn.model_selection.GroupShuffleSplit(
        _HOLDOUT_DRAWS, test_size=test_groups, random_state=seed
    ).split(labels, labels, groups)

    def imbalance(draw: tuple[Numbers, Numbers]) -> tuple[int, float]:
        tested = np.bincount(labels[draw[1]], minlength=len(totals))[totals > 0] / totals[totals > 0]
        return int(np.sum(tested == 1)), float(np.sum((tested - test_fraction) ** 2))

    return Fold(*min(draws, key=imbalance))


def inner_folds(labels: Numbers, groups: Numbers, most: int, seed: int) -> Numbers:
    """Folds within a training part. If that is a single group, only its rows can be split."""
    if len(np.unique(groups)) == 1:
        groups = np.arange(len(labels))
    return fold_numbers(labels, groups, min(most, len(np.unique(groups))), seed)
