"""Telling a whole slide from an ordinary image."""

from pathlib import Path

from boneax.data.pixels import MAX_PIXELS

SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".bif", ".svslide", ".mrxs", ".vms", ".vmu")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_slide(path: str | Path) -> bool:
    """By a scanner's suffix, whatever the content, so that a damaged slide is reported as one.

    A TIFF is a slide if a scanner wrote it, or if it is tiled and either is a pyramid in colour or is too
    large to be read whole. A radiograph may be tiled too.
    """
    path = Path(path)
    if path.suffix.lower() in SLIDE_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return file.read(4) in _TIFF_SIGNATURES and _is_tiff_slide(path)
    except OSError:
        return False


def _is_tiff_slide(path: Path) -> bool:
    import openslide

    if (vendor := openslide.OpenSlide.detect_format(path)) != "generic-tiff":
        return vendor is not None
    try:
        with openslide.OpenSlide(path) as slide:
            width, height = slide.dimensions
            return width * height > MAX_PIXELS or slide.level_count > 1
    except openslide.OpenSlideError:
        return False
