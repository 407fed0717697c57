"""HRD: fine-tuned ResNet50 and DenseNet121, fused with a human reader's verdict where there is one."""

from boneax.settings.recipe import Recipe
from boneax.settings.stages import Network

RECIPE = Recipe(
    network=Network(
        backbone=("resnet50", "densenet121"),
        finetune=True,
        unfreeze=2,
        image_size=192,
        epochs=6,
        learning_rate=4e-4,
        dropout=0.2,
        augment=("mirror", "turn", "brightness", "contrast"),
    ),
    classifier="fusion",
)
