"""The cases that `python -m benchmarks.gpu` runs. They work on any back end."""

from functools import partial

from benchmarks import features, herd, networks, samples, training
from benchmarks.timing import Case, Cases, Contender, Options
from boneax import data
from boneax.settings.recipe import Recipe
from boneax.systems import extraction


def pipeline(options: Options, name: str, side: int, count: int) -> Case:
    """From memory the device waits for no decoder, so the ratio tells how busy the files keep it."""
    backbone, recipe = networks.load(name, options), Recipe().with_flags(backbone=(name,), image_size=side)
    distinct = (
        data.load(samples.table(samples.LEGS, min(count, 256), options.work, generated=True)).paths or ()
    )
    paths = list(distinct) * (count // len(distinct))
    (decoded,) = extraction.prepared(recipe, paths, side, len(paths))
    from_files = Contender(lambda: extraction.extract(recipe, {name: backbone.features}, paths)[name])
    from_memory = Contender(partial(backbone.features, decoded))
    contenders = {"boneax, from JPEG files": lambda: from_files, "the same from memory": lambda: from_memory}
    return Case("image", len(paths), contenders, 1e-3, operations=networks.operations(backbone, side))


def cases(options: Options) -> Cases:
    tiny = options.tiny
    herds, sizes, generations = ((25, 320), (150, 5, 11), 2) if tiny else ((100, 4096), (800, 8, 32), 50)
    side, count, batch = (64, 8, 8) if tiny else (224, 1024, 64)
    first, second = ("efficientnet_b0",) * 2 if tiny else ("resnet50", "efficientnet_b0")
    peers = {
        "herd": (herd.PYTORCH, herd.EVOSAX, herd.MEALPY),
        "network": (features.STOCK, features.CHANNELS_LAST, features.COMPILED),
    }
    found: Cases = {
        f"Herd, {herd.title(size, *sizes)}": partial(
            herd.fixed_consequents, size, *sizes, generations, peers["herd"]
        )
        for size in herds
    }
    for name in (first, second):
        case = partial(features.features, options, name, side, count, peers=peers["network"], batch=batch)
        found[f"Features, {name} at {side}"] = case
    return found | {
        f"Input pipeline, {first} at {side}": partial(pipeline, options, first, side, 4 * count),
        f"Training in bfloat16, {first} at {side}, batches of {batch}": partial(
            training.steps, options, first, side, batch, count=2 if tiny else 10, reduced=True
        ),
    }
