import numpy as np
import pytest
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boneax.learners import calibration, projection, scaling

RANDOM = np.random.default_rng(0)


def test_gaps_are_filled_and_features_scaled_from_the_training_rows():
    train, test = RANDOM.normal(5, 3, (2, 50, 5))
    train[::4, 0] = test[::3, 1] = train[:, 2] = np.nan
    train[:, 3] = 0.1
    reference = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
    np.testing.assert_allclose(
        scaling.apply(scaling.fit(train), test), reference.fit(train).transform(test), atol=1e-5
    )


@pytest.mark.parametrize("shape", [(80, 12), (12, 80)])
@pytest.mark.parametrize("whitening", [0, 1])
def test_the_projection_is_pca_up_to_sign_and_one_scale(shape, whitening):
    x = RANDOM.normal(size=shape) * RANDOM.uniform(1, 5, shape[1])
    x -= x.mean(axis=0)
    expected = PCA(5, whiten=bool(whitening)).fit_transform(x)
    found = projection.apply(projection.fit(x, components=5, whitening=whitening), x)
    np.testing.assert_allclose(np.abs(found), np.abs(expected) / np.sqrt(np.mean(expected**2)), atol=1e-3)


def test_directions_without_variance_are_dropped():
    x = RANDOM.normal(size=(6, 40))
    assert projection.fit(x - x.mean(axis=0), components=32, whitening=1)["axes"].shape == (40, 5)


def test_scores_that_fail_on_held_out_patients_still_choose_among_three_classes():
    labels = np.repeat([0, 1, 2], [30, 10, 5])
    params = calibration.fit(-np.eye(3)[labels], labels)
    assert calibration.apply(params, np.eye(3)).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("offsets", [[1, -1], [0, 0, 0]])
def test_calibration_recovers_the_true_probabilities(offsets):
    scores = RANDOM.normal(size=(20_000, len(offsets)))
    truth = softmax(2.5 * scores + offsets, axis=1)
    labels = RANDOM.multinomial(1, truth).argmax(axis=1)
    np.testing.assert_allclose(calibration.apply(calibration.fit(scores, labels), scores), truth, atol=0.04)


def test_six_separable_rows_do_not_make_it_certain():
    labels = np.arange(6) % 2
    scores = np.eye(2)[labels]
    assert 0.6 < calibration.apply(calibration.fit(scores, labels), scores).max() < 0.9
