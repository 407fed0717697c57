"""MixNet (Tan and Le 2019) and EfficientNet-B0, which is a MixNet with one kernel size a block."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from boneax.backbones.convolution import Maps
from boneax.backbones.layers import RELU_GAIN, RESIDUAL_SCALE, Activations, BatchNorm, Conv, Layer, Network

SWISH_GAIN = 1.6  # keeps a variance near 1 through a swish, as √2 does through a ReLU


class Block(NamedTuple):
    channels: int
    kernels: tuple[int, ...]  # the channels are shared out among depthwise kernels of these sizes
    stride: int = 1
    expansion: int = 6
    squeeze: float = 0.0  # the width of squeeze-and-excitation, as a share of the block's input
    groups: tuple[int, int] = (1, 1)  # of the expanding and the projecting 1×1 convolutions
    swish: bool = True


Stages = tuple[tuple[Block, ...], ...]


def _activation(swish: bool) -> tuple[Callable[[Maps], Maps], float]:
    return (nn.swish, SWISH_GAIN) if swish else (nn.relu, RELU_GAIN)


def _shares(channels: int, groups: int) -> list[int]:
    return [channels // groups + channels % groups] + [channels // groups] * (groups - 1)


def mixed_conv(x: Maps, channels: int, sizes: tuple[int, ...], name: str, **options: float) -> Maps:
    """Split the channels into groups, and convolve each with a kernel of its own size."""
    if len(sizes) == 1:
        return Conv(channels, sizes[0], name=name, **options)(x)  # type: ignore[arg-type]
    parts = jnp.split(x, np.cumsum(_shares(x.shape[-1], len(sizes)))[:-1], axis=-1)
    groups = enumerate(zip(parts, _shares(channels, len(sizes)), sizes, strict=True))
    return jnp.concatenate(
        [mixed_conv(part, share, (size,), f"{name}.{i}", **options) for i, (part, share, size) in groups], -1
    )


class InvertedResidual(Layer):
    """Expand, convolve depthwise, squeeze and excite, project."""

    block: Block

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        block, shortcut = self.block, x
        activation, gain = _activation(block.swish)
        inputs, wide = x.shape[-1], x.shape[-1] * block.expansion
        residual = block.stride == 1 and inputs == block.channels
        norms = iter(("bn1", "bn2", "bn3"))

        if block.expansion > 1:
            x = mixed_conv(x, wide, (1,) * block.groups[0], "conv_pw", gain=gain)
            x = BatchNorm(name=next(norms))(x, activation)
        x = mixed_conv(x, wide, block.kernels, "conv_dw", stride=block.stride, depthwise=True, gain=gain)
        x = BatchNorm(name=next(norms))(x, activation)
        if block.squeeze:
            summary = x.mean((1, 2), keepdims=True)
            summary = activation(
                Conv(round(inputs * block.squeeze), bias=True, name="se.conv_reduce")(summary)
            )
            x = x * nn.sigmoid(Conv(wide, bias=True, gain=0.1, name="se.conv_expand")(summary))
        projection = "conv_pwl" if block.expansion > 1 else "conv_pw"
        # A random gate is half open, which the gain of 2 makes up for.
        x = mixed_conv(x, block.channels, (1,) * block.groups[1], projection, gain=2 if block.squeeze else 1)
        x = BatchNorm(initial_scale=RESIDUAL_SCALE if residual else 1.0, name=next(norms))(x)
        return x + shortcut if residual else x


class MixNet(Network):
    stem: int
    stages: Stages
    head: int
    swish: bool = False  # in the stem and the head

    cpu_batch: ClassVar[int] = 2

    @property
    def width(self) -> int:
        return self.head

    @nn.compact
    def __call__(self, x: Maps) -> Activations:
        activation, gain = _activation(self.swish)
        x = BatchNorm(name="bn1")(Conv(self.stem, 3, 2, gain=gain, name="conv_stem")(x), activation)
        stages = []
        for i, stage in enumerate(self.stages):
            # For fine-tuning a stage is all of one resolution, as in the other families.
            self.begin_stage(sum(first.stride > 1 for first, *_ in self.stages[: i + 1]))
            for j, block in enumerate(stage):
                x = InvertedResidual(block, name=f"blocks.{i}.{j}")(x)
            stages.append(x)
        x = BatchNorm(name="bn2")(Conv(self.head, gain=gain, name="conv_head")(x), activation)
        return self.pooled(stages, x)


def _stage(first: Block, repeats: int = 0, kernels: tuple[int, ...] = (), **changes: object) -> tuple:
    """A block, then `repeats` more that keep the size of its output."""
    rest = first._replace(stride=1, kernels=kernels or first.kernels, **changes)  # type: ignore[arg-type]
    return (first,) + (rest,) * repeats


EFFICIENTNET_B0 = MixNet(
    stem=32,
    stages=(
        _stage(Block(16, (3,), expansion=1, squeeze=0.25)),
        _stage(Block(24, (3,), 2, squeeze=0.25), 1),
        _stage(Block(40, (5,), 2, squeeze=0.25), 1),
        _stage(Block(80, (3,), 2, squeeze=0.25), 2),
        _stage(Block(112, (5,), squeeze=0.25), 2),
        _stage(Block(192, (5,), 2, squeeze=0.25), 3),
        _stage(Block(320, (3,), squeeze=0.25)),
    ),
    head=1280,
    swish=True,
)

MIXNET_S = MixNet(
    stem=16,
    stages=(
        _stage(Block(16, (3,), expansion=1, swish=False)),
        _stage(Block(24, (3,), 2, groups=(2, 2), swish=False), 1, expansion=3),
        _stage(Block(40, (3, 5, 7), 2, squeeze=0.5), 3, (3, 5), groups=(2, 2)),
        _stage(Block(80, (3, 5, 7), 2, squeeze=0.25, groups=(1, 2)), 2, (3, 5)),
        _stage(Block(120, (3, 5, 7), squeeze=0.5, groups=(2, 2)), 2, (3, 5, 7, 9), expansion=3),
        _stage(Block(200, (3, 5, 7, 9, 11), 2, squeeze=0.5), 2, (3, 5, 7, 9), groups=(1, 2)),
    ),
    head=1536,
)


def _deeper_mixnet(*channels: int) -> MixNet:
    return MixNet(
        stem=channels[0],
        stages=(
            _stage(Block(channels[0], (3,), expansion=1, swish=False)),
            _stage(Block(channels[1], (3, 5, 7), 2, groups=(2, 2), swish=False), 1, (3,), expansion=3),
            _stage(Block(channels[2], (3, 5, 7, 9), 2, squeeze=0.5), 3, (3, 5), groups=(2, 2)),
            _stage(Block(channels[3], (3, 5, 7), 2, squeeze=0.25), 3, (3, 5, 7, 9), groups=(2, 2)),
            _stage(Block(channels[4], (3,), squeeze=0.5), 3, (3, 5, 7, 9), expansion=3, groups=(2, 2)),
            _stage(Block(channels[5], (3, 5, 7, 9), 2, squeeze=0.5), 3, groups=(1, 2)),
        ),
        head=1536,
    )


MIXNET_M = _deeper_mixnet(24, 32, 40, 80, 120, 200)
MIXNET_L = _deeper_mixnet(32, 40, 56, 104, 160, 264)

# Ours, for the demo and the tests: small enough to compile and train from scratch in seconds.
MIXNET_TINY = MixNet(
    stem=16,
    stages=(
        _stage(Block(16, (3,), 2, expansion=1, swish=False)),
        _stage(Block(32, (3, 5), 2, expansion=2, squeeze=0.25)),
        _stage(Block(32, (3,), expansion=2)),
    ),
    head=64,
)
