"""A model of tiles on whole slides."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import Image

from boneax.data import Dataset
from boneax.data.pixels import UnreadableImage
from boneax.data.text import folded, listed
from boneax.errors import UsageError
from boneax.report import slides as report
from boneax.report.slides import Totals
from boneax.report.tables import Table
from boneax.run import summary
from boneax.settings.commands import Prediction
from boneax.slides import class_map, geojson, necrosis, reading, tiling
from boneax.slides.class_map import ClassMap
from boneax.slides.necrosis import Tumour
from boneax.systems.model import Model, Predictions


class SlideResults(NamedTuple):
    files: dict[str, bytes]
    """slides.csv, patients.csv, slides.html, and three files for each slide under slides/."""
    skipped: list[tuple[str, str]]
    """The name and the reason of each slide that can't be read or has no tile of tissue."""
    notes: list[str]
    table: Table
    """A row for each slide, then for each patient."""
    predictions: Predictions
    """For each slide not skipped, the mean over its tissue. It is unfamiliar if most of that is."""
    covered: Dataset
    """The slides of `predictions`."""


class _Tiles(NamedTuple):
    """What the model was trained on."""

    pixels: int
    microns: float


def predict(model: Model, dataset: Dataset, settings: Prediction) -> SlideResults:
    """Every row of `dataset` is a slide."""
    tiles, tumour = _training_tiles(model, settings), necrosis.tumour_classes(model.classes, settings.slides)
    paths, palette = dataset.paths or (), report.colours(model.classes, tumour)
    patients = dataset.columns.get("patient", np.full(len(dataset), "")).tolist()
    _require_a_grid(dataset, tiles, settings)

    files, totals, previews, maps, skipped = {}, [], [], {}, []
    stems = _stems(dataset.names)
    for row, (name, path) in enumerate(zip(dataset.names, paths, strict=True)):
        try:
            overview, found = _classify(model, path, tiles, settings)
        except UnreadableImage as error:
            skipped.append((name, error.reason))
            totals.append(Totals(name, patients[row], 0, 0, 0, np.zeros(len(model.classes)), error.reason))
            previews.append("")
            stems[row] = ""
            continue
        picture = report.class_map(overview, found, palette)
        files[f"{stems[row]}.map.png"] = report.png(picture)
        files[f"{stems[row]}.tiles.csv"] = report.tiles_csv(found, model.classes)
        files[f"{stems[row]}.geojson"] = geojson.for_qupath(found, model.classes, palette)
        previews.append(report.preview(picture))
        counts = len(found.places), int(found.unfamiliar.sum())
        totals.append(Totals(name, patients[row], *counts, found.unclassified, found.areas))
        if len(found.places):
            maps[row] = found
        else:
            skipped.append((name, _why_empty(found, settings)))

    pooled = report.by_patient(totals)
    maps_at = [stem and f"{stem}.map.png" for stem in stems]
    of_slides = {"slide": dataset.names, "patient": patients, "map": maps_at}
    of_patients = {"patient": [p.name for p in pooled], "slides": [patients.count(p.name) for p in pooled]}
    files["slides.csv"] = report.summary_csv(totals, of_slides, model.classes, tumour)
    files["patients.csv"] = report.summary_csv(pooled, of_patients, model.classes, tumour)
    shown = [
        [
            total if settings.report_images else total._replace(name=f"{kind} {n}")
            for n, total in enumerate(own, 1)
        ]
        for kind, own in (("Slide", totals), ("Patient", pooled))
    ]
    files["slides.html"] = report.page(
        metrics=summary.of_model(model),
        slides=report.table("Slide", shown[0], tumour),
        patients=report.table("Patient", shown[1], tumour),
        notes=_notes(model, tiles, tumour, *shown),
        previews=previews,
        legend=list(zip(model.classes, palette, strict=True)),
    )
    table = report.table("Slide", totals + [p._replace(name=f"Patient {p.name}") for p in pooled], tumour)
    notes = _notes(model, tiles, tumour, [total for total in totals if total.tiles], pooled)
    if "" in patients and len(patients) > 1:
        notes.append("To pool slides by patient, give each patient a folder, or list the slides in a table.")
    means = _means(list(maps.values()), len(model.classes))
    return SlideResults(files, skipped, notes, table, means, dataset.take(list(maps)))


