"""What `--data` names, as a Dataset."""

import dataclasses
from pathlib import Path

import numpy as np

from boneax.data import dicom, layouts, tables
from boneax.data.dataset import Dataset, text_columns
from boneax.data.demo import DEMOS, demo
from boneax.data.dicom_table import join_dicom
from boneax.data.feature_table import from_feature_table
from boneax.data.files import is_litter, list_files
from boneax.data.folders import from_folders
from boneax.data.image_table import from_image_table
from boneax.data.labels import Where, settle_labels, tidy
from boneax.data.slide_files import SLIDE_SUFFIXES
from boneax.data.tables import Table, read_table
from boneax.data.text import compact, folded, listed
from boneax.data.verdicts import merge_verdicts, with_verdicts
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

_DEFAULTS = DataSettings()
_LABEL_TABLES = ("labels.csv", "labels.tsv", "labels.xlsx")
_PUBLIC_TABLES = ("dataset.csv", "dataset.xlsx")
_GROUPS = ("patient", "study", "slide", "accession")


def load(source: str | Path, settings: DataSettings = _DEFAULTS, *, need_labels: bool = True) -> Dataset:
    """Read a folder, a table, a public layout or "demo"; docs/data.md describes each.

    Without `need_labels`, one image or slide, an unlabelled folder or a table without labels will do too.
    No image is decoded here: `boneax.data.survey` finds those that are missing or damaged.
    """
    if not str(source):
        raise UsageError("No data is named: give --data a folder, a table or `demo`.")
    try:
        if str(source) in DEMOS:
            dataset = _settled(demo(str(source)), settings, need_labels)
        else:
            dataset = _from_path(Path(source).expanduser(), settings, need_labels)
        if need_labels and (slides := [p for p in dataset.paths or () if p.suffix.lower() in SLIDE_SUFFIXES]):
            raise UsageError(
                f"{slides[0]} is a whole slide: train on labelled tiles, then predict on slides."
            )
        dataset = with_verdicts(dataset, settings) if settings.verdicts else dataset
        resolution = settings.microns_per_pixel or layouts.tile_resolution(dataset)
        return dataclasses.replace(merge_verdicts(dataset, settings), microns_per_pixel=resolution)
    except OSError as error:
        raise UsageError(
            f"Can't read {error.filename or source} ({error.strerror}): check the path and its permissions."
        ) from error


def _from_path(path: Path, settings: DataSettings, need_labels: bool) -> Dataset:
    if not (path.is_dir() or path.is_file()):
        raise UsageError(f"There is no folder or file {path}: check the path, or try --data=demo.")
    if path.is_dir():
        return _from_folder(path, settings, need_labels)
    if settings.label_table:
        raise UsageError(
            f"--label_table labels a folder, and {path} is a file: give --data the images' folder."
        )
    if path.suffix.lower() in tables.SUFFIXES:
        table = read_table(path, settings)
        table = layouts.with_public_columns(table, path.parent) or table
        return _from_table(table, path.parent, settings, need_labels, labels_folder=False)
    if need_labels:
        raise UsageError(f"{path} is one file and not a table: give a folder, or a CSV, TSV or xlsx file.")
    return _settled(Dataset((path.name,), (path,)), settings, need_labels)


def _from_folder(root: Path, settings: DataSettings, need_labels: bool) -> Dataset:
    if settings.label_table:
        table = read_table(Path(settings.label_table).expanduser(), settings)
        return _from_table(table, root, settings, need_labels, labels_folder=True)
    entries = {entry.name.lower(): entry for entry in root.iterdir() if not is_litter(entry.name)}
    folders = [root]
    if len(entries) == 1 and (only := next(iter(entries.values()))).is_dir():  # as archives unpack
        folders.append(only)
    for folder in folders:
        if own_table := _own_table(folder, settings):
            return _from_table(own_table, folder, settings, need_labels, labels_folder=True)
    files = list_files(root)
    if not files:
        raise UsageError(f"The folder {root} is empty: give one that holds images.")
    for layout in (layouts.osteosarcoma, layouts.mura):
        if dataset := layout(root, files, settings):
            return _settled(dataset, settings, need_labels)
    return _settled(from_folders(root, files, need_labels), settings, need_labels)


