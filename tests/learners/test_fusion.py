import numpy as np
import pytest
from scipy.special import softmax
from sklearn.naive_bayes import GaussianNB

from boneax.learners import fusion

RANDOM = np.random.default_rng(0)
LABELS = (RANDOM.random(6000) < 0.4).astype(int)
SCORES = RANDOM.normal(np.eye(2)[LABELS][:, None, :], 1.2, (6000, 2, 2))
EVERY = np.ones(6000, bool)


def accuracy(probabilities):
    return np.mean(np.argmax(probabilities, axis=1) == LABELS)


def test_bayes_is_scikit_learns_gaussian_naive_bayes():
    verdicts = fusion.simulated_verdicts(0, LABELS, 2, 0.75)
    table = np.c_[softmax(SCORES, axis=2)[:, :, 1], np.where(verdicts, 0.75, 0.25)]
    params = fusion.fit("bayes", SCORES, LABELS, verdicts, EVERY)
    expected = GaussianNB().fit(table, LABELS).predict_proba(table)
    np.testing.assert_allclose(fusion.apply(params, SCORES, verdicts), expected, atol=1e-4)


def test_confusion_is_bayes_rule_for_a_lopsided_reader():
    says_diseased = np.array([0.4, 0.95])
    verdicts = (RANDOM.random(6000) < says_diseased[LABELS]).astype(int)
    likelihood = np.where(verdicts[:, None], says_diseased, 1 - says_diseased)
    exact = softmax(SCORES.sum(axis=1) / 1.2**2 + np.log(likelihood * [0.6, 0.4]), axis=1)
    found = fusion.apply(fusion.fit("confusion", SCORES, LABELS, verdicts, EVERY), SCORES, verdicts)
    np.testing.assert_allclose(found, exact, atol=0.05)


@pytest.mark.parametrize("method", fusion.METHODS)
def test_a_fair_reader_helps_a_guesser_does_no_harm_and_silence_changes_nothing(method):
    silent = np.full(6000, -1)
    alone = fusion.apply(fusion.fit(method, SCORES, LABELS, silent, EVERY), SCORES, silent)
    for skill, least, most in ((0.75, 0.02, 0.1), (0.5, -0.01, 0.01)):
        verdicts = fusion.simulated_verdicts(0, LABELS, 2, skill)
        params = fusion.fit(method, SCORES, LABELS, verdicts, EVERY)
        assert np.mean(verdicts == LABELS) == pytest.approx(skill, abs=0.02)
        assert least < accuracy(fusion.apply(params, SCORES, verdicts)) - accuracy(alone) < most
        np.testing.assert_allclose(fusion.apply(params, SCORES, silent), alone)


@pytest.mark.parametrize("method", fusion.METHODS)
def test_scores_for_images_that_the_networks_trained_on_are_not_used(method):
    unseen, silent = np.arange(6000) < 1000, np.full(6000, -1)
    memorised = np.where(unseen[:, None, None], SCORES, 50 * np.eye(2)[LABELS][:, None, :])
    fits = [fusion.fit(method, scores, LABELS, silent, unseen) for scores in (SCORES, memorised)]
    np.testing.assert_array_equal(*(fusion.apply(params, SCORES) for params in fits))