def _training_tiles(model: Model, settings: Prediction) -> _Tiles:
    if model.columns:
        raise UsageError("The model was trained on a table of features, not on tiles: it can't take a slide.")
    pixels = settings.slides.tile_pixels or model.tile_pixels
    microns = settings.slides.tile_microns_per_pixel or model.microns_per_pixel
    if not microns:
        raise UsageError(
            "The model doesn't know the resolution of its training tiles: give --tile_microns_per_pixel "
            "(1 for 10×, 0.5 for 20×), or train with --microns_per_pixel."
        )
    if not pixels:
        raise UsageError("The model doesn't know the side of its training tiles: give --tile_pixels.")
    return _Tiles(pixels, pixels * microns)


def _require_a_grid(dataset: Dataset, tiles: _Tiles, settings: Prediction) -> None:
    """Stop at once if no slide can be cut and a flag would mend that."""
    complaint = ""
    for name, path in zip(dataset.names, dataset.paths or (), strict=True):
        try:
            with reading.opened(path) as slide:
                tiling.grid_of(slide, tiles.microns, settings.reading.microns_per_pixel)
                return
        except UnreadableImage as error:
            if isinstance(error, tiling.NoGrid):
                complaint = complaint or f"{name} has {error.reason}."
    if complaint:
        raise UsageError(complaint)


def _classify(
    model: Model, path: Path, tiles: _Tiles, settings: Prediction
) -> tuple[tiling.Overview, ClassMap]:
    def classifier(images: Sequence[Image.Image]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        probabilities, predicted, details = model.predict_images(images)
        return probabilities, predicted, details.get("unfamiliar", np.zeros(len(images), bool))

    with reading.opened(path) as slide:
        grid = tiling.grid_of(slide, tiles.microns, settings.reading.microns_per_pixel)
        overview = tiling.overview_of(slide, grid)
        return overview, class_map.classify(
            slide,
            grid,
            overview,
            classifier,
            classes=len(model.classes),
            tile_pixels=tiles.pixels,
            least_tissue=settings.slides.least_tissue,
        )


def _why_empty(found: ClassMap, settings: Prediction) -> str:
    if not found.unclassified:
        return "no tissue: nothing on it is stained as by H&E"
    return f"too little tissue: no tile has {settings.slides.least_tissue:.0%}; see --least_tissue"


def _stems(names: Sequence[str]) -> list[str]:
    """A path for each slide's files, apart from the others on any file system."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", PurePosixPath(name.replace("\\", "/")).stem)[-60:]
        candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        free = next(candidate for candidate in candidates if folded(candidate) not in stems)
        stems[folded(free)] = f"slides/{free}"
    return list(stems.values())


def _means(maps: Sequence[ClassMap], classes: int) -> Predictions:
    means = np.reshape([np.average(m.probabilities, axis=0, weights=m.tissue) for m in maps], (-1, classes))
    unfamiliar = np.array([np.average(m.unfamiliar, weights=m.tissue) > 0.5 for m in maps], bool)
    return Predictions(means, means.argmax(axis=1), {"unfamiliar": unfamiliar})


def _notes(
    model: Model, tiles: _Tiles, tumour: Tumour, slides: Sequence[Totals], patients: Sequence[Totals]
) -> list[str]:
    necrotic, viable = (listed([model.classes[number] for number in kind]) or "none" for kind in tumour)
    notes = [f"Tiles are {tiles.microns:g} µm a side. Necrotic: {necrotic}. Viable: {viable}."]
    without: dict[str, list[str]] = {}
    for slide in slides:
        if reason := slide.remark or necrosis.measure(slide.areas, tumour).reason:
            without.setdefault(reason, []).append(slide.name)
    notes += [f"No percentage for {listed(names)} ({reason})." for reason, names in without.items()]
    notes += [f"For {patient.name}, {patient.remark}." for patient in patients if patient.remark]
    if thin := [slide.name for slide in slides if slide.tiles and 9 * slide.unclassified > slide.areas.sum()]:
        notes.append(f"Over a tenth of the tissue of {listed(thin)} is unclassified: see --least_tissue.")
    if strange := [slide.name for slide in slides if 4 * slide.unfamiliar > slide.tiles]:
        notes.append(
            f"Over a quarter of the tiles of {listed(strange)} are unlike the training tiles, yet are "
            "counted: check the tissue, the stain and the resolution before trusting the result."
        )
    return notes
