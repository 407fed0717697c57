"""Seeded weights and images, shared with `benchmarks.parity`, which records what PyTorch makes of them.

A tensor depends on its name and on its shape in PyTorch's layout, so a wrong name, shape or transposition on
our side changes the features. No value is a neutral 0 or 1.
"""

import math
import re
import zlib
from pathlib import Path

import numpy as np

EXPECTED = Path(__file__).with_name("expected.json")

_SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "image_size": 56,
    "patch_size": 14,
}
DINOV2_CONFIGS = {
    "dinov2_plain": _SMALL | {"model_type": "dinov2"},
    "dinov2_registers": _SMALL | {"model_type": "dinov2_with_registers", "num_register_tokens": 4},
    "dinov2_swiglu": _SMALL | {"model_type": "dinov2", "use_swiglu_ffn": True, "qkv_bias": False},
}
SIZES = {
    "efficientnet_b0": (64, 45),
    "mixnet_s": (64, 45),
    "mixnet_m": (64, 45),
    "mixnet_l": (64, 45),
    "vgg16": (32, 70),
    "vgg19": (32, 32),
    "resnet50": (64, 45),
    "densenet121": (64, 45),
    "densenet169": (32, 32),
    "inception_v3": (75, 80),
} | dict.fromkeys(DINOV2_CONFIGS, (45, 72))


def tensor(name, shape):
    values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32)
    values -= 0.5
    if name.endswith(".weight") and len(shape) > 1:
        values *= math.sqrt(24 / math.prod(shape[1:]))  # He's variance
        if projection := re.match(r"blocks\.\d\.(\d)\.conv_pwl", name):
            # Or else EfficientNet forgets its input, and MixNet grows until float32 itself is 1e-4 out.
            values *= 1.25 if projection[1] == "0" else 0.5
    elif name.endswith((".weight", ".running_var", ".lambda1")):
        values = 1 + 0.4 * values
    else:
        values *= 0.2
    return values


def images(size):
    """Two images that differ in colour and in grain."""
    noise = np.random.default_rng(0).random((2, *size, 3))
    noise[1] = np.sort(noise[1], axis=0) * np.array([[[1.0, 0.3, 0.7]]])
    return (255 * noise).astype(np.uint8)


def summary(features):
    """Six random projections of each image's features, so that every feature counts."""
    return features @ np.random.default_rng(0).standard_normal((features.shape[1], 6))
