"""Pretrained networks that turn images into features.

>>> features = backbones.load("resnet50").features(images)  # uint8 (N, H, W, 3) RGB -> (N, 2048)
"""

from boneax.backbones.backbone import Backbone
from boneax.backbones.catalogue import NAMES
from boneax.backbones.loading import fingerprint, load, restore

__all__ = ["NAMES", "Backbone", "fingerprint", "load", "restore"]
