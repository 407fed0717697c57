"""A loaded model, ready to explain images."""

import threading
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from boneax.errors import UsageError
from boneax.systems import model_file, typical
from boneax.systems.explanation import Explanation, explain
from boneax.viewer import pictures
from boneax.viewer.cases import Case


class Bench:
    def __init__(self, path: Path, membership: str) -> None:
        self.path, self.model = path, model_file.load(path, membership=membership)
        if self.model.columns:
            raise UsageError(
                f"{path} was trained on a table of features, and the viewer shows images: use train.predict."
            )
        self._turn = threading.Lock()
        self._last: tuple[str, Explanation] | None = None

    def explain(self, case: Case) -> Explanation:
        """The last explanation is kept, so that a changed verdict runs no network."""
        with self._turn:
            if self._last is None or self._last[0] != case.digest:
                self._last = case.digest, explain(self.model, case.image)
            return self._last[1]

    def warm_up(self) -> None:
        """Compile, while the user is still opening the page."""
        noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
        with self._turn:
            explain(self.model, Image.fromarray(noise))
        _ = self.typical_tiles

    @cached_property
    def typical_tiles(self) -> dict[int, list[str]]:
        """Thumbnails, by rule number."""
        return {
            rule: [pictures.thumbnail(path) for path in paths]
            for rule, paths in typical.at_hand(self.path).items()
        }
