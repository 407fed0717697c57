"""The public sets as they are downloaded: Osteosarcoma, MURA, FracAtlas and BTXRD."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from boneax.data.dataset import Dataset, text_columns
from boneax.data.files import list_files
from boneax.data.folders import SPLITS
from boneax.data.images import SUFFIXES
from boneax.data.tables import Table, text_rows
from boneax.data.text import folded, listed
from boneax.settings.data import DataSettings

OSTEOSARCOMA_MERGE = {"viable: non-viable": "Viable"}  # as the BOIC paper counts them
# TCIA gives the tiles as 1024 × 1024 at 10×, and Aperio's scanners make 20× half a micron a pixel.
_TILE_SIZE, _TILE_MICRONS_PER_PIXEL = (1024, 1024), 1.0
_TILE = re.compile(r"(?P<slide>(?P<patient>Case-(?:3|4|48)|P9)(?:-P5)?-[A-Z]\d+)-\d+-\d+")
_MURA_IMAGE = re.compile(
    r"(?:/(?P<split>train|valid))?/XR_(?P<part>[A-Z]+)/(?P<patient>patient\d+)"
    r"/(?P<study>study\d+)_(?P<label>positive|negative)/[^/]+$"
)


def _tile_key(name: str) -> str:
    """`Case 48 - P5 C13-1-2` of the tables and `Case-48-P5-C13-1-2.jpg` on disk are one tile."""
    stem = re.sub(r"\.[A-Za-z]+$", "", re.split(r"[/\\]", name)[-1])
    return re.sub(r"[\s_-]+", "-", stem)


def with_tile_groups(dataset: Dataset) -> Dataset:
    """Add patient and slide, if every name is that of an osteosarcoma tile."""
    tiles = list(itertools.takewhile(bool, (_TILE.fullmatch(_tile_key(name)) for name in dataset.names)))
    if len(tiles) < len(dataset):
        return dataset
    groups = {group: [tile[group] for tile in tiles if tile] for group in ("patient", "slide")}
    return dataclasses.replace(dataset, columns=text_columns(groups) | dict(dataset.columns))


def tile_resolution(dataset: Dataset) -> float | None:
    """Microns a pixel, if these are the osteosarcoma tiles at the size that they were published in."""
    if not dataset.paths or not all(_TILE.fullmatch(_tile_key(name)) for name in dataset.names):
        return None
    sizes = set()
    for path in dataset.paths:
        # The survey names the files that can't be read.
        with (
            contextlib.suppress(OSError, ValueError, Image.DecompressionBombError),
            Image.open(path) as image,
        ):
            sizes.add(image.size)
    return _TILE_MICRONS_PER_PIXEL if sizes == {_TILE_SIZE} else None


def osteosarcoma(root: Path, files: list[str], settings: DataSettings) -> Dataset | None:
    sheets = [name for name in files if PurePosixPath(name).name.lower() == "pathologistvalidation.csv"]
    if not sheets:
        return None
    images = [name for name in files if name.lower().endswith(SUFFIXES)]
    anywhere = {_tile_key(name): name for name in images}
    beside = {(PurePosixPath(name).parent, _tile_key(name)): name for name in images}
    names, labels, junk = [], [], []
    for sheet in sheets:
        folder = PurePosixPath(sheet).parent
        for _, (tile, *label) in text_rows(root / sheet, settings)[0]:
            key = _tile_key(tile)
            if key in anywhere or _TILE.fullmatch(key):
                names.append(beside.get((folder, key)) or anywhere.get(key) or str(folder / tile))
                labels.append(label[0] if label else "")
            else:
                junk.append(tile)
    notes = [f"Rows that name no tile were passed over: {listed(junk)}."] if junk else []
    if unlisted := sorted(set(images) - set(names)):
        notes.append(f"Tiles without a label were left out ({len(unlisted)}): {listed(unlisted, 3)}.")
    paths = tuple(root / name for name in names)
    return Dataset(tuple(names), paths, labels=np.array(labels, dtype=str), notes=tuple(notes))


def mura(root: Path, files: list[str], settings: DataSettings) -> Dataset | None:
    """The paths say everything. MURA's lists are read so that an image that is missing gets reported."""
    names, absolute = set(files), root.resolve().as_posix()
    if not any(_MURA_IMAGE.search(f"{absolute}/{name}") for name in files):
        return None
    for listing in map(PurePosixPath, files):
        if listing.name in ("train_image_paths.csv", "valid_image_paths.csv"):
            rows = text_rows(root / listing, settings)[0]
            names |= {str(listing.parent / cells[0].removeprefix("MURA-v1.1/")) for _, cells in rows}
    found = {name: match for name in sorted(names) if (match := _MURA_IMAGE.search(f"{absolute}/{name}"))}
    matches = found.values()
    columns = {
        "patient": [match["patient"] for match in matches],
        "study": [f"{match['patient']}_{match['part'].lower()}_{match['study']}" for match in matches],
        "part": [match["part"].lower() for match in matches],
        "split": [SPLITS.get(match["split"], "") for match in matches],
    }
    strays = [name for name in files if name not in found and name.lower().endswith(SUFFIXES)]
    return Dataset(
        tuple(found),
        tuple(root / name for name in found),
        labels=np.array([match["label"] for match in matches]),
        columns=text_columns(columns),
        notes=(f"Images outside MURA's studies were left out: {listed(strays)}.",) if strays else (),
    )


