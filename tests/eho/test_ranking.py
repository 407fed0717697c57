import numpy as np
import pytest
from scipy import stats

from boneax.errors import UsageError
from boneax.evaluation.ranking import holm, rank_methods


def test_holm_matches_a_worked_example():
    np.testing.assert_allclose(holm([0.01, 0.04, np.nan, 0.03, 0.005]), [0.03, 0.06, np.nan, 0.06, 0.02])
    np.testing.assert_array_equal(holm([0.6, 0.9]), 1)
    assert holm([]).shape == (0,)


def test_methods_that_never_overlap_get_the_exact_p_values():
    middle = np.arange(1.0, 7)[:, None] * 100 + np.arange(8)[None]
    ranking = rank_methods({"worse": middle + 10, "ours": middle, "better": middle - 10}, "ours")
    np.testing.assert_array_equal(ranking.medians[1], np.arange(1, 7) * 100 + 3.5)
    np.testing.assert_array_equal(ranking.mean_ranks, [3, 2, 1])
    np.testing.assert_array_equal(ranking.outcomes, np.repeat([[-1], [0], [1]], 6, axis=1))
    assert ranking.friedman_p == pytest.approx(stats.chi2.sf(12, df=2))
    np.testing.assert_allclose(ranking.overall_p, [2 * 2 / 2**6, np.nan, 2 * 2 / 2**6])
    np.testing.assert_allclose(ranking.problem_p[0], 6 * 2 / 12870)  # 16 choose 8


def test_scores_below_the_floor_tie():
    scores = {name: np.full((3, 5), value) for name, value in {"a": 0, "b": 1e-12, "c": 1e-9}.items()}
    ranking = rank_methods(scores, "a", floor=1e-8)
    np.testing.assert_array_equal(ranking.mean_ranks, 2)
    assert ranking.friedman_p == 1 and (ranking.problem_p[1:] == 1).all() and not ranking.outcomes.any()


def test_nan_is_the_worst_and_two_methods_have_no_friedman_test():
    ranking = rank_methods({"a": np.ones((2, 9)), "failed": np.full((2, 9), np.nan)}, "a")
    np.testing.assert_array_equal(ranking.outcomes[1], -1)
    assert np.isnan(ranking.friedman_p) and ranking.overall_p[1] == 0.5


def test_an_absent_reference_is_refused():
    with pytest.raises(UsageError, match="choose one of a"):
        rank_methods({"a": [[1.0]]}, "b")
