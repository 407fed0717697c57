"""A long bone in its soft tissue, as an X-ray would show two cylinders. Some have a gap across the shaft."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import UInt8

SIZE = 128
PATIENTS, VIEWS = 80, 2
LABELS = ("normal-synthetic", "fractured-synthetic")
ROWS = [
    (f"synthetic-patient-{patient + 1:02}", LABELS[patient % 2], view)
    for patient in range(PATIENTS)
    for view in range(VIEWS)
]
RECIPE = repr((SIZE, LABELS, PATIENTS, VIEWS, "faint to wide"))


def draw() -> Iterator[UInt8[np.ndarray, "size size"]]:
    random = np.random.default_rng(0)
    return (_radiograph(random, broken=label == LABELS[1]) for _, label, _ in ROWS)


def _thickness(across: np.ndarray, radius: np.ndarray | float) -> np.ndarray:
    """Of a cylinder, along a ray that passes this far from its axis."""
    return np.sqrt(np.maximum(radius**2 - across**2, 0))


def _radiograph(random: np.random.Generator, *, broken: bool) -> UInt8[np.ndarray, "size size"]:
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    tilt, shift, radius = random.normal(0, 0.15), random.normal(0, 0.08), random.uniform(0.17, 0.23)
    along, across = y * np.cos(tilt) + x * np.sin(tilt), x * np.cos(tilt) - y * np.sin(tilt) - shift
    flesh = _thickness(across, random.uniform(0.6, 0.75) - 0.08 * along)
    # Drawn for whole bones too, so that both classes take the same random numbers.
    level, slant, gap, depth = random.uniform([-0.55, -0.7, 0.025, 0.25], [0.55, 0.7, 0.05, 0.9])
    from_break = along - level - slant * across + 0.015 * np.sin(45 * across)
    across = across + broken * 0.05 * depth**2 * (from_break > 0)
    outer = radius * (1 + 0.7 * along**4)
    bone = _thickness(across, outer) - 0.7 * _thickness(across, 0.65 * outer)
    bone *= 1 - depth * broken * np.exp(-((from_break / gap) ** 2))
    absorbed = random.uniform(0.9, 1.1) * (0.45 * flesh + 7 * bone)
    return np.clip(15 + 270 * (1 - np.exp(-absorbed)) + random.normal(0, 2, x.shape), 0, 255).astype(np.uint8)
