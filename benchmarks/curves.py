"""Time against the size of the herd, and against the number of images in a call."""

from dataclasses import replace
from functools import partial

from benchmarks import features, herd
from benchmarks.timing import Case, Cases, Options

BACKBONE = "efficientnet_b0"


def _by_herd(elephants: int, sizes: tuple[int, int, int]) -> Case:
    case = herd.fixed_consequents(elephants, *sizes, generations=3)
    return replace(
        case, curve=("A generation on {} rows, {} rules, {} inputs".format(*sizes), "elephants", elephants)
    )


def _by_batch(options: Options, side: int, batch: int) -> Case:
    case = features.features(options, BACKBONE, side, batch, batch=batch)
    return replace(case, curve=(f"{BACKBONE} features at {side}", "images in a call", batch))


def cases(options: Options) -> Cases:
    herds, sizes = ((25, 50), (150, 5, 11)) if options.tiny else ((25, 100, 400, 1600), (800, 8, 32))
    batches, side = ((1, 2), 64) if options.tiny else ((1, 4, 16, 64), 224)
    by_herd: Cases = {f"Herd of {size}": partial(_by_herd, size, sizes) for size in herds}
    return by_herd | {f"Batch of {size}": partial(_by_batch, options, side, size) for size in batches}
