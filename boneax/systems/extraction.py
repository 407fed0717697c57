"""From image files to features: the stages that neither learn nor draw random numbers."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from boneax import progress
from boneax.backbones import Backbone
from boneax.data.batching import batches
from boneax.data.cache import FeatureCache
from boneax.imaging import gabor
from boneax.imaging.measures import GROUPS
from boneax.imaging.median import median
from boneax.settings.recipe import Recipe
from boneax.settings.stages import Gabor

COMPUTATION = 1
"""Raise this when a change to decoding, a filter or a feature changes the numbers, to retire cached ones."""
BATCH = 16

Images = UInt8[np.ndarray, "batch height width 3"]
Measures = Mapping[str, Callable[[Images], np.ndarray]]
Features = dict[str, Float[np.ndarray, "rows columns"]]
"""By group. A table of features is the one group "table"."""


@partial(jax.jit, static_argnums=0)
def _gabor(config: Gabor, image: UInt8[Array, "height width 3"]) -> UInt8[Array, "height width 3"]:
    shape = {"angle": config.angle, "phase": config.phase, "sigma": config.sigma, "aspect": config.aspect}
    filters = gabor.bank(config.wavelengths, config.orientations, **shape)
    return jnp.round(gabor.enhance(filters, image, size=config.size, gain=config.gain)).astype(jnp.uint8)


def prepare(recipe: Recipe, images: Images) -> Images:
    """One image at a time, so that any number of them share one compiled filter."""
    if recipe.prepare == "gabor":
        return np.stack([_gabor(recipe.gabor, image) for image in images])
    if recipe.prepare == "median":
        return np.stack([median(image, recipe.median.size) for image in images])
    return images


def prepared(
    recipe: Recipe, paths: Sequence[Path], sizes: Sequence[int], batch_size: int
) -> Iterator[list[Images]]:
    """Batches of framed and filtered images, an array for each size."""
    for batch in batches(paths, sizes, batch_size, trim=recipe.trim, pad=recipe.framing == "pad"):
        yield [prepare(recipe, images) for images in batch]


def measures(recipe: Recipe, backbones: Mapping[str, Backbone]) -> Measures:
    return {
        name: GROUPS[name].measure if name in GROUPS else backbones[name].features for name in recipe.groups
    }


def _stream(recipe: Recipe, measures: Measures, paths: Sequence[Path]) -> Iterator[Features]:
    sizes = sorted(set(map(recipe.size_for, measures)))
    with progress.task("Features", len(paths)) as advance:
        for batch in prepared(recipe, paths, sizes, BATCH):
            yield {
                name: measure(batch[sizes.index(recipe.size_for(name))]) for name, measure in measures.items()
            }
            advance(len(batch[0]))


def extract(recipe: Recipe, measures: Measures, paths: Sequence[Path]) -> Features:
    parts = list(_stream(recipe, measures, paths))
    return {group: np.concatenate([part[group] for part in parts]) for group in measures}


def computation(recipe: Recipe, group: str, weights_fingerprint: str) -> str:
    """All that a group's features depend on, beside the pixels."""
    pixels = [
        recipe.trim,
        recipe.framing,
        recipe.size_for(group),
        recipe.prepare,
        recipe.settings_of(recipe.prepare),
    ]
    network = [] if group in GROUPS else [weights_fingerprint, recipe.network.depths]
    return json.dumps([COMPUTATION, jax.default_backend(), group, pixels, network])


def extract_cached(
    recipe: Recipe,
    backbones: Mapping[str, Backbone],
    computations: dict[str, str],
    paths: Sequence[Path],
    digests: Sequence[str],
) -> Features:
    """`extract` for the groups in `computations`, skipping the images whose features are on disk."""
    cache = FeatureCache()
    known = {group: cache.get_many(key, digests) for group, key in computations.items()}
    groups = [group for group in known if len(known[group]) < len(set(digests))]
    needed = {
        digest: path
        for digest, path in zip(digests, paths, strict=True)
        if any(digest not in known[g] for g in groups)
    }
    if needed:
        order, every = list(needed), measures(recipe, backbones)
        for index, part in enumerate(
            _stream(recipe, {group: every[group] for group in groups}, list(needed.values()))
        ):
            for group, vectors in part.items():
                new = dict(zip(order[index * BATCH : (index + 1) * BATCH], vectors, strict=True))
                cache.put_many(computations[group], new)
                known[group] |= new
    return {group: np.stack([vectors[digest] for digest in digests]) for group, vectors in known.items()}


def names(recipe: Recipe, backbones: Mapping[str, Backbone]) -> list[str]:
    """Of all the features, in order. A backbone that is not at hand counts as one."""

    def of(group: str) -> Sequence[str]:
        width = backbones[group].width if group in backbones else 1
        return GROUPS[group].names if group in GROUPS else [f"{group}_{index}" for index in range(width)]

    return [name for group in recipe.groups for name in of(group)]


def pictures(recipe: Recipe, path: Path) -> dict[str, UInt8[np.ndarray, "height width *channels"]]:
    """An image as each stage leaves it."""
    size = min(map(recipe.size_for, recipe.groups))
    (((original,),),) = prepared(recipe.with_flags(prepare="none"), [path], [size], 1)
    filtered = prepare(recipe, original[None])[0]
    measured = {group: GROUPS[group].picture(filtered) for group in recipe.groups if group in GROUPS}
    return (
        {"original": original} | ({} if recipe.prepare == "none" else {recipe.prepare: filtered}) | measured
    )
