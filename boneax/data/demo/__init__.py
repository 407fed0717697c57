"""Generated images for trying the commands. They show no real person."""

import hashlib
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from boneax.data import cache
from boneax.data.dataset import Dataset, text_columns
from boneax.data.demo import radiographs, tiles
from boneax.data.files import write_atomically


class _Demo(NamedTuple):
    rows: list[tuple[str, str, int]]
    """Each image's patient, label and number."""
    draw: Callable[[], Iterable[np.ndarray]]
    recipe: str
    """Changes when the images do."""


DEMOS = {
    "demo": _Demo(tiles.ROWS, tiles.draw, tiles.RECIPE),
    "demo-radiographs": _Demo(radiographs.ROWS, radiographs.draw, radiographs.RECIPE),
}


def demo(name: str = "demo") -> Dataset:
    """The images, as files in the cache folder; they are written if absent or damaged."""
    rows, draw, recipe = DEMOS[name]
    names = tuple(f"{label}/{patient}-{number}.png" for patient, label, number in rows)
    paths, store = tuple(cache.demo_folder() / name for name in names), cache.Store()
    if store.get("demo", [recipe]).get(recipe) != _fingerprint(paths):
        for path, image in zip(paths, draw(), strict=True):
            content = io.BytesIO()
            Image.fromarray(image).save(content, "PNG", compress_level=1)
            write_atomically(path, content.getvalue())
        store.put("demo", {recipe: _fingerprint(paths)})
    return Dataset(
        names,
        paths,
        labels=np.array([label for _, label, _ in rows]),
        columns=text_columns({"patient": [patient for patient, _, _ in rows]}),
        synthetic=True,
        notes=("The images and patients are synthetic: scores on them say nothing about real ones.",),
    )


def _fingerprint(paths: tuple[Path, ...]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.is_file())).digest()
