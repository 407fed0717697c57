"""A saved model on new images or rows."""

import dataclasses
from collections.abc import Sequence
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
from boneax.run import summary
from boneax.run.cohort import as_spelled_in, examine
from boneax.run.folder import Folder, as_json
from boneax.run.summary import Summary
from boneax.settings.commands import Prediction
from boneax.systems import model_file
from boneax.systems.model import Model, Predictions


class Predicted(NamedTuple):
    folder: Path
    counts: dict[str, int]
    skipped: list[tuple[str, str]]
    notes: list[str]
    metrics: Summary | None


def table(
    dataset: Dataset, classes: Sequence[str], predicted: np.ndarray, probabilities: np.ndarray
) -> bytes:
    """predictions.csv."""
    columns = {"image": dataset.names} | (
        {} if dataset.labels is None else {"label": dataset.labels.tolist()}
    )
    columns["predicted"] = tuple(classes[number] for number in predicted)
    rounded = probabilities.astype(np.float64).round(8)
    columns |= {f"p_{name}": rounded[:, number].tolist() for number, name in enumerate(classes)}
    return csv_bytes(list(columns), zip(*columns.values(), strict=True))


def _scores(
    model: Model, dataset: Dataset, answers: Predictions, notes: list[str]
) -> tuple[Summary, Scored] | None:
    """Of the rows whose label is a class of the model, if there are any."""
    if dataset.labels is None:
        return None
    labels = as_spelled_in(model.classes, dataset.labels)
    known = np.isin(labels, model.classes)
    if foreign := sorted(set(labels[~known].tolist()) - {""}):
        notes.append(f"The model has no class {listed(foreign)}, so those rows are predicted but not scored.")
    numbers = np.array([model.classes.index(label) for label in labels[known]])
    scored = Scored(numbers, answers.predicted[known], answers.probabilities[known].astype(np.float64))
    patients = dataset.take(known).columns.get("patient")
    groups = np.arange(len(numbers)) if patients is None else merged_groups(patients)
    notes.append(
        "These scores are a fair test only if the model was not trained on these images or patients."
    )
    found = summary.tested(scored, model.classes, model.positive, groups, patients, seed=0)
    return {
        "system": model.system,
        "synthetic": model.synthetic,
        **found,
        "notes": notes,
        **summary.environment(),
    }, scored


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
    if (
        dataset.labels is not None
        and not np.isin(as_spelled_in(model.classes, dataset.labels), model.classes).any()
    ):
        # Any subfolder's name reads as a label, a patient's too.
        dataset = dataclasses.replace(dataset, labels=None).noting(
            "No label is a class of the model: none is scored."
        )
    answers = model.predict(dataset)

    notes = [
        *dataset.notes,
        *["The model was trained on synthetic tiles: it knows no real tissue."] * model.synthetic,
    ]
    files = {
        "predictions.csv": table(dataset, model.classes, answers.predicted, answers.probabilities),
        "skipped.csv": csv_bytes(("image", "reason"), skipped),
    }
    metrics, scored = _scores(model, dataset, answers, notes) or (None, None)
    if metrics and scored:
        files |= page.files(metrics, page.Evidence({"this model": scored})) | {
            "metrics.json": as_json(metrics)
        }
    folder.finish(files)
    counts = {name: int(np.sum(answers.predicted == number)) for number, name in enumerate(model.classes)}
    return Predicted(folder.path, counts, skipped, notes, metrics)
