"""VGG (Simonyan and Zisserman 2015), as far as its first dense layer."""

import math
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from boneax.backbones.convolution import Maps
from boneax.backbones.layers import RELU_GAIN, Activations, Conv, Network, max_pool, named

GRID = 7
DENSE_WEIGHT = "pre_logits.fc1.weight"  # 411 MB, so it keeps the checkpoint's layout and is never transposed


def _averaging(size: int) -> np.ndarray:
    """The (GRID, size) matrix of PyTorch's adaptive average pooling, whose windows may overlap."""
    cell, position = np.ogrid[:GRID, :size]
    inside = (position >= cell * size // GRID) & (position * GRID < (cell + 1) * size)
    return (inside / inside.sum(axis=1, keepdims=True)).astype(np.float32)


class VGG(Network):
    depths: tuple[int, ...]

    smallest_side: ClassVar[int] = 32
    cpu_batch: ClassVar[int] = 4  # each call reads the whole dense layer

    @property
    def width(self) -> int:
        return 4096

    @nn.compact
    def __call__(self, x: Maps) -> Activations:
        stages: list[Maps] = []
        index = 0  # the checkpoint's numbers count ReLUs and pools too
        for depth, channels in zip(self.depths, (64, 128, 256, 512, 512), strict=True):
            self.begin_stage(len(stages))
            for _ in range(depth):
                x = nn.relu(Conv(channels, 3, bias=True, name=f"features.{index}")(x))
                index += 2
            x = max_pool(x, 2)
            index += 1
            stages.append(x)
        x = self.perturb("feature_map", x)

        grid = jnp.einsum("nhwc,ih,jw->ncij", x, _averaging(x.shape[1]), _averaging(x.shape[2]))
        std = RELU_GAIN / math.sqrt(math.prod(grid.shape[1:]))
        weight = self.tensor(DENSE_WEIGHT, (self.width, *grid.shape[1:]), std=std)
        inputs, weight = grid.reshape(len(grid), -1).astype(weight.dtype), weight.reshape(self.width, -1)
        dense = jnp.einsum("ni,oi->no", inputs, weight, preferred_element_type=x.dtype)
        return named(stages, x, nn.relu(dense + self.per_channel("pre_logits.fc1.bias", dense)))
