"""A training run, from its settings to its folder of results."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boneax.data import Dataset, images
from boneax.data.demo import DEMOS
from boneax.errors import UsageError
from boneax.report import page, tables
from boneax.report.spreadsheet import csv_bytes
from boneax.run import answers, examples, partition, planning, summary, trials
from boneax.run.answers import Summary
from boneax.run.cohort import Cohort
from boneax.run.folder import Folder, as_json
from boneax.run.trials import Trial
from boneax.run.variants import OWN
from boneax.settings import text
from boneax.settings.commands import Training
from boneax.systems import model_file, typical
from boneax.systems.fitting import Fitter, check
from boneax.systems.model import Model, Predictions
from boneax.systems.shelf import Shelf

SIZE_SAMPLE = 9


class Finished(NamedTuple):
    folder: Path
    metrics: Summary
    model: Model


def train(system: str, settings: Training) -> Finished:
    """Train the model to keep, score the recipe and its variants, and write the run's files."""
    began, shelf = time.perf_counter(), Shelf()
    folder = Folder(settings, system, resumable=True)
    plan, flags = planning.checked(settings, shelf), text.flag_file(_with_full_paths(settings))
    cohort, own, dataset = plan.cohort, plan.own, plan.cohort.dataset
    weights = [shelf.fingerprints(recipe, own.seed) for recipe in plan.recipes if dataset.paths]
    columns = [np.asarray(values).tolist() for values in (dataset.labels, *dataset.columns.values())]
    folder.begin(json.dumps([system, flags, weights, cohort.digests, columns]))
    checked = time.perf_counter()

    fitter = Fitter(system, dataset, cohort.classes, cohort.labels, cohort.digests, shelf, folder.checkpoint)
    scored_once = own.kind == "given" or (own.kind == "holdout" and fitter.finetunes(settings.recipe))
    rows = own.folds[0].train if scored_once else np.arange(len(dataset))
    # The model comes first: where it is the one that is scored, the first fold then shares its network.
    model, features, chosen, *_ = fitter.fit(settings.recipe, own.seed, rows, own.groups, for_saving=True)
    model = _with_scale(model, trained := dataset.take(rows))
    by_variant = trials.run(fitter, plan.partitions, folder)
    named = {name: by_variant[variant] for name, variant in plan.variants.items()}
    timings = {"checking": checked - began, "fitting": time.perf_counter() - checked}

    metrics = summary.of_model(model) | summary.of_training(named, cohort, model.positive, settings.report_by)
    metrics |= {"model": {"rows": len(rows), "stages": model.stages, "chosen": chosen}, "timings": timings}
    files = _files(model, fitter, cohort, named, metrics, shareable=not settings.report_images)
    if model.recipe.classifier == "anfis" and trained.paths:
        seen, digests = (
            {g: table[rows] for g, table in features.items()},
            np.take(cohort.digests, rows).tolist(),
        )
        files[typical.FILE] = typical.listing(model, files["model.safetensors"], seen, trained.paths, digests)
    timings["total"] = time.perf_counter() - began
    files |= {"run.flags": flags.encode(errors="surrogateescape"), "metrics.json": as_json(metrics)}
    folder.finish(files.items())
    return Finished(folder.path, metrics, model)


def fit(system: str, dataset: Dataset, settings: Training) -> Model:
    """The model that `train` would keep from all these rows, with no test and no files."""
    if dataset.labels is None:
        raise UsageError("The data has no labels: give a folder for each class, or a table with `label`.")
    shelf, recipe, seed = Shelf(), settings.recipe, settings.parts.seed
    cohort = Cohort(dataset, np.zeros(len(dataset), bool)).checked(skip_unreadable=settings.skip_unreadable)
    dataset, groups = cohort.dataset, partition.group_numbers(settings.parts, cohort)
    for _, candidate in recipe.candidates():
        check(candidate, seed, dataset, cohort.classes, shelf)
    fitter = Fitter(system, dataset, cohort.classes, cohort.labels, cohort.digests, shelf, lambda _: None)
    fitted = fitter.fit(recipe, seed, np.arange(len(dataset)), groups, for_saving=True)
    return _with_scale(fitted.model, dataset)


def _with_full_paths(settings: Training) -> Training:
    """So that run.flags works from any folder."""

    def full(given: str) -> str:
        is_path = given not in ("", "none", *DEMOS) and Path(given).exists()
        return str(Path(given).absolute()) if is_path else given

    given = settings.as_flags()
    paths = {name: full(given[name]) for name in ("data", "test_data", "label_table", "verdicts")}
    return settings.with_flags(**paths, weights=map(full, given["weights"]))


def _with_scale(model: Model, trained: Dataset) -> Model:
    """What a whole slide's tiles must match. A sample of the images tells their side."""
    if trained.paths is None:
        return model
    sample = trained.paths[:: max(1, len(trained) // SIZE_SAMPLE)]
    sides = [math.sqrt(math.prod(images.opened(path).size)) for path in sample]
    return replace(model, tile_pixels=round(np.median(sides)), microns_per_pixel=trained.microns_per_pixel)


def _predictions(trial: Trial, cohort: Cohort) -> bytes:
    in_order = np.argsort(trial.partition.tested)
    _, predicted, probabilities = trial.test.take(in_order)
    found = Predictions(
        probabilities, predicted, {name: column[in_order] for name, column in trial.details.items()}
    )
    tested = cohort.dataset.take(trial.partition.tested[in_order])
    return answers.table(
        [(tested, found)], cohort.classes, simulated=trial.recipe.simulated_reader is not None
    )


def _files(
    model: Model,
    fitter: Fitter,
    cohort: Cohort,
    named: Mapping[str, list[Trial]],
    metrics: Summary,
    *,
    shareable: bool,
) -> dict[str, bytes]:
    first, rules = named[OWN][0], model.rule_base() if model.recipe.classifier == "anfis" else None
    tested = cohort.dataset.take(first.partition.tested)
    evidence = page.Evidence(
        tests={name: own[0].test for name, own in named.items()},
        curves=[outcome.curves for outcome in first.outcomes],
        samples=[] if shareable else examples.samples(model, cohort),
        mistakes=[] if shareable else examples.mistakes(tested, first.test, partial(first.model_of, fitter)),
        rules=rules,
        shareable=shareable,
        private_notes=cohort.dataset.notes,
    )
    files = page.files(metrics, evidence)
    files |= {"model.safetensors": model_file.to_bytes(model), "predictions.csv": _predictions(first, cohort)}
    if metrics["variants"]:
        files |= tables.variant_files(metrics["variants"])
    if rules:
        files["rules.txt"] = f"{rules}\n".encode()
    if cohort.skipped:
        files["skipped.csv"] = csv_bytes(("image", "reason"), cohort.skipped)
    return files
