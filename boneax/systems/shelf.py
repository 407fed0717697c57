"""The backbones that a run's recipes name, each loaded once."""

from functools import cache

from boneax import backbones
from boneax.backbones import Backbone
from boneax.settings.recipe import Recipe


def _source(recipe: Recipe, seed: int) -> tuple[str, str | None, int]:
    network = recipe.network
    return network.backbone, network.weights or None, seed if network.weights == "none" else 0


class Shelf:
    def __init__(self) -> None:
        self._load = cache(lambda name, weights, seed: backbones.load(name, weights, seed=seed))
        self._fingerprint = cache(backbones.fingerprint)

    def backbone(self, recipe: Recipe, seed: int) -> Backbone | None:
        return self._load(*_source(recipe, seed)) if "backbone" in recipe.features else None

    def fingerprint(self, recipe: Recipe, seed: int) -> str:
        return self._fingerprint(*_source(recipe, seed)) if "backbone" in recipe.features else ""
