"""From features to probabilities: scale, reduce, classify."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from boneax import anfis
from boneax.lazy import sklearn
from boneax.learners import calibration, fuzzy, mutual_information, projection, rivals, scaling, svm
from boneax.settings.recipe import Recipe

Table = Float[np.ndarray, "rows columns"]
Params = dict[str, Any]
Curves = list[tuple[str, dict[str, Any]]]

_TINY = 1e-30


class Targets(NamedTuple):
    labels: Int[np.ndarray, " rows"]
    classes: int
    inner: Int[np.ndarray, " rows"]
    """Each row's inner fold, grouped as the outer split is."""


class Classifier(NamedTuple):
    params: Params
    held_out: Float[np.ndarray, "rows classes"]
    """Probabilities for training rows from a model that did not see them; NaN where there is none."""
    chosen: Mapping[str, Any]
    curves: Curves


def _ranking(key: PRNGKeyArray, recipe: Recipe, features: Table, labels: np.ndarray) -> np.ndarray:
    return np.argsort(
        -mutual_information.scores(key, features, labels, recipe.selection.neighbours), kind="stable"
    )


def fit_reduction(key: PRNGKeyArray, recipe: Recipe, features: Table, targets: Targets) -> Params:
    params = {"ranks": scaling.fit_ranks(features)} if recipe.scaling == "rank" else {}
    params["scaling"] = scaling.fit(_ranked(params, features), together=recipe.scaling == "none")
    scaled = reduce(params, features)
    if recipe.reduce == "projection":
        config = recipe.projection
        params["projection"] = projection.fit(
            scaled, components=config.components, whitening=config.whitening
        )
    elif recipe.reduce == "selection":
        # The SVM chooses its own k, among all the columns.
        kept = None if recipe.classifier == "svm" else max(recipe.selection.k)
        params["selection"] = {"columns": _ranking(key, recipe, scaled, targets.labels)[:kept]}
    return params


def _ranked(params: Mapping[str, Any], features: Table) -> Table:
    return scaling.normal_scores(params["ranks"], features) if "ranks" in params else features


def _scaled(params: Mapping[str, Any], features: Table) -> Table:
    return scaling.apply(params["scaling"], _ranked(params, features))


def _narrowed(params: Mapping[str, Any], scaled: Any) -> Any:
    if "projection" in params:
        return projection.apply(params["projection"], scaled)
    return scaled[:, params["selection"]["columns"]] if "selection" in params else scaled


def reduce(params: Mapping[str, Any], features: Table) -> Table:
    return np.asarray(_narrowed(params, _scaled(params, features)))


def reduced_width(recipe: Recipe, width: int) -> int:
    most = {"projection": recipe.projection.components, "selection": max(recipe.selection.k)}
    return min(width, most.get(recipe.reduce, width))


def fit_classifier(key: PRNGKeyArray, recipe: Recipe, reduced: Table, targets: Targets) -> Classifier:
    labels, classes, inner = targets
    balanced = recipe.class_weights == "balanced"
    if recipe.classifier == "anfis":
        weights = sklearn.utils.compute_sample_weight("balanced", labels) if balanced else None
        fit = fuzzy.fit(key, recipe.anfis, reduced, labels, classes=classes, inner=inner, weights=weights)
        rules = fuzzy.rule_params(fit.params)
        chosen = anfis.size(rules) | {"sharpness": rules.sharpness, "ridge": rules.ridge}
        return Classifier(
            fit.params, fit.held_out, {name: float(x) for name, x in chosen.items()}, fit.curves
        )
    if recipe.classifier == "svm":
        widths = recipe.selection.k if recipe.reduce == "selection" else ()
        folds = np.unique(inner).tolist() if widths and min(widths) < reduced.shape[1] else []
        params, held_out, choice = svm.fit(
            key,
            reduced,
            labels,
            classes=classes,
            inner=inner,
            kernel=recipe.svm.kernel,
            costs=recipe.svm.c,
            gammas=recipe.svm.gamma,
            widths=widths,
            rankings={
                fold: _ranking(key, recipe, reduced[inner != fold], labels[inner != fold]) for fold in folds
            },
            balanced=balanced,
        )
        return Classifier(params, held_out, choice, [])
    params, held_out = rivals.fit(
        key, recipe.classifier, reduced, labels, classes=classes, inner=inner, balanced=balanced
    )
    return Classifier(params, held_out, {}, [])


def recalibrated(params: Mapping[str, Any], probabilities: Table) -> Table:
    return np.asarray(calibration.apply(params, log(probabilities)))


def log(probabilities: Table) -> Table:
    return np.log(np.maximum(probabilities, 1e-7))


def _classified(recipe: Recipe, own: Mapping[str, Any], reduced: ArrayLike) -> Array:
    if recipe.classifier == "anfis":
        return fuzzy.apply(recipe.anfis, own, reduced)
    if recipe.classifier == "svm":
        return svm.apply(own, reduced)
    return rivals.apply(recipe.classifier, own, reduced)


def probabilities(
    recipe: Recipe, params: Mapping[str, Any], features: Table
) -> Float[np.ndarray, "rows classes"]:
    found = np.asarray(_classified(recipe, params["classifier"], reduce(params, features)))
    return recalibrated(params["recalibration"], found) if "recalibration" in params else found


@partial(jax.jit, static_argnums=0)
@partial(jax.grad, argnums=2)
def _slope_of_log_odds(recipe: Recipe, params: Mapping[str, Any], scaled: Array, label: int) -> Array:
    (found,) = _classified(recipe, params["classifier"], _narrowed(params, scaled))
    # The others' sum, and not 1 − p, which is zero for a sure answer.
    others = jnp.sum(jnp.where(jnp.arange(len(found)) == label, 0, found))
    return jnp.log(found[label] + _TINY) - jnp.log(others + _TINY)


def slope(recipe: Recipe, params: Mapping[str, Any], row: Table, label: int) -> Table | None:
    """The gradient of a class's log-odds on one row of features. None for a classifier made of steps."""
    if recipe.classifier in ("tree", "forest", "knn"):
        return None
    learnt = {name: params[name] for name in ("classifier", "projection", "selection") if name in params}
    on_scaled = np.asarray(_slope_of_log_odds(recipe, learnt, _scaled(params, row), label))
    # A normal score rises in many small pieces, so its slope is taken over the middle half of the rows.
    spread = scaling.robust_deviation(params["ranks"]) if "ranks" in params else 1
    return on_scaled / params["scaling"]["scale"] / spread


def rule_base(
    recipe: Recipe, params: Mapping[str, Any], names: Sequence[str], classes: Sequence[str]
) -> anfis.RuleBase:
    rules = fuzzy.rule_params(params["classifier"])
    if "projection" in params:
        return anfis.RuleBase(
            recipe.anfis, rules, [f"PC{i + 1}" for i in range(rules.terms.shape[1])], classes
        )
    names = [f"normal score of {name}" for name in names] if "ranks" in params else names
    columns = params["selection"]["columns"] if "selection" in params else np.arange(len(names))
    mean, scale = (params["scaling"][name][columns] for name in ("mean", "scale"))
    return anfis.RuleBase(recipe.anfis, rules, [names[i] for i in columns.tolist()], classes, mean, scale)
