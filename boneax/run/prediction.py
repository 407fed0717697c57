"""A saved model on new images or rows."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boneax import data, progress
from boneax.data import Dataset
from boneax.data.text import listed
from boneax.errors import UsageError
from boneax.evaluation.metrics import Scored
from boneax.evaluation.splits import merged_groups
from boneax.report import explained
from boneax.report.spreadsheet import csv_bytes
from boneax.report.tables import Table
from boneax.run import answers, examples, slides, summary
from boneax.run.answers import Answers, Summary
from boneax.run.cohort import as_spelled_in, examine
from boneax.run.folder import Folder, as_json
from boneax.settings.commands import Prediction
from boneax.slides import is_slide
from boneax.systems import explanation, model_file
from boneax.systems.model import UNFAMILIAR, Model, Predictions
from boneax.systems.panel import READER


class Predicted(NamedTuple):
    folder: Path
    counts: dict[str, int]
    skipped: list[tuple[str, str]]
    notes: list[str]
    metrics: Summary | None
    slides: Table | None


def _answers(model: Model, dataset: Dataset, predictions: Predictions, notes: list[str]) -> Answers:
    """For the rows whose label is a class of the model."""
    labels = as_spelled_in(model.classes, np.asarray(dataset.labels))
    known = np.isin(labels, model.classes)
    if foreign := sorted(set(labels[~known].tolist()) - {""}):
        notes.append(f"The model has no class {listed(foreign)}, so those rows are predicted but not scored.")
    notes.append(
        "These scores are a fair test only if the model was not trained on these images or patients."
    )
    numbers, dataset = np.array([model.classes.index(label) for label in labels[known]]), dataset.take(known)
    scored = Scored(
        numbers, predictions.predicted[known], predictions.probabilities[known].astype(np.float64)
    )
    details = {name: values[known] for name, values in predictions.details.items()}
    groups = merged_groups(dataset.columns.get("patient", np.full(len(dataset), "")))
    thresholds = np.full(len(dataset), model.threshold)
    return Answers(dataset, scored, details, thresholds, groups, model.classes, model.positive)


def evaluate(model: Model, dataset: Dataset) -> Summary:
    """The scores of a model on labelled rows, as in metrics.json."""
    if dataset.labels is None or set(model.classes).isdisjoint(as_spelled_in(model.classes, dataset.labels)):
        raise UsageError(f"No row is labelled with a class of the model: {listed(model.classes)}.")
    notes: list[str] = []
    given = _answers(model, dataset, model.predict(dataset), notes)
    return answers.scores(given, "patient", seed=0) | {"notes": notes}


def _caveats(model: Model, dataset: Dataset, predictions: Predictions) -> list[str]:
    has_verdicts, heard = np.any(dataset.columns.get("reader", "") != ""), READER in predictions.details
    unfamiliar = int(np.sum(predictions.details.get(UNFAMILIAR, 0)))
    caveats = {
        f"{unfamiliar} rows are marked unfamiliar: they are unlike the training data.": unfamiliar,
        "The model was trained on synthetic images: it knows no real ones.": model.synthetic,
        "The verdicts were not used: the model was trained without a reader.": has_verdicts and not heard,
        "The verdicts are weighed as those of the simulated reader that the model was trained with.": (
            has_verdicts and model.recipe.simulated_reader is not None
        ),
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def _usable(model: Model, given: Dataset) -> tuple[Dataset, list[tuple[str, str]]]:
    """The rows that can be predicted, and each other one with its reason."""
    problems = [finding.problem for finding in examine(given)]
    dataset = given.take([not problem for problem in problems])
    if dataset.labels is not None and set(model.classes).isdisjoint(
        as_spelled_in(model.classes, dataset.labels)
    ):
        # Any subfolder's name reads as a label, a patient's too.
        remarks = ["No label is one of the model's classes."] if len(dataset) else []
        dataset = dataclasses.replace(dataset, labels=None).noting(*remarks)
    return dataset, [(name, problem) for name, problem in zip(given.names, problems, strict=True) if problem]


def _explained(model: Model, dataset: Dataset) -> Iterator[tuple[str, bytes]]:
    labels = [""] * len(dataset) if dataset.labels is None else dataset.labels.tolist()

    def each() -> Iterator[tuple[str, str, explanation.Explanation]]:
        with progress.task("Explaining", len(dataset)) as advance:
            for name, label, path in zip(dataset.names, labels, dataset.paths or (), strict=True):
                yield name, label, explanation.explain(model, path)
                advance(1)

    return explained.files(each(), model.classes, summary.of_model(model))


def predict(settings: Prediction) -> Predicted:
    """Images that can't be read are listed in skipped.csv, and the rest are predicted."""
    if not settings.model or not settings.data:
        raise UsageError(
            "Prediction needs a model and data: give --model=DIR/model.safetensors and --data=PATH."
        )
    folder = Folder(settings, "predict")
    if folder.holds("run.flags"):
        raise UsageError(
            f"{folder.path} holds a training run, whose scores would be lost: choose another --out."
        )
    model = model_file.load(settings.model, membership=settings.membership)
    if settings.explain and model.columns:
        raise UsageError("--explain draws images, and this model was trained on a table: leave it out.")
    everything = data.load(settings.data, settings.reading, need_labels=False)
    are_slides = np.array([is_slide(path) for path in everything.paths or ()] or [False] * len(everything))
    whole = slides.predict(model, everything.take(are_slides), settings) if are_slides.any() else None
    dataset, skipped = _usable(model, everything.take(~are_slides))
    predictions = model.predict(dataset)

    notes, metrics = [*dataset.notes, *_caveats(model, dataset, predictions)], None
    files: dict[str, bytes] = {}
    if dataset.labels is not None:
        from boneax.report import page  # Matplotlib is slow to import

        given = _answers(model, dataset, predictions, notes)
        metrics = summary.of_model(model) | answers.scores(given, "patient", seed=0) | {"notes": notes}
        if not metrics.get("reader"):
            metrics["simulated_reader"] = None
        shareable = not settings.report_images
        worst = [] if shareable else examples.mistakes(given.dataset, given.scored, lambda _: model)
        evidence = page.Evidence(
            {"this model": given.scored}, mistakes=worst, shareable=shareable, private_notes=dataset.notes
        )
        files |= page.files(metrics, evidence) | {"metrics.json": as_json(metrics)}
    counts = {name: int(np.sum(predictions.predicted == number)) for number, name in enumerate(model.classes)}
    answered = [(dataset, predictions)]
    if whole:
        files, skipped, notes = files | whole.files, skipped + whole.skipped, notes + whole.notes
        answered.append((whole.covered, whole.predictions))
    files["predictions.csv"] = answers.table(answered, model.classes)
    files["skipped.csv"] = csv_bytes(("image", "reason"), skipped)
    folder.finish(itertools.chain(files.items(), _explained(model, dataset) if settings.explain else ()))
    return Predicted(folder.path, counts, skipped, notes, metrics, whole.table if whole else None)
