"""Pixels for the page, as data: URLs. No file's own bytes or metadata are ever sent."""

import numpy as np
from PIL import Image

from boneax.data import images
from boneax.report.rendering import photograph

_SIDE = 1280
_THUMBNAIL_SIDE = 128


def shown(picture: np.ndarray | Image.Image, side: int = _SIDE) -> str:
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    if max(image.size) > side:
        size = [max(1, length * side // max(image.size)) for length in image.size]
        image = image.resize((size[0], size[1]), Image.Resampling.BILINEAR, reducing_gap=1.0)
    return photograph(np.asarray(image))


def thumbnail(source: images.Source) -> str:
    return shown(images.opened(source), _THUMBNAIL_SIDE)
