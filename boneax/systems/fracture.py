"""Long-bone fracture: wavelet, gradient, edge and principal-component features, with deep ones → SVM."""

from boneax.settings.fuzzy import Anfis
from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network

RECIPE = Recipe(
    features=("wavelet", "gradient", "edge", "component", "backbone"),
    network=Network(backbone=("densenet121",), image_size=448),
    classifier="svm",
    anfis=Anfis(trainer=("least_squares",)),
    group_classifiers=True,
)
