import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from boneax.evaluation import splits

rows = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 11)), min_size=2, max_size=60).map(np.array)


@settings(max_examples=150)
@given(rows, st.integers(2, 6), st.integers(0, 99))
def test_each_row_is_tested_once_and_no_group_is_on_both_sides(table, folds, seed):
    labels, groups = table.T
    assume(len(set(groups)) >= folds)
    parts = splits.kfold(labels, groups, folds, seed)
    assert sorted(np.concatenate([part.test for part in parts])) == list(range(len(labels)))
    for train, test in [*parts, splits.holdout(labels, groups, 0.3, seed)]:
        assert len(train) and len(test)
        assert len(train) + len(test) == len(labels)
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("group_size", [1, 4])
def test_splits_are_stratified_and_follow_the_seed(group_size):
    labels, groups = np.repeat([0, 1, 2], [600, 280, 120]), np.arange(1000) // group_size
    for test in [
        splits.holdout(labels, groups, 0.2, 0).test,
        *(f.test for f in splits.kfold(labels, groups, 5, 0)),
    ]:
        np.testing.assert_allclose(np.bincount(labels[test]), [120, 56, 24], atol=4)
    first, again, other = (splits.fold_numbers(labels, groups, 5, seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_groups_merge_through_shared_images():
    groups = splits.merged_groups(["a", "a", "b", "c", "", ""], ["1", "2", "2", "3", "4", "5"])
    assert groups.tolist() == [0, 0, 0, 1, 2, 3]
