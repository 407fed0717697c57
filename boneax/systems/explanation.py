"""Why a model gives one image its class: each stage's picture, heat maps, the rules that fired."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from boneax import anfis
from boneax.backbones import gradcam
from boneax.data import images
from boneax.data.verdicts import MISSING
from boneax.imaging import overlay
from boneax.imaging.measures import GROUPS
from boneax.learners import familiarity, fusion, fuzzy
from boneax.settings.recipe import APPEARANCE, Recipe
from boneax.systems import decision, extraction, head, panel
from boneax.systems.extraction import Features
from boneax.systems.model import ALL_GROUPS, UNFAMILIAR, Model, joined

Picture = UInt8[np.ndarray, "height width *channels"]
Probabilities = Float[np.ndarray, " classes"]

SIDE = 448
"""Of the longer side of the original and the heat maps."""
LEAST_STRENGTH = 0.01


class Fired(NamedTuple):
    number: int
    """As in rules.txt."""
    strength: float
    sentence: str


class Method(NamedTuple):
    """One group of named features."""

    picture: Picture
    names: tuple[str, ...]
    values: Float[np.ndarray, " features"]
    ranges: Float[np.ndarray, "classes features 5"]
    """Each class's minimum, quartiles and maximum in training."""
    probabilities: Probabilities | None
    """From this group alone, if the model has such a classifier."""
    predicted: int | None


class Explanation(NamedTuple):
    probabilities: Probabilities
    predicted: int
    unfamiliar: bool
    pictures: dict[str, Picture]
    heat_maps: dict[str, Picture]
    """By backbone. None comes through a classifier without a gradient: a tree, a forest or k-NN."""
    rules: list[Fired]
    methods: dict[str, Method]
    features: Features
    evidence: dict[str, Float[np.ndarray, "rows columns"]]
    """The numbers behind `heat_maps`, over the image as the network saw it."""


class Fused(NamedTuple):
    probabilities: Probabilities
    predicted: int
    assumed: bool
    """The model knows no reader, so the verdict was weighed by the accuracy given."""


def _staged(recipe: Recipe, image: Image.Image) -> dict[int, dict[str, Picture]]:
    """At each size that the recipe uses, the framed image and then each filter's."""
    sizes = sorted(set(map(recipe.size_for, recipe.groups)))
    framed = zip(sizes, images.load(image, sizes, **recipe.frame), strict=True)
    return {size: extraction.stages(recipe, pixels) for size, pixels in framed}


def _pictures(
    recipe: Recipe, image: Image.Image, staged: dict[int, dict[str, Picture]]
) -> dict[str, Picture]:
    original, squares = images.fitted(image, SIDE), dict(staged[max(staged)])
    for group in filter(GROUPS.__contains__, recipe.groups):
        squares[group] = GROUPS[group].picture(list(staged[recipe.measure_size].values())[-1])
    restored = {name: overlay.unframed(one, like=original, **recipe.frame) for name, one in squares.items()}
    # The wavelet's picture is a mosaic of four, each with its own bars.
    mosaic = {"wavelet": squares["wavelet"]} if "wavelet" in squares and recipe.frame["pad"] else {}
    return restored | mosaic | {"original": original}


def pictures(recipe: Recipe, source: images.Source) -> dict[str, Picture]:
    """An image as each stage leaves it."""
    image = images.opened(source)
    return _pictures(recipe, image, _staged(recipe, image))


