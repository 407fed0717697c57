"""A training run, from its settings to its folder of results."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boneax.report import page, tables
from boneax.report.spreadsheet import csv_bytes
from boneax.run import answers, partition, summary, trials, variants
from boneax.run import cohort as cohorts
from boneax.run.answers import Summary
from boneax.run.cohort import Cohort
from boneax.run.folder import Folder, as_json
from boneax.run.partition import Partition
from boneax.run.variants import OWN, Variant
from boneax.settings import text
from boneax.settings.commands import Training
from boneax.systems import extraction, model_file
from boneax.systems.fitting import Fitter, check
from boneax.systems.model import Model, Predictions
from boneax.systems.shelf import Shelf

SAMPLES = 4


class Finished(NamedTuple):
    folder: Path
    metrics: Summary
    model: Model


def _plans(settings: Training, cohort: Cohort, repeats: int) -> dict[Variant, list[Partition]]:
    named, made = variants.of(settings, cohort.dataset), {}

    def plan(variant: Variant) -> list[Partition]:
        # A variant is split as the run is, whether or not it fine-tunes, or the two could not be paired.
        finetunes = settings.recipe.finetunes and cohort.dataset.paths is not None
        seeds = range(variant.split.seed, variant.split.seed + repeats)
        if variant.split not in made:
            made[variant.split] = [
                partition.make(variant.split, cohort, seed, finetunes=finetunes) for seed in seeds
            ]
        return made[variant.split]

    return {variant: plan(variant) for variant in named.values()}


def _checked(settings: Training, shelf: Shelf | None) -> tuple[Cohort, dict[Variant, list[Partition]]]:
    """Every refusal, the quick ones first. Without a shelf no backbone is fetched."""
    variants.compared(settings)
    cohort = cohorts.load(settings)
    for name in settings.report_by:
        partition.column(cohort.dataset, "report_by", name)
    for variant in _plans(settings, cohort, 1):
        for _, recipe in variant.recipe.candidates():
            check(recipe, variant.split.seed, cohort.dataset, cohort.classes, shelf)
    cohort = cohort.checked(skip_unreadable=settings.skip_unreadable)
    return cohort, _plans(settings, cohort, settings.repeats)


def preview(settings: Training) -> Summary:
    """The classes and the folds that `train` would use."""
    cohort, plans = _checked(settings, None)
    split = summary.split(plans[Variant(settings.recipe, settings.parts)][0], cohort)
    notes = [*cohort.dataset.notes, *summary.split_notes(split, cohort)]
    return {
        "rows": len(cohort.labels),
        "columns": list(cohort.dataset.columns),
        "split": split,
        "notes": notes,
    }


def _with_full_paths(settings: Training) -> Training:
    """So that run.flags works from any folder."""

    def full(given: str) -> str:
        return (
            str(Path(given).absolute())
            if given not in ("", "demo", "none") and Path(given).exists()
            else given
        )

    paths = {
        name: full(settings.as_flags()[name]) for name in ("data", "test_data", "label_table", "verdicts")
    }
    return settings.with_flags(**paths, weights=map(full, settings.recipe.network.weights))


def _samples(model: Model, cohort: Cohort) -> list[tuple[str, dict[str, np.ndarray]]]:
    """The first image of each class, at each stage."""
    if (paths := cohort.dataset.paths) is None:
        return []
    firsts = np.unique(cohort.labels, return_index=True)[1][:SAMPLES]
    return [
        (cohort.classes[cohort.labels[row]], extraction.pictures(model.recipe, paths[row])) for row in firsts
    ]


def train(system: str, settings: Training) -> Finished:
    """Score the recipe and its variants, train the model to keep, and write the run's files."""
    began, shelf = time.perf_counter(), Shelf()
    folder = Folder(settings, system, resumable=True)
    cohort, plans = _checked(settings, shelf)
    flags = text.flag_file(_with_full_paths(settings))
    recipes = [recipe for variant in plans for _, recipe in variant.recipe.candidates()]
    weights = [shelf.fingerprints(recipe, settings.parts.seed) for recipe in recipes if cohort.dataset.paths]
    columns = [values.tolist() for values in cohort.dataset.columns.values()]
    folder.begin(json.dumps([system, flags, weights, cohort.digests, cohort.labels.tolist(), columns]))
    checked = time.perf_counter()

    fitter = Fitter(
        system, cohort.dataset, cohort.classes, cohort.labels, cohort.digests, shelf, folder.checkpoint
    )
    own = plans[Variant(settings.recipe, settings.parts)][0]
    scored_once = own.kind == "given" or (own.kind == "holdout" and fitter.finetunes(settings.recipe))
    rows = own.folds[0].train if scored_once else np.arange(len(cohort.labels))
    # The model comes first: where it is the one that is scored, the first fold then shares its network.
    kept = fitter.fit(settings.recipe, own.seed, rows, own.groups, for_saving=True)
    by_variant = trials.run(fitter, plans, folder)
    named = {name: by_variant[variant] for name, variant in variants.of(settings, cohort.dataset).items()}
    fitted = time.perf_counter()

    model, first = kept.model, named[OWN][0]
    metrics: Summary = {
        "system": system,
        "synthetic": model.synthetic,
        "simulated_reader": model.recipe.simulated_reader,
    }
    metrics |= summary.of_training(named, cohort, model.positive, settings.report_by)
    metrics["model"] = {"rows": len(rows), "stages": model.stages, "chosen": kept.chosen}
    metrics |= summary.environment()
    metrics["timings"] = {"checking": checked - began, "fitting": fitted - checked}

    in_order = np.argsort(own.tested)
    tested = first.test.take(in_order)
    rules = model.rule_base() if model.recipe.classifier == "anfis" else None
    evidence = page.Evidence(
        tests={name: own_trials[0].test for name, own_trials in named.items()},
        curves=[outcome.curves for outcome in first.outcomes],
        samples=_samples(model, cohort) if settings.report_images else [],
        rules=rules,
        shareable=not settings.report_images,
    )
    files = page.files(metrics, evidence) | {
        "model.safetensors": model_file.to_bytes(model),
        "run.flags": flags.encode(errors="surrogateescape"),
        "predictions.csv": answers.table(
            cohort.dataset.take(own.tested[in_order]),
            model.classes,
            Predictions(
                tested.probabilities, tested.predicted, {k: v[in_order] for k, v in first.details.items()}
            ),
            simulated=model.recipe.simulated_reader is not None,
        ),
    }
    if metrics["variants"]:
        files |= tables.variant_files(metrics["variants"])
    if rules:
        files["rules.txt"] = f"{rules}\n".encode()
    if cohort.skipped:
        files["skipped.csv"] = csv_bytes(("image", "reason"), cohort.skipped)
    metrics["timings"]["total"] = time.perf_counter() - began
    folder.finish(files | {"metrics.json": as_json(metrics)})
    return Finished(folder.path, metrics, model)
