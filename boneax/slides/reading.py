"""Any part of a slide at any scale, in bounded memory."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from boneax import progress
from boneax.data.batching import THREADS, map_ahead
from boneax.data.pixels import UnreadableImage
from boneax.data.slide_files import stated_resolution

PIECE = 2048  # The side of the most that is decoded at once.
_SLACK = 1.05  # A level that is coarser than asked by less than this will do: 4.0 for 3.97, say.

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the pixels of level 0, from the corner of the scanned area."""


class _Piece(NamedTuple):
    corner: tuple[int, int]
    level: int
    box: Box
    size: tuple[int, int]


class Slide:
    def __init__(self, file: Any) -> None:
        self._file = file
        bounds = {"x": 0, "y": 0, "width": file.dimensions[0], "height": file.dimensions[1]}
        x, y, width, height = (
            int(file.properties.get(f"openslide.bounds-{k}", v)) for k, v in bounds.items()
        )
        self._corner, self.size = (x, y), (width, height)
        self.microns_per_pixel = stated_resolution(file.properties)

    def read(self, box: Box, size: tuple[int, int]) -> Image.Image:
        """`box` as an RGB image of `size`. What wasn't scanned is white."""
        image = Image.new("RGB", size, "white")
        for piece in self._pieces(box, size):
            image.paste(self._read_piece(piece), piece.corner)
        return image

    def read_large(self, box: Box, size: tuple[int, int], description: str) -> Image.Image:
        """`read` on threads, showing progress: a slide of one level must be decoded whole."""
        image, pieces = Image.new("RGB", size, "white"), self._pieces(box, size)
        parts = map_ahead(self._read_piece, pieces, min(THREADS, 8))
        with closing(parts), progress.task(description, len(pieces)) as advance:
            for piece, part in zip(pieces, parts, strict=True):
                image.paste(part, piece.corner)
                advance(1)
        return image

    def _pieces(self, box: Box, size: tuple[int, int]) -> list[_Piece]:
        """Each piece that lies on the slide."""
        left, top, right, bottom = box
        across, down = (right - left) / size[0], (bottom - top) / size[1]
        level = self._file.get_best_level_for_downsample(_SLACK * min(across, down))
        step = max(1, int(PIECE * self._file.level_downsamples[level] / max(across, down)))
        columns, rows = (list(itertools.pairwise([*range(0, side, step), side])) for side in size)
        return [
            _Piece(
                (x0, y0),
                level,
                (left + x0 * across, top + y0 * down, left + x1 * across, top + y1 * down),
                (x1 - x0, y1 - y0),
            )
            for (y0, y1), (x0, x1) in itertools.product(rows, columns)
            if left + x0 * across < self.size[0] and top + y0 * down < self.size[1]
        ]

    def _read_piece(self, piece: _Piece) -> Image.Image:
        _, level, box, size = piece
        scale = self._file.level_downsamples[level]
        edges = (np.reshape(box, (2, 2)) + self._corner) / scale
        first = np.floor(edges[0])  # OpenSlide blurs a region that starts within a pixel of its level.
        width, height = (math.ceil(side) for side in edges[1] - first)
        region = self._file.read_region([round(x) for x in first * scale], level, (width, height))
        if region.getchannel("A").getextrema()[0] < 255:
            region = Image.alpha_composite(Image.new("RGBA", region.size, "white"), region)
        inner = tuple((edges - first).ravel().tolist())
        return region.convert("RGB").resize(size, Image.Resampling.BICUBIC, inner, reducing_gap=1.0)


@contextmanager
def opened(path: Path) -> Iterator[Slide]:
    """Raises `UnreadableImage`, also for damage that only shows while reading."""
    import openslide

    try:
        if not path.is_file():
            raise UnreadableImage("missing: there is no such file", path)
        with path.open("rb") as file:
            if not file.read(1):
                raise UnreadableImage("empty: the file has no bytes", path)
        with openslide.OpenSlide(path) as file:
            yield Slide(file)
    except OSError as error:
        raise UnreadableImage(f"unreadable: {error.strerror or error}", path) from error
    except openslide.OpenSlideUnsupportedFormatError as error:
        raise UnreadableImage("damaged: truncated, or not a slide that OpenSlide knows", path) from error
    except openslide.OpenSlideError as error:
        raise UnreadableImage(f"damaged: {error}", path) from error
