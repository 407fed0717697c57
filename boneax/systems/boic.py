"""BOIC (Malibari et al. 2022): Gabor → MixNet or EfficientNet → projection → ANFIS tuned by EHO."""

from boneax.settings.fuzzy import Anfis
from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network

RECIPE = Recipe(
    prepare="gabor",
    network=Network(backbone=("efficientnet_b0",), image_size=672, depths=3),
    reduce="projection",
    classifier="anfis",
    anfis=Anfis(trainer=("eho_premises",)),
    class_weights="none",
)
