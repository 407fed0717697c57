import jax
import numpy as np
import pytest
from safetensors.numpy import load, save
from scipy.spatial.distance import cdist
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from boneax.errors import UsageError
from boneax.learners import calibration, svm

KEY = jax.random.key(0)
ROWS = 150
INNER = np.arange(ROWS) % 3


def blobs(classes=2, rows=ROWS, seed=0, gap=1.5):
    random = np.random.default_rng(seed)
    shares = np.arange(1, classes + 1) ** 2
    labels = random.choice(classes, rows, p=shares / shares.sum())
    return (random.normal(size=(rows, 6)) + gap * np.eye(6)[labels]).astype(np.float32), labels


def spread(features):
    return cdist(features, features, "sqeuclidean").mean()


@pytest.mark.parametrize("balanced", [True, False])
@pytest.mark.parametrize("kernel", svm.KERNELS)
def test_two_classes_agree_with_scikit_learn(kernel, balanced):
    features, labels = blobs()
    new, _ = blobs(rows=600, seed=1)  # More than one chunk.
    params, held_out, _ = svm.fit(
        KEY,
        features,
        labels,
        classes=2,
        inner=INNER,
        kernel=kernel,
        costs=[3],
        gammas=[1.5],
        balanced=balanced,
    )
    reference = SVC(
        kernel=kernel,
        C=3 if kernel == "rbf" else 3 * 2 / spread(features),
        gamma=1.5 / spread(features),
        class_weight="balanced" if balanced else None,
    )
    expected = reference.fit(features, labels).decision_function(new)
    np.testing.assert_allclose(svm.decision(params, new), np.outer(expected, [-0.5, 0.5]), atol=5e-3)

    inner = cross_val_predict(
        reference, features, labels, cv=PredefinedSplit(INNER), method="decision_function"
    )
    scores = np.outer(inner, [-0.5, 0.5])
    np.testing.assert_allclose(
        held_out, calibration.apply(calibration.fit(scores, labels), scores), atol=5e-3
    )


def test_several_classes_are_each_against_the_rest():
    features, labels = blobs(3)
    params, _, chosen = svm.fit(KEY, features, labels, classes=3, inner=INNER)
    reference = SVC(C=chosen["C"], gamma=chosen["gamma"] / spread(features))
    weights = compute_sample_weight("balanced", labels)
    expected = [reference.fit(features, labels == c, weights).decision_function(features) for c in range(3)]
    np.testing.assert_allclose(svm.decision(params, features), np.transpose(expected), atol=5e-3)


def test_the_search_picks_what_scikit_learn_would():
    random = np.random.default_rng(0)
    features = random.normal(size=(ROWS, 30)).astype(np.float32)
    labels = (features[:, 0] * features[:, 1] + 0.3 * random.normal(size=ROWS) > 0).astype(int)
    grid = {"widths": (1, 2, 99), "costs": (0.1, 5.0), "gammas": (0.05, 2.0)}
    params, held_out, chosen = svm.fit(KEY, features, labels, classes=2, inner=INNER, **grid)

    def auc(k, cost, gamma):
        model = SVC(C=cost, gamma=gamma / spread(features[:, :k]), class_weight="balanced")
        folds = PredefinedSplit(INNER)
        scores = cross_val_predict(model, features[:, :k], labels, cv=folds, method="decision_function")
        return roc_auc_score(labels, scores)

    best = max((auc(k, c, g), k, c, g) for k in grid["widths"] for c in grid["costs"] for g in grid["gammas"])
    assert (chosen["k"], chosen["C"], chosen["gamma"]) == best[1:]
    assert roc_auc_score(labels, held_out[:, 1]) == pytest.approx(best[0], abs=2e-3)
    np.testing.assert_array_equal(svm.apply(params, features), svm.apply(params, features[:, :2]))


def test_probabilities_come_near_the_true_ones():
    features, labels = blobs(rows=400)
    params, _, _ = svm.fit(KEY, features, labels, classes=2, inner=np.arange(400) % 3)
    new, truth = blobs(rows=2000, seed=1)
    bayes = 1 / (1 + np.exp(-1.5 * (new[:, 1] - new[:, 0])) / 4)
    assert log_loss(truth, svm.apply(params, new)[:, 1]) < log_loss(truth, bayes) + 0.05


