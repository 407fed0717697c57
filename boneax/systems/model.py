"""A trained system: all that prediction needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from boneax import anfis
from boneax.backbones import Backbone
from boneax.data import Dataset, verdicts
from boneax.errors import UsageError
from boneax.settings.recipe import Recipe
from boneax.systems import decision, extraction, head, panel
from boneax.systems.extraction import Features

ALL_GROUPS = "all"


class Predictions(NamedTuple):
    probabilities: Float[np.ndarray, "rows classes"]
    predicted: Int[np.ndarray, " rows"]
    details: Mapping[str, np.ndarray]
    """More about each row: of a fusion, the verdict heard and what the networks say alone."""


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
            return extraction.extract(
                self.recipe, extraction.measures(self.recipe, self.backbones), dataset.paths
            )
        heard, voices = (
            verdicts.numbered(dataset, self.classes, self.positive),
            self.heads[ALL_GROUPS]["voices"],
        )
        scorers = {name: panel.scorer(self.backbones[name], voices[name]) for name in self.recipe.groups}
        return extraction.extract(self.recipe, scorers, dataset.paths) | {panel.READER: heard}

    def classify(self, features: Features, group: str = ALL_GROUPS) -> Predictions:
        params = self.heads[group]
        if self.recipe.fuses:
            probabilities, details = panel.apply(params, features)
        else:
            probabilities, details = head.probabilities(self.recipe, params, joined(features, group)), {}
        return Predictions(probabilities, decision.decide(params.get("decision", {}), probabilities), details)

    def predict(self, dataset: Dataset) -> Predictions:
        if not len(dataset):
            return Predictions(np.empty((0, len(self.classes))), np.empty(0, int), {})
        return self.classify(self.features(dataset))

    def rule_base(self) -> anfis.RuleBase:
        """The rules of a model whose classifier is ANFIS."""
        names = self.columns or extraction.names(self.recipe, self.backbones)
        return head.rule_base(self.recipe, self.heads[ALL_GROUPS], names, self.classes)


def joined(features: Features, group: str) -> head.Table:
    return np.hstack(list(features.values())) if group == ALL_GROUPS else features[group]
