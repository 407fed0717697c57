"""A reader's verdicts: a table of them joined to a Dataset, and their classes."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from boneax.data.dataset import Dataset, text_columns
from boneax.data.labels import asked_merges, tidy
from boneax.data.layouts import OSTEOSARCOMA_MERGE
from boneax.data.tables import Table, read_table
from boneax.data.text import folded, gist, listed
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

MISSING = -1


def _as_written(path: str) -> str:
    return path.strip().replace("\\", "/").removeprefix("./").rstrip("/")


def _in_any_case(path: str) -> str:
    return _as_written(folded(path))


def _file_name(path: str) -> str:
    return _in_any_case(path).rpartition("/")[2]


def _rows_by(spelling: Callable[[str], str], keys: Sequence[str]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(spelling(key), []).append(row)
    return rows


def _rows_meant(table: Table, dataset: Dataset) -> tuple[str, list[list[int]]]:
    """The table's column of keys, and the rows of the data that each key can mean, by its closest match."""
    if images := table.candidates("image"):
        header, keys = images[0], dataset.names
        loose = _rows_by(_file_name, keys) | _rows_by(_in_any_case, keys)
    elif (studies := table.candidates("study")) and "study" in dataset.columns:
        header, keys = studies[0], dataset.columns["study"].tolist()
        loose = _rows_by(_in_any_case, keys)
    else:
        raise UsageError(f"{table.path.name} needs a column `image`, or `study` if the data has one: add it.")
    exact = _rows_by(_as_written, keys)
    return header, [
        exact.get(_as_written(key)) or loose.get(_in_any_case(key), []) if key else []
        for key in table.columns[header]
    ]


def with_verdicts(dataset: Dataset, settings: DataSettings) -> Dataset:
    """The table's verdicts go into the column `reader`, over any that are there."""
    table = read_table(Path(settings.verdicts).expanduser(), settings)
    if not (column := table.named("reader") or table.named("verdict")):
        raise UsageError(f"{table.path.name} has no column `reader`: give that name to the verdicts' column.")
    header, rows_meant = _rows_meant(table, dataset)
    owners = dataset.names if header in table.candidates("image") else dataset.columns.get("patient")
    given: dict[int, str] = {}
    unmatched = []
    for line, (key, rows, verdict) in enumerate(
        zip(table.columns[header], rows_meant, tidy(list(table.columns[column])), strict=True)
    ):
        if owners is not None and len(meant := sorted({str(owners[row]) for row in rows})) > 1:
            raise UsageError(
                f"{table.where(line)} could mean {listed(meant, 3)}: give each image's whole path."
            )
        unmatched += [key] * (not rows)
        if verdict and any(given.setdefault(row, verdict) != verdict for row in rows):
            raise UsageError(
                f"{table.where(line)} contradicts an earlier verdict on {key}: keep one of them."
            )
    if not given:
        raise UsageError(f"No verdict in {table.path.name} matches the data: check its column `{header}`.")
    earlier = dataset.columns.get("reader", np.full(len(dataset), "")).tolist()
    merged = text_columns({"reader": [given.get(row, verdict) for row, verdict in enumerate(earlier)]})
    notes = [f"Verdicts that match nothing in the data: {listed(unmatched)}."] if unmatched else []
    return dataclasses.replace(dataset, columns=dict(dataset.columns) | merged).noting(*notes)


def merge_verdicts(dataset: Dataset, settings: DataSettings) -> Dataset:
    """Verdicts are renamed as labels are, and one that names an ignored label is no verdict."""
    if "reader" not in dataset.columns:
        return dataset
    merges = {folded(label): "" for label in settings.ignore_labels} | asked_merges(settings)
    merges = {old: merges.get(folded(new), new) for old, new in OSTEOSARCOMA_MERGE.items()} | merges
    by_gist = {gist(old): new for old, new in merges.items()}
    merged = [by_gist.get(gist(verdict), verdict) for verdict in tidy(dataset.columns["reader"].tolist())]
    return dataclasses.replace(dataset, columns=dict(dataset.columns) | text_columns({"reader": merged}))


def numbered(dataset: Dataset, classes: Sequence[str], positive: int | None) -> Int[np.ndarray, " rows"]:
    """Each row's verdict as a class's number, or MISSING. With two classes, 1 and 0 mean disease and none."""
    numbers = {"": MISSING} | ({} if positive is None else {"1": positive, "0": 1 - positive})
    numbers |= {gist(name): number for number, name in enumerate(classes)}
    verdicts = tidy(dataset.columns.get("reader", np.full(len(dataset), "")).tolist())
    for name, verdict in zip(dataset.names, verdicts, strict=True):
        if gist(verdict) not in numbers:
            raise UsageError(
                f"The reader's verdict on {name} is '{verdict}': give one of {listed(classes)}, or none."
            )
    return np.array([numbers[gist(verdict)] for verdict in verdicts], int)