def _own_table(folder: Path, settings: DataSettings) -> Table | None:
    entries = {entry.name.lower(): entry for entry in folder.iterdir()}
    for name in _LABEL_TABLES:
        if name in entries:
            return read_table(entries[name], settings)
    for name in _PUBLIC_TABLES:
        if name in entries and (
            table := layouts.with_public_columns(read_table(entries[name], settings), folder)
        ):
            return table
    return None


def _from_table(
    table: Table, root: Path, settings: DataSettings, need_labels: bool, labels_folder: bool
) -> Dataset:
    """A table lists images or, if it `labels_folder`, perhaps DICOM ids; any other holds features."""
    roles = _roles(table, settings, need_labels)
    rows = list(range(len(table.row_numbers)))
    keys: dict[str, str] = {role: roles[role] for role in ("accession", "patient") if role in roles}
    if of_images := from_image_table(table, root, settings):
        dataset = of_images
    elif labels_folder and keys and (joined := join_dicom(table, keys, roles.get("label"), root)):
        dataset, rows = joined
    elif settings.label_table:
        raise UsageError(
            f"{table.path.name} names no image or DICOM id in {root}: "
            "give --image_column or --patient_column."
        )
    else:
        dataset = from_feature_table(table, settings, roles.values(), strict=need_labels)
    columns = dict(dataset.columns) | {
        role: dataset.columns[folded(header)]
        for role, header in roles.items()
        if folded(header) in dataset.columns
    }
    labels = columns.pop("label") if "label" in roles else None
    dataset = dataclasses.replace(dataset, labels=labels, columns=columns)
    return _settled(dataset, settings, need_labels, lambda row: table.where(rows[row]))


def _roles(table: Table, settings: DataSettings, need_labels: bool) -> dict[str, str]:
    """The header of the label and of each group that the table has."""
    roles = {}
    for role in ("label", *_GROUPS):
        chosen = {"label": settings.label_column, "patient": settings.patient_column}.get(role)
        candidates = table.candidates(role)
        if chosen and (need_labels or table.named(chosen)):
            roles[role] = table.required(chosen, f"{role}_column")
        elif candidates and not chosen:
            if role in ("label", "patient") and len(candidates) > 1 and compact(candidates[0]) != role:
                raise UsageError(
                    f"{table.path.name} has {listed(candidates)}: choose one with --{role}_column."
                )
            roles[role] = candidates[0]
    if need_labels and "label" not in roles:
        raise UsageError(
            f"{table.path.name} has no column 'label': "
            f"choose --label_column from {listed(list(table.columns), 20)}."
        )
    return roles


def _settled(
    dataset: Dataset, settings: DataSettings, need_labels: bool, where: Where | None = None
) -> Dataset:
    names = dataset.names
    dataset = settle_labels(dataset, settings, need_labels, where or names.__getitem__)
    dataset = _with_dicom_ids(layouts.with_tile_groups(dataset))
    groups = {
        name: tidy(dataset.columns[name].tolist()) for name in (*_GROUPS, "part") if name in dataset.columns
    }
    if gaps := groups.get("patient", []).count(""):
        dataset = dataset.noting(f"The patient is unknown for {gaps} of {len(dataset)}.")
    return dataclasses.replace(dataset, columns=dict(dataset.columns) | text_columns(groups))


def _with_dicom_ids(dataset: Dataset) -> Dataset:
    """DICOM's own ids fill the columns, and the gaps in columns, that a table doesn't."""
    if dataset.paths is None:
        return dataset
    found = [{} if _is_picture(path) else dicom.identifiers(path) for path in dataset.paths]
    columns = dict(dataset.columns)
    for name in dicom.ID_TAGS:
        if any(values := [ids.get(name, "") for ids in found]):
            columns[name] = (
                np.where(columns[name] == "", values, columns[name]) if name in columns else np.array(values)
            )
    return dataclasses.replace(dataset, columns=columns)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".jpg", ".jpeg")
