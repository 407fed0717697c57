"""The backbones that a run's recipes name, each loaded once."""

from functools import cache

from boneax import backbones
from boneax.backbones import Backbone
from boneax.settings.recipe import Recipe


def _sources(recipe: Recipe, seed: int) -> list[tuple[str, str | None, int]]:
    named = recipe.network.sources if "backbone" in recipe.features else {}
    return [(name, weights or None, seed if weights == "none" else 0) for name, weights in named.items()]


class Shelf:
    def __init__(self) -> None:
        self._load = cache(backbones.load)
        self._fingerprint = cache(backbones.fingerprint)

    def backbones(self, recipe: Recipe, seed: int) -> dict[str, Backbone]:
        options = {"depths": recipe.network.depths, "precision": recipe.network.precision}
        return {
            name: self._load(name, weights, seed=own, **options)
            for name, weights, own in _sources(recipe, seed)
        }

    def fingerprints(self, recipe: Recipe, seed: int) -> dict[str, str]:
        return {source[0]: self._fingerprint(*source) for source in _sources(recipe, seed)}
