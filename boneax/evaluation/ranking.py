"""Rank methods over several problems and seeds, with rank tests. Lower scores are better."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from boneax.errors import UsageError


class Ranking(NamedTuple):
    methods: tuple[str, ...]
    reference: str
    medians: Float[np.ndarray, "method problem"]
    mean_ranks: Float[np.ndarray, " method"]  # of the medians; 1 is the best
    friedman_p: float  # that all methods rank alike; NaN with fewer than 3 methods or 2 problems
    # Each method against the reference, whose own entries are NaN (p) and 0 (outcome):
    overall_p: Float[np.ndarray, " method"]  # Wilcoxon on the medians, Holm over the methods
    problem_p: Float[np.ndarray, "method problem"]  # Mann-Whitney on the seeds, Holm over the problems
    outcomes: Int[np.ndarray, "method problem"]  # +1 significantly better than the reference, -1 worse


def holm(p_values: ArrayLike) -> Float[np.ndarray, " test"]:
    """Holm's step-down adjustment of a family of p-values. A NaN is no test, and stays NaN."""
    p = np.asarray(p_values, float)
    tested = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:tested]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(tested, 0, -1)))
    return adjusted


def rank_methods(
    scores: Mapping[str, ArrayLike], reference: str, *, floor: float = -np.inf, level: float = 0.05
) -> Ranking:
    """Compare methods, each with a (problem, seed) array of scores. All tests are two-sided.

    Scores below `floor` count as equal to it, and a NaN counts as the worst.
    """
    if reference not in scores:
        raise UsageError(f"The reference {reference!r} was not run: choose one of {', '.join(scores)}.")
    table = np.stack([np.asarray(score, float) for score in scores.values()])
    table = np.where(np.isnan(table), np.inf, np.maximum(table, floor))
    medians = np.median(table, axis=2)
    ranks = scipy.stats.rankdata(medians, axis=0)
    base = list(scores).index(reference)

    overall_p = np.full(len(table), np.nan)
    problem_p = np.full(medians.shape, np.nan)
    outcomes = np.zeros(medians.shape, int)
    for method in set(range(len(table))) - {base}:
        overall_p[method] = _wilcoxon(medians[method], medians[base])
        p, direction = np.transpose(list(map(_mann_whitney, table[method], table[base])))
        problem_p[method] = holm(p)
        outcomes[method] = np.where(problem_p[method] < level, direction, 0)
    return Ranking(
        tuple(scores),
        reference,
        medians,
        ranks.mean(1),
        _friedman(ranks),
        holm(overall_p),
        problem_p,
        outcomes,
    )


def _friedman(ranks: Float[np.ndarray, "method problem"]) -> float:
    if ranks.shape[0] < 3 or ranks.shape[1] < 2:
        return np.nan
    return 1.0 if np.ptp(ranks) == 0 else float(scipy.stats.friedmanchisquare(*ranks).pvalue)


def _wilcoxon(one: Float[np.ndarray, " problem"], other: Float[np.ndarray, " problem"]) -> float:
    """Problems differ in scale, so each difference is taken relative to the size of its pair."""
    differ = one != other
    if not differ.any():
        return 1.0
    one, other = (np.clip(medians[differ], -1e300, 1e300) for medians in (one, other))
    return float(scipy.stats.wilcoxon((one - other) / (abs(one) + abs(other))).pvalue)


def _mann_whitney(one: Float[np.ndarray, " seed"], other: Float[np.ndarray, " seed"]) -> tuple[float, float]:
    """The p-value, and +1 if `one` tends to be lower or -1 if higher."""
    if np.unique([one, other]).size == 1:
        return 1.0, 0.0
    test = scipy.stats.mannwhitneyu(one, other)
    return test.pvalue, np.sign(len(one) * len(other) / 2 - test.statistic)
