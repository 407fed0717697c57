"""The papers' systems as recipes, and the model that a recipe trains into."""

from boneax.systems import boic, dtbv, fracture, hrd

RECIPES = {"boic": boic.RECIPE, "dtbv": dtbv.RECIPE, "fracture": fracture.RECIPE, "hrd": hrd.RECIPE}
