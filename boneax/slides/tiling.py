"""The grid of tiles over a slide, and how much of each is tissue."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image

from boneax.data.pixels import UnreadableImage
from boneax.slides import tissue
from boneax.slides.reading import Box, Slide

MAX_TILES = 250_000
MAX_PIXELS = 10**11
_OVERVIEW_SIDE = 2048
_TISSUE_SIDE = 32  # Tissue is sought at no more pixels a tile than this, so gaps between cells count as it.


class NoGrid(UnreadableImage):
    """The slide is sound, and a flag may mend this."""


class Grid(NamedTuple):
    """Tiles are square in microns. The last row and column may reach past the slide's edge."""

    slide_size: tuple[int, int]
    microns_per_pixel: tuple[float, float]
    tile_microns: float

    @property
    def step(self) -> tuple[float, float]:
        return self.tile_microns / self.microns_per_pixel[0], self.tile_microns / self.microns_per_pixel[1]

    @property
    def extent(self) -> tuple[float, float]:
        """The slide's width and height in tiles."""
        return self.slide_size[0] / self.step[0], self.slide_size[1] / self.step[1]

    @property
    def shape(self) -> tuple[int, int]:
        columns, rows = (max(1, math.ceil(side - 1e-6)) for side in self.extent)
        return rows, columns

    def box(self, row: int, column: int) -> Box:
        across, down = self.step
        return column * across, row * down, (column + 1) * across, (row + 1) * down

    def outline(self, row: int, column: int) -> tuple[int, int, int, int]:
        """`box` in whole pixels, cut to the slide. Neighbours share their edges."""
        left, top, right, bottom = map(round, self.box(row, column))
        return left, top, min(right, self.slide_size[0]), min(bottom, self.slide_size[1])


class Overview(NamedTuple):
    picture: Image.Image
    """The whole grid, with a whole number of pixels to a tile."""
    is_tissue: Bool[np.ndarray, "_height _width"]
    shares: Float[np.ndarray, "rows columns"]
    """Of each tile's whole square, the share that is tissue."""


def grid_of(slide: Slide, tile_microns: float, microns_per_pixel: float | None) -> Grid:
    resolution = (microns_per_pixel, microns_per_pixel) if microns_per_pixel else slide.microns_per_pixel
    if resolution is None:
        raise NoGrid("no resolution: give --microns_per_pixel, about 0.5 for a 20× scan and 0.25 for 40×")
    grid = Grid(slide.size, resolution, tile_microns)
    if math.prod(slide.size) > MAX_PIXELS:
        raise UnreadableImage(f"too large: over {MAX_PIXELS:,} pixels")
    if (count := math.prod(grid.shape)) > MAX_TILES:
        raise NoGrid(
            f"too many tiles: {count:,} of {tile_microns:g} µm, and the limit is {MAX_TILES:,}; "
            "check --microns_per_pixel and --tile_microns_per_pixel"
        )
    return grid


def overview_of(slide: Slide, grid: Grid) -> Overview:
    rows, columns = grid.shape
    side = 2 ** int(math.log2(max(4, min(_OVERVIEW_SIDE / max(rows, columns), *grid.step))))
    whole = (0, 0, *grid.box(rows - 1, columns - 1)[2:])
    picture = slide.read_large(whole, (side * columns, side * rows), "Finding tissue")
    coarse = min(side, _TISSUE_SIDE)
    is_tissue = tissue.find(np.asarray(picture.reduce(side // coarse)))
    return Overview(picture, is_tissue, is_tissue.reshape(rows, coarse, columns, coarse).mean(axis=(1, 3)))