@pytest.mark.parametrize("kernel", svm.KERNELS)
def test_saved_parameters_predict_and_differentiate(kernel):
    features, labels = blobs()
    params, _, _ = svm.fit(KEY, features, labels, classes=2, inner=INNER, kernel=kernel, costs=[1])
    loaded = load(save(params))
    np.testing.assert_array_equal(svm.apply(loaded, features), svm.apply(params, features))

    def probability(row):
        return svm.apply(loaded, row[None])[0, 1]

    row = np.zeros(6, np.float32)
    slopes = [(probability(row + step) - probability(row - step)) / 0.02 for step in 0.01 * np.eye(6)]
    np.testing.assert_allclose(jax.grad(probability)(row), slopes, atol=1e-3)


@pytest.mark.parametrize("kernel", svm.KERNELS)
@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 2, 0, 2], [1, 1, 1, 1]])
def test_folds_and_whole_sets_may_lack_classes(labels, kernel):
    features = np.eye(3)[labels]
    params, held_out, _ = svm.fit(
        KEY, features, labels, classes=3, inner=np.array([0, 0, 1, 1]), kernel=kernel
    )
    np.testing.assert_allclose(held_out.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(svm.apply(params, features).argmax(axis=1), labels)


@pytest.mark.filterwarnings("error")
def test_a_huge_cost_with_the_linear_kernel_ends_quietly():
    features, labels = blobs(gap=0)
    _, held_out, chosen = svm.fit(KEY, features, labels, classes=2, inner=INNER, kernel="linear", costs=[1e9])
    assert chosen == {"k": 6, "C": 1e9}
    assert np.isfinite(held_out).all()


def test_past_the_cap_small_matrices_cover_every_row(monkeypatch):
    features, labels = blobs(rows=600)
    new, truth = blobs(rows=2000, seed=1)
    options = {"classes": 2, "inner": np.arange(600) % 3, "gammas": [0.5]}
    exact, _, _ = svm.fit(KEY, features, labels, costs=[1], **options)

    sides, solve = [], SVC.fit
    monkeypatch.setattr(svm, "MAX_ROWS", 200)
    monkeypatch.setattr(SVC, "fit", lambda self, x, *rest: sides.append(len(x)) or solve(self, x, *rest))
    capped, held_out, _ = svm.fit(KEY, features, labels, costs=[1], **options)
    assert max(sides) <= 202
    exact_auc, capped_auc = (roc_auc_score(truth, svm.apply(p, new)[:, 1]) for p in (exact, capped))
    assert capped_auc > exact_auc - 0.01
    assert roc_auc_score(labels, held_out[:, 1]) == pytest.approx(capped_auc, abs=0.04)

    # With so small a C, every row that a machine sees becomes a support vector.
    timid, _, _ = svm.fit(KEY, features, labels, costs=[1e-3], **options)
    assert np.any(timid["coefficients"], axis=1).sum() > 590


def test_merit_is_the_mean_auc():
    random = np.random.default_rng(0)
    labels, scores = random.integers(3, size=80), random.integers(5, size=(80, 4))
    expected = np.mean([roc_auc_score(labels == c, scores[:, c]) for c in range(3)])
    assert svm.merit(scores, labels)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": "poly"}, "no SVM kernel"),
        ({"costs": ()}, "positive"),
        ({"gammas": (0,)}, "positive"),
        ({"inner": np.zeros(ROWS, int)}, "One inner fold"),
        ({"inner": INNER[1:]}, "one fold"),
        ({"labels": np.full(ROWS, 2)}, "2 classes"),
        ({"features": np.full((ROWS, 2), np.nan)}, "NaN"),
    ],
)
def test_refuses_bad_input(change, message):
    features, labels = blobs()
    with pytest.raises(UsageError, match=message):
        svm.fit(KEY, **{"features": features, "labels": labels, "classes": 2, "inner": INNER, **change})
