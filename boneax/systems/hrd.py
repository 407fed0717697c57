"""HRD: two fine-tuned networks, fused with a human reader's verdict where there is one."""

from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network

RECIPE = Recipe(
    network=Network(
        backbone=("efficientnet_b0", "densenet121"),
        finetune=True,
        unfreeze=2,
        image_size=256,
        epochs=6,
        learning_rate=4e-4,
        dropout=0.2,
        augment=("mirror", "turn", "brightness", "contrast"),
    ),
    classifier="fusion",
)
