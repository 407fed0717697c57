"""The classifiers that DTBV's Table 2 sets against the SVM.

scikit-learn trains them. Their arrays are then exported, so that prediction is a pure function of those.
"""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from boneax import progress
from boneax.errors import UsageError
from boneax.lazy import sklearn
from boneax.learners.svm import Params, checked, merit

TREES = 200
_CHUNK = 512
_ABSENT = -1e4  # The logit of a class with no training rows.


class _Rival(NamedTuple):
    candidates: tuple[float, ...]
    train: Callable[["_Training", Any], tuple[Params, Callable[[np.ndarray], np.ndarray]]]
    apply: Callable[[Mapping[str, Any], Array], Array]


class _Training(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    classes: int
    balanced: bool
    seed: int

    @property
    def class_weight(self) -> str | None:
        return "balanced" if self.balanced else None

    def widen(self, values: np.ndarray) -> np.ndarray:
        """From scikit-learn's column for each class that it saw, to a column for each class."""
        widened = np.zeros((len(values), self.classes), np.float32)
        widened[:, np.unique(self.labels)] = values
        return widened


def fit(
    key: PRNGKeyArray,
    name: str,
    features: Float[ArrayLike, "rows columns"],
    labels: Int[ArrayLike, " rows"],
    *,
    classes: int,
    inner: Int[np.ndarray, " rows"],
    balanced: bool = True,
) -> tuple[Params, Float[np.ndarray, "rows classes"]]:
    """Tune one setting by the AUC over the folds that `inner` numbers, then train on every row.

    Returns the parameters, and each row's probabilities from the fold that left it out.
    """
    rival = _rival(name)
    features, labels, inner = checked(features, labels, classes, inner)
    everything = _Training(features, labels, classes, balanced, int(jax.random.bits(key, dtype=jnp.uint32)))
    held_out = np.empty((len(rival.candidates), len(labels), classes), np.float32)
    folds = np.unique(inner)
    with warnings.catch_warnings(), progress.task(f"Tuning {name}", len(folds)) as advance:
        # A fit stopped at the step limit competes on its held-out score like any other.
        warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
        for fold in folds:
            left_out = inner == fold
            part = everything._replace(features=features[~left_out], labels=labels[~left_out])
            for place, candidate in enumerate(rival.candidates):
                _, predict = rival.train(part, candidate)
                held_out[place, left_out] = predict(features[left_out])
            advance(1)
        best = max(range(len(held_out)), key=lambda place: merit(held_out[place], labels))
        params, _ = rival.train(everything, rival.candidates[best])
    return {name: np.ascontiguousarray(array) for name, array in params.items()}, held_out[best]


@partial(jax.jit, static_argnames="name")
def apply(
    name: str, params: Mapping[str, Any], features: Float[ArrayLike, "rows columns"]
) -> Float[Array, "rows classes"]:
    one_row = partial(_rival(name).apply, params)
    return jax.lax.map(one_row, jnp.asarray(features, jnp.float32), batch_size=_CHUNK)


def _rival(name: str) -> _Rival:
    if name not in _RIVALS:
        raise UsageError(f"There is no classifier {name!r}: choose from {', '.join(NAMES)}.")
    return _RIVALS[name]


def _train_logistic(data: _Training, cost: float) -> tuple[Params, Callable]:
    seen = np.unique(data.labels)
    weights = np.zeros((data.features.shape[1], data.classes), np.float32)
    bias = np.full(data.classes, _ABSENT, np.float32)
    bias[seen] = 0
    params = {"weights": weights, "bias": bias}
    if len(seen) == 1:
        return params, lambda rows: data.widen(np.ones((len(rows), 1)))
    model = sklearn.linear_model.LogisticRegression(class_weight=data.class_weight, max_iter=300)
    # Weighting every row by C is the same problem, and scikit-learn 1.10 deprecates the argument `C`.
    model.fit(data.features, data.labels, sample_weight=np.full(len(data.labels), cost))
    scored = seen[-len(model.coef_) :]  # Of two classes, only the second has a logit.
    weights[:, scored], bias[scored] = model.coef_.T, model.intercept_
    return params, lambda rows: data.widen(model.predict_proba(rows))


def _apply_logistic(params: Mapping[str, Any], row: Array) -> Array:
    return jax.nn.softmax(jnp.matmul(row, params["weights"], precision="highest") + params["bias"])


def _train_neighbours(data: _Training, k: int) -> tuple[Params, Callable]:
    """When balanced, a row's vote is divided by the size of its class."""
    k = min(k, len(data.labels))
    model = sklearn.neighbors.KNeighborsClassifier(k).fit(data.features, data.labels)
    votes = np.eye(data.classes, dtype=np.float32)[data.labels]
    if data.balanced:
        votes /= np.maximum(votes.sum(axis=0, keepdims=True), 1)

    def predict(rows: np.ndarray) -> np.ndarray:
        tally = votes[model.kneighbors(rows, return_distance=False)].sum(axis=1)
        return tally / tally.sum(axis=1, keepdims=True)

    # k is kept as an array's length, which is known when `apply` is traced.
    return {"rows": data.features, "votes": votes, "ranks": np.arange(k, dtype=np.int32)}, predict


def _apply_neighbours(params: Mapping[str, Any], row: Array) -> Array:
    known = params["rows"]
    nearness = 2 * jnp.matmul(known, row, precision="highest") - jnp.sum(known**2, axis=1)
    _, nearest = jax.lax.top_k(nearness, len(params["ranks"]))
    tally = params["votes"][nearest].sum(axis=0)
    return tally / tally.sum()


def _train_tree(data: _Training, leaf: int) -> tuple[Params, Callable]:
    model = sklearn.tree.DecisionTreeClassifier(
        min_samples_leaf=leaf, class_weight=data.class_weight, random_state=data.seed
    )
    model.fit(data.features, data.labels)
    return _nodes(data, [model.tree_]), lambda rows: data.widen(model.predict_proba(rows))


def _train_forest(data: _Training, leaf: int) -> tuple[Params, Callable]:
    model = sklearn.ensemble.RandomForestClassifier(
        TREES, min_samples_leaf=leaf, class_weight=data.class_weight, random_state=data.seed, n_jobs=-1
    )
    # Threads would add up the trees' predictions in an order that changes from run to run.
    model.fit(data.features, data.labels).set_params(n_jobs=1)
    trees = [member.tree_ for member in model.estimators_]
    return _nodes(data, trees), lambda rows: data.widen(model.predict_proba(rows))


def _nodes(data: _Training, trees: list[Any]) -> Params:
    """All the trees' nodes in one table, where a leaf is its own child."""
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    children = np.stack([joined("children_left"), joined("children_right")], axis=1)
    own = np.arange(len(children))[:, None]
    # Rounded down, a float32 threshold splits float32 features just as the float64 one did.
    exact = joined("threshold")
    rounded = exact.astype(np.float32)
    return {
        "roots": roots.astype(np.int32),
        "children": np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
        "column": np.maximum(joined("feature"), 0).astype(np.int32),
        "threshold": np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
        "shares": data.widen(joined("value")[:, 0]),
    }


def _apply_trees(params: Mapping[str, Any], row: Array) -> Array:
    def descend(nodes: Array) -> Array:
        goes_right = row[params["column"][nodes]] > params["threshold"][nodes]
        return params["children"][nodes, goes_right.astype(jnp.int32)]

    leaves = jax.lax.while_loop(
        lambda nodes: jnp.any(params["children"][nodes, 0] > nodes), descend, params["roots"]
    )
    return params["shares"][leaves].mean(axis=0)


# The candidates are C, the fewest rows in a leaf, k, and again the fewest rows in a leaf.
_RIVALS = {
    "logistic": _Rival((0.001, 0.01, 0.1, 1.0, 10.0), _train_logistic, _apply_logistic),
    "tree": _Rival((1, 5, 15, 45), _train_tree, _apply_trees),
    "knn": _Rival((1, 3, 5, 9, 17, 33, 65), _train_neighbours, _apply_neighbours),
    "forest": _Rival((2,), _train_forest, _apply_trees),
}
NAMES = tuple(_RIVALS)
