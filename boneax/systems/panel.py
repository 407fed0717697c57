"""HRD's head: a panel of fine-tuned networks and a reader, with Monte Carlo dropout."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from boneax.backbones import Backbone, finetune
from boneax.learners import familiarity, fusion
from boneax.settings.recipe import APPEARANCE, Recipe
from boneax.systems import decision, head
from boneax.systems.extraction import Features

READER = "reader"
"""The group of `Features` that holds the verdicts."""
DROPOUT_SAMPLES = 20


def voice(linear: finetune.Head, dropout: float) -> dict[str, np.ndarray]:
    """A network's linear head, then copies of it under fixed dropout masks.

    Dropout sits between the pooled features and the head, so all samples come from one pass of the network.
    """
    weight = np.asarray(linear["weight"])
    masks = finetune.dropout_masks(jax.random.key(0), dropout, (DROPOUT_SAMPLES, len(weight), 1))
    return {
        "weight": np.hstack([weight, *(np.asarray(masks) * weight)]),
        "bias": np.tile(linear["bias"], DROPOUT_SAMPLES + 1),
    }


def scores(params: Mapping[str, Any], features: head.Table) -> head.Table:
    """`voice`'s scores, then a sketch of the features: few numbers an image, where features are thousands."""
    return np.hstack([features @ params["weight"] + params["bias"], familiarity.sketch(features)])


def scorer(backbone: Backbone, params: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda images: scores(params, backbone.features(images))


def sketches(recipe: Recipe, features: Features) -> list[head.Table]:
    return [features[name][:, -familiarity.SKETCH :] for name in recipe.groups]


def slope(params: Mapping[str, Any], label: int) -> Float[np.ndarray, "1 features"]:
    """Of a network's score for one class, less its mean score for all."""
    weight = np.split(params["weight"], DROPOUT_SAMPLES + 1, axis=1)[0]
    return (weight[:, label] - weight.mean(axis=1))[None]


def _samples(features: Features) -> Float[np.ndarray, "samples rows networks classes"]:
    voices = [
        table[:, : -familiarity.SKETCH].reshape(len(table), DROPOUT_SAMPLES + 1, -1)
        for name, table in features.items()
        if name not in (READER, APPEARANCE)
    ]
    return np.stack(voices, axis=2).swapaxes(0, 1)


def fit(recipe: Recipe, features: Features, targets: head.Targets) -> head.Classifier:
    """With `auto`, the method with the lower cross-entropy on the validation rows."""
    scores, verdicts, labels, unseen = (
        _samples(features)[0],
        features[READER],
        targets.labels,
        targets.inner == 0,
    )
    methods = fusion.METHODS if recipe.fusion.method == "auto" else (recipe.fusion.method,)
    fits = {method: fusion.fit(method, scores, labels, verdicts, unseen) for method in methods}

    def likelihood(method: str) -> float:
        probabilities = np.asarray(fusion.apply(fits[method], scores[unseen], verdicts[unseen]))
        return float(head.log(probabilities[np.arange(unseen.sum()), labels[unseen]]).mean())

    best = max(fits, key=likelihood)
    # Without the reader, so that one threshold serves the rows that have a verdict and those that have none.
    held_out = np.where(unseen[:, None], fusion.apply(fits[best], scores), np.nan)
    return head.Classifier(fits[best], held_out, {"fusion": best}, [])


def apply(params: Mapping[str, Any], features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The fused probabilities, and what the networks say alone."""
    samples, fused, rule = _samples(features), params["classifier"], params.get("decision", {})
    alone, *dropped = (np.asarray(fusion.apply(fused, scores)) for scores in samples)
    details = {
        "networks_predicted": decision.decide(rule, alone),
        "networks_margin": decision.margin(rule, alone),
        "dropout_sd": np.std(dropped, axis=0).max(axis=1),
    }
    heard = {READER: features[READER]} if "reader" in fused else {}
    return np.asarray(fusion.apply(fused, samples[0], features[READER])), details | heard
