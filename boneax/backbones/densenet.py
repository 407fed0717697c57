"""DenseNet (Huang et al. 2017): each layer adds 32 channels to all that came before it in its block."""

from typing import ClassVar

import jax.numpy as jnp
from flax import linen as nn

from boneax.backbones.convolution import Maps
from boneax.backbones.layers import Activations, BatchNorm, Conv, Layer, Network, max_pool

GROWTH = 32


class DenseLayer(Layer):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        y = Conv(4 * GROWTH, name="conv1")(BatchNorm(name="norm1")(x, nn.relu))
        y = Conv(GROWTH, 3, name="conv2")(BatchNorm(name="norm2")(y, nn.relu))
        return jnp.concatenate([x, y], axis=-1)


class Transition(Layer):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        # The paper pools after the 1×1 convolution. The two commute, and this order is a quarter of the work.
        x = nn.avg_pool(BatchNorm(name="norm")(x, nn.relu), (2, 2), (2, 2))
        return Conv(x.shape[-1] // 2, name="conv")(x)


class DenseNet(Network):
    depths: tuple[int, ...]

    smallest_side: ClassVar[int] = 29

    @property
    def width(self) -> int:
        channels = 2 * GROWTH
        for depth in self.depths[:-1]:
            channels = (channels + depth * GROWTH) // 2
        return channels + self.depths[-1] * GROWTH

    @nn.compact
    def __call__(self, x: Maps) -> Activations:
        x = Conv(2 * GROWTH, 7, 2, name="features.conv0")(x)
        x = max_pool(BatchNorm(name="features.norm0")(x, nn.relu), 3, padding=1)
        stages = []
        for i, depth in enumerate(self.depths):
            self.begin_stage(i)
            if i > 0:
                x = Transition(name=f"features.transition{i}")(x)
            for j in range(depth):
                x = DenseLayer(name=f"features.denseblock{i + 1}.denselayer{j + 1}")(x)
            stages.append(x)
        return self.pooled(stages, BatchNorm(name="features.norm5")(x, nn.relu))
