"""ResNet50 (He et al. 2016), with the stride on each block's 3×3 convolution, as in timm and torchvision."""

from flax import linen as nn

from boneax.backbones.convolution import Maps
from boneax.backbones.layers import RESIDUAL_SCALE, Activations, BatchNorm, Conv, Layer, Network, max_pool


class Bottleneck(Layer):
    narrow: int
    stride: int

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        wide = 4 * self.narrow
        y = BatchNorm(name="bn1")(Conv(self.narrow, name="conv1")(x), nn.relu)
        y = BatchNorm(name="bn2")(Conv(self.narrow, 3, self.stride, name="conv2")(y), nn.relu)
        y = BatchNorm(initial_scale=RESIDUAL_SCALE, name="bn3")(Conv(wide, name="conv3")(y))
        if x.shape != y.shape:
            x = BatchNorm(name="downsample.1")(Conv(wide, 1, self.stride, name="downsample.0")(x))
        return nn.relu(x + y)


class ResNet50(Network):
    @property
    def width(self) -> int:
        return 2048

    @nn.compact
    def __call__(self, x: Maps) -> Activations:
        x = max_pool(BatchNorm(name="bn1")(Conv(64, 7, 2, name="conv1")(x), nn.relu), 3, padding=1)
        stages = []
        for i, depth in enumerate((3, 4, 6, 3)):
            self.begin_stage(i)
            for j in range(depth):
                x = Bottleneck(64 * 2**i, 2 if i > 0 and j == 0 else 1, name=f"layer{i + 1}.{j}")(x)
            stages.append(x)
        return self.pooled(stages, x)
