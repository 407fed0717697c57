"""Labels, wherever they came from: one spelling each, merged or left out as asked, one to an image."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from boneax.data.dataset import Dataset
from boneax.data.layouts import OSTEOSARCOMA_MERGE
from boneax.data.text import folded, listed, one_spelling
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "?"}  # `none` and `-` can be classes

Where = Callable[[int], str]


def tidy(cells: list[str]) -> list[str]:
    """Labels or ids in one spelling each, with "" for gaps. Programs often save 1 as 1.0."""
    plain = {
        cell: "" if cell.lower() in _NO_VALUE else re.sub(r"^(-?\d+)[.,]0$", r"\1", cell)
        for cell in set(cells)
    }
    return one_spelling([plain[cell] for cell in cells])


def asked_merges(settings: DataSettings) -> dict[str, str]:
    """--merge_labels, by each old label as `folded` spells it."""
    pairs = (merge.rpartition("=") for merge in settings.merge_labels)
    return {folded(old): new.strip() for old, _, new in pairs}


def settle_labels(dataset: Dataset, settings: DataSettings, need_labels: bool, where: Where) -> Dataset:
    """`where(row)` names a row in a message."""
    given = [""] * len(dataset) if dataset.labels is None else dataset.labels.tolist()
    labels = tidy(given)
    if need_labels and "" in labels:
        raise UsageError(
            f"{where(labels.index(''))} has no label (unlabelled in all: {labels.count('')}): "
            "fill it in or remove it."
        )
    present = {folded(label): label for label in sorted(set(labels)) if label}
    merges, ignored = asked_merges(settings), set(map(folded, settings.ignore_labels))
    heard = set(map(folded, tidy(dataset.columns.get("reader", np.array([])).tolist())))
    heard |= merges.keys() if settings.verdicts else set()  # A merge may be meant for those verdicts alone.
    for flag, names in (("merge_labels", merges.keys() - heard), ("ignore_labels", ignored)):
        if need_labels and (unknown := sorted(names - present.keys())):
            raise UsageError(
                f"--{flag} names '{unknown[0]}': choose from {listed(list(present.values()), 20)}."
            )
    if respelt := sorted(
        {f"'{old}' as '{new}'" for old, new in zip(given, labels, strict=True) if old != new}
    ):
        dataset = dataset.noting(f"Labels were read in one spelling: {listed(respelt)}.")
    for old, new in OSTEOSARCOMA_MERGE.items():
        if old in present and old not in merges and old not in ignored:
            dataset = dataset.noting(f"'{present[old]}' counts as '{new}' (see --merge_labels).")
            merges[old] = merges.get(folded(new), new)
            ignored |= {old} if folded(new) in ignored else set()

    kept = [row for row, label in enumerate(labels) if folded(label) not in ignored]
    if not kept:
        raise UsageError("--ignore_labels leaves nothing: name fewer labels.")
    if len(kept) < len(labels):
        dataset = dataset.noting(f"Left out by --ignore_labels: {len(labels) - len(kept)}.")
    labels = one_spelling([merges.get(folded(label), label) for label in labels])
    if dataset.paths is not None:
        kept, repeats = _first_mentions(dataset.paths, labels, kept, where)
        if repeats:
            dataset = dataset.noting(
                f"Rows that repeat an earlier image and label were passed over: {repeats}."
            )
    return dataclasses.replace(dataset, labels=np.array(labels) if any(labels) else None).take(kept)


def _first_mentions(
    paths: tuple[Path, ...], labels: list[str], rows: list[int], where: Where
) -> tuple[list[int], int]:
    first: dict[Path, int] = {}
    for row in rows:
        earlier = first.setdefault(paths[row], row)
        if labels[earlier] != labels[row]:
            raise UsageError(
                f"{where(row)} labels {paths[row].name} '{labels[row]}', "
                f"but an earlier row says '{labels[earlier]}': keep one of them."
            )
    return list(first.values()), len(rows) - len(first)
