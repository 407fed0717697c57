"""The backbones by name."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from boneax.backbones import mixnet
from boneax.backbones.densenet import DenseNet
from boneax.backbones.dinov2 import DINOv2
from boneax.backbones.inception import InceptionV3
from boneax.backbones.layers import Network
from boneax.backbones.resnet import ResNet50
from boneax.backbones.vgg import VGG
from boneax.errors import UsageError


class Normalisation(NamedTuple):
    """Of red, green and blue, on a scale of 0 to 1."""

    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)


class Entry(NamedTuple):
    network: Network
    repository: str | None
    layout: int  # `layout` of the network's blueprint: weights that match it need no tracing to be checked
    normalisation: Normalisation = Normalisation()


CATALOGUE = {
    "efficientnet_b0": Entry(mixnet.EFFICIENTNET_B0, "timm/efficientnet_b0.ra_in1k", 0xF56A9584),
    "mixnet_s": Entry(mixnet.MIXNET_S, "timm/mixnet_s.ft_in1k", 0x5C4B6300),
    "mixnet_m": Entry(mixnet.MIXNET_M, "timm/mixnet_m.ft_in1k", 0x6AE139DC),
    "mixnet_l": Entry(mixnet.MIXNET_L, "timm/mixnet_l.ft_in1k", 0xE8D495B3),
    "mixnet_tiny": Entry(mixnet.MIXNET_TINY, None, 0xC97B8EB1),
    "vgg16": Entry(VGG((2, 2, 3, 3, 3)), "timm/vgg16.tv_in1k", 0xE8AE1C8F),
    "vgg19": Entry(VGG((2, 2, 4, 4, 4)), "timm/vgg19.tv_in1k", 0x4A80818E),
    "resnet50": Entry(ResNet50(), "timm/resnet50.a1_in1k", 0x2A102949),
    "densenet121": Entry(DenseNet((6, 12, 24, 16)), "timm/densenet121.tv_in1k", 0xEDAB5223),
    "densenet169": Entry(DenseNet((6, 12, 32, 32)), "timm/densenet169.tv_in1k", 0x79DD3FEB),
    "inception_v3": Entry(
        InceptionV3(), "timm/inception_v3.tv_in1k", 0x0CB17498, Normalisation((0.5,) * 3, (0.5,) * 3)
    ),
    "dinov2": Entry(DINOv2(), "facebook/dinov2-small", 0x81231E58),
}
NAMES = tuple(CATALOGUE)


def entry(name: str) -> Entry:
    if name not in CATALOGUE:
        raise UsageError(f"--backbone={name} is unknown: choose from {', '.join(NAMES)}.")
    return CATALOGUE[name]


def layout(tensors: Mapping[str, Any]) -> int:
    """A checksum of names and shapes."""
    return zlib.crc32(repr(sorted((name, tensor.shape) for name, tensor in tensors.items())).encode())
