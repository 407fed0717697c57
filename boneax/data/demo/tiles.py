"""Tiles in the colours of H&E: nuclei on fibres."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

SIZE = 64
PATIENTS = 12
TILES_PER_CLASS_AND_PATIENT = 5

# Optical densities in red, green and blue (Ruifrok and Johnston 2001).
_HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
_EOSIN = np.array([0.07, 0.99, 0.11])


class _Tissue(NamedTuple):
    nuclei: float
    nucleus_radius: float
    elongation: float  # of nuclei and fibres alike
    eosin: float


_TISSUES = {
    "synthetic-necrotic": _Tissue(nuclei=16, nucleus_radius=1.3, elongation=1.1, eosin=0.40),
    "synthetic-non-tumor": _Tissue(nuclei=10, nucleus_radius=1.9, elongation=1.9, eosin=0.52),
    "synthetic-viable": _Tissue(nuclei=26, nucleus_radius=2.5, elongation=1.2, eosin=0.38),
}
ROWS = [
    (f"synthetic-patient-{patient + 1:02}", label, number)
    for patient in range(PATIENTS)
    for label in _TISSUES
    for number in range(TILES_PER_CLASS_AND_PATIENT)
]
RECIPE = repr((SIZE, _TISSUES))


def draw() -> Iterator[UInt8[np.ndarray, "size size 3"]]:
    random = np.random.default_rng(0)
    staining = {patient: random.lognormal(0, 0.12, 2) for patient in sorted({row[0] for row in ROWS})}
    return (_tile(random, _TISSUES[label], staining[patient]) for patient, label, _ in ROWS)


def _tile(
    random: np.random.Generator, typical: _Tissue, staining: Float[np.ndarray, "2"]
) -> UInt8[np.ndarray, "size size 3"]:
    # Each tile strays from its class's typical tissue, so that the classes overlap a little.
    tissue = _Tissue(*np.array(typical) * random.lognormal(0, [0.3, 0.13, 0.13, 0.15]))
    angle = random.uniform(0, np.pi)
    haematoxylin = staining[0] * (0.08 + 1.3 * _nuclei(random, tissue, angle))
    eosin = staining[1] * tissue.eosin * np.clip(1 + 0.4 * _fibres(random, tissue, angle), 0, None)
    density = np.multiply.outer(haematoxylin, _HAEMATOXYLIN) + np.multiply.outer(eosin, _EOSIN)
    return np.clip(245 * np.exp(-density) + random.normal(0, 3, density.shape), 0, 255).astype(np.uint8)


def _squared_distance(y: np.ndarray, x: np.ndarray, angle: float, elongation: float) -> np.ndarray:
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return (along / elongation) ** 2 + (across * elongation) ** 2


def _nuclei(random: np.random.Generator, tissue: _Tissue, angle: float) -> Float[np.ndarray, "size size"]:
    count = 1 + random.poisson(tissue.nuclei)
    y, x = np.ogrid[:SIZE, :SIZE]
    centre_y, centre_x = random.uniform(0, SIZE, (2, count, 1, 1))
    radii = tissue.nucleus_radius * random.lognormal(0, 0.2, (count, 1, 1))
    distance = _squared_distance(y - centre_y, x - centre_x, angle, tissue.elongation) / radii**2
    return np.clip(1.6 - distance.min(axis=0), 0, 1)


def _fibres(random: np.random.Generator, tissue: _Tissue, angle: float) -> Float[np.ndarray, "size size"]:
    frequency = np.fft.fftfreq(SIZE)
    band = np.exp(
        -60 * _squared_distance(frequency[:, None], frequency[None, :], angle, 1 / tissue.elongation)
    )
    field = np.fft.ifft2(np.fft.fft2(random.normal(size=(SIZE, SIZE))) * band).real
    return field / field.std()
