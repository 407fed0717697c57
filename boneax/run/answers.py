"""A model's answers for some rows: predictions.csv, and the part of metrics.json that scores them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from boneax.data import Dataset
from boneax.evaluation import confidence, metrics, studies, uncertainty
from boneax.evaluation.metrics import HEADLINE, Scored
from boneax.evaluation.splits import merged_groups
from boneax.report.spreadsheet import csv_bytes
from boneax.systems.model import Predictions
from boneax.systems.panel import READER

Summary = dict[str, Any]


class Answers(NamedTuple):
    dataset: Dataset
    scored: Scored
    details: Mapping[str, np.ndarray]
    thresholds: np.ndarray
    groups: np.ndarray
    classes: Sequence[str]
    positive: int | None


def _rows(dataset: Dataset, answers: Predictions, classes: Sequence[str]) -> dict[str, Sequence]:
    def named(numbers: np.ndarray) -> list[str]:
        return [classes[number] if number >= 0 else "" for number in numbers]

    def rounded(values: np.ndarray) -> list[float]:
        return values.astype(np.float64).round(8).tolist()

    def flagged(values: np.ndarray) -> list[str]:
        return np.where(values, "true", "false").tolist()

    columns: dict[str, Sequence] = {"image": dataset.names}
    columns |= {} if dataset.labels is None else {"label": dataset.labels.tolist()}
    columns["predicted"] = named(answers.predicted)
    columns |= {f"p_{name}": rounded(answers.probabilities[:, number]) for number, name in enumerate(classes)}
    written: dict[str, Callable[[np.ndarray], list]] = {"i": named, "f": rounded, "b": flagged}
    return columns | {name: written[values.dtype.kind](values) for name, values in answers.details.items()}


def table(
    answered: Sequence[tuple[Dataset, Predictions]], classes: Sequence[str], *, simulated: bool = False
) -> bytes:
    """One part's rows after another's. A column that a part lacks is empty there."""
    parts = [_rows(dataset, answers, classes) for dataset, answers in answered]
    names = list(dict.fromkeys(name for part in parts for name in part))
    columns = [[cell for part in parts for cell in part.get(n, [""] * len(part["image"]))] for n in names]
    header = ["simulated_reader" if simulated and name == READER else name for name in names]
    return csv_bytes(header, zip(*columns, strict=True))


def headline(scored: Scored) -> Summary:
    found = uncertainty.weighted_headline(scored, np.ones((1, len(scored.labels))))
    return {"n": len(scored.labels)} | {name: found[name].item() for name in HEADLINE}


def _split_by(scored: Scored, values: np.ndarray) -> dict[str, Scored]:
    order = np.argsort(values, kind="stable")
    names, starts = np.unique(values[order], return_index=True)
    return dict(zip(names.tolist(), map(scored.take, np.split(order, starts[1:])), strict=True))


def by_value(scored: Scored, values: np.ndarray) -> Summary:
    return {name: headline(part) for name, part in _split_by(scored, values).items()}


def by_part(scored: Scored, dataset: Dataset, classes: Sequence[str], positive: int | None) -> Summary:
    parts = _split_by(scored, dataset.columns["part"]) if "part" in dataset.columns else {}
    return {
        name or "unknown": metrics.scores(part, classes, positive)
        for name, part in parts.items()
        if len(parts) > 1
    }


def _by_study(answers: Answers, seed: int) -> Summary | None:
    columns = answers.dataset.columns
    if "study" not in columns:
        return None
    # "study1" may be any patient's.
    named = np.char.add(np.char.add(columns.get("patient", np.array("")), "\n"), columns["study"])
    numbers = merged_groups(np.where(columns["study"] == "", "", named))
    pooled = studies.pool(answers.scored, numbers, answers.positive, answers.thresholds)
    firsts = np.unique(numbers, return_index=True)[1]
    return metrics.scores(pooled, answers.classes, answers.positive) | {
        "intervals": uncertainty.intervals(pooled, answers.groups[firsts], seed),
        "per_part": by_part(pooled, answers.dataset.take(firsts), answers.classes, answers.positive),
    }


def _with_the_reader(answers: Answers) -> Summary:
    """The reader alone, and what passing on the networks' most doubtful cases gains."""
    details, labels = answers.details, answers.scored.labels
    verdicts, right = details.get(READER, np.full(len(labels), -1)), details["networks_predicted"] == labels
    heard = verdicts >= 0
    alone = Scored(labels, verdicts, np.eye(len(answers.classes))[verdicts]).take(heard)
    right_if_passed = np.where(heard, verdicts == labels, right if heard.any() else True)
    doubts = {"margin": -details["networks_margin"], "dropout": details["dropout_sd"]}
    return {
        "reader": metrics.scores(alone, answers.classes, answers.positive) if heard.any() else None,
        "networks_accuracy": float(right.mean()),
        "deferral": {
            "share_passed": confidence.SHARES,
            "by": {
                name: confidence.deferral(doubt, right, right_if_passed) for name, doubt in doubts.items()
            },
        },
    }


def scores(answers: Answers, group_by: str, seed: int) -> Summary:
    dataset, scored, details, _, groups, classes, positive = answers
    commonest = int(np.bincount(scored.labels).argmax()) if positive is None else 1 - positive
    always = Scored(scored.labels, np.full_like(scored.labels, commonest), np.ones_like(scored.probabilities))
    return {
        "classes": list(classes),
        "positive": None if positive is None else classes[positive],
        "test": metrics.scores(scored, classes, positive),
        "intervals": uncertainty.intervals(scored, groups, seed),
        "baseline": {"always": classes[commonest]} | headline(always),
        "per_study": _by_study(answers, seed),
        "per_part": by_part(scored, dataset, classes, positive),
        "per_group": by_value(scored, dataset.columns[group_by]) if group_by in dataset.columns else {},
        "calibration": confidence.reliability(scored, positive),
    } | (_with_the_reader(answers) if "networks_predicted" in details else {})
