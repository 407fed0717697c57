"""The rows of a run: loaded, numbered by class, and checked before the long work."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Int

from boneax import data
from boneax.data import Dataset
from boneax.data.survey import Finding, survey
from boneax.data.text import gist, listed
from boneax.errors import UsageError
from boneax.settings.commands import Training

MAX_CLASSES = 256


@dataclasses.dataclass(frozen=True)
class Cohort:
    dataset: Dataset
    outside: Bool[np.ndarray, " rows"]
    """The rows that came from `--test_data`."""
    digests: Sequence[str] = ()
    """Equal for copies of one image or row. Empty until `checked`."""
    skipped: Sequence[tuple[str, str]] = ()
    classes: tuple[str, ...] = dataclasses.field(init=False)
    labels: Int[np.ndarray, " rows"] = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        names, labels = np.unique(np.asarray(self.dataset.labels), return_inverse=True)
        trained = np.unique(names[labels[~self.outside]]).tolist()
        if len(trained) < 2:
            found = f"one class only, {trained[0]}" if trained else "no usable rows"
            raise UsageError(f"--data has {found}: give examples of at least two classes.")
        if len(names) > MAX_CLASSES:
            raise UsageError(
                f"--data has {len(names):,} classes, over the limit of {MAX_CLASSES}: check --label_column."
            )
        if unseen := sorted(set(names.tolist()) - set(trained)):
            raise UsageError(
                f"--test_data has labels that --data lacks, {listed(unseen)}: see --merge_labels."
            )
        object.__setattr__(self, "classes", tuple(names.tolist()))
        object.__setattr__(self, "labels", labels)

    def checked(self, *, skip_unreadable: bool) -> Self:
        """With every image decoded once, so that none fails later and copies are known."""
        findings = examine(self.dataset)
        bad = [
            (name, found.problem)
            for name, found in zip(self.dataset.names, findings, strict=True)
            if found.problem
        ]
        if bad and not skip_unreadable:
            lines = "".join(f"\n  {name}: {problem}" for name, problem in bad)
            raise UsageError(f"{len(bad)} images can't be used: mend them, or add --skip_unreadable.{lines}")
        good = np.array([not found.problem for found in findings])
        digests = [found.digest for found in findings if not found.problem]
        dataset = self.dataset.take(good).noting(
            *[f"{len(bad)} unreadable images were left out."] * bool(bad)
        )
        return type(self)(dataset.noting(*_copy_notes(dataset, digests)), self.outside[good], digests, bad)


def examine(dataset: Dataset) -> list[Finding]:
    if dataset.paths is not None:
        return survey(dataset.paths)
    digests = [hashlib.sha256(row.tobytes()).hexdigest() for row in np.asarray(dataset.features)]
    if len(set(digests)) < len(digests) / 2:
        # Coarse features repeat by chance: such rows are no copies of each other.
        digests = [f"{digest} {row}" for row, digest in enumerate(digests)]
    return [Finding(digest) for digest in digests]


def _copy_notes(dataset: Dataset, digests: Sequence[str]) -> list[str]:
    copies: dict[str, list[int]] = {}
    for row, digest in enumerate(digests):
        copies.setdefault(digest, []).append(row)
    labels, notes = np.asarray(dataset.labels), []
    if extra := len(digests) - len(copies):
        notes.append(f"{extra} rows are exact copies of others. Copies stay on one side of every split.")
    for rows in copies.values():
        if len(set(labels[rows])) > 1:
            notes.append(
                f"Identical, but labelled differently: {listed([dataset.names[row] for row in rows])}."
            )
    return notes


def load(settings: Training) -> Cohort:
    if not settings.data:
        raise UsageError(
            "There is no data: give --data a folder or a table, or try --flagfile=flags/demo.flags."
        )
    dataset = data.load(settings.data, settings.reading)
    if not settings.test_data:
        return Cohort(dataset, np.zeros(len(dataset), bool))
    # Read as for prediction: the test set need not hold every label that is merged or left out.
    outside = data.load(settings.test_data, settings.reading.with_flags(label_table=""), need_labels=False)
    if outside.labels is None or np.any(outside.labels == ""):
        raise UsageError("--test_data has rows without a label: label them all, or use train.predict.")
    both = _joined(dataset, outside)
    return Cohort(both, np.arange(len(both)) >= len(dataset))


def as_spelled_in(classes: Sequence[str], labels: np.ndarray) -> np.ndarray:
    spelling = {gist(name): name for name in classes}
    return np.array([spelling.get(gist(label), label) for label in labels.tolist()], str)


def _joined(first: Dataset, second: Dataset) -> Dataset:
    if (first.paths is None) != (second.paths is None):
        raise UsageError(
            "One of --data and --test_data has images and the other features: give two of a kind."
        )
    rows: dict = {"paths": (*(first.paths or ()), *(second.paths or ()))}
    if first.features is not None:
        rows = {
            "features": np.vstack(
                [first.features, np.asarray(second.select_features(first.feature_names).features)]
            )
        }
    labels = np.asarray(first.labels)
    return dataclasses.replace(
        first,
        names=first.names + second.names,
        labels=np.concatenate([labels, as_spelled_in(labels.tolist(), np.asarray(second.labels))]),
        columns={
            name: np.concatenate([part.columns.get(name, np.full(len(part), "")) for part in (first, second)])
            for name in {**first.columns, **second.columns}
        },
        notes=first.notes + second.notes,
        synthetic=first.synthetic or second.synthetic,
        **rows,
    )
