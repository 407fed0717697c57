import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_classif

from boneax.errors import UsageError
from boneax.learners.mutual_information import scores

KEY = jax.random.key(0)


def plain_formula(values, labels, neighbours):
    kept = np.bincount(labels)[labels] > 1
    values, labels = values[kept], labels[kept]
    terms = []
    for value, label in zip(values, labels, strict=True):
        distances = np.abs(values - value)
        own = np.sort(distances[labels == label])
        k = min(neighbours, len(own) - 1)
        terms.append(digamma(k) - digamma(len(own)) - digamma(np.sum(distances < own[k])))
    return max(digamma(len(values)) + np.mean(terms), 0)


@pytest.mark.parametrize(("classes", "neighbours"), [(2, 3), (4, 1), (3, 6)])
def test_equals_scikit_learn_without_ties(classes, neighbours):
    random = np.random.default_rng(classes)
    labels = np.r_[random.integers(classes, size=200), 9]  # The last row is a class of its own.
    features = random.normal(size=(201, 20)) + np.outer(labels, np.linspace(0, 2, 20))
    features *= np.logspace(-6, 6, 20)[None, :]
    expected = mutual_info_classif(features, labels, n_neighbors=neighbours, random_state=0)
    np.testing.assert_allclose(scores(KEY, features, labels, neighbours), expected, atol=1e-12)


@given(st.lists(st.integers(1, 7), max_size=4), st.integers(1, 5), st.integers(0, 99))
def test_equals_the_plain_formula_with_tiny_classes(sizes, neighbours, seed):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(len(sizes) + 2), [2, 5, *sizes]))
    features = random.normal(size=(len(labels), 3)) + labels[:, None]
    expected = [plain_formula(column, labels, neighbours) for column in features.T]
    np.testing.assert_allclose(scores(KEY, features, labels, neighbours), expected, atol=1e-12)


def test_ties_are_broken_as_scikit_learn_breaks_them():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    relu = np.maximum(random.normal(size=300) + 1.5 * labels - 1.2, 0).astype(np.float32)
    copies = np.repeat(relu[:, None], 250, axis=1)  # More than one block of columns.
    ours, theirs = scores(KEY, copies, labels), mutual_info_classif(copies, labels, random_state=0)
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.3 * theirs.std())
    assert ours.std() == pytest.approx(theirs.std(), rel=0.25)
    assert len(np.unique(ours)) == 250
    np.testing.assert_array_equal(scores(KEY, copies, labels), ours)
    assert not np.array_equal(scores(jax.random.key(1), copies, labels), ours)


def test_constant_features_score_zero():
    features = np.tile(np.arange(-10.0, 10.0), (60, 1))
    np.testing.assert_array_equal(scores(KEY, features, np.arange(60) % 2), np.zeros(20))


@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [0, 1, 2, 3]])
def test_nothing_to_tell_apart_scores_zero(labels):
    np.testing.assert_array_equal(scores(KEY, np.arange(8.0).reshape(4, 2), labels), [0, 0])


def test_refuses_bad_input():
    features, labels = np.arange(8.0).reshape(4, 2), [0, 0, 1, 1]
    with pytest.raises(UsageError, match="NaN"):
        scores(KEY, features * np.nan, labels)
    with pytest.raises(UsageError, match="one label a row"):
        scores(KEY, features, labels[:3])
    with pytest.raises(UsageError, match="neighbours"):
        scores(KEY, features, labels, neighbours=0)