def explain(model: Model, source: images.Source, *, of_class: int | None = None) -> Explanation:
    """The heat maps are for the predicted class, or else `of_class`."""
    recipe, image = model.recipe, images.opened(source)
    staged = _staged(recipe, image)
    last = {size: list(stages.values())[-1] for size, stages in staged.items()}
    passes = {n: gradcam.forward(one, last[recipe.size_for(n)]) for n, one in model.backbones.items()}
    features = {
        group: np.asarray(passes[group].features)
        if group in passes
        else GROUPS[group].measure(last[recipe.measure_size][None])
        for group in recipe.groups
    }
    if recipe.fuses:
        voices = model.heads[ALL_GROUPS]["voices"]
        features = {name: panel.scores(voices[name], table) for name, table in features.items()}
        features[panel.READER] = np.array([MISSING])
    features[APPEARANCE] = familiarity.appearance(staged[min(staged)]["original"][None])
    (probabilities,), (predicted,), details = model.classify(features)

    slopes = _slopes(model, features, int(predicted) if of_class is None else of_class) if passes else {}
    evidence = {n: np.asarray(gradcam.evidence(passes[n], slopes[n])) for n in passes if n in slopes}
    shown = _pictures(recipe, image, staged)
    heats = {
        n: overlay.unframed(overlay.heat(e), like=shown["original"], **recipe.frame)
        for n, e in evidence.items()
    }
    return Explanation(
        probabilities,
        int(predicted),
        bool(details.get(UNFAMILIAR, [False])[0]),
        shown,
        {name: overlay.heated(shown["original"], heat) for name, heat in heats.items()},
        _fired(model, features) if recipe.classifier == "anfis" else [],
        {group: _method(model, features, group, shown[group]) for group in recipe.groups if group in GROUPS},
        features,
        evidence,
    )


def _slopes(model: Model, features: Features, label: int) -> Features:
    """The gradient of the class's log-odds on each group of features."""
    params, groups = model.heads[ALL_GROUPS], model.recipe.groups
    if model.recipe.fuses:
        return {name: panel.slope(params["voices"][name], label) for name in groups}
    slope = head.slope(model.recipe, params, joined(features, ALL_GROUPS), label)
    ends = np.cumsum([features[group].shape[1] for group in groups])
    return {} if slope is None else dict(zip(groups, np.split(slope, ends[:-1], axis=1), strict=True))


def _method(model: Model, features: Features, group: str, picture: Picture) -> Method:
    names, own = GROUPS[group].names, ALL_GROUPS if model.recipe.groups == [group] else group
    unknown = np.full((len(model.classes), len(names), 5), np.nan)
    ranges = model.heads[ALL_GROUPS].get("ranges", {}).get(group, unknown)
    if own not in model.heads:
        return Method(picture, names, features[group][0], ranges, None, None)
    (probabilities,), (predicted,), _ = model.classify(features, own)
    return Method(picture, names, features[group][0], ranges, probabilities, int(predicted))


@partial(jax.jit, static_argnums=0)
def _strengths(config: anfis.Config, rules: anfis.Params, rows: np.ndarray) -> jax.Array:
    return jax.lax.map(partial(anfis.strengths, config, rules), rows, batch_size=64)


def rule_strengths(model: Model, features: Features) -> Float[np.ndarray, "rows rules"]:
    """Layer 3 of ANFIS, for the rules that were kept."""
    params = model.heads[ALL_GROUPS]
    rules, rows = fuzzy.rule_params(params["classifier"]), head.reduce(params, joined(features, ALL_GROUPS))
    return np.asarray(_strengths(model.recipe.anfis, rules, rows))[:, np.asarray(rules.kept_rules)]


def _fired(model: Model, features: Features) -> list[Fired]:
    (strengths,), sentences = rule_strengths(model, features), model.short_rules
    order = np.argsort(-strengths, kind="stable").tolist()
    least = min(LEAST_STRENGTH, strengths.max())
    return [Fired(n + 1, float(strengths[n]), sentences[n]) for n in order if strengths[n] >= least]


def with_verdict(model: Model, explanation: Explanation, verdict: int, assumed_accuracy: float) -> Fused:
    """HRD's answer once a reader has given the class numbered `verdict`."""
    params = model.heads[ALL_GROUPS]
    assumed = "reader" not in params["classifier"]
    reader = {"reader": np.log(fusion.human_block(len(model.classes), assumed_accuracy))}
    heard = explanation.features | {panel.READER: np.array([verdict])}
    probabilities, _ = panel.apply({**params, "classifier": reader | params["classifier"]}, heard)
    (predicted,) = decision.decide(params.get("decision", {}), probabilities)
    return Fused(probabilities[0], int(predicted), assumed)
