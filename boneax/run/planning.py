"""All that a run will do, worked out and checked before the long work."""

from typing import NamedTuple

from boneax.run import cohort as cohorts
from boneax.run import partition, summary, variants
from boneax.run.answers import Summary
from boneax.run.cohort import Cohort
from boneax.run.partition import Partition
from boneax.run.variants import OWN, Variant
from boneax.settings.commands import Training
from boneax.settings.recipe import Recipe
from boneax.systems.fitting import check
from boneax.systems.shelf import Shelf


class Plan(NamedTuple):
    cohort: Cohort
    variants: dict[str, Variant]
    partitions: dict[Variant, list[Partition]]
    """One for each seed. Variants with equal settings are one."""

    @property
    def own(self) -> Partition:
        return self.partitions[self.variants[OWN]][0]

    @property
    def recipes(self) -> list[Recipe]:
        return [recipe for variant in self.partitions for _, recipe in variant.recipe.candidates()]


def _plan(settings: Training, cohort: Cohort, repeats: int) -> Plan:
    named = variants.of(settings, cohort.dataset)
    # A variant is split as the run is, whether or not it fine-tunes, or the two could not be paired.
    finetunes = settings.recipe.finetunes and cohort.dataset.paths is not None
    by_split = {
        split: [partition.make(split, cohort, split.seed + n, finetunes=finetunes) for n in range(repeats)]
        for split in dict.fromkeys(variant.split for variant in named.values())
    }
    return Plan(cohort, named, {variant: by_split[variant.split] for variant in named.values()})


def checked(settings: Training, shelf: Shelf | None) -> Plan:
    """Every refusal, the quick ones first. Without a shelf no backbone is fetched."""
    variants.compared(settings)
    cohort = cohorts.load(settings)
    for name in settings.report_by:
        partition.column(cohort.dataset, "report_by", name)
    for recipe in _plan(settings, cohort, 1).recipes:
        check(recipe, settings.parts.seed, cohort.dataset, cohort.classes, shelf)
    return _plan(settings, cohort.checked(skip_unreadable=settings.skip_unreadable), settings.repeats)


def preview(settings: Training) -> Summary:
    """The classes and the folds that training would use."""
    plan = checked(settings, None)
    dataset, split = plan.cohort.dataset, summary.split(plan.own, plan.cohort)
    notes = [*dataset.notes, *summary.split_notes(split, plan.cohort)]
    return {"rows": len(dataset), "columns": list(dataset.columns), "split": split, "notes": notes}
