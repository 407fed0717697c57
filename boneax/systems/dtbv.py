"""DTBV: median filter → deep features → mutual-information selection → SVM."""

from boneax.settings.fuzzy import Anfis
from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network, Selection

RECIPE = Recipe(
    prepare="median",
    network=Network(backbone=("dinov2", "efficientnet_b0"), image_size=336, depths=6),
    reduce="selection",
    selection=Selection(k=(1024, 4096)),
    classifier="svm",
    anfis=Anfis(trainer=("least_squares",)),
)
