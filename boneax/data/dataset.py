"""What every command works on: images or rows of features, with their labels and groups."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float32, Shaped
from numpy.typing import ArrayLike

from boneax.data.text import folded, listed
from boneax.errors import UsageError


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Either `paths` or `features` is set. A gap is "" in text and NaN in features."""

    names: tuple[str, ...]
    paths: tuple[Path, ...] | None = None
    features: Float32[np.ndarray, "rows features"] | None = None
    feature_names: tuple[str, ...] = ()
    labels: Shaped[np.ndarray, " rows"] | None = None
    columns: Mapping[str, Shaped[np.ndarray, " rows"]] = dataclasses.field(default_factory=dict)
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    microns_per_pixel: float | None = None

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: ArrayLike) -> Self:
        """The rows at `indices`, which may also be a mask."""
        chosen = np.asarray(indices)
        rows = np.arange(len(self))[chosen if chosen.size else slice(0)]
        return dataclasses.replace(
            self,
            names=tuple(self.names[row] for row in rows),
            paths=None if self.paths is None else tuple(self.paths[row] for row in rows),
            features=None if self.features is None else self.features[rows],
            labels=None if self.labels is None else self.labels[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
        )

    def noting(self, *notes: str) -> Self:
        return dataclasses.replace(self, notes=self.notes + notes)

    def select_features(self, names: Sequence[str]) -> Self:
        """The features that a model was trained on, in its order, matched by column name."""
        if self.features is None:
            raise UsageError("The model was trained on a table of features, not on images: give it a table.")
        known = dict(zip(map(folded, self.feature_names), self.features.T, strict=True))
        present = known.keys() | self.columns.keys()
        if missing := [name for name in names if folded(name) not in present]:
            raise UsageError(f"The table lacks columns that the model needs: add {listed(missing)}.")
        chosen = [known[folded(name)] if folded(name) in known else self._as_numbers(name) for name in names]
        return dataclasses.replace(self, features=np.stack(chosen, axis=1), feature_names=tuple(names))

    def _as_numbers(self, name: str) -> Float32[np.ndarray, " rows"]:
        # In a few new rows a true feature can be empty, or look like a row counter, and be set aside.
        try:
            return np.array([cell or "nan" for cell in self.columns[folded(name)].tolist()], np.float32)
        except ValueError as error:
            raise UsageError(f"The model needs numbers in column '{name}' ({error}): correct it.") from None


def text_columns(columns: Mapping[str, Sequence[str]]) -> dict[str, Shaped[np.ndarray, " rows"]]:
    """A Dataset's columns. Cells are cut short, as NumPy pads every cell to the length of the longest."""
    return {
        folded(name): np.array([cell[:200] for cell in cells], dtype=str) for name, cells in columns.items()
    }
