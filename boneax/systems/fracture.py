"""Long-bone fracture: wavelet, gradient, edge and principal-component features, with a backbone's → SVM."""

from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network

RECIPE = Recipe(
    features=("wavelet", "gradient", "edge", "component", "backbone"),
    network=Network(backbone=("densenet121",)),
    classifier="svm",
    group_classifiers=True,
)
