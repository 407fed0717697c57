import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from boneax.evaluation import metrics, uncertainty
from boneax.evaluation.metrics import Scored


def scored(count=300, classes=3, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    votes = (
        random.integers(1, 5, (count, classes)) + 2 * np.eye(classes)[labels]
    )  # coarse, so that scores tie
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    return Scored(labels, probabilities.argmax(axis=1), probabilities)


def test_the_papers_own_counts_give_its_own_measures():
    """BOIC's 70/30 test part: 97 viable tiles, one called non-viable, 83 non-viable and 164 non-tumour."""
    labels = np.repeat([0, 0, 1, 2], [96, 1, 83, 164])
    predicted = np.repeat([0, 1, 1, 2], [96, 1, 83, 164])
    found = metrics.scores(Scored(labels, predicted, np.eye(3)[predicted]), ["VT", "NVT", "NT"])["per_class"]
    measures = ("accuracy", "precision", "recall", "specificity", "g_measure")
    assert [round(100 * found["VT"][name], 2) for name in measures] == [99.71, 100, 98.97, 100, 99.48]
    assert [round(100 * found["NVT"][name], 2) for name in measures] == [99.71, 98.81, 100, 99.62, 99.40]


@pytest.mark.parametrize("weights", [np.ones(300), np.random.default_rng(1).poisson(1, 300).astype(float)])
def test_headline_scores_are_scikit_learns(weights):
    labels, predicted, probabilities = rows = scored()
    expected = {
        "accuracy": reference.accuracy_score(labels, predicted, sample_weight=weights),
        "balanced_accuracy": reference.balanced_accuracy_score(labels, predicted, sample_weight=weights),
        "kappa": reference.cohen_kappa_score(labels, predicted, sample_weight=weights),
        "auc": reference.roc_auc_score(labels, probabilities, sample_weight=weights, multi_class="ovr"),
    }
    weighted = uncertainty.weighted_headline(rows, weights[None])
    repeated = metrics.scores(rows.take(np.repeat(np.arange(300), weights.astype(int))), "abc")
    for name, value in expected.items():
        assert (weighted[name].item(), repeated[name]) == pytest.approx((value, value))


def test_an_absent_class_is_undefined_and_spoils_no_mean():
    rows = scored()
    found = metrics.scores(rows.take(rows.labels < 2), "abc")
    assert np.isnan(found["per_class"]["c"]["recall"])
    assert found["balanced_accuracy"] == pytest.approx(
        np.mean([found["per_class"][c]["recall"] for c in "ab"])
    )


def test_copies_within_a_group_do_not_narrow_the_interval():
    rows = scored()
    accuracy = np.mean(rows.labels == rows.predicted)
    wald = accuracy + np.array([-1.96, 1.96]) * np.sqrt(accuracy * (1 - accuracy) / 300)
    copies = np.repeat(np.arange(300), 5)
    np.testing.assert_allclose(
        uncertainty.intervals(rows.take(copies), copies, 0)["accuracy"], wald, atol=0.01
    )
    assert uncertainty.intervals(rows, np.arange(300) % 4, 0) == {}


def test_the_paired_test_is_mcnemars_for_single_rows_and_ignores_repeats():
    labels, probabilities, groups = np.arange(100) % 2, np.ones((100, 2)), np.arange(100)
    one = Scored(labels, np.where(groups < 4, 1 - labels, labels), probabilities)
    other = Scored(labels, np.where(groups >= 88, 1 - labels, labels), probabilities)
    for repeats in (1, 5):
        p = uncertainty.paired_p([one] * repeats, [other] * repeats, [groups] * repeats)
        assert p == pytest.approx(stats.binomtest(4, 16).pvalue, abs=0.01)
    assert uncertainty.paired_p([one], [one], [groups]) == 1
