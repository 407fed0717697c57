"""A saved model on new images or rows."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boneax import data
from boneax.data import Dataset
from boneax.data.text import listed
from boneax.errors import UsageError
from boneax.evaluation.metrics import Scored
from boneax.evaluation.splits import merged_groups
from boneax.report import page
from boneax.report.spreadsheet import csv_bytes
from boneax.run import answers, summary
from boneax.run.answers import Answers, Summary
from boneax.run.cohort import as_spelled_in, examine
from boneax.run.folder import Folder, as_json
from boneax.settings.commands import Prediction
from boneax.systems import model_file
from boneax.systems.model import Model, Predictions
from boneax.systems.panel import READER


class Predicted(NamedTuple):
    folder: Path
    counts: dict[str, int]
    skipped: list[tuple[str, str]]
    notes: list[str]
    metrics: Summary | None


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


def _caveats(model: Model, dataset: Dataset, predictions: Predictions) -> list[str]:
    has_verdicts, heard = np.any(dataset.columns.get("reader", "") != ""), READER in predictions.details
    caveats = {
        "The model was trained on synthetic tiles: it knows no real tissue.": model.synthetic,
        "The verdicts were not used: the model was trained without a reader.": has_verdicts and not heard,
        "The verdicts are weighed as those of the simulated reader that the model was trained with.": (
            has_verdicts and model.recipe.simulated_reader is not None
        ),
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def predict(settings: Prediction) -> Predicted:
    """Images that can't be read are listed in skipped.csv, and the rest are predicted."""
    if not settings.model or not settings.data:
        raise UsageError(
            "Prediction needs a model and data: give --model=DIR/model.safetensors and --data=PATH."
        )
    folder = Folder(settings, "predict")
    if (folder.path / "run.flags").exists():
        raise UsageError(
            f"{folder.path} holds a training run, whose scores would be lost: choose another --out."
        )
    model = model_file.load(settings.model, membership=settings.membership)
    everything = data.load(settings.data, settings.reading, need_labels=False)
    problems = [finding.problem for finding in examine(everything)]
    skipped = [(name, problem) for name, problem in zip(everything.names, problems, strict=True) if problem]
    dataset = everything.take([not problem for problem in problems])
    if dataset.labels is not None and set(model.classes).isdisjoint(
        as_spelled_in(model.classes, dataset.labels)
    ):
        # Any subfolder's name reads as a label, a patient's too.
        dataset = dataclasses.replace(dataset, labels=None).noting("No label is one of the model's classes.")
    predictions = model.predict(dataset)

    notes, metrics = [*dataset.notes, *_caveats(model, dataset, predictions)], None
    files = {
        "predictions.csv": answers.table(dataset, model.classes, predictions),
        "skipped.csv": csv_bytes(("image", "reason"), skipped),
    }
    if dataset.labels is not None:
        given = _answers(model, dataset, predictions, notes)
        metrics = summary.of_model(model) | answers.scores(given, "patient", seed=0) | {"notes": notes}
        if not metrics.get("reader"):
            metrics["simulated_reader"] = None
        shareable = not settings.report_images
        evidence = page.Evidence(
            {"this model": given.scored}, shareable=shareable, private_notes=dataset.notes
        )
        files |= page.files(metrics, evidence) | {"metrics.json": as_json(metrics)}
    folder.finish(files)
    counts = {name: int(np.sum(predictions.predicted == number)) for number, name in enumerate(model.classes)}
    return Predicted(folder.path, counts, skipped, notes, metrics)
