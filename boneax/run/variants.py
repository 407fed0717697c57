"""What a run scores beside its own settings: `--compare`, and the ablations."""

import itertools
from dataclasses import replace
from typing import NamedTuple

from boneax.data import Dataset
from boneax.errors import UsageError
from boneax.learners.fusion import METHODS
from boneax.run.partition import group_column
from boneax.settings import text
from boneax.settings.commands import Split, Training
from boneax.settings.recipe import Recipe

READER_ACCURACIES = (0.5, 0.6, 0.7, 0.75, 0.9)
OWN = "this run"
WITHOUT_EHO, ONE_RULE, RANDOM_SPLIT = "without EHO", "one rule (linear)", "random split (patients mixed)"


class Variant(NamedTuple):
    recipe: Recipe
    split: Split


def compared(settings: Training) -> dict[str, Variant]:
    """Each value of each flag in turn, with all other flags as the run has them."""
    variants, chosen = {}, settings.recipe.candidates()[0][0]
    for comparison in settings.compare:
        for name, typed, value in text.alternatives("compare", comparison, settings.recipe, settings.parts):
            if name in chosen:
                raise UsageError(
                    f"--{name} is both compared and chosen: clear the choices with an empty --choose=."
                )
            changed = settings.with_flags(**{name: value})
            variants[f"{name}={typed}"] = Variant(changed.recipe, changed.parts)
    return variants


def ablations(own: Variant, dataset: Dataset) -> dict[str, Variant]:
    recipe, variants = own.recipe, {}
    if recipe.classifier == "anfis":
        others = tuple(step for step in recipe.anfis.trainer if not step.startswith("eho"))
        if others != recipe.anfis.trainer:
            variants[WITHOUT_EHO] = own._replace(
                recipe=recipe.with_flags(anfis_trainer=others or ("least_squares",))
            )
        linear = {
            "anfis_rules": 1,
            "anfis_placement": "cluster",
            "anfis_order": 1,
            "anfis_trainer": ("least_squares",),
        }
        variants[ONE_RULE] = own._replace(recipe=recipe.with_flags(**linear, anfis_sharpness=(1.0,)))
    # Another split of a fine-tuned network would cost a second training.
    split_here = "split" not in dataset.columns and not (recipe.finetunes and dataset.paths)
    if group_column(own.split, dataset) == "patient" and split_here:
        variants[RANDOM_SPLIT] = own._replace(split=own.split.with_flags(group_by="none"))
    return variants


def panels(own: Variant, dataset: Dataset) -> dict[str, Variant]:
    """The smaller panels of a fusion, both its methods, and a simulated reader at other accuracies."""
    recipe, networks = own.recipe, own.recipe.network.backbone
    simulated = recipe.simulated_reader is not None
    has_reader = simulated or (recipe.fusion.use_reader and "reader" in dataset.columns)
    recipes = {}
    for heard in (False, True)[: 1 + has_reader]:
        for count in range(1, len(networks) + (heard != has_reader)):
            for members in itertools.combinations(networks, count):
                name = " + ".join([*members, *["simulated reader" if simulated else "reader"] * heard])
                recipes[name] = replace(recipe, network=recipe.network.only(*members)).with_flags(
                    use_reader=heard
                )
    recipes |= {f"fusion={method}": recipe.with_flags(fusion=method) for method in METHODS}
    if simulated:
        recipes |= {f"simulated_reader={a}": recipe.with_flags(simulated_reader=a) for a in READER_ACCURACIES}
    return {name: own._replace(recipe=changed) for name, changed in recipes.items()}


def of(settings: Training, dataset: Dataset) -> dict[str, Variant]:
    own = Variant(settings.recipe, settings.parts)
    extra = ablations(own, dataset) if settings.ablations else {}
    if settings.ablations and own.recipe.fuses:
        extra |= panels(own, dataset)
    if settings.baseline:
        weights = ("none",) if own.recipe.network.weights == ("none",) else ()
        alone = own.recipe.with_flags(backbone=settings.baseline, weights=weights, use_reader=False)
        extra[f"{settings.baseline} (baseline)"] = own._replace(recipe=alone)
    if settings.test_data:
        extra.pop(RANDOM_SPLIT, None)
    return {OWN: own} | extra | compared(settings)
