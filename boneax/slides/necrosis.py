"""Necrosis = necrotic ÷ (necrotic + viable) area of tumour."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from boneax.data.text import compact, gist, listed
from boneax.errors import UsageError
from boneax.settings.slides import Slides

_NOT = "(?:non|not|no|un)"


class Tumour(NamedTuple):
    """The numbers of the classes of each kind."""

    necrotic: list[int]
    viable: list[int]


class Necrosis(NamedTuple):
    necrotic: float
    viable: float
    percent: float | None
    reason: str = ""
    """Why there is no percentage."""


def tumour_classes(classes: Sequence[str], settings: Slides) -> Tumour:
    """A flag decides its own kind, and the names decide the other."""
    necrotic = _named(classes, settings.necrotic_classes, "necrotic_classes")
    viable = _named(classes, settings.viable_classes, "viable_classes")
    if both := sorted(set(necrotic) & set(viable)):
        raise UsageError(f"'{classes[both[0]]}' is given as necrotic and as viable: choose one.")
    kinds = {number: _kind(name) for number, name in enumerate(classes) if number not in necrotic + viable}
    return Tumour(
        necrotic or [number for number, kind in kinds.items() if kind == "necrotic"],
        viable or [number for number, kind in kinds.items() if kind == "viable"],
    )


def measure(areas: Float[np.ndarray, " classes"], tumour: Tumour) -> Necrosis:
    necrotic, viable = (float(areas[kind].sum()) for kind in tumour)
    if lacking := [kind for kind, numbers in tumour._asdict().items() if not numbers]:
        flags = " and ".join(f"--{kind}_classes" for kind in lacking)
        reason = f"no class of the model is known as {' or '.join(lacking)}: give {flags}"
    elif not areas.any():
        reason = "no tissue was classified"
    elif not necrotic + viable:
        reason = "no tumour: no tile was classified as necrotic or viable"
    else:
        return Necrosis(necrotic, viable, 100 * necrotic / (necrotic + viable))
    return Necrosis(necrotic, viable, None, reason)


def _kind(name: str) -> str:
    """A class that is both, as TCIA's `viable: non-viable`, is viable, as the BOIC paper counts it."""
    affirmed = re.sub(f"{_NOT}necro", "", compact(name))
    affirmed = re.sub(f"{_NOT}viable", "necro", affirmed)
    return "viable" if "viable" in affirmed else "necrotic" if "necro" in affirmed else ""


def _named(classes: Sequence[str], names: Sequence[str], flag: str) -> list[int]:
    numbers = {gist(name): number for number, name in enumerate(classes)}
    if unknown := [name for name in names if gist(name) not in numbers]:
        raise UsageError(f"--{flag} names '{unknown[0]}': choose from {listed(classes, 20)}.")
    return sorted({numbers[gist(name)] for name in names})
