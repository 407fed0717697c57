"""The fracture features, mutual information and the Gabor bank, beside the usual libraries."""

from functools import partial

import cv2
import jax
import numpy as np
from sklearn.feature_selection import mutual_info_classif

from benchmarks import fracture_script
from benchmarks.timing import Case
from boneax.imaging import gabor
from boneax.imaging.measures import GROUPS
from boneax.learners import mutual_information


def _images(count: int, side: int) -> np.ndarray:
    """Smooth blobs with grain, so that thresholds and edges have about a radiograph's work to do."""
    random = np.random.default_rng(0)
    blobs = [
        cv2.resize(random.uniform(20, 220, (6, 6)), (side, side), interpolation=cv2.INTER_CUBIC)
        for _ in range(count)
    ]
    grey = np.clip(np.array(blobs) + random.normal(0, 2, (count, side, side)), 0, 255).astype(np.uint8)
    return np.repeat(grey[..., None], 3, axis=3)


def fracture(side: int, count: int) -> Case:
    images, groups = _images(count, side), ("wavelet", "gradient", "edge", "component")
    contenders = {
        "boneax": lambda: np.hstack([GROUPS[group].measure(images) for group in groups]),
        "OpenCV, PyWavelets, NumPy": lambda: np.stack([fracture_script.features(image) for image in images]),
    }
    return Case("image", count, contenders, tolerance=1e-3)


def information(count: int, width: int) -> Case:
    random = np.random.default_rng(0)
    labels = random.integers(2, size=count)
    table = np.maximum(random.normal(0.2 * labels[:, None], 1, (count, width)), 0).astype(np.float32)
    contenders = {
        "boneax": partial(mutual_information.scores, jax.random.key(0), table, labels),
        "scikit-learn": partial(mutual_info_classif, table, labels, random_state=0),
    }
    return Case("table", 1, contenders)


def gabor_bank(side: int, count: int) -> Case:
    greys, kernels = _images(count, side)[..., 0].astype(np.float32), gabor.kernels(gabor.bank())
    parts = [(np.array(kernel.real), np.array(kernel.imag)) for kernel in kernels]
    respond = jax.jit(gabor.responses)

    def opencv() -> list:
        return [[[cv2.filter2D(grey, -1, part) for part in pair] for pair in parts] for grey in greys]

    return Case(
        "image",
        count,
        {
            "boneax": lambda: jax.block_until_ready([respond(kernels, grey) for grey in greys]),
            "OpenCV": opencv,
        },
    )


CASES = {
    "Fracture features at 256": partial(fracture, 256, 64),
    "Fracture features at 600": partial(fracture, 600, 16),
    "Mutual information, 1,000 × 4,096": partial(information, 1000, 4096),
    "Mutual information, 6,000 × 200": partial(information, 6000, 200),
    "Gabor bank of 8 at 448": partial(gabor_bank, 448, 8),
}
