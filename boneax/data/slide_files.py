"""Telling a whole slide from an ordinary image, and a slide's resolution from a file's default."""

from collections.abc import Mapping
from pathlib import Path

from PIL import Image

from boneax.data.pixels import MAX_PIXELS
from boneax.settings.slides import FINEST

SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".bif")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COARSEST_SCAN = 10.0  # microns a pixel; the 72 to 2400 dpi of screens and printers are all coarser
_LARGEST_TILE = 2048


def is_slide(path: str | Path) -> bool:
    """By a scanner's suffix, whatever the content, so that a damaged slide is reported as one.

    A TIFF is a slide if a scanner wrote it, or if it is tiled and too large to be read whole. A smaller one
    must be in colour, as a radiograph may be tiled too, and a pyramid or at a microscope's resolution.
    """
    path = Path(path)
    if path.suffix.lower() in SLIDE_SUFFIXES:
        return True
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) in _TIFF_SIGNATURES and _is_tiff_slide(path)
    except OSError:
        return False


def stated_resolution(properties: Mapping[str, str]) -> tuple[float, float] | None:
    """Microns a pixel across and down, from OpenSlide's properties."""
    across, down = (float(properties.get(f"openslide.mpp-{axis}", "nan")) for axis in "xy")
    return (across, down) if all(FINEST <= microns <= _COARSEST_SCAN for microns in (across, down)) else None


def _is_tiff_slide(path: Path) -> bool:
    import openslide

    if (vendor := openslide.OpenSlide.detect_format(path)) != "generic-tiff":
        return vendor is not None
    try:
        with openslide.OpenSlide(path) as slide:
            (width, height), levels = slide.dimensions, slide.level_count
            resolution = stated_resolution(slide.properties)
    except openslide.OpenSlideError:
        return False
    if width * height > MAX_PIXELS:
        return True
    with Image.open(path) as image:
        in_colour = len(image.getbands()) >= 3
    return in_colour and (levels > 1 or (resolution is not None and max(width, height) > _LARGEST_TILE))
