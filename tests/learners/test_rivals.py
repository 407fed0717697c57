import jax
import numpy as np
import pytest
from safetensors.numpy import load, save
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from boneax.errors import UsageError
from boneax.learners import rivals

KEY = jax.random.key(0)
SEED = int(jax.random.bits(KEY))
INNER = np.arange(150) % 3


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setattr(rivals, "TREES", 10)


def blobs(classes, rows=150, seed=0):
    random = np.random.default_rng(seed)
    labels = np.minimum(random.integers(classes + 2, size=rows), classes - 1)
    return (random.normal(size=(rows, 5)) + 1.5 * np.eye(5)[labels]).astype(np.float32), labels


def logistic(cost, **options):
    model = LogisticRegression(**options)
    return model.set_params(**({"alpha": 1 / cost} if "alpha" in model.get_params() else {"C": cost}))


def candidates(name, weight):
    common = {"class_weight": weight, "random_state": SEED}
    return {
        "logistic": [logistic(cost, **common) for cost in (0.001, 0.01, 0.1, 1, 10)],
        "tree": [DecisionTreeClassifier(min_samples_leaf=leaf, **common) for leaf in (1, 5, 15, 45)],
        "knn": [KNeighborsClassifier(k) for k in (1, 3, 5, 9, 17, 33, 65)],
        "forest": [RandomForestClassifier(10, min_samples_leaf=2, **common)],
    }[name]


@pytest.mark.parametrize(("classes", "balanced"), [(2, True), (3, False)])
@pytest.mark.parametrize("name", rivals.NAMES)
def test_equals_the_best_scikit_learn_model(name, classes, balanced):
    features, labels = blobs(classes)
    new, _ = blobs(classes, rows=600, seed=1)  # More than one chunk.
    balanced = balanced and name != "knn"  # scikit-learn's has no class weights.
    params, held_out = rivals.fit(
        KEY, name, features, labels, classes=classes, inner=INNER, balanced=balanced
    )

    def inner(model):
        return cross_val_predict(model, features, labels, cv=PredefinedSplit(INNER), method="predict_proba")

    models = candidates(name, "balanced" if balanced else None)
    best = max(models, key=lambda model: roc_auc_score(np.eye(classes)[labels], inner(model)))
    tolerance = 1e-3 if name == "logistic" else 1e-5  # Two runs of L-BFGS stop at slightly different points.
    np.testing.assert_allclose(held_out, inner(best), atol=tolerance)
    expected = best.fit(features, labels).predict_proba(new)
    np.testing.assert_allclose(rivals.apply(name, load(save(params)), new), expected, atol=tolerance)


def test_balanced_neighbours_divide_votes_by_class_size():
    features, labels = blobs(2)
    new, _ = blobs(2, seed=1)
    params, _ = rivals.fit(KEY, "knn", features, labels, classes=2, inner=INNER)
    votes = KNeighborsClassifier(len(params["ranks"])).fit(features, labels).predict_proba(new)
    votes /= np.bincount(labels)
    expected = votes / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(rivals.apply("knn", params, new), expected, atol=1e-5)


def test_a_tree_splits_adjacent_floats():
    low = np.nextafter(np.float32(1000), np.float32(2000))  # Its midpoint with the next float rounds up.
    labels = np.arange(8) % 2
    features = np.array([low, np.nextafter(low, np.float32(2000))])[labels, None]
    params, _ = rivals.fit(KEY, "tree", features, labels, classes=2, inner=np.arange(8) // 4)
    np.testing.assert_array_equal(rivals.apply("tree", params, features), np.eye(2)[labels])


@pytest.mark.parametrize("name", rivals.NAMES)
def test_folds_and_whole_sets_may_lack_classes(name):
    labels = np.repeat([0, 2], 6)
    features = np.eye(3)[labels]
    params, held_out = rivals.fit(KEY, name, features, labels, classes=3, inner=labels // 2)
    np.testing.assert_allclose(held_out, np.eye(3)[2 - labels])  # Each fold knows only the other's class.
    probabilities = rivals.apply(name, params, features)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), labels)
    assert not probabilities[:, 1].any()


def test_refuses_an_unknown_name():
    with pytest.raises(UsageError, match="choose from logistic"):
        rivals.fit(KEY, "boosting", *blobs(2), classes=2, inner=INNER)
