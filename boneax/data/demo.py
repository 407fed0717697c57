"""Generated tiles in the colours of H&E, for trying the commands. They show no real tissue."""

import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from boneax.data import cache
from boneax.data.dataset import Dataset, text_columns
from boneax.data.files import write_atomically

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
_TILES = [
    (f"synthetic-patient-{patient + 1:02}", label, number)
    for patient in range(PATIENTS)
    for label in _TISSUES
    for number in range(TILES_PER_CLASS_AND_PATIENT)
]


def demo() -> Dataset:
    """The tiles, as files in the cache folder; they are written if absent or damaged."""
    names = tuple(f"{label}/{patient}-{number}.png" for patient, label, number in _TILES)
    paths = tuple(cache.demo_folder() / name for name in names)
    store, recipe = cache.Store(), repr((SIZE, _TISSUES))
    if store.get("demo", [recipe]).get(recipe) != _fingerprint(paths):
        _write_tiles(paths)
        store.put("demo", {recipe: _fingerprint(paths)})
    return Dataset(
        names,
        paths,
        labels=np.array([label for _, label, _ in _TILES]),
        columns=text_columns({"patient": [patient for patient, _, _ in _TILES]}),
        synthetic=True,
        notes=("The tiles and patients are synthetic: scores on them say nothing about real tissue.",),
    )


def _fingerprint(paths: tuple[Path, ...]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).digest()


def _write_tiles(paths: tuple[Path, ...]) -> None:
    random = np.random.default_rng(0)
    staining = {patient: random.lognormal(0, 0.12, 2) for patient in sorted({tile[0] for tile in _TILES})}
    for path, (patient, label, _) in zip(paths, _TILES, strict=True):
        content = io.BytesIO()
        Image.fromarray(_tile(random, _TISSUES[label], staining[patient])).save(
            content, "PNG", compress_level=1
        )
        write_atomically(path, content.getvalue())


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
