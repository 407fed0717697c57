"""What whole slides give: maps, tables of tiles, slides and patients, and a page of them."""

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

from boneax.report import rendering
from boneax.report.spreadsheet import csv_bytes
from boneax.report.tables import Table
from boneax.slides import necrosis
from boneax.slides.class_map import ClassMap
from boneax.slides.necrosis import Tumour
from boneax.slides.tiling import Overview

Colour = tuple[int, int, int]
# Okabe and Ito's, which stay apart for the colour-blind.
_NECROTIC, _VIABLE = [(0, 114, 178), (86, 180, 233)], [(213, 94, 0), (230, 159, 0)]
_OTHERS = [(0, 158, 115), (240, 228, 66), (85, 85, 85), (204, 121, 167)]
_OPACITY = 0.55
_PREVIEW = (1000, 1000)


class Totals(NamedTuple):
    """Of a slide or a patient. Areas are in mm²."""

    name: str
    patient: str
    tiles: int
    unfamiliar: int
    unclassified: float
    areas: Float[np.ndarray, " classes"]
    remark: str = ""


def colours(classes: Sequence[str], tumour: Tumour) -> list[Colour]:
    chosen = dict(zip(tumour.necrotic, _NECROTIC, strict=False))
    chosen |= zip(tumour.viable, _VIABLE, strict=False)
    spare = itertools.cycle(
        [colour for colour in _OTHERS + _NECROTIC + _VIABLE if colour not in chosen.values()]
    )
    return [chosen.get(number) or next(spare) for number in range(len(classes))]


def class_map(overview: Overview, tiles: ClassMap, palette: Sequence[Colour]) -> Image.Image:
    """The tissue that was counted, in its class's colour. Unfamiliar tiles are crossed out."""
    (rows, columns), picture = tiles.grid.shape, overview.picture
    side, coarse = picture.width // columns, overview.is_tissue.shape[1] // columns
    paint = np.zeros((rows, columns, 4), np.uint8)
    paint[*tiles.places.T] = np.array([(*colour, round(255 * _OPACITY)) for colour in palette])[
        tiles.predicted
    ]
    paint = paint.repeat(coarse, axis=0).repeat(coarse, axis=1) * overview.is_tissue[..., None]
    layer = Image.fromarray(paint).resize(picture.size, Image.Resampling.NEAREST)
    picture = Image.composite(layer.convert("RGB"), picture, layer)
    pen, width = ImageDraw.Draw(picture), max(1, min(side // 16, 4))
    for top, left in (side * tiles.places[tiles.unfamiliar]).tolist():
        near, far = side // 4, side - 1 - side // 4
        pen.line((left + near, top + near, left + far, top + far), "black", width)
        pen.line((left + near, top + far, left + far, top + near), "black", width)
    across, down = (max(1, round(side * extent)) for extent in tiles.grid.extent)
    return picture.crop((0, 0, across, down))


def png(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "PNG", compress_level=3)
    return content.getvalue()


def preview(picture: Image.Image) -> str:
    small = picture.copy()
    small.thumbnail(_PREVIEW)
    return rendering.photograph(np.asarray(small))


def tiles_csv(tiles: ClassMap, classes: Sequence[str]) -> bytes:
    header = ["x", "y", "width", "height", "tissue_mm2", "predicted", *(f"p_{name}" for name in classes)]
    rows = (
        [
            *(left, top, right - left, bottom - top, f"{tiles.tissue[tile]:.6g}"),
            classes[tiles.predicted[tile]],
            *(f"{p:.6g}" for p in tiles.probabilities[tile]),
            int(tiles.unfamiliar[tile]),
        ]
        for tile, (left, top, right, bottom) in enumerate(tiles.outlines)
    )
    return csv_bytes([*header, "unfamiliar"], rows)


def by_patient(slides: Sequence[Totals]) -> list[Totals]:
    """Areas are pooled, so a slide counts by its tumour."""
    patients = []
    for patient in dict.fromkeys(slide.patient for slide in slides if slide.patient):
        own = [slide for slide in slides if slide.patient == patient]
        lacking = sum(bool(slide.remark) for slide in own)
        patients.append(
            Totals(
                patient,
                patient,
                sum(slide.tiles for slide in own),
                sum(slide.unfamiliar for slide in own),
                sum(slide.unclassified for slide in own),
                np.sum([slide.areas for slide in own], axis=0),
                f"{lacking} of {len(own)} slides could not be used" if lacking else "",
            )
        )
    return patients


def summary_csv(
    totals: Sequence[Totals], more: Mapping[str, Sequence[Any]], classes: Sequence[str], tumour: Tumour
) -> bytes:
    """`more` holds the first columns."""
    header = [*more, "necrosis_percent", "necrotic_mm2", "viable_mm2", *(f"mm2_{name}" for name in classes)]
    rows = []
    for total, *first in zip(totals, *more.values(), strict=True):
        found = necrosis.measure(total.areas, tumour)
        percent = "" if found.percent is None else f"{found.percent:.2f}"
        areas = (f"{area:.6g}" for area in (found.necrotic, found.viable, *total.areas, total.unclassified))
        rows.append([*first, percent, *areas, total.tiles, total.unfamiliar, total.remark or found.reason])
    return csv_bytes([*header, "unclassified_mm2", "tiles", "unfamiliar_tiles", "note"], rows)


def table(kind: str, totals: Sequence[Totals], tumour: Tumour) -> Table:
    rows = []
    for total in totals:
        found = necrosis.measure(total.areas, tumour)
        # Rounded down, so that 89.96% isn't shown as the 90% that marks a good response.
        percent = "–" if found.percent is None else f"{int(10 * found.percent + 1e-6) / 10:.1f}%"
        areas = (f"{area:.2f}" for area in (found.necrotic, found.viable))
        rows.append([total.name, percent, *areas, str(total.tiles), str(total.unfamiliar)])
    return Table([kind, "Necrosis", "Necrotic mm²", "Viable mm²", "Tiles", "Unfamiliar"], rows)


def page(**context: Any) -> bytes:
    return rendering.page("slides.html", **context)
