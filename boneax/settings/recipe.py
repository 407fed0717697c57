"""A system's stages and their settings: prepare → extract → reduce → classify → decide."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

from boneax.errors import UsageError
from boneax.settings import text
from boneax.settings.fuzzy import Anfis
from boneax.settings.section import Section, setting
from boneax.settings.stages import Decision, Fusion, Gabor, Median, Network, Projection, Selection, Svm
from boneax.settings.stain import Stain

FEATURES = ("backbone", "wavelet", "gradient", "edge", "component", "glcm", "statistics")
APPEARANCE = "appearance"
"""An image's colours before any filter: a group of features that no classifier sees."""
CLASSIFIERS = ("anfis", "svm", "logistic", "tree", "knn", "forest", "fusion")


@dataclass(frozen=True)
class Recipe(Section):
    """Stages"""

    trim: float = setting(
        0.0, "The share cut from each side of an image, with its frame.", at_least=0, at_most=0.25
    )
    framing: str = setting("stretch", "pad keeps an image's proportions.", choices=("stretch", "pad"))
    prepare: str = setting(
        "none", "The filter that images go through first.", choices=("none", "gabor", "median")
    )
    features: tuple[str, ...] = setting(("backbone",), "The groups of features, joined.", choices=FEATURES)
    measure_size: int = setting(
        256, "The side that images are resized to for the other groups.", at_least=16, at_most=4096
    )
    scaling: str = setting(
        "standard",
        "rank also tames long tails; none keeps the features' relative sizes.",
        choices=("standard", "rank", "none"),
    )
    reduce: str = setting("none", "What follows scaling.", choices=("none", "projection", "selection"))
    classifier: str = setting("svm", "The classifier.", choices=CLASSIFIERS)
    class_weights: str = setting("balanced", "Whether rare classes weigh more.", choices=("balanced", "none"))
    group_classifiers: bool = setting(False, "Also save a classifier for each group of features alone.")
    choose: tuple[str, ...] = setting(
        (), "FLAG=a,b lets each training part choose a value by its inner folds. Repeatable.", repeatable=True
    )
    stain: Stain = Stain()
    gabor: Gabor = Gabor()
    median: Median = Median()
    network: Network = Network()
    projection: Projection = Projection()
    selection: Selection = Selection()
    anfis: Anfis = Anfis()
    svm: Svm = Svm()
    fusion: Fusion = Fusion()
    decision: Decision = Decision()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.features or len(set(self.features)) < len(self.features):
            raise UsageError(f"--features must name one or more groups, once each: {', '.join(FEATURES)}.")
        if self.fuses and not (self.finetunes and self.features == ("backbone",)):
            raise UsageError(
                "A fusion needs --finetune and --features=backbone; --unfreeze=0 trains only its heads."
            )

    def candidates(self) -> list[tuple[dict[str, Any], Self]]:
        """Every combination of the values in `choose`, each with its recipe."""
        options = [text.alternatives("choose", option, self) for option in self.choose]
        changes = [{name: value for name, _, value in picked} for picked in itertools.product(*options)]
        return [(change, self.with_flags(**change, choose=())) for change in changes]

    @property
    def finetunes(self) -> bool:
        return self.network.finetune and "backbone" in self.features

    @property
    def fuses(self) -> bool:
        return self.classifier == "fusion"

    @property
    def simulated_reader(self) -> float | None:
        """Its accuracy, if one is heard."""
        return self.fusion.simulated_reader if self.fuses and self.fusion.use_reader else None

    @property
    def groups(self) -> list[str]:
        """The groups of features, each backbone under its own name."""
        return [
            name
            for kind in self.features
            for name in (self.network.backbone if kind == "backbone" else [kind])
        ]

    @property
    def frame(self) -> dict[str, Any]:
        """As `images.load` takes it."""
        return {"trim": self.trim, "pad": self.framing == "pad"}

    def size_for(self, group: str) -> int:
        if group == APPEARANCE:
            return min(map(self.size_for, self.groups))
        return self.measure_size if group in FEATURES else self.network.image_size

    def settings_of(self, stage: str) -> dict[str, object]:
        """The flags that the named stage reads."""
        section = self.network if stage == "backbone" else getattr(self, stage, None)
        if isinstance(section, Section):
            return section.as_flags()
        if stage in FEATURES:
            return {"measure_size": self.measure_size}
        return {} if section is None else {stage: section}

    def stages(self, *, images: bool) -> list[str]:
        """The names of the stages that run, in order. A table of features starts at scaling."""
        optional = [
            "trim" if self.trim else "none",
            "framing",
            "none" if self.stain.method == "none" else "stain",
        ]
        first = [*optional, self.prepare, *self.features] if images else []
        reduction = [] if self.fuses else ["scaling", self.reduce]
        return [name for name in (*first, *reduction, self.classifier, "decision") if name != "none"]
