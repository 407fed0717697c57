"""A slide's tiles, streamed through a classifier."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image

from boneax import progress
from boneax.data.batching import map_ahead
from boneax.slides.reading import Slide
from boneax.slides.tiling import Grid, Overview

BATCH_PIXELS = 2**25  # 32 tiles of 1024 × 1024 are classified while as many are read.
_MOST_IN_BATCH = 512

Classifier = Callable[[Sequence[Image.Image]], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Tiles → their probabilities, their classes, and whether each is unfamiliar."""


class ClassMap(NamedTuple):
    grid: Grid
    places: Int[np.ndarray, "tiles 2"]
    """Row and column."""
    tissue: Float[np.ndarray, " tiles"]
    """In mm²."""
    probabilities: Float[np.ndarray, "tiles classes"]
    predicted: Int[np.ndarray, " tiles"]
    unfamiliar: Bool[np.ndarray, " tiles"]
    unclassified: float
    """The mm² of tissue in tiles that have too little."""

    @property
    def areas(self) -> Float[np.ndarray, " classes"]:
        return np.bincount(self.predicted, self.tissue, self.probabilities.shape[1])

    @property
    def outlines(self) -> list[tuple[int, int, int, int]]:
        return [self.grid.outline(*place) for place in self.places.tolist()]


def classify(
    slide: Slide,
    grid: Grid,
    overview: Overview,
    classifier: Classifier,
    *,
    classes: int,
    tile_pixels: int,
    least_tissue: float,
) -> ClassMap:
    is_chosen = overview.shares >= least_tissue
    places, areas = np.argwhere(is_chosen), overview.shares * (grid.tile_microns / 1000) ** 2
    size, count = (tile_pixels, tile_pixels), min(max(1, BATCH_PIXELS // tile_pixels**2), _MOST_IN_BATCH)
    tiles = map_ahead(lambda place: slide.read(grid.box(*place), size), places.tolist(), count)
    answers = [(np.empty((0, classes)), np.empty(0, int), np.empty(0, bool))]
    with closing(tiles), progress.task("Classifying tiles", len(places)) as advance:
        while batch := list(itertools.islice(tiles, count)):
            answers.append(classifier(batch))
            advance(len(batch))
            batch.clear()
    probabilities, predicted, unfamiliar = map(np.concatenate, zip(*answers, strict=True))
    return ClassMap(
        grid, places, areas[is_chosen], probabilities, predicted, unfamiliar, float(areas[~is_chosen].sum())
    )
