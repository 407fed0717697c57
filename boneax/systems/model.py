"""A trained system: all that prediction needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from boneax import anfis
from boneax.backbones import Backbone
from boneax.data import Dataset, verdicts
from boneax.data.images import Source
from boneax.errors import UsageError
from boneax.imaging.measures import GROUPS
from boneax.learners import familiarity
from boneax.settings.recipe import APPEARANCE, Recipe
from boneax.systems import decision, extraction, head, panel
from boneax.systems.extraction import Features

ALL_GROUPS = "all"
UNFAMILIAR = "unfamiliar"


class Predictions(NamedTuple):
    probabilities: Float[np.ndarray, "rows classes"]
    predicted: Int[np.ndarray, " rows"]
    details: Mapping[str, np.ndarray]
    """Whether each row is unfamiliar; of a fusion, the verdict heard and what the networks say alone."""


@dataclass(frozen=True)
class Model:
    system: str
    recipe: Recipe
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    """The features that a table must have. Empty for a model of images."""
    synthetic: bool
    backbones: Mapping[str, Backbone] = field(repr=False)
    heads: Mapping[str, head.Params] = field(repr=False)
    """The classifier of all groups of features, and any for one group alone."""
    tile_pixels: int | None = None
    """The median side of the training images."""
    microns_per_pixel: float | None = None

    @property
    def positive(self) -> int | None:
        return decision.positive_class(self.recipe.decision, self.classes)

    @property
    def threshold(self) -> float:
        """The least probability of the positive class that is called positive. NaN past two classes."""
        return float(self.heads[ALL_GROUPS].get("decision", {}).get("threshold", np.nan))

    @property
    def stages(self) -> list[str]:
        return self.recipe.stages(images=not self.columns)

    def features(self, dataset: Dataset) -> Features:
        if self.columns:
            return {"table": np.asarray(dataset.select_features(self.columns).features)}
        if dataset.paths is None:
            raise UsageError("The model was trained on images, not on a table of features: give it images.")
        if not self.recipe.fuses:
            return self._extracted(dataset.paths)
        heard = verdicts.numbered(dataset, self.classes, self.positive)
        return self._extracted(dataset.paths) | {panel.READER: heard}

    def _extracted(self, sources: Sequence[Source]) -> Features:
        measures = dict(extraction.measures(self.recipe, self.backbones))
        for name, voice in self.heads[ALL_GROUPS].get("voices", {}).items():
            measures[name] = panel.scorer(self.backbones[name], voice)
        return extraction.extract(self.recipe, measures, sources)

    def classify(self, features: Features, group: str = ALL_GROUPS) -> Predictions:
        params = self.heads[group]
        if self.recipe.fuses:
            probabilities, details = panel.apply(params, features)
        else:
            probabilities, details = head.probabilities(self.recipe, params, joined(features, group)), {}
        if "familiarity" in params:
            details[UNFAMILIAR] = familiarity.is_unfamiliar(
                params["familiarity"], *traits(self.recipe, features)
            )
        return Predictions(probabilities, decision.decide(params.get("decision", {}), probabilities), details)

    def predict_images(self, sources: Sequence[Source]) -> Predictions:
        """For files or Pillow images, with no reader's verdict."""
        if self.columns:
            raise UsageError("The model was trained on a table of features, not on images: give it a table.")
        unheard = {panel.READER: np.full(len(sources), verdicts.MISSING)} if self.recipe.fuses else {}
        return self.classify(self._extracted(sources) | unheard)

    def predict(self, dataset: Dataset) -> Predictions:
        if not len(dataset):
            return Predictions(np.empty((0, len(self.classes))), np.empty(0, int), {})
        return self.classify(self.features(dataset))

    def rule_base(self) -> anfis.RuleBase:
        """The rules of a model whose classifier is ANFIS."""
        names = self.columns or extraction.names(self.recipe, self.backbones)
        return head.rule_base(self.recipe, self.heads[ALL_GROUPS], names, self.classes)

    @cached_property
    def short_rules(self) -> list[str]:
        return self.rule_base().sentences(3)


def joined(features: Features, group: str) -> head.Table:
    if group != ALL_GROUPS:
        return features[group]
    return np.hstack([table for name, table in features.items() if name != APPEARANCE])


def traits(recipe: Recipe, features: Features) -> tuple[head.Table, head.Table | None]:
    """What `familiarity` judges a row by: a few features of each group, and an image's colours."""
    if "table" in features:
        return features["table"][:, : familiarity.MOST_COLUMNS], None
    few = [features[g] if g in GROUPS else familiarity.sketch(features[g]) for g in recipe.groups]
    return np.hstack(panel.sketches(recipe, features) if recipe.fuses else few), features[APPEARANCE]
