"""From image files to features: the stages that neither learn nor draw random numbers."""

import itertools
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
from boneax.data.images import Source
from boneax.devices import on_first
from boneax.imaging import gabor, stain
from boneax.imaging.measures import GROUPS
from boneax.imaging.median import median
from boneax.learners.familiarity import appearance
from boneax.settings.recipe import APPEARANCE, Recipe
from boneax.settings.stages import Gabor

COMPUTATION = 2
"""Raise this when a change to decoding, a filter or a feature changes the numbers, to retire cached ones."""
CPU_BATCH, GPU_PIXELS = 16, 256 * 224**2
"""What each device is handed at once."""

Image = UInt8[np.ndarray, "height width 3"]
Images = UInt8[np.ndarray, "batch height width 3"]
Measures = Mapping[str, Callable[[Images], np.ndarray]]
Features = dict[str, Float[np.ndarray, "rows columns"]]
"""By group. A table of features is the one group "table"."""


_stain = jax.jit(stain.normalise, static_argnums=0)


@partial(jax.jit, static_argnums=0)
def _gabor(config: Gabor, image: UInt8[Array, "height width 3"]) -> UInt8[Array, "height width 3"]:
    shape = {"angle": config.angle, "phase": config.phase, "sigma": config.sigma, "aspect": config.aspect}
    filters = gabor.bank(config.wavelengths, config.orientations, **shape)
    return jnp.round(gabor.enhance(filters, image, size=config.size, gain=config.gain)).astype(jnp.uint8)


def stages(recipe: Recipe, image: Image) -> dict[str, Image]:
    """An image, then each filter's. One at a time, so that any number of them share a compiled program."""
    found = {"original": image}
    if recipe.stain.method != "none":
        found[recipe.stain.method] = image = np.asarray(_stain(recipe.stain, image))
    if recipe.prepare == "gabor":
        found["gabor"] = np.asarray(_gabor(recipe.gabor, image))
    if recipe.prepare == "median":
        found["median"] = np.asarray(median(image, recipe.median.size))
    return found


def prepare(recipe: Recipe, images: Images) -> Images:
    return np.stack([list(stages(recipe, image).values())[-1] for image in images])


def prepared(recipe: Recipe, sources: Sequence[Source], size: int, batch_size: int) -> Iterator[Images]:
    """Batches of framed and filtered images."""
    return (prepare(recipe, images) for (images,) in batches(sources, [size], batch_size, **recipe.frame))


def measures(recipe: Recipe, backbones: Mapping[str, Backbone]) -> Measures:
    return {
        name: GROUPS[name].measure if name in GROUPS else backbones[name].features for name in recipe.groups
    } | {APPEARANCE: appearance}


def _stream(recipe: Recipe, measures: Measures, sources: Sequence[Source]) -> Iterator[Features]:
    sizes = sorted(set(map(recipe.size_for, measures)))
    filtered_sizes = {recipe.size_for(name) for name in measures if name != APPEARANCE}
    each = (
        CPU_BATCH if jax.default_backend() == "cpu" else 2 ** (GPU_PIXELS // sizes[-1] ** 2 // 2).bit_length()
    )
    with progress.task("Features", len(sources)) as advance:
        for batch in batches(sources, sizes, min(each, 256) * jax.device_count(), **recipe.frame):
            framed = dict(zip(sizes, batch, strict=True))
            filtered = {size: prepare(recipe, framed[size]) for size in filtered_sizes}
            yield {
                name: measure((framed if name == APPEARANCE else filtered)[recipe.size_for(name)])
                for name, measure in measures.items()
            }
            advance(len(batch[0]))


def extract(recipe: Recipe, measures: Measures, sources: Sequence[Source]) -> Features:
    parts = list(_stream(recipe, measures, sources))
    return {group: np.concatenate([part[group] for part in parts]) for group in measures}


def computation(recipe: Recipe, group: str, weights_fingerprint: str) -> str:
    """All that a group's features depend on, beside the pixels."""
    filters = [] if group == APPEARANCE else ["stain", recipe.prepare]
    pixels = [recipe.frame, recipe.size_for(group), [(name, recipe.settings_of(name)) for name in filters]]
    network = (
        [weights_fingerprint, recipe.network.depths, recipe.network.precision] if weights_fingerprint else []
    )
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
    known = on_first(lambda: {group: cache.get_many(key, digests) for group, key in computations.items()})
    groups = [group for group in known if len(known[group]) < len(set(digests))]
    needed = {
        digest: path
        for digest, path in zip(digests, paths, strict=True)
        if any(digest not in known[g] for g in groups)
    }
    if needed:
        order, every = iter(needed), measures(recipe, backbones)
        for part in _stream(recipe, {group: every[group] for group in groups}, list(needed.values())):
            these = list(itertools.islice(order, len(part[groups[0]])))
            for group, vectors in part.items():
                new = dict(zip(these, vectors, strict=True))
                on_first(partial(cache.put_many, computations[group], new))
                known[group] |= new
    return {group: np.stack([vectors[digest] for digest in digests]) for group, vectors in known.items()}


def names(recipe: Recipe, backbones: Mapping[str, Backbone]) -> list[str]:
    """Of all the features, in order. A backbone that is not at hand counts as one."""

    def of(group: str) -> Sequence[str]:
        width = backbones[group].width if group in backbones else 1
        return GROUPS[group].names if group in GROUPS else [f"{group}_{index}" for index in range(width)]

    return [name for group in recipe.groups for name in of(group)]
