"""InceptionV3 (Szegedy et al. 2016), without its auxiliary classifier."""

from typing import ClassVar

import jax.numpy as jnp
from flax import linen as nn

from boneax.backbones.convolution import Maps, Pair, padded_by
from boneax.backbones.layers import Activations, BatchNorm, Conv, Layer, Network, max_pool

ROW, COLUMN = (1, 7), (7, 1)


def _unit(
    x: Maps, name: str, channels: int, size: int | Pair = 1, stride: int = 1, padded: bool = True
) -> Maps:
    return _closed(Conv(channels, size, stride, padded and stride == 1, name=f"{name}.conv")(x), name)


def _closed(x: Maps, name: str) -> Maps:
    return BatchNorm(epsilon=1e-3, name=f"{name}.bn")(x, nn.relu)


def _chain(x: Maps, name: str, *units: tuple) -> Maps:
    """Units in sequence, each given as (channels, size, stride)."""
    for number, unit in enumerate(units, 1):
        x = _unit(x, f"{name}_{number}", *unit)
    return x


def _pool_branch(x: Maps, channels: int) -> Maps:
    # The paper pools before the 1×1 convolution. The two commute, and this order pools fewer channels.
    x = padded_by(Conv(channels, name="branch_pool.conv")(x), (1, 1))
    x = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    return _closed((x[:, :, :-2] + x[:, :, 1:-1] + x[:, :, 2:]) / 9, "branch_pool")


def _join(*branches: Maps) -> Maps:
    return jnp.concatenate(branches, axis=-1)


class Square(Layer):
    pool_channels: int

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        return _join(
            _unit(x, "branch1x1", 64),
            _chain(x, "branch5x5", (48, 1), (64, 5)),
            _chain(x, "branch3x3dbl", (64, 1), (96, 3), (96, 3)),
            _pool_branch(x, self.pool_channels),
        )


class FirstReduction(Layer):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        double = _chain(x, "branch3x3dbl", (64, 1), (96, 3), (96, 3, 2))
        return _join(_unit(x, "branch3x3", 384, 3, 2), double, max_pool(x, 3))


class Factorised(Layer):
    narrow: int

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        n = self.narrow
        return _join(
            _unit(x, "branch1x1", 192),
            _chain(x, "branch7x7", (n, 1), (n, ROW), (192, COLUMN)),
            _chain(x, "branch7x7dbl", (n, 1), (n, COLUMN), (n, ROW), (n, COLUMN), (192, ROW)),
            _pool_branch(x, 192),
        )


class SecondReduction(Layer):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        return _join(
            _chain(x, "branch3x3", (192, 1), (320, 3, 2)),
            _chain(x, "branch7x7x3", (192, 1), (192, ROW), (192, COLUMN), (192, 3, 2)),
            max_pool(x, 3),
        )


class Forked(Layer):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        def fork(y: Maps, name: str) -> tuple[Maps, Maps]:
            return _unit(y, f"{name}a", 384, (1, 3)), _unit(y, f"{name}b", 384, (3, 1))

        return _join(
            _unit(x, "branch1x1", 320),
            *fork(_chain(x, "branch3x3", (384, 1)), "branch3x3_2"),
            *fork(_chain(x, "branch3x3dbl", (448, 1), (384, 3)), "branch3x3dbl_3"),
            _pool_branch(x, 192),
        )


class InceptionV3(Network):
    smallest_side: ClassVar[int] = 75

    @property
    def width(self) -> int:
        return 2048

    @nn.compact
    def __call__(self, x: Maps) -> Activations:
        x = _unit(x, "Conv2d_1a_3x3", 32, 3, 2)
        x = _unit(x, "Conv2d_2a_3x3", 32, 3, padded=False)
        stages = [_unit(x, "Conv2d_2b_3x3", 64, 3)]
        self.begin_stage(1)
        x = _unit(max_pool(stages[-1], 3), "Conv2d_3b_1x1", 80)
        stages.append(_unit(x, "Conv2d_4a_3x3", 192, 3, padded=False))

        self.begin_stage(2)
        x = max_pool(stages[-1], 3)
        for letter, pool_channels in zip("bcd", (32, 64, 64), strict=True):
            x = Square(pool_channels, name=f"Mixed_5{letter}")(x)
        stages.append(x)

        self.begin_stage(3)
        x = FirstReduction(name="Mixed_6a")(x)
        for letter, narrow in zip("bcde", (128, 160, 160, 192), strict=True):
            x = Factorised(narrow, name=f"Mixed_6{letter}")(x)
        stages.append(x)

        self.begin_stage(4)
        x = SecondReduction(name="Mixed_7a")(x)
        x = Forked(name="Mixed_7c")(Forked(name="Mixed_7b")(x))
        return self.pooled([*stages, x], x)
