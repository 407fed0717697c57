"""Pretrained networks that turn images into features.

`load("resnet50").features(images)` takes uint8 RGB of shape (N, H, W, 3), and gives (N, 2048).
"""

from boneax.backbones.backbone import Backbone
from boneax.backbones.catalogue import NAMES
from boneax.backbones.loading import fingerprint, load, restore

__all__ = ["NAMES", "Backbone", "fingerprint", "load", "restore"]
