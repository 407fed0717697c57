"""The images that the page can ask about: those of --data, by number, and those dropped on it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from boneax import data
from boneax.configuration import cache_folder
from boneax.data import images
from boneax.errors import UsageError
from boneax.settings.data import DataSettings


@dataclass(frozen=True, eq=False)
class Case:
    """One image, with its file's bytes."""

    name: str
    content: bytes = field(repr=False)
    label: str = ""
    row: data.Dataset | None = None
    """Its row of --data, which may hold a verdict. None for an image that was dropped."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def image(self) -> Image.Image:
        return images.decode(self.content)


class Collection:
    """The images of --data. `shuffled` is for blind reading: sorted by folder, a place gives a label away."""

    def __init__(self, source: str, settings: DataSettings, *, shuffled: bool) -> None:
        dataset = data.load(source, settings, need_labels=False)
        if dataset.paths is None:
            raise UsageError(f"{source} is a table of features, and the viewer shows images: give it images.")
        if shuffled or dataset.synthetic:
            dataset = dataset.take(np.random.default_rng(0).permutation(len(dataset)))
        self.dataset = dataset
        named = cache_folder() if dataset.synthetic else Path(source).expanduser()
        self._roots = [named.resolve(), (named if named.is_dir() else named.parent).resolve()]

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, number: int) -> Case:
        """Raises `UnreadableImage`."""
        row = self.dataset.take([number])
        path = (row.paths or ())[0].resolve()
        if not any(map(path.is_relative_to, self._roots)):
            raise images.UnreadableImage("outside: its path or a link leads out of the folder of --data")
        label = "" if row.labels is None else str(row.labels[0])
        return Case(row.names[0], images.file_content(path), label, row)
