"""DINOv2 (Oquab et al. 2024), with or without registers. Its features are the final class token."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array
from jaxtyping import Float

from boneax.backbones.convolution import Maps, product
from boneax.backbones.layers import RESIDUAL_SCALE, Activations, Conv, Layer, Network, named

Tokens = Float[Array, "batch tokens width"]

MODEL_TYPES = ("dinov2", "dinov2_with_registers")


@dataclasses.dataclass(frozen=True)
class Config:
    """The part of transformers' config.json that shapes the network. The defaults are dinov2-small's."""

    model_type: str = "dinov2"
    hidden_size: int = 384
    num_hidden_layers: int = 12
    num_attention_heads: int = 6
    mlp_ratio: float = 4
    use_swiglu_ffn: bool = False
    qkv_bias: bool = True
    layer_norm_eps: float = 1e-6
    image_size: int = 518
    patch_size: int = 14
    num_register_tokens: int = 0

    @classmethod
    def from_json(cls, config: Mapping[str, Any]) -> "Config":
        return cls(
            **{field.name: config[field.name] for field in dataclasses.fields(cls) if field.name in config}
        )


class Dense(Layer):
    outputs: int
    bias: bool = True

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        x = product(x, self.tensor("weight", (x.shape[-1], self.outputs), std=1 / math.sqrt(x.shape[-1])))
        return x + self.per_channel("bias", x) if self.bias else x


class LayerNorm(Layer):
    epsilon: float

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = jax.nn.standardize(x, epsilon=self.epsilon, variance=x.var(-1, keepdims=True))
        return x * self.per_channel("weight", x, mean=1.0) + self.per_channel("bias", x)


class EncoderLayer(Layer):
    config: Config

    @nn.compact
    def __call__(self, x: Tokens, kept: int | None = None) -> Tokens:
        """The first `kept` tokens after this layer, or all."""
        for number, branch in enumerate((self.attention, self.feed_forward), 1):
            y = branch(LayerNorm(self.config.layer_norm_eps, name=f"norm{number}")(x), kept)
            x = x[:, :kept] + y * self.per_channel(f"layer_scale{number}.lambda1", y, mean=RESIDUAL_SCALE)
        return x

    def attention(self, x: Tokens, kept: int | None) -> Tokens:
        (batch, _, width), heads = x.shape, self.config.num_attention_heads
        query, key, value = (
            Dense(width, self.config.qkv_bias, name=f"attention.attention.{name}")(tokens)
            .reshape(batch, -1, heads, width // heads)
            .swapaxes(1, 2)
            for name, tokens in (("query", x[:, :kept]), ("key", x), ("value", x))
        )
        weights = nn.softmax(query / math.sqrt(query.shape[-1]) @ key.swapaxes(2, 3))
        return Dense(width, name="attention.output.dense")(
            (weights @ value).swapaxes(1, 2).reshape(batch, -1, width)
        )

    def feed_forward(self, x: Tokens, kept: int | None) -> Tokens:
        x, width = x[:, :kept], x.shape[-1]
        hidden = int(width * self.config.mlp_ratio)
        if not self.config.use_swiglu_ffn:
            # Exact GELU, by erf: jax.nn.gelu's erfc is a much longer formula.
            x = Dense(hidden, name="mlp.fc1")(x)
            return Dense(width, name="mlp.fc2")(0.5 * x * (1 + jax.lax.erf(x / math.sqrt(2))))
        hidden = 8 * math.ceil(2 * hidden // 3 / 8)
        gate, value = jnp.split(Dense(2 * hidden, name="mlp.weights_in")(x), 2, axis=-1)
        return Dense(width, name="mlp.weights_out")(nn.swish(gate) * value)


def _bicubic(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of PyTorch's plain bicubic: Keys' kernel, a = −0.75, edges repeated."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-1, 3)
    distance = np.abs(taps - centres)
    near, far = np.polyval([1.25, -2.25, 0, 1], distance), np.polyval([-0.75, 3.75, -6, 3], distance)
    pixels = np.eye(old)[taps.clip(0, old - 1).astype(int)]
    return np.einsum("nt,nto->no", np.where(distance <= 1, near, far), pixels).astype(np.float32)


class DINOv2(Network):
    config: Config = Config()

    @property
    def width(self) -> int:
        return self.config.hidden_size

    @property
    def smallest_side(self) -> int:  # type: ignore[override]
        return self.config.patch_size

    @nn.compact
    def __call__(self, x: Maps) -> Activations:
        config, patch = self.config, self.config.patch_size
        projection = "embeddings.patch_embeddings.projection"
        patches = Conv(self.width, patch, patch, padded=False, bias=True, gain=1, name=projection)(x)
        x = self.embedded(patches)
        leading = 1 + config.num_register_tokens

        stages = []
        for i in range(config.num_hidden_layers):
            self.begin_stage(i)
            if i == config.num_hidden_layers - 1:
                # The patches that enter the last layer are the last that the class token depends on.
                feature_map = self.perturb("feature_map", x[:, leading:].reshape(patches.shape))
                x = jnp.concatenate([x[:, :leading], feature_map.reshape(len(x), -1, self.width)], axis=1)
            layer, entering = EncoderLayer(config, name=f"encoder.layer.{i}"), x
            x = layer(entering)
            stages.append(x[:, leading:].reshape(patches.shape))
        # By itself, so that XLA can drop the last layer's patches when nothing asks for them.
        class_token = layer(entering, kept=1)[:, 0]
        return named(stages, feature_map, LayerNorm(config.layer_norm_eps, name="layernorm")(class_token))

    def embedded(self, patches: Maps) -> Tokens:
        """The class token, any registers, then the patches; all but the registers with their positions."""
        batch, rows, columns, width = patches.shape
        side = self.config.image_size // self.config.patch_size
        positions = self.tensor("embeddings.position_embeddings", (1, 1 + side * side, width), std=0.02)
        grid = positions[:, 1:].reshape(1, side, side, width)
        if self.config.model_type == "dinov2":
            grid = jnp.einsum("nhwc,ih,jw->nijc", grid, _bicubic(side, rows), _bicubic(side, columns))
        else:  # transformers antialiases these, and PyTorch's kernel is then the same as JAX's
            grid = jax.image.resize(grid, (1, rows, columns, width), "cubic", antialias=True)

        leading = [self.tensor("embeddings.cls_token", (1, 1, width), std=0.02) + positions[:, :1]]
        if registers := self.config.num_register_tokens:
            leading.append(self.tensor("embeddings.register_tokens", (1, registers, width), std=0.02))
        repeated = jnp.concatenate(leading, axis=1).repeat(batch, axis=0)
        return jnp.concatenate([repeated, (patches + grid).reshape(batch, -1, width)], axis=1)
