"""ANFIS with scikit-learn's face. The estimators scale their inputs themselves."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from boneax import anfis
from boneax.anfis.rows import INNER_FOLDS, padded_length
from boneax.learners import fuzzy, scaling

_DEFAULT = anfis.Config()
_NOT_CONFIG = ("random_state", "class_weight")


class _Anfis(BaseEstimator):
    def __init__(
        self,
        *,
        membership: Any = _DEFAULT.membership,
        placement: str = _DEFAULT.placement,
        rules: int = _DEFAULT.rules,
        grid_sets: int = _DEFAULT.grid_sets,
        firing: str = _DEFAULT.firing,
        order: int = _DEFAULT.order,
        hedges: bool = _DEFAULT.hedges,
        sharpness: float | Sequence[float] = _DEFAULT.sharpness,
        ridge: float | Sequence[float] = _DEFAULT.ridge,
        trainer: str | Sequence[str] = _DEFAULT.trainer,
        epochs: int = _DEFAULT.epochs,
        optimizer: Any = _DEFAULT.optimizer,
        learning_rate: float = _DEFAULT.learning_rate,
        fitness: Any = _DEFAULT.fitness,
        fitness_rows: str = _DEFAULT.fitness_rows,
        parsimony: float = _DEFAULT.parsimony,
        herd: anfis.Herd | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.membership = membership
        self.placement = placement
        self.rules = rules
        self.grid_sets = grid_sets
        self.firing = firing
        self.order = order
        self.hedges = hedges
        self.sharpness = sharpness
        self.ridge = ridge
        self.trainer = trainer
        self.epochs = epochs
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.fitness = fitness
        self.fitness_rows = fitness_rows
        self.parsimony = parsimony
        self.herd = herd
        self.class_weight = class_weight
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: Any, *y: Any, **options: Any) -> Any:
        return validate_data(self, X, *y, dtype=np.float64, ensure_all_finite="allow-nan", **options)

    def _prepare(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[Any, ...]:
        """Set `config_` and `scaling_`. Gives a key, then inputs, targets, weights and inner folds."""
        settings = {
            name: value for name, value in self.get_params(deep=False).items() if name not in _NOT_CONFIG
        }
        settings["herd"] = self.herd or _DEFAULT.herd
        self.config_ = anfis.Config(**settings)
        if not weights.any():
            raise ValueError("Every sample weight is zero: give at least one row a weight.")
        # Equal rows merge, so a copy can't validate its twin, and repeating a row is the same as weighing it.
        table = np.nan_to_num(np.column_stack([y, X]), nan=np.inf)
        real = np.flatnonzero(weights)
        _, first, same = np.unique(table[real], axis=0, return_index=True, return_inverse=True)
        X, y, weights = X[real[first]], y[real[first]], np.bincount(same, weights[real])
        self.scaling_ = scaling.fit(X, weights)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        # The rows are now in order of their targets, so dealing them stratifies the inner folds.
        deals = np.tile(np.arange(INNER_FOLDS), (len(X) // INNER_FOLDS + 1, 1))
        inner = np.random.default_rng(seed).permuted(deals, axis=1).ravel()[: len(X)]
        return jax.random.key(seed), scaling.apply(self.scaling_, X), y, weights, inner

    def _apply(self, function: Callable[[np.ndarray], Any], X: Any) -> np.ndarray:
        check_is_fitted(self)
        x = scaling.apply(self.scaling_, self._validated(X, reset=False))
        padded = np.pad(x, ((0, padded_length(len(x)) - len(x)), (0, 0)))
        return np.array(function(padded))[: len(x)]

    def _rule_base(
        self, params: anfis.Params, outputs: Sequence[str], units: Mapping[str, str] | None
    ) -> anfis.RuleBase:
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        mean, scale = self.scaling_["mean"], self.scaling_["scale"]
        return anfis.RuleBase(self.config_, params, list(names), outputs, mean, scale, units or {})


class AnfisClassifier(ClassifierMixin, _Anfis):
    """A neuro-fuzzy classifier. The parameters are `anfis.Config`'s, and scikit-learn's `class_weight`.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AnfisClassifier(random_state=0).fit(X, y).score(X, y) > 0.95
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validated(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The labels hold one class only: a classifier needs two or more.")
        weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
        key, x, labels, weights, inner = self._prepare(X, labels, weights * by_class[labels])
        fitted = fuzzy.fit(
            key, self.config_, x, labels, classes=len(self.classes_), inner=inner, weights=weights
        )
        self.params_, self.curves_ = fitted.params, fitted.curves
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._apply(lambda x: fuzzy.apply(self.config_, self.params_, x), X)

    def predict(self, X: Any) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def rule_base(self, units: Mapping[str, str] | None = None) -> anfis.RuleBase:
        """The rules in the features' own names and `units`. A THEN part gives each class's score."""
        check_is_fitted(self)
        return self._rule_base(fuzzy.rule_params(self.params_), [str(name) for name in self.classes_], units)


class AnfisRegressor(RegressorMixin, _Anfis):
    """A neuro-fuzzy regressor for one target or several. The parameters are those of `anfis.Config`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._validated(X, y, multi_output=True, y_numeric=True)
        if self.fitness in ("error_rate", "margin") or self.class_weight is not None:
            raise ValueError(
                "class_weight and the fitnesses error_rate and margin need classes: leave them unset."
            )
        self.target_shape_ = y.shape[1:]
        weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        key, x, y, weights, inner = self._prepare(X, y.reshape(len(y), -1), weights)
        target = scaling.fit(y, weights)
        fitted = anfis.fit(key, self.config_, x, scaling.apply(target, y), weights=weights, inner=inner)
        self.params_, self.target_scaling_, self.curves_ = (
            jax.device_get(fitted.params),
            target,
            fitted.curves,
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._apply(lambda x: anfis.apply(self.config_, self.params_, x), X)
        return (outputs * self.target_scaling_["scale"] + self.target_scaling_["mean"]).reshape(
            -1, *self.target_shape_
        )

    def rule_base(self, units: Mapping[str, str] | None = None) -> anfis.RuleBase:
        """The rules in the features' own names and `units`."""
        check_is_fitted(self)
        consequents = np.asarray(self.params_.consequents) * self.target_scaling_["scale"]
        consequents[:, -1] += self.target_scaling_["mean"]
        outputs = [f"y{i}" for i in range(self.target_shape_[0])] if self.target_shape_ else ["y"]
        return self._rule_base(self.params_._replace(consequents=consequents), outputs, units)
