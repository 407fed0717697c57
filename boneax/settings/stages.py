"""Settings of the stages around the classifier, and of the SVM."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

from boneax.errors import UsageError
from boneax.settings.section import Section, setting

BACKBONES = (
    *("efficientnet_b0", "mixnet_s", "mixnet_m", "mixnet_l", "mixnet_tiny", "vgg16", "vgg19"),
    *("resnet50", "densenet121", "densenet169", "inception_v3", "dinov2"),
)
PRECISIONS = ("float32", "bfloat16")


@dataclass(frozen=True)
class Gabor(Section):
    """Gabor filter"""

    prefix = "gabor_"

    wavelengths: tuple[float, ...] = setting((4.0, 8.0), "δ of Eq. 1, in pixels.", at_least=2)
    orientations: int = setting(4, "Values of θ, spread evenly over 180°.", at_least=1, at_most=64)
    angle: float = setting(0.0, "The first θ, in radians.")
    phase: float = setting(0.0, "ψ, in radians.")
    sigma: float = setting(0.4, "σ, as a share of the wavelength.", at_least=0.1)
    aspect: float = setting(0.75, "γ: the envelope's width over its length.", above=0)
    size: int = setting(15, "A kernel's side in pixels: an odd number.", at_least=3, at_most=127)
    gain: float = setting(1.0, "How strongly the responses are added to the image.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_odd("gabor_size", self.size)
        if not self.wavelengths:
            raise UsageError("--gabor_wavelengths is empty: give at least one, or --prepare=none.")


@dataclass(frozen=True)
class Median(Section):
    """Median filter"""

    prefix = "median_"

    size: int = setting(3, "The window's side in pixels: an odd number.", at_least=1, at_most=15)

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_odd("median_size", self.size)


def _require_odd(flag: str, size: int) -> None:
    if size % 2 == 0:
        raise UsageError(f"--{flag}={size} has no centre pixel: give an odd number.")


@dataclass(frozen=True)
class Network(Section):
    """Backbone"""

    backbone: tuple[str, ...] = setting(("efficientnet_b0",), "One network, or several.", choices=BACKBONES)
    weights: tuple[str, ...] = setting(
        (), "For each backbone a hub name, a local file or folder, or none. Unset, its own from the hub."
    )
    image_size: int = setting(
        224, "The side that images are resized to for the backbone.", at_least=16, at_most=4096
    )
    depths: int = setting(0, "Add the mean of each of this many last stages to the features.", at_least=0)
    precision: str = setting(
        "float32",
        "Of the features' matrix products. bfloat16 pays only where the hardware has it.",
        choices=PRECISIONS,
    )
    finetune: bool = setting(False, "Train the backbone by Adam; otherwise it stays frozen.")
    unfreeze: int | None = setting(None, "How many of the last stages learn. Unset, all.", at_least=0)
    dropout: float = setting(0.0, "The share of the features dropped while fine-tuning.", at_least=0, below=1)
    epochs: int = setting(10, "Most epochs of fine-tuning.", at_least=1)
    batch_size: int = setting(16, "Images in a step of fine-tuning.", at_least=2, at_most=65_536)
    learning_rate: float = setting(3e-4, "Adam's peak learning rate.", above=0)
    patience: int = setting(5, "Epochs without a lower validation loss before fine-tuning stops.", at_least=1)
    augment: tuple[str, ...] = setting(
        ("mirror", "brightness", "contrast"),
        "Random changes to the images while fine-tuning.",
        choices=("mirror", "flip", "transpose", "turn", "brightness", "contrast", "stain"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.backbone or len(set(self.backbone)) < len(self.backbone):
            raise UsageError("--backbone must name one or more networks, once each: see --help.")
        if self.weights not in ((), ("none",)) and len(self.weights) != len(self.backbone):
            raise UsageError(
                f"--weights must have an entry for each of --backbone={','.join(self.backbone)}."
            )

    @property
    def sources(self) -> dict[str, str]:
        """Each backbone's weights; "" for its own."""
        return dict(zip(self.backbone, itertools.cycle(self.weights or ("",))))

    def only(self, *names: str) -> Self:
        weights = tuple(self.sources[name] for name in names) if self.weights else ()
        return replace(self, backbone=names, weights=weights)


@dataclass(frozen=True)
class Fusion(Section):
    """Fusion of networks and a reader"""

    method: str = setting(
        "auto",
        "bayes is the paper's; auto takes the better on the validation rows.",
        flag="fusion",
        choices=("auto", "confusion", "bayes"),
    )
    use_reader: bool = setting(True, "Hear the reader, if the data has verdicts.")
    simulated_reader: float | None = setting(
        None,
        "The accuracy of a reader made by changing true labels at random. No real result.",
        above=0,
        at_most=1,
    )


@dataclass(frozen=True)
class Projection(Section):
    """Projection"""

    components: int = setting(32, "Principal components kept.", at_least=1)
    whitening: float = setting(
        0.5, "0 keeps the components' variances, 1 makes them equal.", at_least=0, at_most=1
    )


@dataclass(frozen=True)
class Selection(Section):
    """Mutual-information selection"""

    prefix = "select_"

    k: tuple[int, ...] = setting(
        (512, 1024, 2048, 4096),
        "Numbers of features to keep. The SVM chooses one; others take the largest.",
        at_least=1,
    )
    neighbours: int = setting(3, "Neighbours of the mutual-information estimator.", at_least=1, at_most=64)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.k:
            raise UsageError("--select_k is empty: give at least one number, or --reduce=none.")


@dataclass(frozen=True)
class Svm(Section):
    """Support vector machine"""

    prefix = "svm_"

    kernel: str = setting("rbf", "The kernel.", choices=("rbf", "linear"))
    c: tuple[float, ...] = setting((0.5, 2.0, 8.0), "Values of C to choose from.", above=0)
    gamma: tuple[float, ...] = setting(
        (0.5, 2.0, 4.0), "Values of γ to choose from, over the mean squared distance between rows.", above=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.c or not self.gamma:
            raise UsageError("--svm_c and --svm_gamma can't be empty: give each at least one value.")


@dataclass(frozen=True)
class Decision(Section):
    """Decision between two classes"""

    positive: str = setting(
        "", "The class that is the disease. Unset, the one not named like normal or healthy."
    )
    threshold: str = setting(
        "auto",
        "balanced maximises balanced accuracy on held-out training rows; half is 0.5; "
        "auto is balanced if a class has under 45% of the rows.",
        choices=("auto", "balanced", "half"),
    )
    sensitivity: float | None = setting(
        None, "Set the threshold to reach this sensitivity on held-out training rows.", above=0, at_most=1
    )
