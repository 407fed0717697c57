"""The look of haematoxylin and eosin that every image is mapped to."""

import math
from dataclasses import dataclass

from boneax.errors import UsageError
from boneax.settings.section import Section, setting

_LENGTHS = {"haematoxylin": 3, "eosin": 3, "strengths": 2, "means": 3, "deviations": 3}


@dataclass(frozen=True)
class Stain(Section):
    """Stain normalisation"""

    prefix = "stain_"

    method: str = setting(
        "none", "Map each H&E image to one look.", flag="stain", choices=("none", "macenko", "reinhard")
    )
    haematoxylin: tuple[float, ...] = setting(
        (0.5626, 0.7201, 0.4062), "Macenko: its optical density in red, green and blue.", above=0
    )
    eosin: tuple[float, ...] = setting((0.2159, 0.8012, 0.5581), "Macenko: the same for eosin.", above=0)
    strengths: tuple[float, ...] = setting(
        (1.9705, 1.0308), "Macenko: the 99th percentile of each of the two stains.", above=0
    )
    means: tuple[float, ...] = setting((-0.35, -0.014, 0.022), "Reinhard: the tissue's mean l, α and β.")
    deviations: tuple[float, ...] = setting(
        (0.112, 0.013, 0.009), "Reinhard: their standard deviations.", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, length in _LENGTHS.items():
            if len(values := getattr(self, name)) != length:
                raise UsageError(f"--stain_{name} has {len(values)} numbers: give {length}.")
        overlap = sum(h * e for h, e in zip(self.haematoxylin, self.eosin, strict=True))
        if overlap > 0.999 * math.hypot(*self.haematoxylin) * math.hypot(*self.eosin):
            raise UsageError("--stain_haematoxylin and --stain_eosin are one colour: give two that differ.")
