"""Pixels for the page, as data: URLs. No file's own bytes or metadata are ever sent."""

from PIL import Image

from boneax.data import images
from boneax.report.rendering import photograph
from boneax.systems.explanation import SIDE

_LONGEST_SIDE = 1280
_THUMBNAIL_SIDE = 128


def original(image: Image.Image) -> str:
    """Finer than an explanation's pictures where the file allows, for a reader has to judge it."""
    return photograph(images.fitted(image, min(max(SIDE, *image.size), _LONGEST_SIDE)))


def thumbnail(source: images.Source) -> str:
    return photograph(images.fitted(images.opened(source), _THUMBNAIL_SIDE))
