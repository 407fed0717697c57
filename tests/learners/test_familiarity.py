import numpy as np
from scipy.spatial.distance import mahalanobis

from boneax.learners import familiarity

RANDOM = np.random.default_rng(0)
MIXING = RANDOM.normal(size=(3, 8))


def rows(count):
    return RANDOM.normal(size=(count, 3)) @ MIXING + 0.5 * RANDOM.normal(size=(count, 8))


def test_distances_are_mahalanobis_with_a_shrunk_covariance():
    training, new = rows(2000), rows(5)
    params = familiarity.fit(training, None, np.arange(2000) % 4)
    covariance = np.cov(training.T, bias=True)
    precision = np.linalg.inv(0.95 * covariance + 0.05 * np.diag(np.diag(covariance)))
    expected = [mahalanobis(row, training.mean(axis=0), precision) for row in new]
    np.testing.assert_allclose(familiarity.distances(params, new), expected, rtol=1e-3)


def test_few_new_rows_of_the_same_kind_are_marked_and_those_that_break_its_correlations_are():
    params, new = familiarity.fit(rows(300), None, np.arange(300) % 4), rows(1000)
    assert familiarity.is_unfamiliar(params, new, None).mean() < 0.02
    assert familiarity.is_unfamiliar(params, 2 * RANDOM.permuted(new, axis=0), None).mean() > 0.8


def test_colour_alone_marks_an_image_among_grey_ones():
    grey = np.repeat(RANDOM.integers(60, 200, (40, 16, 16, 1), np.uint8), 3, axis=3)
    features = rows(40)
    params = familiarity.fit(features, familiarity.appearance(grey), np.arange(40) % 4)
    tinted = grey[:2] + np.uint8([[[[1, 0, 0]]], [[[30, 0, 0]]]])
    assert familiarity.is_unfamiliar(params, features[:2], familiarity.appearance(tinted)).tolist() == [0, 1]
