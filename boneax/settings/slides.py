"""How whole slides are cut, and which classes make the share of necrosis."""

from dataclasses import dataclass

from boneax.settings.section import Section, setting

FINEST, COARSEST = 0.05, 50.0
"""Microns a pixel that a microscope's image can have."""


@dataclass(frozen=True)
class Slides(Section):
    """Whole slides"""

    necrotic_classes: tuple[str, ...] = setting((), "The classes of necrotic tumour. Unset, told by name.")
    viable_classes: tuple[str, ...] = setting((), "The classes of viable tumour. Unset, told by name.")
    tile_microns_per_pixel: float | None = setting(
        None, "The training tiles' resolution, if the model lacks it.", at_least=FINEST, at_most=COARSEST
    )
    tile_pixels: int | None = setting(
        None, "The training tiles' side, if the model lacks it.", at_least=16, at_most=4096
    )
    least_tissue: float = setting(
        0.25, "The share of a tile that must be tissue for it to be classified.", above=0, at_most=1
    )
