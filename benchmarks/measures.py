"""The fracture features, mutual information and the Gabor bank, beside the usual libraries."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from sklearn.feature_selection import mutual_info_classif

from benchmarks.samples import radiograph
from benchmarks.scripts import gabor as opencv_gabor
from benchmarks.timing import Case, Cases, Contender, Options
from boneax.imaging import gabor
from boneax.imaging.measures import GROUPS
from boneax.learners import mutual_information
from boneax.settings.recipe import Recipe
from boneax.systems import extraction


def _images(count: int, side: int) -> np.ndarray:
    random = np.random.default_rng(0)
    return np.stack([radiograph(random, side, side) for _ in range(count)])[..., None].repeat(3, axis=3)


def fracture(side: int, count: int) -> Case:
    images, groups = _images(count, side), ("wavelet", "gradient", "edge", "component")

    def script() -> Contender:
        from benchmarks import fracture_script

        return Contender(lambda: np.stack([fracture_script.features(image) for image in images]))

    ours = Contender(lambda: np.hstack([GROUPS[group].measure(images) for group in groups]))
    return Case("image", count, {"boneax": lambda: ours, "OpenCV, PyWavelets, NumPy": script}, 1e-3)


def information(count: int, width: int) -> Case:
    """Timed on ReLU features. Each side breaks their ties at random, so they are compared on untied ones."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=count)
    untied = random.normal(labels[:, None], 1, (count, width)).astype(np.float32)
    table = np.maximum(untied - 0.8 * labels[:, None], 0).astype(np.float32)

    def contender(score: Callable) -> Contender:
        return Contender(partial(score, table, labels), lambda _: score(untied[:, :16], labels))

    contenders = {
        "boneax": partial(contender, partial(mutual_information.scores, jax.random.key(0))),
        "scikit-learn": partial(contender, partial(mutual_info_classif, random_state=0)),
    }
    return Case("table", 1, contenders, 1e-2)


def gabor_bank(side: int, count: int) -> Case:
    greys = _images(count, side)[..., 0].astype(np.float32)
    respond, bank = partial(jax.jit(gabor.responses), gabor.kernels(gabor.bank())), opencv_gabor.kernels()
    ours = Contender(
        lambda: jax.block_until_ready([respond(grey) for grey in greys]),
        lambda found: [np.real(found[-1]), np.imag(found[-1])],
    )
    theirs = Contender(
        lambda: [opencv_gabor.responses(bank, grey) for grey in greys], lambda found: found[-1]
    )
    return Case("image", count, {"boneax": lambda: ours, "OpenCV": lambda: theirs}, 1e-4)


def gabor_stage(side: int, count: int) -> Case:
    """As a run has it: uint8 colour images in and out. Rounding may differ by one level."""
    images, bank = _images(count, side), opencv_gabor.kernels()
    images[..., 1] //= 2
    ours = Contender(partial(extraction.prepare, Recipe(prepare="gabor"), images))
    theirs = Contender(lambda: np.stack([opencv_gabor.enhance(bank, image) for image in images]))
    return Case("image", count, {"boneax": lambda: ours, "OpenCV": lambda: theirs}, 1.5 / images.max())


def cases(options: Options) -> Cases:
    filtered = [(224, 32), (333, 16), (448, 16), (1024, 4)]
    return {
        name.format(*size): partial(case, *size)
        for name, case, sizes in (
            ("Fracture features at {}", fracture, [(256, 64), (600, 16)]),
            ("Mutual information, {:,} × {:,}", information, [(1000, 4096), (6000, 200)]),
            ("Gabor bank of 8 at {}", gabor_bank, filtered),
            ("Gabor stage, uint8 in and out, at {}", gabor_stage, filtered),
        )
        for size in ([(96, 16)] if options.tiny else sizes)
    }