def with_public_columns(table: Table, root: Path) -> Table | None:
    """FracAtlas's or BTXRD's table, with the columns of an ordinary one added; None for any other table."""
    headers = set(table.columns)
    if headers & {"image", "label"} or not (root / "images").is_dir():
        return None
    if headers >= {"image_id", "fractured", "hardware"}:
        return _fracatlas(table, root)
    if headers >= {"image_id", "center", "age", "gender", "tumor", "benign", "malignant"}:
        return _btxrd(table, root)
    return None


def _fracatlas(table: Table, root: Path) -> Table:
    # Two images lie in both classes' folders, so the table decides.
    labels = [{"1": "Fractured", "0": "Non_fractured"}.get(cell, "") for cell in table.columns["fractured"]]
    present = set(list_files(root / "images"))
    images = []
    for name, label in zip(table.columns["image_id"], labels, strict=True):
        places = [f"{folder}/{name}" for folder in (label, "Fractured", "Non_fractured")]
        images.append("images/" + next((place for place in places if place in present), places[0]))
    return table.adding(
        image=images,
        label=labels,
        part=_ticked(table, ("hand", "leg", "hip", "shoulder")),
        view=_ticked(table, ("frontal", "lateral", "oblique")),
    )


def _btxrd(table: Table, root: Path) -> Table:
    by_stem = {PurePosixPath(name).stem: name for name in list_files(root / "images")}  # .jpeg or .jpg
    images = [f"images/{by_stem.get(PurePosixPath(name).stem, name)}" for name in table.columns["image_id"]]
    labels = [{"1": "tumor", "0": "normal"}.get(cell, "") for cell in table.columns["tumor"]]
    people = zip(*(table.columns[name] for name in ("center", "age", "gender", "tumor")), strict=True)
    patients = [f"p{number:04}" for number, (_, run) in enumerate(itertools.groupby(people), 1) for _ in run]
    parts = _ticked(table, ("upper limb", "lower limb", "pelvis"))
    return table.adding(
        "BTXRD has no patient ids: a run of rows with equal centre, age, sex and label counts as a patient.",
        image=images,
        label=labels,
        patient=patients,
        study=[f"{patient}_{part}" for patient, part in zip(patients, parts, strict=True)],
        part=parts,
        view=_ticked(table, ("frontal", "lateral", "oblique")),
        diagnosis=[
            kind or label for kind, label in zip(_ticked(table, ("benign", "malignant")), labels, strict=True)
        ],
    )


def _ticked(table: Table, headers: Sequence[str]) -> list[str]:
    """For each row, the name of the 0/1 column that holds its 1, or "mixed" if several do."""
    present = {
        folded(name).replace(" ", "_"): table.columns[name] for name in headers if name in table.columns
    }
    rows = range(len(table.row_numbers))
    ticks = ([name for name, cells in present.items() if cells[row] == "1"] for row in rows)
    return ["mixed" if len(names) > 1 else "".join(names) for names in ticks]
