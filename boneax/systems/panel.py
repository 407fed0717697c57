"""HRD's head: a panel of fine-tuned networks and a reader, with Monte Carlo dropout."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from boneax.backbones import Backbone, finetune
from boneax.learners import fusion
from boneax.settings.recipe import Recipe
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


def scorer(backbone: Backbone, params: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    """Images → `voice`'s scores: a few numbers an image, where features would be thousands."""
    return lambda images: np.asarray(finetune.logits(params, backbone.features(images)))


def _samples(features: Features) -> Float[np.ndarray, "samples rows networks classes"]:
    voices = [
        scores.reshape(len(scores), DROPOUT_SAMPLES + 1, -1)
        for name, scores in features.items()
        if name != READER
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
