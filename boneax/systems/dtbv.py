"""DTBV: median filter → deep features → mutual-information selection → SVM."""

from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network

RECIPE = Recipe(prepare="median", network=Network(backbone=("dinov2",)), reduce="selection", classifier="svm")
