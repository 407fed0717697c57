"""Labelled image files: a seeded subset of a set under BONEAX_DATA or, if that is unset, generated ones."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from boneax import data


class Kind(NamedTuple):
    """A set's folder under BONEAX_DATA, and the generated images that stand in for it."""

    folder: str
    classes: tuple[str, ...]
    shape: tuple[int, int]
    suffix: str


TILES = Kind("osteosarcoma", ("non-tumor", "non-viable", "viable"), (1024, 1024), ".jpg")
TUMOURS = Kind("btxrd", ("normal", "tumor"), (256, 256), ".png")
LEGS = Kind("fracatlas_leg", ("normal", "fractured"), (454, 373), ".jpg")
FOR_SYSTEM = {"boic": TILES, "dtbv": TUMOURS, "fracture": LEGS, "hrd": TUMOURS}


def radiograph(random: np.random.Generator, height: int, width: int, blobs: int = 6) -> np.ndarray:
    """Smooth blobs with grain, so that thresholds and edges have about a radiograph's work to do."""
    smooth = cv2.resize(
        random.uniform(20, 220, (blobs, blobs)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    return np.clip(smooth + random.normal(0, 2, smooth.shape), 0, 255).astype(np.uint8)


def _real(folder: Path, count: int) -> list[list]:
    """Each class in proportion. A set that is smaller than `count` is taken whole."""
    dataset, random = data.load(folder), np.random.default_rng(0)
    labels, places = np.asarray(dataset.labels), np.empty(len(dataset))
    for name in np.unique(labels):
        size = np.sum(labels == name)
        places[labels == name] = random.permutation(size) / size
    patients = [dataset.columns["patient"]] if "patient" in dataset.columns else []
    rows = list(zip(dataset.paths or (), labels, *patients, strict=True))
    return [list(rows[row]) for row in np.sort(np.argsort(places, kind="stable")[:count])]


def _generated(kind: Kind, folder: Path, count: int) -> Iterator[list]:
    """The classes differ in the size of their blobs, and overlap."""
    random = np.random.default_rng(0)
    for number in range(count):
        label, file = number // 2 % len(kind.classes), folder / f"{number}{kind.suffix}"
        grey = radiograph(random, *kind.shape, blobs=4 + 4 * label + int(random.integers(6)))
        cv2.imwrite(str(file), np.dstack([grey, grey // 2, grey]) if kind == TILES else grey)
        yield [file, kind.classes[label], f"p{number // 2}"]


def table(kind: Kind, count: int, work: Path, *, generated: bool = False) -> Path:
    """A table of `image`, `label` and, where known, `patient`."""
    real = "" if generated else os.environ.get("BONEAX_DATA")
    folder = work / "data" / f"{'real' if real else 'generated'}-{kind.folder}-{count}"
    if not (file := folder / "labels.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = (
            _real(Path(real, kind.folder).resolve(), count) if real else list(_generated(kind, folder, count))
        )
        with file.open("w", newline="") as text:
            csv.writer(text).writerows([["image", "label", "patient"][: len(rows[0])], *rows])
    return file


def described(file: Path) -> str:
    source, name, _ = file.parent.name.split("-")
    count = len(file.read_text().splitlines()) - 1
    return f"{count} images of {name}" if source == "real" else f"{count} generated images"
