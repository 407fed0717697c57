"""Folders whose names are the labels: a folder a class, perhaps inside train, val and test."""

from pathlib import Path

import numpy as np

from boneax.data.dataset import Dataset, text_columns
from boneax.data.images import looks_like_image
from boneax.data.slide_files import is_slide
from boneax.data.text import listed
from boneax.errors import UsageError

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val"}


def from_folders(root: Path, files: list[str], need_labels: bool) -> Dataset:
    """Every file in a class's folder counts, so that the survey names those that are not images."""
    images = [name for name in files if looks_like_image(root / name) or is_slide(root / name)]
    if not images:
        raise UsageError(f"There are no images in {root}: give a folder of JPEG, PNG, TIFF or DICOM files.")
    tops = {name.split("/")[0].lower() for name in images if "/" in name}
    depth = 1 if tops and tops <= SPLITS.keys() else 0

    def class_folder(name: str) -> tuple[str, ...]:
        folders = name.split("/")[:-1]
        return tuple(folders[: depth + 1]) if len(folders) > depth else ()

    classes = {class_folder(name) for name in images}
    if need_labels and () in classes:
        raise UsageError(
            f"{next(name for name in images if not class_folder(name))} in {root} has no label: put each "
            "image in its class's folder, add a labels.csv, or give --label_table."
        )
    names = [name for name in files if class_folder(name) in classes]
    notes = []
    if others := [name for name in files if class_folder(name) not in classes]:
        notes.append(f"Files outside the classes' folders were passed over: {listed(others)}.")
    columns = {}
    if depth:
        columns["split"] = [SPLITS.get(name.split("/")[0].lower(), "") for name in names]
    patients = {} if need_labels else _patients([name for name in images if is_slide(root / name)])
    if any(patients.values()):
        columns["patient"] = [patients.get(name, "") for name in names]
        found = sorted(set(patients.values()) - {""})
        notes.append(
            f"Each folder of slides counts as a patient ({listed(found)}); a table can say otherwise."
        )
    elif any(name.count("/") > depth + 1 for name in names):
        columns["folder"] = [
            name.split("/")[depth + 1] if name.count("/") > depth + 1 else "" for name in names
        ]
        notes.append("The classes have folders inside them: if each is a patient, give --group_by=folder.")
    return Dataset(
        tuple(names),
        tuple(root / name for name in names),
        labels=np.array(["" if name in patients else (class_folder(name) or ("",))[-1] for name in names]),
        columns=text_columns(columns),
        notes=tuple(notes),
    )


def _patients(slides: list[str]) -> dict[str, str]:
    """A slide's first folder, below any that merely wrap all the slides' folders."""
    folders = [name.split("/")[:-1] for name in slides]
    while all(len(path) > 1 for path in folders) and len({path[0] for path in folders}) == 1:
        folders = [path[1:] for path in folders]
    return {name: path[0] if path else "" for name, path in zip(slides, folders, strict=True)}
