"""What a run scores beside its own settings: `--compare`, and the ablations."""

from typing import NamedTuple

from boneax.data import Dataset
from boneax.errors import UsageError
from boneax.run.partition import group_column
from boneax.settings import text
from boneax.settings.commands import Split, Training
from boneax.settings.recipe import Recipe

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


def of(settings: Training, dataset: Dataset) -> dict[str, Variant]:
    own = Variant(settings.recipe, settings.parts)
    extra = ablations(own, dataset) if settings.ablations else {}
    if settings.test_data:
        extra.pop(RANDOM_SPLIT, None)
    return {OWN: own} | extra | compared(settings)
