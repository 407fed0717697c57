"""A trained system: all that prediction needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from boneax import anfis
from boneax.backbones import Backbone
from boneax.data import Dataset
from boneax.errors import UsageError
from boneax.settings.recipe import Recipe
from boneax.systems import decision, extraction, head
from boneax.systems.extraction import Features

ALL_GROUPS = "all"


class Predictions(NamedTuple):
    probabilities: Float[np.ndarray, "rows classes"]
    predicted: Int[np.ndarray, " rows"]


@dataclass(frozen=True)
class Model:
    system: str
    recipe: Recipe
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    """The features that a table must have. Empty for a model of images."""
    synthetic: bool
    backbone: Backbone | None = field(repr=False)
    heads: Mapping[str, head.Params] = field(repr=False)
    """The classifier of all groups of features, and any for one group alone."""

    @property
    def positive(self) -> int | None:
        return decision.positive_class(self.recipe.decision, self.classes)

    @property
    def stages(self) -> list[str]:
        return self.recipe.stages(images=not self.columns)

    def features(self, dataset: Dataset) -> Features:
        if self.columns:
            return {"table": np.asarray(dataset.select_features(self.columns).features)}
        if dataset.paths is None:
            raise UsageError("The model was trained on images, not on a table of features: give it images.")
        return extraction.extract(self.recipe, self.backbone, self.recipe.features, dataset.paths)

    def classify(self, features: Features, group: str = ALL_GROUPS) -> Predictions:
        params = self.heads[group]
        probabilities = head.probabilities(self.recipe, params, joined(features, group))
        return Predictions(probabilities, decision.decide(params.get("decision", {}), probabilities))

    def predict(self, dataset: Dataset) -> Predictions:
        if not len(dataset):
            return Predictions(np.empty((0, len(self.classes))), np.empty(0, int))
        return self.classify(self.features(dataset))

    def rule_base(self) -> anfis.RuleBase:
        """The rules of a model whose classifier is ANFIS."""
        width = self.backbone.width if self.backbone else 0
        names = self.columns or [
            name for group in self.recipe.features for name in extraction.names(group, width)
        ]
        return head.rule_base(self.recipe, self.heads[ALL_GROUPS], names, self.classes)


def joined(features: Features, group: str) -> head.Table:
    return np.hstack(list(features.values())) if group == ALL_GROUPS else features[group]
