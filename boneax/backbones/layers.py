"""The layers that the families share.

Variables are flat dictionaries under PyTorch's names: a module's path, joined by dots, is the name of its
tensors in the checkpoint. The collections are

- `params` and `batch_stats`: the weights;
- `batch`: while training, `mask`, which is 1 for each real image and 0 for padding, `axes`, those of the
  devices that share the batch, and `trained`, the names of the tensors that learn. Other batch norms keep
  their running statistics;
- `winograd`: transformed kernels, for a frozen network;
- `blueprint`: when mutable, layers write down the tensors that they need, and read none.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax.core import Scope
from jax import Array

from boneax.backbones.convolution import Maps, Pair, convolve, native

Activation = Callable[[Array], Array]
Activations = dict[str, Array]

STATISTICS = ("running_mean", "running_var")
MOMENTUM = 0.1  # PyTorch's: the share of a running statistic that each batch replaces
RELU_GAIN = math.sqrt(2)
RESIDUAL_SCALE = 0.25  # random residual branches start small, or their variances would compound


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Tensor:
    """A tensor that a network needs, and the normal distribution of its random start."""

    shape: tuple[int, ...]
    mean: float
    std: float
    stage: int


class Layer(nn.Module):
    @property
    def root(self) -> Scope:
        assert self.scope is not None
        return self.scope.root

    @nn.nowrap
    def full_name(self, name: str) -> str:
        return ".".join((*self.path, name))

    @nn.nowrap
    def tensor(self, name: str, shape: tuple[int, ...], *, mean: float = 0.0, std: float = 0.0) -> Array:
        if self.is_mutable_collection("blueprint"):
            tensor = Tensor(shape, mean, std, self.root.get_variable("stages", "current", 0))
            self.root.put_variable("blueprint", self.full_name(name), tensor)
            return jnp.zeros(shape, jnp.float32)
        return self.root.get_variable("batch_stats" if name in STATISTICS else "params", self.full_name(name))

    @nn.nowrap
    def per_channel(self, name: str, x: Array, *, mean: float = 0.0) -> Array:
        """A vector over the last axis of `x`, in its type and shaped to broadcast against it."""
        vector = self.tensor(name, x.shape[-1:], mean=mean).astype(x.dtype)
        return jax.lax.expand_dims(vector, range(x.ndim - 1))


class Network(Layer):
    """Maps normalised images to `stage1`, `stage2`, …, `feature_map` and `features`."""

    smallest_side: ClassVar[int] = 1
    cpu_batch: ClassVar[int] = 4  # images of 224×224 a call: few enough for activations to stay in cache

    @property
    def width(self) -> int:
        """The number of features."""
        raise NotImplementedError

    @nn.nowrap
    def begin_stage(self, number: int) -> None:
        """Tells the blueprint. A stem belongs to the first stage, and closing layers to the last."""
        if self.is_mutable_collection("blueprint"):
            self.put_variable("stages", "current", number)

    @nn.nowrap
    def pooled(self, stages: list[Maps], feature_map: Maps) -> Activations:
        feature_map = self.perturb("feature_map", feature_map)
        return named(stages, feature_map, feature_map.mean((1, 2)))


def named(stages: list[Maps], feature_map: Maps, features: Array) -> Activations:
    numbered = {f"stage{number}": stage for number, stage in enumerate(stages, 1)}
    return numbered | {"feature_map": feature_map, "features": features}


class Conv(Layer):
    channels: int
    size: int | Pair = 1
    stride: int = 1
    padded: bool = True
    depthwise: bool = False
    bias: bool = False
    gain: float = RELU_GAIN

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        rows, columns = (self.size, self.size) if isinstance(self.size, int) else self.size
        inputs = 1 if self.depthwise else x.shape[-1]
        std = self.gain / math.sqrt(rows * columns * inputs)
        kernel = self.tensor("weight", (rows, columns, inputs, self.channels), std=std)
        padding = (rows // 2, columns // 2) if self.padded else (0, 0)
        if x.dtype == jnp.bfloat16:  # as a GPU trains; the CPU's faster forms are for float32
            x = native(x, kernel, self.stride, padding)
        else:
            transformed = self.root.get_variable("winograd", self.full_name("weight"))
            x = convolve(x, kernel, self.stride, padding, transformed)
        return x + self.per_channel("bias", x) if self.bias else x


class BatchNorm(Layer):
    """As `torch.nn.BatchNorm2d`, over the real images of a padded batch, in float32 at least."""

    epsilon: float = 1e-5
    initial_scale: float = 1.0

    @nn.compact
    def __call__(self, x: Maps, activation: Activation = jax.nn.identity) -> Maps:
        dtype, x = x.dtype, x.astype(jnp.promote_types(x.dtype, jnp.float32))
        mean, variance = self.per_channel("running_mean", x), self.per_channel("running_var", x, mean=1.0)
        if self.full_name("weight") in self.root.get_variable("batch", "trained", ()):
            running = mean, variance
            mask, axes = self.root.get_variable("batch", "mask"), self.root.get_variable("batch", "axes", ())
            mean, variance, unbiased = _moments(x, mask, axes)
            for name, old, new in zip(STATISTICS, running, (mean, unbiased), strict=True):
                updated = (1 - MOMENTUM) * old + MOMENTUM * new
                self.root.put_variable("batch_stats", self.full_name(name), updated.ravel())
        scale = self.per_channel("weight", x, mean=self.initial_scale)
        bias = self.per_channel("bias", x)
        return _normalised(activation, x, mean, variance, scale, bias, self.epsilon).astype(dtype)


@functools.partial(jax.jit, static_argnames="axes")
def _moments(x: Maps, mask: Array, axes: tuple[str, ...]) -> tuple[Array, Array, Array]:
    count = jax.lax.psum(mask.sum(), axes) * x.shape[1] * x.shape[2]

    def total(values: Maps) -> Array:
        by_image = values.sum((1, 2), keepdims=True) * mask[:, None, None, None]
        return jax.lax.psum(by_image.sum(0, keepdims=True), axes)

    mean = total(x) / count
    centre = jax.lax.stop_gradient(mean)  # the squares' derivative by it is zero
    squares = jax.checkpoint(lambda x, centre: total(jnp.square(x - centre)))(x, centre)
    return mean, squares / count, squares / jnp.maximum(count - 1, 1)


@functools.partial(jax.jit, static_argnums=0)
def _normalised(
    activation: Activation, x: Maps, mean: Array, variance: Array, scale: Array, bias: Array, epsilon: float
) -> Maps:
    gain = scale * jax.lax.rsqrt(variance + epsilon)
    # Only x is kept for the gradient: computing the rest again is faster than storing it.
    return jax.checkpoint(lambda x, gain, shift: activation(x * gain + shift))(x, gain, bias - mean * gain)


def max_pool(x: Maps, size: int, *, padding: int = 0) -> Maps:
    """With stride 2, by slices: on a CPU the gradient of XLA's own pooling is three times as slow."""
    x = jnp.pad(x, [(0, 0), (padding, padding), (padding, padding), (0, 0)], constant_values=-jnp.inf)
    for axis in (1, 2):
        span = x.shape[axis] - size + 1
        x = functools.reduce(
            jax.lax.max, (jax.lax.slice_in_dim(x, i, i + span, 2, axis) for i in range(size))
        )
    return x


def blueprint(network: Network) -> dict[str, Tensor]:
    """The tensors that a network needs. This traces it, and computes nothing."""
    image = jax.ShapeDtypeStruct((1, network.smallest_side, network.smallest_side, 3), jnp.float32)
    return jax.eval_shape(
        lambda x: network.apply({}, x, mutable=["blueprint", "stages"])[1]["blueprint"], image
    )


@functools.cache
def in_last_stages(network: Network, count: int) -> tuple[str, ...]:
    """The names of the tensors in the last `count` stages."""
    tensors = blueprint(network)
    first = max(tensor.stage for tensor in tensors.values()) + 1 - count
    return tuple(name for name, tensor in tensors.items() if tensor.stage >= first)
